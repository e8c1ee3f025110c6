// A flag that is read after a loop speaks only for the last iteration.
//
// RUN: %clangxx -O2 -I%include %s -c -o %t.o -fverify-intermediate-code
// RUN: clang++ -O1 -I%include %t.o %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t

#include "Inputs/library.h"
#include <cstdlib>
#include <cstring>

enum { N = 60, R = 4 };
double A[N * R], D[N * R], Out[N * N];
int Verbose, Sizes[] = {N, 10};
volatile int Count = 2;
void (*volatile SetVerbose)(int) = [](int To) { Verbose = To; };

CHAINFOLD_REORDER_CALLS void shrink(int Rounds) {
  auto *T = (double *)calloc(N * N, sizeof(double));
  int Round = 0;
  do {
    int Size = Sizes[Round];
    SetVerbose(Round);
    multiply(Size, R, Size, A, A, T);
    multiply(Size, Size, R, T, A, D);
  } while (++Round < Rounds);
  if (Verbose)
    memcpy(Out, T, sizeof(Out));
  free(T);
}

int main() {
  for (double &Element : A)
    Element = 1;
  shrink(Count);
  return Out[N * N - 1] != double(R);
}
