// FLAGS: -fopenmp -lopenblas
// A dense layer over batch and time: a collapsed parallel loop, an optional bias and an activation.
#include "harness.h"
#include <cblas.h>

KERNEL void layer(int B, int T, int C, int O, const float *X, const float *W, const float *bias,
                  float *Y) {
#ifdef BY_HAND
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, B * T, O, C, 1, X, C, W, C, 0, Y, O);
  for (int r = 0; r < B * T; r++)
    for (int o = 0; o < O; o++) {
      float sum = Y[r * O + o] + (bias ? bias[o] : 0);
      Y[r * O + o] = sum > 0 ? sum : 0;
    }
#else
#pragma omp parallel for collapse(2)
  for (int b = 0; b < B; b++)
    for (int t = 0; t < T; t++)
      for (int o = 0; o < O; o++) {
        float sum = bias ? bias[o] : 0;
        for (int c = 0; c < C; c++)
          sum += X[(b * T + t) * C + c] * W[o * C + c];
        Y[(b * T + t) * O + o] = sum > 0 ? sum : 0;
      }
#endif
}

int main(void) {
  int B = at_run_time(4), T = at_run_time(32), C = at_run_time(192), O = at_run_time(256);
  static float X[128 * 192], W[256 * 192], bias[256], Y[128 * 256];
  FILL_F(X, 1), FILL_F(W, 2), FILL_F(bias, 3);
  MEASURE(1, layer(B, T, C, O, X, W, bias, Y), SUM_F(Y));
}
