// FLAGS: -lopenblas
// A weight gradient: two loops make one summed index, and the bias gradient shares the nest.
#include "harness.h"
#include <cblas.h>

KERNEL void gradient(int B, int T, int C, int O, const float *G, const float *X, float *dW,
                     float *db) {
#ifdef BY_HAND
  cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, O, C, B * T, 1, G, O, X, C, 1, dW, C);
  for (int r = 0; db && r < B * T; r++)
    for (int o = 0; o < O; o++)
      db[o] += G[r * O + o];
#else
  for (int o = 0; o < O; o++)
    for (int b = 0; b < B; b++)
      for (int t = 0; t < T; t++) {
        float g = G[(b * T + t) * O + o];
        if (db)
          db[o] += g;
        for (int c = 0; c < C; c++)
          dW[o * C + c] += X[(b * T + t) * C + c] * g;
      }
#endif
}

int main(void) {
  int B = at_run_time(4), T = at_run_time(32), C = at_run_time(192), O = at_run_time(256);
  static float G[128 * 256], X[128 * 192], dW[256 * 192], db[256];
  FILL_F(G, 1), FILL_F(X, 2);
  MEASURE(1, gradient(B, T, C, O, G, X, dW, db), SUM_F(dW) + SUM_F(db));
}
