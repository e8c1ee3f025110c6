// Where the result goes depends on whether an allocation succeeds.
//
// RUN: %clangxx -O2 -I%include %s -c -o %t.o -fverify-intermediate-code
// RUN: clang++ -O1 -I%include %t.o %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t

#include "Inputs/library.h"
#include <cstdlib>

enum { N = 16 };
double A[N * N], X[N], Y[N];
volatile int Size = N;
volatile size_t TooMuch = ~size_t(0) / 4;

CHAINFOLD_REORDER_CALLS void chain(int M, const double *A, double *Wanted,
                                   double *Out, size_t Room) {
  auto *T = (double *)malloc(sizeof(double) * M * M);
  multiply(M, M, M, A, A, T);
  auto *Extra = (double *)malloc(Room);
  if (Extra) {
    multiply(M, M, 1, A, X, Extra);
    Out = Wanted;
  }
  multiply(M, M, 1, T, X, Out);
  free(Extra);
  free(T);
}

int main() {
  for (int I = 0; I < N * N; ++I)
    A[I] = X[I % N] = 1;
  chain(Size, A, Y, A + N, TooMuch);
  return A[N + 1] != double(N * N);
}
