// Without fast-math, programs print the same bits with and without the plugin.
// RUN: clang -O1 -fenable-matrix %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -g -fenable-matrix -mllvm -chainfold-kernels-always -Rpass=chainfold-kernels %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff %t.expected -

// Debug information changes no code.
// RUN: %clang -O2 -fenable-matrix -mllvm -chainfold-kernels-always -c %s -o %t.plain.o
// RUN: %clang -O2 -g -fenable-matrix -mllvm -chainfold-kernels-always -c %s -o %t.debug.o
// RUN: llvm-objcopy -O binary -j .text %t.plain.o && llvm-objcopy -O binary -j .text %t.debug.o
// RUN: cmp %t.plain.o %t.debug.o

// RUN: %if llvm-22 %{ clang -O1 -fenable-matrix -fmatrix-memory-layout=row-major %s -o %t.stock && %t.stock > %t.expected %}
// RUN: %if llvm-22 %{ %clang -O2 -fenable-matrix -fmatrix-memory-layout=row-major -mllvm -chainfold-kernels-always %s -o %t %}
// RUN: %t | diff %t.expected -

#include <stdio.h>

typedef float square __attribute__((matrix_type(5, 5)));
typedef float tall __attribute__((matrix_type(5, 3)));
typedef float wide __attribute__((matrix_type(3, 5)));
#define KERNEL __attribute__((noinline))

KERNEL void update(square *P, const tall *K, const wide *H, float s) {
  // CHECK: same-as-stock.c:[[@LINE+1]]:{{.*}}generated a kernel for a 5x5 result
  *P = *P - s * (*K * (*H * *P));
}

KERNEL tall by_value(square A, wide H) {
  // CHECK: same-as-stock.c:[[@LINE+1]]:{{.*}}generated a kernel for a 5x3 result
  return A * __builtin_matrix_transpose(H) / 3.0f;
}

KERNEL void iterate(square *X, const square *A, int count) {
  square previous = *A, current = *X;
#pragma clang loop unroll(disable)
  for (int i = 0; i < count; i++) {
    // CHECK: same-as-stock.c:[[@LINE+1]]:{{.*}}generated a kernel
    square next = current * previous;
    previous = current;
    current = next;
  }
  *X = current + previous;
}

KERNEL void with_constant(tall *K) {
  static const square zero;
  // CHECK: same-as-stock.c:[[@LINE+1]]:{{.*}}generated a kernel
  *K = (zero + 0.3f) * *K;
}

static void fill(void *matrix, int count) {
  static int step;
  for (int i = 0; i < count; i++)
    ((float *)matrix)[i] = (float)(++step * 37 % 101 - 50) / 97;
}

static void print(const void *matrix, int count) {
  for (int i = 0; i < count; i++)
    printf("%a\n", ((const float *)matrix)[i]);
}

int main(int argc, char **argv) {
  square P, A;
  tall K;
  wide H;
  fill(&P, 25), fill(&A, 25), fill(&K, 15), fill(&H, 15);
  update(&P, &K, &H, 0.7f * argc);
  K = by_value(P, H);
  iterate(&P, &A, 2 + argc);
  with_constant(&K);
  print(&P, 25), print(&K, 15);
}
