// Loops, calls and copies are steps of one kind.
//
// RUN: clang -O0 %s -o %t.stock -lblas && %t.stock > %t.expected
// RUN: %clang -O2 -mllvm -chainfold-reorder -fverify-intermediate-code %s \
// RUN:   -Rpass=chainfold-matmul -o %t -lblas 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) void
#define EACH(Row, N) for (int Row = 0; Row < (N); Row++)
typedef const double *In;
enum { N = 40, R = 3 };

static void gemm(int M, int K, int L, In A, In B, double Beta, double *C) {
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, L, K, 1, A, K, B, L,
              Beta, C, L);
}

static void loops(int M, int K, int L, In A, In B, double *C) {
  EACH (Row, M)
    EACH (J, L) {
      double Sum = 0;
      EACH (P, K)
        Sum += A[Row * K + P] * B[P * L + J];
      C[Row * L + J] = Sum;
    }
}

KERNEL loopCopyCall(int M, In A, In B, In X, double *Y) {
  double *T = malloc(8L * M * M), *U = malloc(8L * M * M);
  loops(M, R, M, A, B, T);
  memcpy(U, T, 8L * M * M);
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C): 4*n^2 multiplications become 6*n
  gemm(M, M, 1, U, X, 0, Y);
  free(T);
  free(U);
}

KERNEL callTransposeLoop(int M, In A, In B, In X, double *Y) {
  double T[N * N], U[N * N];
  gemm(M, R, M, A, B, 0, T);
  EACH (Row, M)
    EACH (J, M)
      U[J * M + Row] = T[Row * M + J];
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} computed (A*B)*C as {{.*}}: 4*n^2 multiplications become 6*n
  loops(M, M, 1, U, X, Y);
}

KERNEL twoProducts(int M, In A, In B, In X, double *Y) {
  double T[N * N];
  gemm(N, R, N, A, B, 0, T);
  gemm(N, R, N, A + N * R, B + N * R, 1, T);
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} computed (A*B + C*D)*E as A*(B*E) + C*(D*E): 11200 multiplications become 480
  gemm(N, N, 1, T, X, 0, Y);
}

KERNEL computedTwice(int M, In A, In B, In X, double *Y) {
  double T[N * N], U[N * N];
  loops(N, N, N, A, B, T);
  loops(N, N, N, A, B, U);
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} without what is repeated or never read: 192000 multiplications become 128000
  loops(N, N, N, T, U, Y);
}

int main(void) {
  void (*Cases[])(int, In, In, In, double *) = {loopCopyCall, callTransposeLoop,
                                                twoProducts, computedTwice};
  static double Memory[4][N * N];
  EACH (Case, 4)
    for (int M = 1; M <= N; M += 13) {
      EACH (E, 4 * N * N)
        Memory[E / (N * N)][E % (N * N)] = E * E % 11 % 5 - 2;
      Cases[Case](M, Memory[0], Memory[1], Memory[2], Memory[3]);
      unsigned long Hash = 0;
      EACH (E, N * N)
        Hash = Hash * 31 + (long)Memory[3][E];
      printf("%d %d %lx\n", Case, M, Hash);
    }
}
