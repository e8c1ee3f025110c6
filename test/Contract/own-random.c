// ISO C does not reserve `random`, and this one changes an input.
//
// RUN: %clang -std=c11 -O2 -Rpass-missed=chainfold-matmul -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s
// RUN: clang -std=c11 -DLIBRARY %s %t.o -o %t && %t
// CHECK: the call of random {{.*}} no work moves across it

enum { N = 32 };
extern int A[N * N], B[N * N], X[N], Y[N];

#ifdef LIBRARY
int A[N * N], B[N * N], X[N], Y[N];

void random(void) {
  for (int I = 0; I < N * N; I++)
    A[I] = 7;
}
#else
#include "Inputs/multiply.h"

void random(void);

int main(void) {
  for (int I = 0; I < N * N; I++)
    A[I] = B[I] = X[I % N] = 1;
  int T[N * N];
  multiply(N, N, N, A, B, T);
  random();
  multiply(N, N, 1, T, X, Y);
  return Y[0] != N * N;
}
#endif
