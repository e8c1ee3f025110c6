// Only the owner of a workspace needs permission.
//
// RUN: %clangxx -O2 -c -I%include %s -o /dev/null -fverify-intermediate-code \
// RUN:   -Rpass=chainfold-matmul 2>&1 | FileCheck %s
// CHECK: computed (A*A)*A as A*(A*A)

#include "Inputs/library.h"
#include <cstdio>
#include <cstdlib>

// It is too large for LLVM to inline.
void borrow(int N, int R, const double *A, double *D, double *Workspace) {
  multiply(N, R, N, A, A, Workspace);
  multiply(N, N, R, Workspace, A, D);
  if (N < 0)
    for (int I = 0; I < 3; ++I) {
      fprintf(stderr, "%d: %d x %d at %p\n", I, N, R, A);
      fprintf(stderr, "%d: %d x %d at %p\n", I, R, N, A);
      fprintf(stderr, "%d: %d x %d at %p\n", I, N, R, D);
    }
}

CHAINFOLD_REORDER_CALLS void own(int N, int R, const double *A, double *D) {
  auto *Workspace = (double *)malloc(sizeof(double) * N * N);
  borrow(N, R, A, D, Workspace);
  free(Workspace);
}
