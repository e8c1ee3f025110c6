// Index code as people write it. Every function loses all its divisions, and
// computes what it does without the plugin.
// RUN: %clang -O2 -mllvm -chainfold-disable=unflatten -S -emit-llvm %s -o %t.ll
// RUN: FileCheck %s < %t.ll
// RUN: clang %t.ll -o %t && clang %s -o %t.stock && diff <(%t) <(%t.stock)

// CHECK:     define
// CHECK-NOT: {{= [su](div|rem) }}
// CHECK:     define {{.*}}@main

#include <stddef.h>
#include <stdio.h>

#define KERNEL __attribute__((noinline)) void
#define LOOP(T, i, n) for (T i = 0; i < (n); i++)
#define SPLIT(p, n) (out[p] += (p) / (n) * 3 + (p) % (n))

KERNEL strides(long a, long b, long c, int *restrict out) {
  LOOP (long, i, a)
    LOOP (long, j, b)
      LOOP (long, k, c) {
        long p = i * b * c + j * c + k;
        out[p] += p / (b * c) + 2 * (p / c % b) + 3 * (p % c);
      }
}

KERNEL widened(unsigned m, unsigned n, int *restrict out) {
  LOOP (unsigned, i, m)
    LOOP (unsigned, j, n)
      SPLIT((size_t)i * n + j, n);
}

KERNEL downward(int m, int n, int *restrict out) {
  for (int i = m - 1; i >= 0; i--)
    for (int j = n - 1; j >= 0; j--)
      SPLIT(i * n + j, n);
}

KERNEL mirrored(int m, int n, int *restrict out) {
  LOOP (int, i, m)
    LOOP (int, j, n)
      SPLIT(i * n + (n - 1 - j), n);
}

KERNEL halo(int m, int n, int *restrict out) {
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++)
      SPLIT(i * (n + 2) + j, n + 2);
}

KERNEL triangle(int n, int *restrict out) {
  LOOP (int, i, n)
    LOOP (int, j, i + 1)
      SPLIT(i * n + j, n);
}

KERNEL tiled(int m, int n, int tile, int *restrict out) {
  if (tile <= 0)
    return;
  LOOP (int, i, m)
    for (int first = 0; first < n; first += tile) {
      int end = first + tile < n ? first + tile : n;
      for (int j = first; j < end; j++)
        SPLIT(i * n + j, n);
    }
}

KERNEL topDigit(size_t a, size_t b, size_t c, int *restrict out) {
  LOOP (size_t, i, a * b * c)
    out[(i / c / b % a * b + i / c % b) * c + i % c] += i;
}

KERNEL subtracted(int total, int b, int c, int *restrict out) {
  LOOP (int, i, total) {
    int plane = i / (b * c), rest = i - plane * b * c, row = rest / c;
    out[plane * b * c + row * c + (rest - row * c)] += i;
  }
}

KERNEL subscripts(int first, int end, int out[restrict][3][5]) {
  for (int i = first; i < end; i++)
    out[i / 15][i / 5 % 3][i % 5] += i;
}

KERNEL neighbours(int total, int n, int *restrict out) {
  LOOP (int, i, total)
    out[i / n * n + i % n] += out[(i / n + 1) * n + i % n + 1];
}

KERNEL transposedTwice(int m, int n, int *restrict out) {
  if (m > 0 && n > 0)
    LOOP (int, i, m * n) {
      int t = i % n * m + i / n;
      out[t % m * n + t / m] += i;
    }
}

static int floorQuotient(int x, int n) {
  return x / n - (x % n != 0 && (x < 0) != (n < 0));
}
static int floorRemainder(int x, int n) { return (x % n + n) % n; }

KERNEL floors(int first, int end, int n, int *restrict out) {
  if (n > 0)
    for (int x = first; x < end; x++)
      out[x - first] += floorQuotient(x, n) * n + floorRemainder(x, n);
}

int main(void) {
  static int Out[600];
  for (volatile int M = 1; M < 5; M++)
    for (volatile int N = 1; N < 8; N++) {
      strides(M, N, M + 1, Out);
      widened(M, N, Out);
      downward(M, N, Out);
      mirrored(M, N, Out);
      halo(M, N, Out);
      triangle(N, Out);
      tiled(M, N, M, Out);
      topDigit(N, M, N, Out);
      subtracted(40, M, N, Out);
      subscripts(M, 11 * N, (int (*)[3][5])Out);
      transposedTwice(M, N, Out);
      floors(-9 * M, 9, N, Out);
    }
  volatile int Columns = 7;
  neighbours(50, Columns, Out);
  LOOP (int, I, 600)
    printf("%d\n", Out[I]);
}
