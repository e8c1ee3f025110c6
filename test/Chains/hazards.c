// Chains beside code that a rewrite could break. The numbers are whole, so the
// plugin's build must print what the stock build does.
//
// RUN: clang -O1 %s -o %t.stock -lblas
// RUN: %t.stock > %t.expected
// RUN: %clang -O2 -mllvm -chainfold-reorder %s -o %t -lblas \
// RUN:   -fverify-intermediate-code -Rpass=chainfold-matmul \
// RUN:   -fno-caret-diagnostics 2>&1 | grep 'remark: computed' | sort -t: -k2n \
// RUN:   | FileCheck %s --implicit-check-not=remark
// RUN: %t | diff %t.expected -
//
// RUN: %clang -O2 -mllvm -chainfold-reorder %s -S -emit-llvm -o - \
// RUN:   | FileCheck %s --check-prefix=IR

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 80, Size = 3 * N * N };
static double A[Size], B[Size], C[Size], D[Size];

#define CASE __attribute__((noinline)) double
#define GEMM(M, K, L, X, Y, Z)                                                 \
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, L, K, 1, X, K, Y,  \
              L, 0, Z, L)
#define GEMV(M, K, X, Y, Z)                                                    \
  cblas_dgemv(CblasRowMajor, CblasNoTrans, M, K, 1, X, K, Y, 1, 0, Z, 1)

// The value of a dot product is needed before the last step.
CASE dotBetween(int Count) {
  double T[N * N];
  GEMM(N, 4, N, A, B, T);
  double Dot = cblas_ddot(Count, T, 1, C, 1);
  GEMM(N, N, 4, T, C, D);
  return Dot;
}

CASE wholeLoop(int Count) {
  for (int J = 0; J < Count; ++J)
    // CHECK: :[[@LINE+1]]:{{.*}} remark: computed all iterations at once
    GEMV(N, N, A, B + J * N, D + J * N);
  return 0;
}

// The count is only a bound.
CASE stopsEarly(int Count) {
  for (int J = 0; J < Count; ++J) {
    GEMV(N, N, A, B + J * N, D + J * N);
    if (C[J] > 1.5)
      break;
  }
  return 0;
}

// Each iteration sets an element of the temporary by itself.
CASE appendsBias(int Count) {
  for (int J = 0; J < Count; ++J) {
    double T[N + 1];
    T[N] = J;
    GEMV(N, N, A, B + J * N, T);
    GEMV(N, N + 1, C, T, D + J * N);
  }
  return 0;
}

// Two buffers from one call of malloc are alive at once.
CASE readsPrevious(int Count) {
  double *Previous = NULL;
  for (int J = 0; J < Count / 20; ++J) {
    double *Next = malloc(sizeof(double[N * 4]));
    if (Previous) {
      double T[N * N];
      GEMM(N, 4, N, Previous, A, T);
      // CHECK: :[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
      GEMM(N, N, 4, T, C, Next);
    } else {
      memcpy(Next, B, sizeof(double[N * 4]));
    }
    free(Previous);
    Previous = Next;
  }
  if (Previous)
    memcpy(D, Previous, sizeof(double[N * 4]));
  free(Previous);
  return 0;
}

// The outer call reads what the inner one leaves in the variable.
CASE recurses(int Count) {
  static double T[N * N];
  if (Count) {
    GEMM(N, N, N, C, A, T);
    recurses(0);
    GEMM(N, N, 4, T, B, D + N * N);
  } else {
    GEMM(N, 4, N, A, B, T);
    GEMM(N, N, 4, T, C, D);
  }
  return 0;
}

// The second chain writes to the temporary of the first.
CASE reusesBuffer(int Count) {
  double *T = malloc(sizeof(double[N * N])), U[N * N];
  GEMM(N, 4, N, A, B, T);
  // CHECK: :[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
  GEMM(N, N, 4, T, C, D);
  GEMM(N, 4, N, C, B, U);
  // CHECK: :[[@LINE+1]]:{{.*}} remark: computed 2 steps as 1
  memcpy(T, U, sizeof U);
  if (Count < 0)
    printf("%f\n", T[-Count]);
  free(T);
  return 0;
}

// Other threads own the other parts, so none may serve as a workspace.
// IR-LABEL: define {{.*}} @ownsOnePart(
// IR-NOT: call {{.*}}@ownsOnePart.T{{[,)]}}
// IR: {{^}}}
CASE ownsOnePart(int Thread) {
  static double T[N + 1][200 * 200];
  GEMM(200, 40, 200, A, B, T[Thread]);
  // CHECK: :[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
  GEMM(200, 200, 40, T[Thread], C, D);
  return 0;
}

// The loops read the temporary through a table of its rows.
CASE readsRows(int Count) {
  double *T = malloc(sizeof(double[4 * N]));
  double *Rows[] = {T, T + N, T + 2 * N, T + 3 * N};
  GEMM(4, 1, N, A, B, T);
  GEMM(4, N, N, T, C, D);
  for (int Row = 0; Row < Count / 20; ++Row)
    for (int J = 0; J < N; ++J) {
      double Sum = 0;
      for (int K = 0; K < N; ++K)
        Sum += Rows[Row][K] * B[K * N + J];
      A[Row * N + J] = Sum;
    }
  free(T);
  return 0;
}

// The limit is so large that the last address of the loop would wrap round.
CASE fillsUpTo(double *Target, long Limit) {
  double T[N * N];
  GEMM(N, 4, N, A, B, T);
  for (long J = 0; J < Limit; ++J) {
    Target[J] = 7;
    if (C[J] > 1)
      break;
  }
  // CHECK: :[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
  GEMM(N, N, 4, T, C, D);
  return 0;
}

CASE hasNoLimit(int Count) { return fillsUpTo(A, (1L << 61) + Count - N); }

static void run(const char *Name, double (*Case)(int)) {
  double *All[] = {A, B, C, D};
  unsigned Seed = 1;
  for (int J = 0; J < 4 * Size; ++J) {
    Seed = Seed * 1103515245 + 12345;
    All[J / Size][J % Size] = (int)((Seed >> 16) % 5) - 2;
  }
  volatile int Count = N;
  unsigned long Hash = (long)Case(Count);
  for (int J = 0; J < 4 * Size; ++J)
    Hash = Hash * 31 + (long)All[J / Size][J % Size];
  printf("%s %lx\n", Name, Hash);
}
#define RUN(Case) run(#Case, Case)

int main(void) {
  RUN(dotBetween);
  RUN(wholeLoop);
  RUN(stopsEarly);
  RUN(appendsBias);
  RUN(readsPrevious);
  RUN(recurses);
  RUN(reusesBuffer);
  RUN(ownsOnePart);
  RUN(readsRows);
  RUN(hasNoLimit);
}
