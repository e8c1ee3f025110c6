// A result that overwrites what later rows read goes through a temporary, for
// all sizes and not only for those at which the two happen to lie apart.
// RUN: clang -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -Rpass=chainfold-matmul %s -S -emit-llvm -o %t.ll 2>&1 | FileCheck %s
// RUN: FileCheck %s --check-prefix=IR < %t.ll
// RUN: clang %t.ll -o %t && %t | diff - %t.expected

#include <stdio.h>

// IR-LABEL: define {{.*}} @triangle(
// IR: alloca i8, i64
// IR: call void @chainfold.kernel
__attribute__((noinline)) void triangle(int N, const double *restrict A,
                                        double *restrict X) {
  // CHECK: c:[[@LINE+1]]:{{.*}} wrote a kernel
  for (int J = 0; J < N; J++) {
    double Factor = X[J];
    for (int Row = 0; Row < J; Row++)
      X[Row] += Factor * A[J * 64L + Row];
  }
}

int main(void) {
  static double A[64 * 64], X[64];
  for (int N = 1; N <= 64; N += N < 4 ? 1 : 15) {
    for (int E = 0; E < 64 * 64; E++)
      A[E] = X[E % 64] = E * E % 7 - 3;
    triangle(N, A, X);
    for (int E = 0; E < N; E++)
      printf("%g ", X[E]);
    printf("\n");
  }
}
