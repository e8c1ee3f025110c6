// Panels take less than a page of stack, come from the heap only for large
// products, and give the same bits wherever they are.
// REQUIRES: x86_64
// RUN: %clang -O2 -Werror=frame-larger-than -Wframe-larger-than=4000 -Wl,--wrap=malloc,--wrap=free %s -o %t
// RUN: %t
// RUN: %clang -O3 -march=x86-64-v4 -ffast-math -ffreestanding -DKERNELS_ONLY -Werror=frame-larger-than -Wframe-larger-than=4000 -c %s -o %t.o
// RUN: llvm-nm %t.o | FileCheck %s --implicit-check-not=' U '
// CHECK: chainfold.kernel

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define PRODUCT(name, attribute, right, result)                                \
  __attribute__((attribute)) void name(int n, const double *a,                 \
                                       const double *b, double *c) {           \
    FOR(i, n) FOR(j, n) {                                                      \
      double sum = 0;                                                          \
      FOR(k, n) sum += a[i * n + k] * (right);                                 \
      c[i * n + j] = (result);                                                 \
    }                                                                          \
  }
#define BOTH(name, ...)                                                        \
  PRODUCT(name, noinline, __VA_ARGS__)                                         \
  PRODUCT(name##_as_written, optnone, __VA_ARGS__)

BOTH(adjacent, b[k * n + j], sum)
BOTH(transposed, b[j * n + k], 3 * sum)
// Here the output cannot hold a running sum.
BOTH(scaled, b[j * n + k], 3 * sum + c[i * n + j] / 2)

#ifndef KERNELS_ONLY
#include <assert.h>
#include <string.h>

static volatile int fails, requests, held;
void *__real_malloc(size_t), __real_free(void *);
void *__wrap_malloc(size_t bytes) {
  requests++, held += !fails;
  return fails ? 0 : __real_malloc(bytes);
}
void __wrap_free(void *block) { held--, __real_free(block); }

typedef void Product(int, const double *, const double *, double *);

static void check(Product *volatile product, Product *written, int n) {
  static double a[110 * 110], b[110 * 110], c[2][110 * 110];
  FOR(i, n * n) a[i] = i % 17 / 7., b[i] = i % 13 / 3., c[0][i] = c[1][i] = i;
  requests = 0;
  product(n, a, b, c[0]);
  written(n, a, b, c[1]);
  assert(!memcmp(c[0], c[1], sizeof c[0]));
  assert(!held && requests <= (n >= 100));
}

int main(void) {
  for (fails = 0; fails < 2; fails++)
    for (int n = 33; n <= 110; n += 11) {
      check(adjacent, adjacent_as_written, n);
      check(transposed, transposed_as_written, n);
      check(scaled, scaled_as_written, n);
      assert(n < 100 || requests || !__builtin_cpu_supports("avx2"));
    }
}
#endif
