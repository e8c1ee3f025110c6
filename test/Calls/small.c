// Small calls become kernels. Large and invalid ones still reach the library.
//
// RUN: %clang -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -c \
// RUN:   -o %t.o 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: clang -DLIBRARY %s %t.o -o %t && %t | FileCheck %s
// RUN: %clang -O2 -mllvm -chainfold-reorder -mllvm -chainfold-disable=kernels \
// RUN:   %s -c -o %t.o
// RUN: clang -DLIBRARY %s %t.o -o %t && %t | FileCheck %s --check-prefix=KEPT
// RUN: %clang -O2 %s -c -o %t.o
// RUN: clang -DLIBRARY %s %t.o -o %t && %t | FileCheck %s --check-prefix=KEPT

#include <stdio.h>

void cblas_dgemm(int, int, int, int, int, int, double, const double *, int,
                 const double *, int, double, double *, int);
void multiply(int M, int K, int Lda, double Alpha, double *A, double *C);

#ifndef LIBRARY
void multiply(int M, int K, int Lda, double Alpha, double *A, double *C) {
  // REMARK: c:[[@LINE+1]]:3: remark: wrote a kernel for
  cblas_dgemm(101, 111, 111, M, M, K, Alpha, A, Lda, A, M, 0, C, M);
}
#else
void cblas_dgemm(int Layout, int TransA, int TransB, int M, int N, int K,
                 double Alpha, const double *A, int Lda, const double *B,
                 int Ldb, double Beta, double *C, int Ldc) {
  C[0] = -1;
}

static double A[300 * 300], C[300 * 300];

static void try(const char *Name, int M, int K, int Lda, double Alpha,
                double *Result) {
  for (int I = 0; I < 300 * 300; ++I)
    A[I] = 3;
  multiply(M, K, Lda, Alpha, A, Result);
  Result[0] == -1 ? printf("%s: library\n", Name)
                  : printf("%s: %g\n", Name, Result[0]);
}

// clang-format off
int main(void) {
  // KEPT: small: library
  try("small", 8, 8, 8, 2, C); // CHECK: small: 144
  try("tiny", 4, 4, 4, 2, C); // CHECK: tiny: 72
  try("large", 300, 300, 300, 2, C); // CHECK: large: library
  try("negative size", -8, 8, 8, 2, C); // CHECK: negative size: library
  try("negative depth", 8, -8, 8, 2, C); // CHECK: negative depth: library
  try("empty", 8, 0, 8, 2, C); // CHECK: empty: library
  try("short rows", 8, 8, 7, 2, C); // CHECK: short rows: library
  try("zero alpha", 8, 8, 8, 0, C); // CHECK: zero alpha: library
  try("overlap", 8, 8, 8, 2, A + 5); // CHECK: overlap: library
}
#endif
