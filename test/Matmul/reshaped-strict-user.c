// A new transpose must not fold into a strict product of another shape.
// RUN: clang -O2 -fenable-matrix %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -fenable-matrix %s -o %t && %t | diff - %t.expected

#include <stdio.h>
#define MAT(r, c) double __attribute__((matrix_type(r, c)))
typedef MAT(2, 6) M26;
typedef MAT(6, 2) M62;
typedef MAT(3, 4) M34;
typedef MAT(6, 6) M66;
typedef MAT(2, 3) M23;
typedef MAT(2, 4) M24;
#define T __builtin_matrix_transpose
__attribute__((noinline)) void f(M66 *a, M66 *b, M62 *c, M23 *x, M24 *out) {
  double flat[12];
  M26 r;
  {
#pragma clang fp reassociate(on)
    r = T(*c) * (T(*a) * T(*b));
  }
  __builtin_matrix_column_major_store(r, flat, 2);
  *out = *x * __builtin_matrix_column_major_load(flat, 3, 4, 3);
}
int main(void) {
  double a[36], b[36], c[12], x[6], o[8];
  for (int i = 0; i < 36; i++)
    a[i] = i % 5 + 1, b[i] = i % 7, c[i % 12] = i * i % 7, x[i % 6] = i - 9;
  f((void *)a, (void *)b, (void *)c, (void *)x, (void *)o);
  printf("%g %g %g %g\n", o[0], o[1], o[2], o[7]);
}
