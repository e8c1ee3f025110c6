// A product that is copied over one of its own inputs cannot be put off.
//
// RUN: %clangxx -O2 -I%include %s -c -o %t.o -fverify-intermediate-code
// RUN: clang++ -O1 -I%include %t.o %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t

#include "Inputs/library.h"
#include <cstdlib>
#include <cstring>

double A[400], X[20], Y[20];
volatile int Size = 20;

CHAINFOLD_REORDER_CALLS void update(int N) {
  size_t Bytes = sizeof(double) * N * N;
  auto *M = (double *)malloc(Bytes), *T = (double *)calloc(Bytes, 1);
  memcpy(M, A, Bytes);
  multiply(N, N, N, M, A, T);
  memcpy(M, T, Bytes);
  multiply(N, N, 1, M, X, Y);
  free(T);
  free(M);
}

int main() {
  A[0] = X[0] = 3;
  update(Size);
  return Y[0] != 27;
}
