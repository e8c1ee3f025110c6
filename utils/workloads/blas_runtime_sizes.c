// FLAGS: -lopenblas
// D = A*B*C with sizes known only at run time. It is called with two shapes
// that want opposite orders, so no order fixed at compile time is best.
#include "harness.h"
#include <cblas.h>

static void multiply(int m, int k, int n, const double *A, const double *B, double *C) {
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, A, m, B, k, 0, C, m);
}

// A is m x k, B is k x l, C is l x n.
KERNEL void triple(int m, int k, int l, int n, const double *A, const double *B, const double *C,
                   double *D) {
#ifdef BY_HAND
  if ((double)k * n * (l + m) < (double)m * l * (k + n)) {
    double *BC = malloc(sizeof(double) * k * n);
    multiply(k, l, n, B, C, BC);
    multiply(m, k, n, A, BC, D);
    free(BC);
    return;
  }
#endif
  double *AB = malloc(sizeof(double) * m * l);
  multiply(m, k, l, A, B, AB);
  multiply(m, l, n, AB, C, D);
  free(AB);
}

KERNEL void both_shapes(int big, int small, const double *A, const double *B, const double *C,
                        double *D) {
  triple(big, big, big, small, A, B, C, D);
  triple(small, big, big, big, A, B, C, D + big * small);
}

int main(void) {
  int big = at_run_time(200), small = at_run_time(8);
  double *A = new_doubles(big * big, 1), *B = new_doubles(big * big, 2);
  double *C = new_doubles(big * big, 3), *D = new_doubles(2 * big * small, 4);
  MEASURE(3, both_shapes(big, small, A, B, C, D), sum_doubles(D, 2 * big * small));
  free(A), free(B), free(C), free(D);
}
