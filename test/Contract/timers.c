// Each product runs between its own two timers.
//
// RUN: %clang -O2 -Rpass-missed=chainfold-matmul -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s
// RUN: clang -DLIBRARY %s %t.o -o %t && %t
// CHECK: the call of clock {{.*}} no work moves across it

#include <stdlib.h>
#include <time.h>

enum { N = 40 };
extern int A[N * N], X[N], Y[N];

#ifdef LIBRARY
int A[N * N], X[N], Y[N];

// Only work that is done between the first two calls sees a 1 in A.
clock_t clock(void) {
  static int Calls;
  ++Calls;
  for (int I = 0; I < N * N; I++)
    A[I] = X[I % N] = Calls;
  return Calls;
}
#else
#include "Inputs/multiply.h"

int main(void) {
  int *T = malloc(sizeof(int) * N * N);
  clock();
  multiply(N, N, N, A, A, T);
  clock();
  multiply(N, N, 1, T, X, Y);
  clock();
  free(T);
  return Y[0] != 2 * N * N;
}
#endif
