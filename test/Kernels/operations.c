// Tiles compute whatever stands in and around a sum, with the bits of stock.
// RUN: clang -O2 -fno-math-errno %s -lm -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -fno-math-errno -Rpass=chainfold-matmul %s -lm -o %t 2>&1 \
// RUN:   | FileCheck %s %if llvm-22 %{ --check-prefixes=CHECK,CALL %}
// RUN: %t | diff %t.expected -
// Older LLVMs do not know that tanhf may move.
// CALL: wrote a kernel for {{.*}}tanh
// CHECK-COUNT-4: wrote a kernel

#include <math.h>
#include <stdio.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define PRODUCT(name, T, step, result)                                         \
  __attribute__((noinline)) void name(int n, const T *a, const T *b, T *c) {   \
    FOR(i, n) FOR(j, n) {                                                      \
      T sum = 0;                                                               \
      FOR(k, n) {                                                              \
        T x = a[i * n + k], y = b[k * n + j];                                  \
        sum += step;                                                           \
      }                                                                        \
      c[i * n + j] = (result);                                                 \
    }                                                                          \
  }                                                                            \
  static void try_##name(int n) {                                              \
    static T a[40 * 40], b[40 * 40], c[40 * 40];                               \
    FOR(i, n * n) a[i] = (T)(i % 19 - 7) / 3, b[i] = (T)(i % 23 + 7) / 7;      \
    name(n, a, b, c);                                                          \
    FOR(i, n * n) printf("%a\n", (double)c[i]);                                \
  }

PRODUCT(called, float, (x * y), tanhf(sum / 64))
PRODUCT(rooted, double, (x * y), sqrt(fabs(sum)))
PRODUCT(clipped, int, (x * y), sum >> 1 < 9 ? sum >> 1 : 9)
// A spare lane of zeros would trap.
PRODUCT(divided, int, (x * y), sum / b[j])
PRODUCT(rounded, float, (x * y), (int)sum)

int main(void) {
  for (volatile int n = 7; n <= 40; n += 11)
    try_called(n), try_rooted(n), try_clipped(n), try_divided(n),
        try_rounded(n);
}
