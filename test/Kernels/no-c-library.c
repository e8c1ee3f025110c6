// A kernel uses the heap if there is one, but an object that links without the C
// library still does. Its large products are then right too.
// REQUIRES: x86_64
//
// RUN: %clang -O2 -fno-stack-protector -c %s -o %t.o
// RUN: llvm-nm %t.o | FileCheck %s --implicit-check-not=" U "
// RUN: clang -nostdlib -static -e start %t.o -o %t && %t
// CHECK: W chainfold.kernel
// CHECK: w free
// CHECK: w malloc

#include "Inputs/multiply.h"

enum { N = 200 };
static float a[N * N], b[N * N], c[N * N];
static volatile int size = N;

__attribute__((force_align_arg_pointer)) void start(void) {
  for (int i = 0; i < N * N; i++) {
    int row = i / N;
    a[i] = (float)row;
    b[i] = (float)(row % 7);
  }
  multiply(size, a, b, c);
  int differs = 0;
  for (int i = 0; i < N * N; i++) {
    int expected = i / N * (i % N % 7) * N;
    differs |= c[i] != (float)expected;
  }
  __asm__ volatile("syscall" : : "a"(60), "D"(differs)); // exit
}
