// Guesses that hold and guesses that fail give the results of a stock build.
// RUN: %clang -O2 -fverify-intermediate-code -Rpass=chainfold-unflatten \
// RUN:   -Rpass-analysis=chainfold-unflatten %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not="for strides"
// RUN: clang -O0 %s -o %t.stock
// RUN: %t > %t.out
// RUN: %t.stock | diff - %t.out

#include <stdio.h>

#define KERNEL(Name)                                                           \
  __attribute__((noinline)) void Name(int *out, const int *x, long n, long a,  \
                                      long b)

KERNEL(stepped) {
  const char *from = (const char *)x;
  char *to = (char *)out;
  // CHECK: [[@LINE+1]]:3: remark: copied the loop for strides
  for (long i = 0; i < n; ++i, from += a, to += b)
    *(int *)to = *(const int *)from + 1;
}

// The second field shows that the stride is not that of an int.
KERNEL(fields) {
  for (long i = 0; i < n; ++i) {
    const int *pair = (const int *)((const char *)x + i * a);
    out[i] = pair[0] * pair[1];
  }
}

KERNEL(broadcast) {
  a = a / 4 + 1, b = b / 4 + 1;
  // CHECK: [[@LINE+1]]:3: remark: copied the loop for an extent of 1
  for (long i = 0; i < n; ++i)
    out[i] = x[i % a] + 3 * x[i / b];
}

// The store may hit the divisor, which is in the output if b is small.
KERNEL(reloaded) {
  const int *by = out + 5 * b;
  // CHECK: [[@LINE+2]]:3: remark: loaded extents once
  // CHECK: [[@LINE+1]]:3: remark: prepared the divisor
  for (long i = 0; i < n; ++i)
    out[i] = (x[i] + 9000) / *by | 1;
}

// It may hit the bound too.
KERNEL(bounded) {
  int *shape = out + 5 * b;
  shape[0] = n, shape[1] = 200 + a;
  // CHECK: [[@LINE+2]]:3: remark: loaded extents once
  // CHECK: [[@LINE+1]]:3: remark: prepared the divisor
  for (int i = 0; i < shape[0]; ++i)
    out[i] = (x[i] + 200) / shape[1] % 64 | 1;
}

// Outside a loop, with a position that may start beyond the ring.
__attribute__((noinline)) void push(int *ring) {
  // CHECK: [[@LINE+1]]:{{.*}} remark: wrapped a position
  ring[0] = (ring[0] + 1) % ring[1];
}

KERNEL(queue) {
  out[0] = 6 - a, out[1] = b == 8 ? -5 : b + 1;
  for (long i = 0; i < n; ++i)
    push(out), out[i + 2] = out[0];
}

int main(void) {
  void (*const kernels[])(int *, const int *, long, long, long) = {
      stepped, fields, broadcast, reloaded, bounded, queue};
  int x[400], out[400];
  for (int i = 0; i < 400; ++i)
    x[i] = i * i % 101;
  for (int k = 0; k < 6; ++k)
    for (long n = 0; n < 70; n += 3) {
      unsigned hash = 0;
      for (long a = 0; a <= 16; a += 4)
        for (long b = 0; b <= 16; b += 4) {
          for (int i = 0; i < 400; ++i)
            out[i] = 1 + i % 9;
          kernels[k](out, x, n, a, b);
          for (int i = 0; i < 400; ++i)
            hash = hash * 31 + out[i];
        }
      printf("%u\n", hash);
    }
}
