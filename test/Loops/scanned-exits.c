// A scan that stands for an exit reads nothing that the source does not. Each
// table ends at an unmapped page, just after the length that ends the work.
//
// RUN: clang -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected
// CHECK-COUNT-4: wrote a kernel

#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 40 };
static double a[N * N], b[N * N], c[N * N];
static jmp_buf back;

#define PRODUCT(name, first, test, check)                                      \
  __attribute__((noinline)) void name(int n, int *p, int *q, double *c) {      \
    for (int i = 0; i < n; i++) {                                              \
      first;                                                                   \
      for (int j = 0; j < n; j++) {                                            \
        double s = 0;                                                          \
        for (int k = 0; test; k++) {                                           \
          check;                                                               \
          s += a[i * n + k] * b[k * n + j];                                    \
        }                                                                      \
        c[i * n + j] = s;                                                      \
      }                                                                        \
    }                                                                          \
  }
#define NEED(holds)                                                            \
  if (!(holds))                                                                \
  longjmp(back, 1)

PRODUCT(ownBound, , k < q[k], )
PRODUCT(eachRow, NEED(q[i] >= n), k < n, )
// The table that is read first is as short as the one that fails.
PRODUCT(twoTables, NEED(p[i] >= n); NEED(q[i] >= n), k < n, )
PRODUCT(innerFails, NEED(p[i] >= n), k < n, NEED(j < q[k]))

static int *table(int count, int last) {
  long page = sysconf(_SC_PAGESIZE);
  char *two = mmap(0, 2 * page, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(two + page, page, PROT_NONE);
  int *lengths = (int *)(two + page) - count;
  for (int e = 0; e < count; e++)
    lengths[e] = e + 1 < count ? N : last;
  return lengths;
}

int main(void) {
  void (*products[])(int, int *, int *, double *) = {ownBound, eachRow,
                                                     twoTables, innerFails};
  for (int e = 0; e < N * N; e++)
    a[e] = b[N * N - 1 - e] = 1.0 / (e + 1);
  for (volatile int run = 0; run < 8; run++) {
    int count = run % 2 ? N + 1 : 3;
    if (!setjmp(back))
      products[run / 2](N, table(count, N), table(count, 0), c);
    printf("%a %a %a\n", c[1], c[N + 1], c[N * N - 1]);
    c[1] = c[N + 1] = c[N * N - 1] = 0;
  }
}
