// A permutation gets a kernel that moves tiles, with a frame below a guard page and
// no new symbol on a bare target. Overlapping arrays keep the loops' results.
//
// RUN: clang -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clang -O2 -Werror -Wframe-larger-than=4096 -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t | diff - %t.expected
// RUN: %clang -O2 -DBARE --target=aarch64-none-elf -ffreestanding -c %s -o %t.o
// RUN: llvm-nm %t.o | FileCheck %s --check-prefix=BARE --implicit-check-not=" U "
// BARE: t chainfold.kernel
// RUN: %clang -O2 -DBARE -mllvm -chainfold-disable=kernels -c %s -o %t.o
// RUN: llvm-nm %t.o | not grep chainfold

__attribute__((noinline)) void reverse(int a, int b, int c, int d,
                                       const float *in, float *out) {
  // CHECK-DAG: c:[[@LINE+1]]:3: remark: wrote a kernel for
  for (int i = 0; i < a; i++)
    for (int j = 0; j < b; j++)
      for (int k = 0; k < c; k++)
        for (int l = 0; l < d; l++)
          out[((l * c + k) * b + j) * a + i] =
              in[((i * b + j) * c + k) * d + l];
}

__attribute__((noinline)) void toPlanes(int pixels, int channels,
                                        const unsigned char *in, float *out) {
  // CHECK-DAG: c:[[@LINE+1]]:3: remark: wrote a kernel for
  for (int i = 0; i < pixels; i++)
    for (int c = 0; c < channels; c++)
      out[c * pixels + i] = (float)in[i * channels + c] * 0.25f;
}

// With one row it may run in place, where no element may be doubled twice.
__attribute__((noinline)) void doubled(int rows, int columns, int pitch,
                                       const float *in, float *out) {
  // CHECK-DAG: c:[[@LINE+1]]:3: remark: wrote a kernel for
  for (int j = 0; j < columns; j++)
    for (int i = 0; i < rows; i++)
      out[j * rows + i] = in[i * pitch + j] * 2;
}

#ifndef BARE
#include <stdio.h>

enum { SIZE = 20000 };
static float memory[2 * SIZE];
static unsigned char bytes[SIZE];

static void show(void) {
  unsigned hash = 0;
  for (int i = 0; i < 2 * SIZE; i++) {
    hash = hash * 31 + (unsigned)(memory[i] * 4);
    memory[i] = (float)i;
  }
  printf("%x\n", hash);
}

int main(void) {
  for (int i = 0; i < SIZE; i++)
    bytes[i] = (unsigned char)(i * 7);
  for (int size = 0; size < 40; size++) {
    for (int shift = 0; shift <= SIZE; shift += shift ? SIZE - 5 : 5) {
      reverse(size, 3, 1 + size % 4, 41 - size, memory, memory + shift);
      show();
    }
    toPlanes(300 + size, size, bytes, memory);
    show();
    for (int rows = 1; rows < 3; rows++) {
      doubled(rows, 300 + size, rows, memory, memory + size % 2 * SIZE);
      show();
    }
  }
}
#endif
