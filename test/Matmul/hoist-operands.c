// Factors leave a loop behind a test for overlap, and results stay the same.
// DEFINE: %{flags} = -O2 -fenable-matrix -fno-strict-aliasing %s
// RUN: clang %{flags} -o %t.stock && %t.stock > %t.expected
// RUN: %clang %{flags} -o %t -Rpass=chainfold-matmul 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected
// RUN: %clang %{flags} -fstrict-aliasing -o %t && %t | diff - %t.expected

#include <stdio.h>

typedef unsigned Matrix __attribute__((matrix_type(4, 4)));
typedef unsigned Vector __attribute__((matrix_type(4, 1)));

__attribute__((noinline)) void transform(const Matrix *p, const Matrix *m,
                                         const Vector *in, Vector *out, int n) {
  // CHECK: hoist-operands.c:[[@LINE+1]]:{{.*}} took invariant factors out of the loop
  for (int i = 0; i < n; i++)
    out[i] = *p * (*m * in[i]);
}

// The first store may be what makes *current a valid pointer.
// CHECK-NOT: took invariant factors
__attribute__((noinline)) void
transform_current(const Matrix *p, const Matrix **current, const Matrix **slots,
                  const Matrix *m, const Vector *in, Vector *out, int n) {
  for (int i = 0; i < n; i++) {
    slots[i] = m;
    out[i] = *p * (**current * in[i]);
  }
}

static unsigned memory[160];

static void fill(void) {
  for (unsigned i = 0; i < 160; i++)
    memory[i] = i * i % 23;
}

static void print(void) {
  unsigned hash = 0;
  for (int i = 0; i < 160; i++)
    hash = hash * 31 + memory[i];
  printf("%u\n", hash);
}

int main(void) {
  Matrix *p = (Matrix *)(memory + 40), *m = (Matrix *)(memory + 72);
  Vector *in = (Vector *)memory;
  for (int start = 0; start < 128; start++) {
    fill();
    transform(p, m, in, (Vector *)(memory + start), 5);
    print();
  }
  const Matrix *slots[5] = {0};
  fill();
  transform_current(p, slots, slots, m, in, (Vector *)(memory + 120), 5);
  print();
}
