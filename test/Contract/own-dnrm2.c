// A function that is only named like a BLAS routine may write its arguments.
//
// RUN: %clang -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -o %t \
// RUN:   -Rpass-missed=chainfold-matmul -lblas 2>&1 | FileCheck %s
// RUN: %t
// CHECK: remark: not reordered

#include <cblas.h>
#include <stdlib.h>

__attribute__((noinline)) void dnrm2(double *V, int Count, double *Norm) {
  *Norm = 0;
  for (int At = 0; At < Count; At++)
    *Norm += V[At] * V[At];
  for (int At = 0; At < Count; At++)
    V[At] /= *Norm;
}

__attribute__((noinline)) void chain(int N, double *A, double *V, double *X,
                                     double *Y) {
  double *T = malloc(8L * N * N), Norm = 1;
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, A, N, A, N,
              0, T, N);
  dnrm2(V, 64, &Norm);
  cblas_dgemv(CblasRowMajor, CblasNoTrans, N, N, Norm, T, N, X, 1, 0, Y, 1);
  free(T);
}

double A[1024], V[64], X[32], Y[32];

int main(void) {
  for (int At = 0; At < 1024; At++)
    A[At] = V[At % 64] = X[At % 32] = 1;
  chain(32, A, V, X, Y);
  if (Y[0] != 64 * 1024)
    return 1;
  chain(32, A, A, X, Y);
  return Y[0] != 64 * 1024;
}
