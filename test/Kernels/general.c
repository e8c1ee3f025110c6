// Products of run-time sizes share one set of functions. Each spelling keeps its
// own roundings and exception flags, on every path through the blocks.
// REQUIRES: x86_64
//
// DEFINE: %{flags} =
// DEFINE: %{compare} = clang -O1 %{flags} %s -lm -o %t.stock && %t.stock > %t.expected && \
// DEFINE:   %clang -O2 %{flags} %s -lm -o %t && %t | diff - %t.expected
// RUN: %{compare}
// RUN: llvm-nm %t | FileCheck %s --implicit-check-not=.avx
// RUN: llvm-nm -S -t d %t | awk '/chainfold/ { sum += $2 } END { exit sum > 22000 }'
// REDEFINE: %{flags} = -mllvm -chainfold-disable=dispatch,heap
// RUN: %clang -O2 %{flags} %s -lm -o %t && %t | diff - %t.expected
// REDEFINE: %{flags} = -march=x86-64-v3 -mprefer-vector-width=256
// RUN: %if avx2 %{ %{compare} %}
//
// CHECK-COUNT-2: chainfold.kernel.copy.f64.{{[0-9a-f]+}}.avx
// CHECK-COUNT-2: chainfold.kernel.tiles.f64.{{[0-9a-f]+}}.avx
// CHECK-COUNT-2: chainfold.kernel.transpose.f64.{{[0-9a-f]+}}.avx

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define PARAMETERS                                                             \
  int m, int n, int k, double x, double y, const double *a, const double *b,   \
      double *c
#define PRODUCT(name, start, step, result)                                     \
  __attribute__((noinline)) void name(PARAMETERS) {                            \
    FOR(i, m) FOR(j, n) {                                                      \
      double sum = (start);                                                    \
      FOR(p, k) step;                                                          \
      C = (result);                                                            \
    }                                                                          \
  }
#define A a[i * k + p]
#define AT a[p * m + i]
#define B b[p * n + j]
#define BT b[j * k + p]
#define C c[i * n + j]

PRODUCT(plain, 0, sum += A * B, sum)
PRODUCT(scaled, 0, sum += AT * BT, x *sum)
PRODUCT(both, 0, sum += A * BT, x *sum + y * C)
PRODUCT(added, 0, sum += AT * B, C - x * sum)
PRODUCT(resumed, C, sum += x * A * B, sum)
PRODUCT(scaled_terms, 0, sum += (x * AT) * (y * BT), C + sum)
PRODUCT(subtracted, C, sum -= A * BT, sum)

int main(void) {
  enum { MOST = 300 * 260 };
  static double a[MOST], b[MOST], c[MOST];
  void (*volatile products[])(PARAMETERS) = {
      plain, scaled, both, added, resumed, scaled_terms, subtracted};
  const int shapes[][3] = {{9, 3, 12},    {5, 8, 23},   {13, 17, 24},
                           {27, 25, 30},  {31, 41, 70}, {3, 260, 300},
                           {200, 21, 270}};
  FOR(round, 3) FOR(form, 7) FOR(shape, 7) {
    int m = shapes[shape][0], n = shapes[shape][1], k = shapes[shape][2];
    // In the last round every sum is infinite, and nothing raises an exception.
    FOR(i, m * k) a[i] = round == 2 ? INFINITY : (i % 17 - 8) / 7.;
    FOR(i, k * n) b[i] = round == 2 ? 1 : (i % 13 - 5) / 3.;
    FOR(i, m * n) c[i] = i % 11 / 4.;
    double x = round == 2 ? INFINITY : round ? 1 : 0.3;
    feclearexcept(FE_ALL_EXCEPT);
    products[form](m, n, k, x, round ? 2 : 0.7, a, b, c);
    int raised = fetestexcept(FE_ALL_EXCEPT);
    unsigned long long hash = 0, bits;
    FOR(i, m * n)
    memcpy(&bits, &c[i], 8), hash = (hash ^ bits ^ bits >> 32) * 1000003;
    printf("%d %d %d: %llx %x\n", round, form, shape, hash, raised);
  }
}
