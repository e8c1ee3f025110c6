// Every way of running the pass computes what the unoptimised program does.
// RUN: clang -O0 %s -o %t.plain && %t.plain > %t.expected
// RUN: %clang -O3 -g %s -o %t.pipeline && %t.pipeline | diff - %t.expected
// RUN: clang -O2 -g -c -emit-llvm %s -o - | %opt -passes='chainfold-commute<schedule>' \
// RUN:   | clang -xir - -o %t.canonical && %t.canonical | diff - %t.expected

#include <stdio.h>

enum { COUNT = 64 };

static unsigned rotate(unsigned x, int by) { return x << by | x >> (32 - by); }
static unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }

__attribute__((noinline)) unsigned rounds(const unsigned *words, unsigned key,
                                          unsigned salt) {
  unsigned a = 1, b = 2, c = 3;
  for (int i = 0; i < COUNT; i++) {
    unsigned mixed = rotate(b, 5) + key - (b & c) + a + words[i] - salt + 77;
    a = c;
    c = b * words[i] * 3 * (words[i] | 1) ^ key ^ c ^ salt;
    b = mixed;
  }
  return a ^ b ^ c;
}

__attribute__((noinline)) void windows(unsigned *out, const unsigned *in,
                                       unsigned low, unsigned high) {
  for (int i = 0; i + 4 < COUNT; i += 2) {
    unsigned a = in[i], b = in[i + 1], c = in[i + 2], d = in[i + 3];
    out[i] = a + b - c + d + min(min(low, a), high);
    out[i + 1] = (d - c + in[i + 4] + b) * min(min(c, b), in[i]);
  }
}

// Small whole numbers, so that every order gives the same sum.
__attribute__((noinline)) double reals(const unsigned *in, double a, double b) {
#pragma float_control(precise, off)
  double sum = 0;
  for (int i = 0; i < COUNT; i++)
    sum = a - sum + in[i] % 100 - b + 2 - a * (in[i] % 7) * b;
  return sum;
}

int main(void) {
  unsigned words[COUNT], state = 1;
  for (int i = 0; i < COUNT; i++)
    words[i] = state = state * 1664525 + 1013904223;
  for (int trial = 0; trial < 8; trial++) {
    windows(words + trial % 2, words, words[3], words[trial]);
    printf("%u %.1f\n", rounds(words, words[1], words[2]),
           reals(words, trial, 3));
  }
}
