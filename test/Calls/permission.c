// Without permission only the remark differs from a stock build.
//
// RUN: clang -O2 -S -emit-llvm -I%include -gline-tables-only %s -o %t.stock
// RUN: %clang -O2 -S -emit-llvm -I%include -gline-tables-only %s -o %t.kept \
// RUN:   -mllvm -chainfold-disable=commute,index -Rpass-missed=chainfold-matmul \
// RUN:   2>&1 | FileCheck %s --check-prefix=MISSED
// RUN: diff %t.stock %t.kept
// RUN: %clang -O2 -c -I%include %s -o /dev/null -DPERMIT=CHAINFOLD_REORDER_CALLS \
// RUN:   -Rpass=chainfold-matmul 2>&1 | FileCheck %s --check-prefix=DONE
// RUN: %opt -passes='print<chainfold-matmul>' -disable-output %t.stock 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PRINT
// RUN: clang -U__clang__ -E -P -DPERMIT=CHAINFOLD_REORDER_CALLS -I%include %s \
// RUN:   | FileCheck %s --check-prefix=OTHER

// MISSED: could compute (A*B)*C as A*(B*C): 20480 multiplications
// MISSED-SAME: become 512 (40.0x); permit it with -chainfold-reorder
// DONE: computed (A*B)*C as A*(B*C)
// PRINT: Chain in function 'apply' at
// PRINT-NEXT: written: (A*B)*C, cost 55936
// PRINT-NEXT: best:    A*(B*C), cost 3232
// OTHER: {{^ *}}void apply(

#include <chainfold.h>

#ifndef PERMIT
#define PERMIT
#endif

// clang-format off
void dgemm_(const char *, const char *, const int *, const int *, const int *,
            const double *, const double *, const int *, const double *,
            const int *, const double *, double *, const int *);
void dgemv_(const char *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *,
            const double *, double *, const int *);

PERMIT void apply(const double *A, const double *B, const double *X, double *Y) {
  int N = 64, R = 4, Step = 1;
  double One = 1, Zero = 0, T[64 * 64];
  dgemm_("N", "N", &N, &N, &R, &One, A, &N, B, &R, &Zero, T, &N);
  dgemv_("N", &N, &N, &One, T, &N, X, &Step, &Zero, Y, &Step);
}
