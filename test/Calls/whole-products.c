// Slices do not turn a library's product of matrices into one call for each row.
// RUN: %clang -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -S -emit-llvm -o %t.ll 2>&1 \
// RUN:   | FileCheck %s
// RUN: not grep cblas_dgemv %t.ll

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

void apply(int N, int Rows, double *A, double *B, double *X, double *Y,
           double *W) {
  double *U = malloc(8L * N * N), *V = malloc(8L * N * N);
  cblas_dsymm(CblasRowMajor, CblasRight, CblasLower, N, N, 1, B, N, X, N, 0, U,
              N);
  memcpy(V, U, 8L * N * N);
  cblas_dtrmm(CblasRowMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit,
              N, N, 1, A, N, V, N);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, Rows, N, N, 1, W, N, V,
              N, 1, Y, N);
  free(U);
  free(V);
}
