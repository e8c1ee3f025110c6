// A handle that holds the temporary is still allocated and filled.
//
// RUN: %clangxx -O2 -I%include %s -c -o %t.o -fverify-intermediate-code
// RUN: clang++ -O1 -I%include -DLIBRARY %t.o %s %S/Inputs/library.cpp -o %t \
// RUN:   -Wl,--wrap=malloc,--wrap=free
// RUN: %t

#include "Inputs/library.h"
#include <cstdlib>

enum { N = 16 };
struct Context {
  int Threads;
  double Scratch[N * N];
};

CHAINFOLD_MATMUL(double, row_major, _, m, k, n, a, b, c)
void multiplyOn(const Context *Handle, int M, int K, int L, const double *A,
                const double *B, double *C);

#ifdef LIBRARY
void multiplyOn(const Context *Handle, int M, int K, int L, const double *A,
                const double *B, double *C) {
  if (Handle->Threads != 4)
    exit(2);
  multiply(M, K, L, A, B, C);
}
#else
double A[N * N], X[N], Y[N];

CHAINFOLD_REORDER_CALLS int main() {
  auto *Handle = (Context *)malloc(sizeof(Context));
  Handle->Threads = 4;
  multiplyOn(Handle, N, N, N, A, A, Handle->Scratch);
  multiplyOn(Handle, N, N, 1, Handle->Scratch, X, Y);
  free(Handle);
  return Multiplications != 2L * N * N;
}
#endif
