// A new transpose must not sink into a strict product of another shape.
// RUN: clang -O2 -fenable-matrix %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -fenable-matrix %s -o %t && %t | diff - %t.expected

#include <stdio.h>
#define MAT(r, c) double __attribute__((matrix_type(r, c)))
typedef MAT(2, 1) M21;
typedef MAT(1, 6) M16;
typedef MAT(2, 6) M26;
typedef MAT(3, 4) M34;
typedef MAT(4, 4) M44;
typedef MAT(4, 3) M43;
typedef MAT(3, 1) M31;
typedef MAT(4, 1) M41;
__attribute__((noinline)) void f(M21 *a, M16 *b, M44 *c, M31 *x, M41 *out) {
  double flat[12];
  __builtin_matrix_column_major_store(*a * *b, flat, 2);
  M34 r = __builtin_matrix_column_major_load(flat, 3, 4, 3);
  {
#pragma clang fp reassociate(on)
    *out = __builtin_matrix_transpose(r * *c) * *x;
  }
}
int main(void) {
  double a[2], b[6], c[16], x[3], o[4];
  for (int i = 0; i < 16; i++)
    a[i % 2] = i % 5 + 1, b[i % 6] = i, c[i] = i * i % 7, x[i % 3] = i - 9;
  f((void *)a, (void *)b, (void *)c, (void *)x, (void *)o);
  printf("%g %g %g %g\n", o[0], o[1], o[2], o[3]);
}
