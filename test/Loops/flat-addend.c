// A flat loop that fills the result from another matrix adds no bias row.
//
// RUN: %clang -O2 %s -o %t -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul 2>&1 | FileCheck %s
// RUN: %t
// CHECK: remark: computed 2 steps as 1, ending with C[i,j] += A[i,k] * B[k,j]

#include <stdio.h>
__attribute__((noinline)) void gemm(int *C, const int *D, const int *A,
                                    const int *B, int beta, int m, int k,
                                    int n) {
  for (int t = 0; t < m * n; t++)
    C[t] = beta * D[t];
  for (int i = 0; i < m; i++)
    for (int p = 0; p < k; p++)
      for (int j = 0; j < n; j++)
        C[i * n + j] += A[i * k + p] * B[p * n + j];
}
int A[64], B[64], C[64], D[64];
volatile int N = 8;
int main(void) {
  for (int t = 0; t < 64; t++)
    D[t] = t;
  gemm(C, D, A, B, 2, N, N, N);
  printf("C[63] = %d, want 126\n", C[63]);
  return C[63] != 126;
}
