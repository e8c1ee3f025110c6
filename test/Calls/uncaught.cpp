// The workspace is freed when an exception passes a handler by.
//
// RUN: %clangxx -O2 -I%include %s -c -o %t.o -fverify-intermediate-code
// RUN: clang++ -O1 -I%include %t.o %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t

#include "Inputs/library.h"

enum { N = 200, R = 30 };
double A[N * R], B[N * R], D[N * R];

CHAINFOLD_REORDER_CALLS bool catchesText() {
  static double T[N * N];
  try {
    multiply(N, R, N, A, B, T);
    multiply(N, N, R, T, A, D);
  } catch (const char *) {
    return false;
  }
  return true;
}

int main() {
  long Live = LiveAllocations;
  CallsUntilThrow = 2;
  try {
    catchesText();
  } catch (int) {
  }
  return LiveAllocations != Live;
}
