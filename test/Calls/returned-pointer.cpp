// A declared function may return the address of its result.
//
// RUN: %clangxx -O2 -c -I%include %s -o /dev/null -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -Xclang -verify

#include "Inputs/library.h"

CHAINFOLD_MATMUL(double, row_major, m, k, n, a, b, c)
double *into(int M, int K, int N, const double *A, const double *B, double *C);

enum { N = 20 };

// clang-format off
CHAINFOLD_REORDER_CALLS
double readThroughResult(const double *A, const double *X, double *Y) {
  double T[N * N];
  double *Alias = into(N, N, N, X, X, T); // expected-remark {{the value that the call returns is used}}
  multiply(N, N, N, A, A, T);
  multiply(N, N, 1, T, X, Y); // expected-remark {{the temporary may be read by the call of into}}
  return Alias[0];
}
