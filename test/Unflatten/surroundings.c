// Copies bring no warning, and on a bare target no symbol.
// REQUIRES: x86_64
// RUN: %clang -O2 -fopenmp-simd -Werror -Rpass=chainfold-unflatten -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:
// RUN: %clang -O3 -mavx512bw -fopenmp-simd -Werror -c %s -o %t.o
// RUN: %clang -O2 --target=bpf -mcpu=v4 -DBARE -c %s -o %t.o

// DEFINE: %{target} =
// DEFINE: %{build} = -O2 --target=%{target} -DBARE -c %s -o
// DEFINE: %{same} = clang %{build} %t.stock.o && %clang %{build} %t.o && \
// DEFINE:   comm -13 <(llvm-nm -uj %t.stock.o) <(llvm-nm -uj %t.o) | count 0
// REDEFINE: %{target} = wasm32
// RUN: %{same}
// REDEFINE: %{target} = thumbv6m-none-eabi
// RUN: %{same}
// REDEFINE: %{target} = riscv32 -march=rv32i
// RUN: %{same}
// REDEFINE: %{target} = i386-none-elf
// RUN: %{same}
// REDEFINE: %{target} = aarch64-none-elf
// RUN: %{same}

void pick(char *restrict out, const char *table, unsigned n, unsigned m,
          unsigned step) {
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent
  for (unsigned i = 0; i < n; ++i)
    out[i] = table[i * step % m];
}

// Each run could become a call of memcpy.
void repeat(char *restrict out, const char *table, unsigned n, unsigned m) {
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent
  for (unsigned i = 0; i < n; ++i)
    out[i] = table[i % m];
}

// One division would do, after a multiplication.
unsigned merged(unsigned x, unsigned char a, unsigned char b) {
  return x / a / b;
}

#ifndef BARE
void spread(float *out, const float *colour, int n) {
  // CHECK: [[@LINE+1]]:1: remark: took 1 extent
#pragma omp simd
  for (int i = 0; i < n; ++i)
    out[i] = colour[i % 3] * 2;
}

void edges(char *out, const char *x, int n, int width) {
  // CHECK: [[@LINE+1]]:1: remark: took 1 extent
#pragma omp simd
  for (int i = 0; i < n; ++i)
    out[i] = x[i % width == 0 ? i : i - 1];
}

void unrolled(float *out, const float *x, int n, int width) {
#pragma unroll 4
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent
  for (int i = 0; i < n; ++i)
    out[i] = x[i / width];
}

// This loop has no preheader when it is first looked at.
extern unsigned char key[];
extern unsigned long key_length;
_Noreturn void fail(void);
void scramble(char *text, unsigned long n) {
  // CHECK: [[@LINE+1]]:3: remark: took 1 extent
  for (unsigned long i = 0; i < n; ++i) {
    if (i >= 4096)
      fail();
    text[i] ^= key[i % key_length];
  }
}
#endif
