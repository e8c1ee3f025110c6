// Two sizes that arrive as the halves of one register are two sizes.
// RUN: clang -I%include -DLIBRARY -c %s -o %t.o
// RUN: %clang -O2 -I%include -mllvm -chainfold-reorder %s %t.o -o %t
// RUN: %t | FileCheck %s
// CHECK: 160 multiplications

#include <stdio.h>
#include <stdlib.h>

#include <chainfold.h>

#ifdef LIBRARY
long Multiplications;
void multiply(long Rows, long Inner, long Columns, const double *A,
              const double *B, double *C) {
  Multiplications += Rows * Inner * Columns;
}
#else
extern long Multiplications;
CHAINFOLD_MATMUL(double, row_major, m, k, n, a, b, c)
void multiply(long, long, long, const double *, const double *, double *);

typedef struct {
  int Side, Rank;
} Shape;

__attribute__((noinline)) void apply(Shape Of, double *A, double *B, double *X,
                                     double *Y) {
  double *T = malloc(sizeof(double) * Of.Side * Of.Side);
  multiply(Of.Side, Of.Rank, Of.Side, A, B, T);
  multiply(Of.Side, Of.Side, 1, T, X, Y);
  free(T);
}

int main(void) {
  static double Memory[4][80];
  apply((Shape){40, 2}, Memory[0], Memory[1], Memory[2], Memory[3]);
  printf("%ld multiplications\n", Multiplications);
}
#endif
