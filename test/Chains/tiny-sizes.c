// Tiny sizes run a scalar copy of the nest in line, also where callers share
// the nest itself. Every size gives stock's bits.
// RUN: clang -O2 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -fverify-intermediate-code %s -S -emit-llvm -o %t.ll
// RUN: FileCheck %s < %t.ll
// RUN: clang %t.ll -o %t && %t | diff - %t.expected

#include <stdio.h>

static inline __attribute__((always_inline)) void
multiply(int N, int M, const float *A, const float *B, float *C) {
  for (int Row = 0; Row < N; Row++)
    for (int K = 0; K < N; K++)
      for (int J = 0; J < M; J++)
        C[Row * M + J] += A[Row * N + K] * B[K * M + J];
}

// CHECK-LABEL: define {{.*}} @twice(
// CHECK-DAG: call float @llvm.fmuladd.f32
// CHECK-DAG: call void @chainfold.
// CHECK-DAG: call {{.*}}.nest
// CHECK-NOT: x float>
// CHECK: {{^}}}
__attribute__((noinline)) void twice(int N, int M, float *A, float *B, float *C,
                                     float *D) {
  multiply(N, M, A, B, C);
  multiply(N, M, A, C, D);
}

int main(void) {
  for (int N = 0; N < 7; N++)
    for (int M = -1; M < 20; M++)
      for (int Last = 2; Last < 4; Last++) {
        float Memory[4][128];
        for (int E = 0; E < 512; E++)
          Memory[E / 128][E % 128] = (float)(E * E % 17) / 7;
        twice(N, M, Memory[0], Memory[1], Memory[2], Memory[Last]);
        double Sum = 0;
        for (int E = 0; E < 128; E++)
          Sum += (Memory[2][E] + Memory[3][E]) * (E + 1.0);
        printf("%a\n", Sum);
      }
}
