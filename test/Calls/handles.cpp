// A call is not put off past the end of a handle that it takes.
//
// RUN: %clangxx -O2 -c -I%include %s -o /dev/null -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -Xclang -verify

#include "Inputs/library.h"

CHAINFOLD_MATMUL(double, row_major, _, m, k, n, a, b, c)
void multiplyOn(int *Handle, int M, int K, int N, const double *A,
                const double *B, double *C);
void finish(int *Handle);

enum { N = 100, R = 10 };

// clang-format off
CHAINFOLD_REORDER_CALLS
void closed(int *Handle, const double *A, const double *B, double *D) {
  double T[N * N];
  multiplyOn(Handle, N, R, N, A, B, T);
  finish(Handle);
  multiply(N, N, R, T, A, D); // expected-remark {{no work moves across it}}
}
