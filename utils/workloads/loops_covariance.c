// FLAGS: -lopenblas
// One triangle of X^T * X, divided and mirrored in the same nest.
#include "harness.h"
#include <cblas.h>

KERNEL void covariance(int samples, int n, const double *X, double *C) {
#ifdef BY_HAND
  cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, n, samples, 1.0 / (samples - 1), X, n, 0, C,
              n);
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++)
      C[j * n + i] = C[i * n + j];
#else
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++) {
      C[i * n + j] = 0;
      for (int s = 0; s < samples; s++)
        C[i * n + j] += X[s * n + i] * X[s * n + j];
      C[i * n + j] /= samples - 1;
      C[j * n + i] = C[i * n + j];
    }
#endif
}

int main(void) {
  int samples = at_run_time(150), n = at_run_time(110);
  double *X = new_doubles(samples * n, 1), *C = new_doubles(n * n, 2);
  MEASURE(1, covariance(samples, n, X, C), sum_doubles(C, n * n));
}
