// Nests that a careless reading would get wrong. Each gets a kernel, and each
// is called so that the kernel alone would give another result.
//
// RUN: clang -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected

#include <stdio.h>

#define EACH(i, n) for (int i = 0; i < (n); i++)
#define KERNEL __attribute__((noinline)) void
enum { N = 24 };

// d may be c, but is read after c is cleared.
KERNEL reads_later(int n, unsigned *a, unsigned *b, unsigned *d, unsigned *c) {
  // CHECK-DAG: :[[@LINE+1]]:3: remark: wrote a kernel
  EACH (i, n)
    EACH (j, n) {
      c[i * n + j] = 1;
      unsigned sum = d[i * n + j];
      EACH (l, n)
        sum += a[i * n + l] * b[l * n + j];
      c[i * n + j] += sum;
    }
}

static void nothing(void) {}
void (*volatile between)(void) = nothing;

// Only the nest uses the row, but a later run reads what the first left.
KERNEL keeps_row(int n, unsigned *a, unsigned *b, unsigned *c) {
  unsigned row[N];
  EACH (round, 2) {
    between();
    // CHECK-DAG: :[[@LINE+1]]:5: remark: {{wrote a kernel|computed}}
    EACH (i, n) {
      if (!round)
        EACH (j, n)
          row[j] = a[i * n + j] + 1;
      EACH (j, n)
        EACH (l, n)
          c[i * n + j] += row[l] * b[l * n + j];
    }
  }
}

// The subscript wraps round for n = 24.
KERNEL wraps(int n, unsigned *a, unsigned *b, unsigned *c) {
  // CHECK-DAG: :[[@LINE+1]]:3: remark: wrote a kernel
  EACH (i, n)
    EACH (j, n)
      EACH (l, n)
        c[i * n + j] += a[(unsigned char)(i * n + l)] * b[l * n + j];
}

// The result may hold the size.
KERNEL loses_size(unsigned *rows, unsigned *a, unsigned *c) {
  // CHECK-DAG: :[[@LINE+1]]:3: remark: wrote a kernel
  EACH (i, *rows)
    EACH (j, N) {
      unsigned sum = 0;
      EACH (l, N)
        sum += a[i * N + l] * a[l * N + j];
      c[i * N + j] = sum % 4;
    }
}

static unsigned a[N * N], b[N * N], c[N * N];
volatile int size = N;

static void show(void) {
  unsigned hash = 0;
  EACH (e, N * N)
    hash = hash * 31 + c[e];
  printf("%x\n", hash);
}

int main(void) {
  EACH (e, N * N)
    a[e] = e * 7 % 11, b[e] = e * 5 % 13, c[e] = e;
  reads_later(size, a, b, c, c), show();
  keeps_row(size, a, b, c), show();
  wraps(size, a, b, c), show();
  c[N] = N;
  loses_size(&c[N], a, c), show();
}
