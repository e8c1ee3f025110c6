// Powers are squared, and a part that two terms hold is computed once although
// neither would choose it alone.
// RUN: clang -O1 %s -o %t.stock && %t.stock > %t.expected
// RUN: rm -rf %t.dots && %clang -O2 -Rpass=chainfold-matmul -mllvm -chainfold-dot-dir=%t.dots %s -o %t 2>&1 \
// RUN:   | FileCheck %s
// RUN: %t | diff - %t.expected
// RUN: cat %t.dots/*.dot | FileCheck %s --check-prefix=DOT
// RUN: %if dot %{ dot -Tsvg %t.dots/*.dot | grep -c '>reordered<' | FileCheck %s --check-prefix=SVG %}
// DOT: subgraph "cluster written"
// DOT: subgraph "cluster reordered"
// DOT: = [[T:T[0-9]+]][i,k] * [[T]][k,j] for i &lt; 24
// SVG: 2

#include <stdio.h>

enum { N = 24 };
typedef unsigned matrix[N][N];

static inline void multiply(matrix a, matrix b, matrix c) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      unsigned sum = 0;
      for (int k = 0; k < N; k++)
        sum += a[i][k] * b[k][j];
      c[i][j] = sum;
    }
}

// CHECK-DAG: 96768 multiplications become 41472
__attribute__((noinline)) void eighth_power(matrix a, matrix out) {
  matrix p2, p3, p4, p5, p6, p7;
  multiply(a, a, p2), multiply(p2, a, p3), multiply(p3, a, p4);
  multiply(p4, a, p5), multiply(p5, a, p6), multiply(p6, a, p7);
  multiply(p7, a, out);
}

// CHECK-DAG: 82944 multiplications become 69120
__attribute__((noinline)) void shared_middle(matrix *m, matrix out) {
  matrix l1, l2, left, r1, r2, right;
  multiply(m[2], m[0], l1), multiply(l1, m[1], l2), multiply(l2, m[3], left);
  multiply(m[4], m[0], r1), multiply(r1, m[1], r2), multiply(r2, m[5], right);
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      out[i][j] = left[i][j] - right[i][j];
}

static void show(matrix m) {
  unsigned hash = 0;
  for (int i = 0; i < N * N; i++)
    hash = hash * 31 + m[i / N][i % N];
  printf("%u\n", hash);
}

int main(void) {
  static matrix m[6], out;
  for (unsigned i = 0; i < 6 * N * N; i++)
    m[i / N / N][i / N % N][i % N] = i * 2654435761U >> 7;
  eighth_power(m[0], out), show(out);
  shared_middle(m, out), show(out);
  eighth_power(m[1], m[1]), show(m[1]);
}
