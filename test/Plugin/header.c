// The element and the layout may be macros. A macro that happens to be named
// like a role is not expanded.
// RUN: clang -E -P -Werror -Wall -pedantic -I%include %s | FileCheck %s
// RUN: %clang -O2 -I%include -c %s -o %t.o -mllvm -chainfold-reorder-calls -Rpass=chainfold 2>&1 \
// RUN:   | FileCheck %s --check-prefix=USED
// CHECK: "chainfold.matmul:" "double, row_major" ", " "m, k, n, a, b, c"
// USED: remark: {{.*}} as A*(B*C)

#include <chainfold.h>

#define REAL double
#define LAYOUT row_major
#define n 32

CHAINFOLD_MATMUL(REAL, LAYOUT, m, k, n, a, b, c)
void multiply(int, int, int, const REAL *, const REAL *, REAL *);

void apply(const REAL *A, const REAL *B, const REAL *x, REAL *restrict y) {
  REAL AB[n * n];
  multiply(n, n, n, A, B, AB);
  multiply(n, n, 1, AB, x, y);
}
