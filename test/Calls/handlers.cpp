// New calls throw where the last written one does, so the handlers must agree.
//
// RUN: %clangxx -O2 -c -I%include %s -o /dev/null -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -Xclang -verify

#include "Inputs/library.h"

enum { N = 100, R = 10 };

// clang-format off
CHAINFOLD_REORDER_CALLS
bool bothCaught(const double *A, const double *B, const double *C, double *D) {
  double T[N * N];
  try {
    multiply(N, R, N, A, B, T);
    multiply(N, N, R, T, C, D); // expected-remark {{computed (A*B)*C as A*(B*C)}}
  } catch (int) {
    return false;
  }
  return true;
}

CHAINFOLD_REORDER_CALLS
bool firstCaught(const double *A, const double *B, const double *C, double *D) {
  double T[N * N];
  try {
    multiply(N, R, N, A, B, T);
  } catch (int) {
    return false;
  }
  multiply(N, N, R, T, C, D); // expected-remark {{is under other exception handlers than the last}}
  return true;
}

CHAINFOLD_REORDER_CALLS
double readInHandler(const double *A, const double *B, const double *C, double *D) {
  double T[N * N] = {};
  try {
    multiply(N, R, N, A, B, T);
    multiply(N, N, R, T, C, D); // expected-remark {{the temporary is read at line 42}}
  } catch (int) {
    return T[0];
  }
  return 0;
}
