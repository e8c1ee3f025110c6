// FLAGS: -lopenblas
// A*p and A^T*r in one nest, as in a biconjugate gradient step.
#include "harness.h"
#include <cblas.h>

KERNEL void both(int n, const double *A, const double *p, const double *r, double *q, double *s) {
#ifdef BY_HAND
  cblas_dgemv(CblasRowMajor, CblasNoTrans, n, n, 1, A, n, p, 1, 0, q, 1);
  cblas_dgemv(CblasRowMajor, CblasTrans, n, n, 1, A, n, r, 1, 0, s, 1);
#else
  for (int j = 0; j < n; j++)
    s[j] = 0;
  for (int i = 0; i < n; i++) {
    q[i] = 0;
    for (int j = 0; j < n; j++) {
      s[j] += r[i] * A[i * n + j];
      q[i] += A[i * n + j] * p[j];
    }
  }
#endif
}

int main(void) {
  int n = at_run_time(200);
  double *A = new_doubles(n * n, 1), *p = new_doubles(n, 2), *r = new_doubles(n, 3),
         *q = new_doubles(2 * n, 4);
  MEASURE(5, both(n, A, p, r, q, q + n), sum_doubles(q, 2 * n));
}
