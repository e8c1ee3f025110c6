// Spare lanes raise no floating-point exception. The sources below never compute
// 0 * Inf, Inf - Inf or 0 / 0, and never divide by zero.
// RUN: %clang -O2 -fenable-matrix -Rpass=chainfold %s -lm -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: %clang -O2 -fenable-matrix -mllvm -chainfold-disable=dispatch %s -lm -o %t && %t
// RUN: %if avx2 %{ %clang -O2 -fenable-matrix -march=x86-64-v3 -mllvm -chainfold-disable=dispatch %s -lm -o %t && %t %}
// RUN: %if avx512f %{ %clang -O2 -fenable-matrix -march=x86-64-v4 %s -lm -o %t && %t %}
// CHECK-COUNT-7: wrote a kernel
// CHECK: generated a kernel

#include <fenv.h>
#include <math.h>
#include <stdio.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define PRODUCT(name, rows, columns, depth, right, result)                     \
  __attribute__((noinline)) void name(int n, const float *a, const float *b,   \
                                      const float *d, float *c) {              \
    FOR(i, rows) FOR(j, columns) {                                             \
      float sum = 0;                                                           \
      FOR(k, depth) sum += a[i * n + k] * (right);                             \
      c[i * n + j] = (result);                                                 \
    }                                                                          \
  }

PRODUCT(plain, n, n, n, b[k * n + j], sum)
PRODUCT(divided, n, n, n, b[j * n + k], sum / d[j])
PRODUCT(triangle, n, i + 1, n, b[k * n + j], sum)
PRODUCT(triangular_operand, n, n, j + 1, b[k * n + j], sum)
PRODUCT(two_columns, 5, 2, 4, b[k * n + j], sum)
PRODUCT(three_columns, 7, 3, 6, b[k * n + j], sum)
PRODUCT(seven_columns, 7, 7, 7, b[k * n + j], sum)

typedef float square __attribute__((matrix_type(13, 13)));
__attribute__((noinline)) void values(int n, const float *a, const float *b,
                                      const float *d, float *c) {
  *(square *)c = *(const square *)a * *(const square *)b;
}

int main(void) {
  enum { LARGEST = 40 };
  static float operands[2][LARGEST * LARGEST], d[LARGEST], c[LARGEST * LARGEST];
  void (*volatile products[])(int, const float *, const float *, const float *,
                              float *) = {
      plain,       divided,       triangle,      triangular_operand,
      two_columns, three_columns, seven_columns, values};
  FOR(i, LARGEST) d[i] = 2;
  FOR(side, 2) {
    FOR(i, LARGEST * LARGEST) {
      operands[side][i] = INFINITY;
      operands[!side][i] = 1;
    }
    FOR(form, 8) for (int n = 7; n <= LARGEST; n++) {
      feclearexcept(FE_ALL_EXCEPT);
      products[form](n, operands[0], operands[1], d, c);
      if (fetestexcept(FE_ALL_EXCEPT) || c[0] != INFINITY) {
        printf("form %d raises an exception at size %d\n", form, n);
        return 1;
      }
    }
  }
}
