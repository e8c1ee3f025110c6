// Products in loops: one that does not change is computed once, and products
// with vectors become one with a matrix. The result may lie on any input.
//
// RUN: clang -O0 %s -o %t.stock -lblas && %t.stock > %t.expected
// RUN: %clang -O2 -mllvm -chainfold-reorder -fverify-intermediate-code %s \
// RUN:   -Rpass=chainfold-matmul -o %t -lblas 2>&1 | grep 'computed.* iteration' \
// RUN:   | sort -t: -k2,2n | FileCheck %s --implicit-check-not=remark:
// RUN: %t | diff - %t.expected

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

#define CASE(Name)                                                             \
  __attribute__((noinline)) void Name(int M, int Count, double *A, double *X,  \
                                      double *Y)
#define EACH(Each, End) for (int Each = 0; Each < (End); Each++)
#define GEMM(A, B, Beta, C)                                                    \
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, M, M, 1, A, M, B,  \
              M, Beta, C, M)
#define GEMV(A, X, Beta, Y)                                                    \
  cblas_dgemv(CblasRowMajor, CblasNoTrans, M, M, 1, A, M, X, 1, Beta, Y, 1)
enum { N = 12, Room = 2 * N * N };

CASE(invariant) {
  double T[N * N] = {0};
  EACH (J, Count) {
    // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} only in the first iteration
    GEMM(A, A, 0, T);
    Y[J] = T[J];
  }
}

CASE(sometimes) {
  double T[N * N] = {0};
  EACH (J, Count) {
    if (J % 3 == 1)
      // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} only in the first iteration
      GEMM(A, A, 0, T);
    Y[J] = T[J];
  }
}

CASE(resultChanges) {
  double T[N * N] = {0};
  EACH (J, Count) {
    GEMM(A, A, 0, T);
    Y[J] = T[0]++;
  }
}

CASE(inputChanges) {
  double T[N * N] = {0};
  EACH (J, Count) {
    // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} only in the first iteration
    GEMM(A, A, 0, T);
    Y[J] = T[0];
    X[J] = J;
  }
}

CASE(accumulates) {
  EACH (J, Count)
    GEMM(A, X, 1, Y);
}

CASE(outerLoopChanges) {
  double T[N * N] = {0};
  EACH (Round, Count) {
    EACH (J, Count) {
      // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} only in the first iteration
      GEMM(A, A, 0, T);
      Y[Round * N + J] = T[J];
    }
    A[Round] = Round;
  }
}

CASE(freshMemory) {
  EACH (J, Count) {
    double *T = calloc(N * N, sizeof(double));
    GEMM(A, A, 0, T);
    Y[J] = T[J];
    free(T);
  }
}

CASE(vectors) {
  EACH (J, Count)
    // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed all iterations at once
    GEMV(A, X + J * N, 0, Y + J * N);
}

CASE(backwards) {
  for (int J = Count - 1; J >= 0; J--)
    GEMV(A, X + J * N, 1, Y + J * N);
}

CASE(recurrence) {
  EACH (J, Count)
    GEMV(A, Y + J * N, 0, Y + J * N + N);
}

CASE(overlappingResults) {
  EACH (J, Count)
    // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed all iterations at once
    GEMV(A, X + J * N, 0, Y + J * 7);
}

CASE(oneResult) {
  EACH (J, Count)
    GEMV(A, X + J * N, 1, Y);
}

CASE(leavesEarly) {
  EACH (J, Count) {
    GEMV(A, X + J * N, 0, Y + J * N);
    if (Y[J * N] > 0)
      break;
  }
}

CASE(readsAhead) {
  EACH (J, Count) {
    GEMV(A, X + J * N, 0, Y + J * N);
    Y[Room - 1] += Y[J * N + N];
  }
}

CASE(skips) {
  EACH (J, Count)
    if (J != 2)
      // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed all iterations at once
      GEMV(A, X + J * N, 0, Y + J * N);
}

CASE(chains) {
  EACH (J, Count) {
    double T[N] = {0};
    GEMV(A, X + J * N, 0, T);
    // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed all iterations at once
    GEMV(A, T, 0, Y + J * N);
  }
}

int main(void) {
  void (*Cases[])(int, int, double *, double *, double *) = {invariant,
                                                             sometimes,
                                                             resultChanges,
                                                             inputChanges,
                                                             accumulates,
                                                             outerLoopChanges,
                                                             freshMemory,
                                                             vectors,
                                                             backwards,
                                                             recurrence,
                                                             overlappingResults,
                                                             oneResult,
                                                             leavesEarly,
                                                             readsAhead,
                                                             skips,
                                                             chains};
  static double Memory[4 * Room];
  EACH (Case, 16)
    for (int M = 2; M <= N; M += 5)
      for (int Count = 0; Count < 9; Count += 1 + Count)
        EACH (Place, 4) {
          EACH (E, 4 * Room)
            Memory[E] = E * E % 11 % 3 - 1;
          // No call may write its own input.
          if (Place && Cases[Case] == accumulates)
            continue;
          int Shift = Place == 2 ? N : -N;
          double *X = Memory + Room * (Place != 1), *Y = Memory + 2 * Room;
          if (Place > 1)
            Y = Case < 7 ? Memory + Place - 2
                         : X + Shift * (Cases[Case] == overlappingResults ||
                                                Cases[Case] == oneResult
                                            ? 8
                                            : 1);
          Cases[Case](M, Count, Memory, X, Y);
          unsigned long Hash = 0;
          EACH (E, 4 * Room)
            Hash = Hash * 31 + (long)Memory[E];
          printf("%d %d %d %d %lx\n", Case, M, Count, Place, Hash);
        }
}
