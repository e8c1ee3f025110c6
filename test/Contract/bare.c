// Without a C library, the new code refers to no symbol at all.
//
// DEFINE: %{build} = %clang -O2 -Rpass=chainfold-matmul -c %s -o %t.o
// RUN: %{build} --target=wasm32
// RUN: llvm-nm -u %t.o | not grep -v __stack_pointer
// RUN: %{build} --target=x86_64-linux-gnu -ffreestanding 2>&1 | FileCheck %s
// RUN: llvm-nm -u %t.o | count 0
// CHECK: computed (A*B)*C as A*(B*C)

#include "Inputs/multiply.h"

void chain(int N, int R, const int *A, const int *B, const int *X, int *Y) {
  int T[32 * 32];
  multiply(N, R, N, A, B, T);
  multiply(N, N, 1, T, X, Y);
}

void alone(int N, const int *A, const int *B, int *C) {
  multiply(N, N, N, A, B, C);
}
