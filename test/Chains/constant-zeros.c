// Zeros and ones that a table or a local variable shows cost nothing.
// RUN: clang -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,EXACT --implicit-check-not='constant zeros'
// RUN: %t | grep -v infinite | diff - <(grep -v infinite %t.expected)
//
// Without permission, 0 * inf stays a NaN.
// RUN: %clang -O2 -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EXACT --implicit-check-not='constant zeros'
// RUN: %t | diff - %t.expected

#include <math.h>
#include <stdio.h>

#define KERNEL __attribute__((noinline)) void
#define EACH(Index, N) for (int Index = 0; Index < (N); Index++)
#define MULTIPLY(Out, Rows, Columns, Term)                                     \
  EACH (Row, Rows)                                                             \
    EACH (J, Columns) {                                                        \
      __typeof__((Out)[0][0]) Sum = 0;                                         \
      EACH (K, N)                                                              \
        Sum += (Term);                                                         \
      (Out)[Row][J] = Sum;                                                     \
    }
enum { N = 8 };
typedef double Matrix[N][N];

KERNEL predict(double Step, Matrix P, Matrix Out) {
  Matrix F = {0}, T;
  EACH (Row, N)
    F[Row][Row] = 1;
  EACH (Row, N / 2)
    F[Row][Row + N / 2] = Step;
  MULTIPLY(T, N, N, F[Row][K] * P[K][J])
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} left out the constant zeros and ones: 1024 multiplications become 64
  MULTIPLY(Out, N, N, T[Row][K] * F[J][K])
}

KERNEL observe(double Unused, Matrix P, Matrix Out) {
  static const double H[4][N] = {{1}, {0, 0, 1}, {0, 3, 0, 0, -1}, {0}};
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} left out the constant zeros and ones: 256 multiplications become 16
  MULTIPLY(Out, 4, N, H[Row][K] * P[K][J])
}

// A loop and single stores fill it together.
KERNEL mixed(double Step, Matrix P, Matrix Out) {
  Matrix F = {0};
  EACH (Row, N)
    F[Row][Row] = 1;
  F[0][5] = F[3][3] = Step;
  F[4][4] = 0;
  // CHECK-DAG: c:[[@LINE+1]]:{{.*}} left out the constant zeros and ones: 512 multiplications become 16
  MULTIPLY(Out, N, N, F[Row][K] * P[K][J])
}

// Any element may be the one that is set.
KERNEL unknownPlace(double Step, Matrix P, Matrix Out) {
  Matrix F = {{1}};
  F[(int)Step][(int)Step] = Step;
  MULTIPLY(Out, N, N, F[Row][K] * P[K][J])
}

KERNEL whole(unsigned In[N][N], unsigned Out[N][N]) {
  static const unsigned Shift[N][N] = {{0, 1}, {0, 0, 1}, {0, 0, 0, 7}, {1}};
  // EXACT-DAG: c:[[@LINE+1]]:{{.*}} left out the constant zeros and ones: 512 multiplications become 8
  MULTIPLY(Out, N, N, In[Row][K] * Shift[K][J])
}

int main(void) {
  void (*Cases[])(double, Matrix, Matrix) = {predict, observe, mixed,
                                             unknownPlace};
  EACH (Case, 4)
    EACH (Way, 3) {
      Matrix Memory[2];
      EACH (E, 2 * N * N)
        Memory[E / N / N][E / N % N][E % N] = E * E % 11 - 4;
      if (Way == 2)
        Memory[0][N - 1][1] = INFINITY;
      Cases[Case](3, Memory[0], Memory[Way != 1]);
      printf(Way == 2 ? "infinite" : "finite");
      EACH (E, N * N) {
        double Element = Memory[Way != 1][E / N][E % N];
        printf(isnan(Element) ? " nan" : " %g", Element + 0);
      }
      printf("\n");
    }
  unsigned Numbers[2][N][N];
  EACH (Out, 2) {
    EACH (E, N * N)
      Numbers[0][E / N][E % N] = E * 2654435761U;
    whole(Numbers[0], Numbers[Out]);
    EACH (E, N * N)
      printf("%u\n", Numbers[Out][E / N][E % N]);
  }
}
