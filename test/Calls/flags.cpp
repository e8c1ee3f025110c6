// Reads of the temporary that an option switches off.
//
// RUN: %clangxx -O2 -c -I%include %s -o /dev/null -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -Xclang -verify

#include "Inputs/library.h"
#include <cstdio>
#include <cstdlib>

// clang-format off
CHAINFOLD_REORDER_CALLS
void printed(int N, int R, const double *A, double *D, bool Verbose) {
  auto *T = (double *)malloc(sizeof(double) * N * N);
  multiply(N, R, N, A, A, T);
  multiply(N, N, R, T, A, D); // expected-remark {{computed (A*A)*A as A*(A*A)}}
  if (Verbose)
    for (int I = 0; I < N * N; ++I)
      printf("%g ", T[I]);
  free(T);
}

CHAINFOLD_REORDER_CALLS
void masked(int N, int R, const double *A, double *D, unsigned Options) {
  auto *T = (double *)malloc(sizeof(double) * N * N);
  multiply(N, R, N, A, A, T);
  multiply(N, N, R, T, A, D); // expected-remark {{computed (A*A)*A as A*(A*A)}}
  if (Options & 4)
    printf("%g ", T[0]);
  free(T);
}

CHAINFOLD_REORDER_CALLS
void ranged(int N, int R, const double *A, double *D, int Level) {
  auto *T = (double *)malloc(sizeof(double) * N * N);
  multiply(N, R, N, A, A, T);
  multiply(N, N, R, T, A, D); // expected-remark {{computed (A*A)*A as A*(A*A)}}
  if (Level > 0 && Level < 3)
    printf("%g ", T[0]);
  free(T);
}

CHAINFOLD_REORDER_CALLS
void tolerant(int N, int R, const double *A, double *D, double Tolerance) {
  auto *T = (double *)malloc(sizeof(double) * N * N);
  multiply(N, R, N, A, A, T);
  multiply(N, N, R, T, A, D); // expected-remark {{computed (A*A)*A as A*(A*A)}}
  if (Tolerance > 0)
    printf("%g ", T[0]);
  free(T);
}
