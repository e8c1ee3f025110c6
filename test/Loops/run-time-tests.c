// Nests that are products for some arguments only still run as written.
//
// RUN: %clang -O2 -fassociative-math -fno-signed-zeros -fno-trapping-math \
// RUN:   -Rpass-analysis=chainfold-matmul %s -o %t 2>&1 | \
// RUN:   grep -c 'is a matrix product' | FileCheck %s --check-prefix=COUNT
// RUN: %t | FileCheck %s
// COUNT: {{^4$}}

#include <math.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline, weak))

typedef struct {
  int rows, columns, *at;
} Matrix;

OPAQUE void behind_pointers(Matrix *a, Matrix *b, Matrix *c) {
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < b->columns; j++) {
      int sum = 0;
      for (int l = 0; l < a->columns; l++)
        sum += a->at[i * a->columns + l] * b->at[l * b->columns + j];
      c->at[i * b->columns + j] = sum;
    }
}

OPAQUE void narrow_index(int n, double *a, double *x, double *y) {
  for (int i = 0; i < n; i++)
    for (int l = 0; l < n; l++)
      y[i] += a[(unsigned char)(i * n + l)] * x[l];
}

OPAQUE void scaled(int n, double beta, double *a, double *x, double *y) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int l = 0; l < n; l++)
      sum += a[i * n + l] * x[l];
    y[i] = sum + beta * y[i];
  }
}

OPAQUE void strided(int n, int ldc, double *a, double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int l = 0; l < n; l++)
        c[i * ldc + j] += a[i * n + l] * b[l * n + j];
}

int main(void) {
  int ones[] = {1, 1, 1, 1}, zeros[] = {0, 0, 0, 0};
  Matrix empty = {0, 2, NULL}, b = {2, 2, ones};
  behind_pointers(&empty, NULL, NULL);
  // The first element of the result is the number of rows, which becomes 0.
  struct {
    int before[2];
    Matrix a;
  } both = {{7, 7}, {2, 2, zeros}};
  Matrix c = {2, 2, both.before + 1};
  behind_pointers(&both.a, &b, &c);
  printf("sizes %d %d\n", both.a.rows, both.a.columns);
  // CHECK: sizes 0 2

  static double a[400], x[20], y[20], z[400];
  for (int i = 0; i < 400; i++)
    a[i] = i < 256, x[i % 20] = 1;
  narrow_index(20, a, x, y);
  printf("wrapped %g\n", y[19]);
  // CHECK: wrapped 20

  y[0] = NAN;
  scaled(8, 0, a, x, y);
  printf("scaled %d %g\n", isnan(y[0]) != 0, y[1]);
  // CHECK: scaled 1 8

  strided(8, 0, a, a, z);
  printf("rows on top of each other %g\n", z[0]);
  // CHECK: rows on top of each other 64
}
