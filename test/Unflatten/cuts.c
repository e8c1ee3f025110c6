// A test of a digit that chooses an address cuts runs into pieces. The cuts move
// through the row and out of it, and results must be those of a stock build.
// RUN: %clang -O2 -Rpass=chainfold-unflatten -Rpass-analysis=chainfold-unflatten %s -o %t 2>&1 | FileCheck %s --implicit-check-not="remark: cut"
// RUN: clang -O0 %s -o %t.stock
// RUN: %t > %t.out
// RUN: %t.stock | diff - %t.out

#include <limits.h>
#include <stdio.h>

#define KERNEL(Name)                                                           \
  __attribute__((noinline)) void Name(const int *x, int *out, int first,       \
                                      int end, int n, int a, int b)

KERNEL(concatenate) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = first; i < end; ++i)
    out[i] = i % n < a ? x[i / n * a + i % n] : x[i / n * b + i % n - a];
}

KERNEL(pad) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = first; i < end; ++i)
    out[i] = (unsigned)(i % n - a) < (unsigned)b ? x[i - a] : 0;
}

KERNEL(interior) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = end - 1; i >= first; --i)
    if (i % n != 0 && i % n != n - 1)
      out[i] = x[i - 1] + x[i + 1];
}

KERNEL(guarded) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = first; i < end; i += 2)
    if (i <= a * b)
      out[i] = x[i % n];
}

KERNEL(clamp) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = first; i < end; ++i) {
    int at = i % n - a < 0 ? 0 : i % n - a;
    out[i] = x[i / n + (at > b ? b : at)];
  }
}

KERNEL(reflect) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = end - 1; i >= first; --i) {
    int at = __builtin_abs(i % n - a);
    out[i] = x[at >= b ? 2 * b - at : at];
  }
}

KERNEL(fold) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = first; i < end; ++i)
    out[i] = x[b - __builtin_abs(b - __builtin_abs(i % n - a))];
}

KERNEL(unsigned_clamp) {
  // CHECK: [[@LINE+1]]:3: remark: cut runs
  for (int i = first; i < end; ++i) {
    unsigned at = i % n - a, most = b + 2;
    out[i] = x[most < at ? most : at];
  }
}

KERNEL(choose_values) {
  for (int i = first; i < end; ++i)
    out[i] = x[i] * (i % n < a ? 3 : b);
}

KERNEL(floor_modulo) {
  for (int i = first; i < end; ++i)
    out[i] = x[i % n != 0 && (i ^ n) < 0 ? i % n + n : i % n];
}

int main(void) {
  void (*const kernels[])(const int *, int *, int, int, int, int, int) = {
      concatenate, pad,  interior,       guarded,       clamp,
      reflect,     fold, unsigned_clamp, choose_values, floor_modulo};
  int x[8000], out[100] = {0};
  for (int i = 0; i < 8000; ++i)
    x[i] = i;
  for (int k = 0; k < 10; ++k)
    for (int n = 1; n < 24; ++n) {
      unsigned hash = 0;
      for (int a = -2; a < n + 3; ++a)
        for (int b = -2; b < n + 3; ++b) {
          kernels[k](x + 4000, out, (a + 2) % 5, 100 - (b + 2), n, a, b);
          for (int i = 0; i < 100; ++i)
            hash = hash * 31 + out[i], out[i] = 0;
        }
      printf("%u\n", hash);
    }
  // No cut can be computed for this limit, so counters take over.
  guarded(x, out, 0, 100, 16, INT_MAX, 1);
  for (int i = 0; i < 100; ++i)
    printf("%d\n", out[i]);
}
