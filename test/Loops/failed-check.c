// The temporary is read where a later nest fails its bounds check.
//
// RUN: %clang -O2 %s -o %t -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul 2>&1 | FileCheck %s \
// RUN:   --implicit-check-not=computed
// RUN: %t
// CHECK: remark: not reordered: the temporary is read at line
// CHECK-COUNT-3: remark: wrote a kernel

#include <stdlib.h>

enum { N = 16 };
int A[N * N], X[N], Y[N], Z[N * N];
volatile int Size = N;

static void multiply(int M, int K, int N, const int *A, const int *B, int *C) {
  for (int I = 0; I < M; ++I)
    for (int J = 0; J < N; ++J) {
      int Sum = 0;
      for (int P = 0; P < K; ++P)
        Sum += A[I * K + P] * B[P * N + J];
      C[I * N + J] = Sum;
    }
}

__attribute__((noinline)) void chain(int M, const int *A, const int *X, int *Y,
                                     int *Z, unsigned long Length) {
  int *T = calloc(M * M, sizeof(int));
  multiply(M, M, M, A, A, T);
  multiply(M, M, 1, T, X, Y);
  for (long I = 0; I < M; ++I)
    for (long J = 0; J < M; ++J) {
      int Sum = 0;
      for (long P = 0; P < M; ++P) {
        if ((unsigned long)(I * M + P) >= Length)
          exit(T[0] != N);
        Sum += A[I * M + P] * A[P * M + J];
      }
      Z[I * M + J] = Sum;
    }
  free(T);
}

int main(void) {
  for (int I = 0; I < N * N; ++I)
    A[I] = 1;
  chain(Size, A, X, Y, Z, Size);
  return 2;
}
