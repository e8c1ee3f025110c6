// A check after a loop sees the last value of its counter.
//
// RUN: %clang -O2 %s -o %t -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul 2>&1 | FileCheck %s
// RUN: %t
// CHECK: remark: loop nest is left as written
// CHECK-NOT: remark:

#include <assert.h>
#include <stdio.h>
struct M {
  double *d;
  long rows, cols;
};
__attribute__((noinline)) void mul(struct M *C, const double *A,
                                   const double *B, int m, int k, int n) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double s = 0;
      int p;
      for (p = 0; p < k; p++)
        s += A[i * k + p] * B[p * n + j];
      assert(p > 0);
      C->d[i * C->cols + j] = s;
    }
}
double A[64], B[64], Cd[64];
struct M C = {Cd, 8, 8};
volatile int N = 8;
int main(void) {
  for (int t = 0; t < 64; t++)
    A[t] = B[t] = 1;
  mul(&C, A, B, N, N, N);
  printf("C[63] = %g, want 8\n", Cd[63]);
  return Cd[63] != 8;
}
