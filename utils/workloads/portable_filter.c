// FLAGS: -lopenblas
// A project's own gemm with alpha and beta. Time it with --flags=-O2: no -march, no fast math.
#include "harness.h"
#include <cblas.h>

KERNEL void gemm(int m, int n, int k, double alpha, const double *A, const double *B, double beta,
                 double *C) {
#ifdef BY_HAND
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, alpha, A, m, B, k, beta, C, m);
#else
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int p = 0; p < k; p++)
        sum += A[i + p * m] * B[p + j * k];
      C[i + j * m] = beta == 0 ? alpha * sum : alpha * sum + beta * C[i + j * m];
    }
#endif
}

int main(void) {
  int m = at_run_time(90), n = at_run_time(70), k = at_run_time(110);
  double *A = new_doubles(m * k, 1), *B = new_doubles(k * n, 2), *C = new_doubles(m * n, 3);
  MEASURE(1, gemm(m, n, k, at_run_time(2), A, B, at_run_time(1) * 0.5, C), sum_doubles(C, m * n));
}
