// Code that must not block allocates nothing, however much that would gain.
//
// REQUIRES: llvm-22
// RUN: %clangxx -O2 -S -emit-llvm %s -o - | FileCheck %s --check-prefix=FREE
// RUN: %clangxx -O2 -DEFFECT='[[clang::nonblocking]]' -fsanitize=realtime -S \
// RUN:   -emit-llvm %s -o - | FileCheck %s --implicit-check-not=@malloc
// FREE: call {{.*}}@malloc
// CHECK: define {{.*}}@_Z3mix

#ifndef EFFECT
#define EFFECT
#endif

void mix(float **Out, float **In, float **Gain, int Outs, int Ins,
         int Frames) EFFECT {
  for (int O = 0; O < Outs; O++)
    for (int F = 0; F < Frames; F++) {
      float Sum = 0;
      for (int I = 0; I < Ins; I++)
        Sum += Gain[O][I] * In[I][F];
      Out[O][F] = Sum;
    }
}

// The best order needs a temporary of N x N.
void nest(int N, const int *A, const int *B, const int *C, int *D) EFFECT {
  for (int I = 0; I < N; I++)
    for (int J = 0; J < N; J++)
      for (int K = 0; K < N; K++)
        for (int L = 0; L < N; L++)
          D[I * N + J] += A[I * N + K] * B[K * N + L] * C[L * N + J];
}
