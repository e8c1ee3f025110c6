// Each iteration reads the slice that the one before it wrote.
//
// RUN: %clang -O2 %s -o %t -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul 2>&1 | FileCheck %s \
// RUN:   --implicit-check-not=computed
// RUN: %t
// CHECK-COUNT-2: remark: not reordered: the temporary

#include <stdlib.h>

enum { N = 16 };
int A[N * N], X[N], Y[N];
volatile int Count = 3;

static void multiply(int M, int K, int N, const int *A, const int *B, int *C) {
  for (int I = 0; I < M; ++I)
    for (int J = 0; J < N; ++J) {
      int Sum = 0;
      for (int P = 0; P < K; ++P)
        Sum += A[I * K + P] * B[P * N + J];
      C[I * N + J] = Sum;
    }
}

__attribute__((noinline)) void powers(int Steps) {
  int *History = calloc((Steps + 1) * N * N, sizeof(int)), *Last = History;
  for (int I = 0; I < N; ++I)
    History[I * N + I] = 1;
  for (int Step = 0; Step < Steps; ++Step) {
    int *Next = Last + N * N;
    multiply(N, N, N, Last, A, Next);
    multiply(N, N, 1, Next, X, Y);
    Last = Next;
  }
  free(History);
}

__attribute__((noinline)) int corners(int Steps) {
  int *History = calloc((Steps + 1) * N * N, sizeof(int)), *Last = History;
  int Sum = 0;
  for (int Step = 0; Step < Steps; ++Step) {
    int *Next = Last + N * N;
    multiply(N, N, N, A, A, Next);
    multiply(N, N, 1, Next, X, Y);
    Sum += Last[0];
    Last = Next;
  }
  free(History);
  return Sum;
}

int main(void) {
  for (int I = 0; I < N * N; ++I)
    A[I] = X[I % N] = 1;
  powers(Count);
  int Failures = Y[0] != N * N * N;
  return Failures + 2 * (corners(Count) != 2 * N);
}
