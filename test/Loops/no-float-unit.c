// Integer code gets no calls that emulate floating point.
//
// RUN: %clang --target=x86_64-none-elf -mgeneral-regs-only -ffreestanding \
// RUN:   -O2 -S %s -o - | FileCheck %s --implicit-check-not='__{{[a-z]+}}df3'
// CHECK: chainfold.kernel

void chain(int n, int *restrict y, int *A, int *B, int *x) {
  int C[400];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int s = 0;
      for (int p = 0; p < n; p++)
        s += A[i * n + p] * B[p * n + j];
      C[i * n + j] = s;
    }
  for (int i = 0; i < n; i++) {
    int s = 0;
    for (int j = 0; j < n; j++)
      s += C[i * n + j] * x[j];
    y[i] = s;
  }
}
