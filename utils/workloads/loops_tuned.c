// FLAGS: -lopenblas
// Three products that their authors tuned: zeros skipped, a sum unrolled, and rows in tiles of
// eight.
#include "harness.h"
#include <cblas.h>

#ifndef BY_HAND
static void skipping(int n, const double *A, const double *B, double *C) {
  for (int i = 0; i < n * n; i++)
    C[i] = 0;
  for (int i = 0; i < n; i++)
    for (int p = 0; p < n; p++)
      if (A[i * n + p] != 0)
        for (int j = 0; j < n; j++)
          C[i * n + j] += A[i * n + p] * B[p * n + j];
}

static void unrolled(int n, const double *A, const double *B, double *C) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      const double *a = A + i * n, *b = B + j;
      double even = 0, odd = 0;
      for (unsigned pairs = n / 2; pairs; pairs--, a += 2, b += 2 * n)
        even += a[0] * b[0], odd += a[1] * b[n];
      if (n % 2)
        even += *a * *b;
      C[i * n + j] = even + odd;
    }
}

static void tiled(int n, const double *A, const double *B, double *C) {
  for (int i = 0; i < n; i += 8)
    for (int j = 0; j < n; j++) {
      double sums[8] = {0};
      for (int p = 0; p < n; p++)
        for (int u = 0; u < 8; u++)
          sums[u] += A[(i + u) * n + p] * B[p * n + j];
      for (int u = 0; u < 8; u++)
        C[(i + u) * n + j] = sums[u];
    }
}
#endif

KERNEL void products(int n, const double *A, const double *B, double *C) {
#ifdef BY_HAND
  for (int each = 0; each < 3; each++)
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, A, n, B + each, n, 0,
                C + each * n * n, n);
#else
  skipping(n, A, B, C), unrolled(n, A, B + 1, C + n * n), tiled(n, A, B + 2, C + 2 * n * n);
#endif
}

int main(void) {
  int n = at_run_time(72);
  double *A = new_doubles(n * n, 1), *B = new_doubles(n * n + 2, 2), *C = new_doubles(3 * n * n, 3);
  MEASURE(1, products(n, A, B, C), sum_doubles(C, 3 * n * n));
}
