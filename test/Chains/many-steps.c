// Many steps with one formula, none of which can be linked. They must not all
// be tried together, over and over.
//
// RUN: %clang -O2 -mllvm -chainfold-reorder -Rpass-missed=chainfold-matmul \
// RUN:   -S -emit-llvm %s -o /dev/null 2>&1 | FileCheck %s
// CHECK: remark: not reordered: the call of observe

#include <cblas.h>
#include <stdlib.h>

void observe(void);

#define PAIR                                                                   \
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, N, N, 4, 1, A++, 4,   \
              B, N, 0, T, N);                                                  \
  observe();                                                                   \
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, N, 4, N, 1, T, N, C,  \
              4, 0, D++, 4);
#define THRICE(Code) Code Code Code

void pairs(int N, double *A, double *B, double *C, double *D) {
  double *T = malloc(sizeof(double) * N * N);
  THRICE(THRICE(THRICE(THRICE(PAIR))))
  free(T);
}
