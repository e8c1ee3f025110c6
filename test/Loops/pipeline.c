// The pass on its own, twice, as a printer, with -g and under its counter.
//
// RUN: clang -O2 -ffast-math -Xclang -disable-llvm-passes -S -emit-llvm %s \
// RUN:   -o - | opt -passes=sroa,simplifycfg -S -o %t.ll
// RUN: %opt -passes=chainfold-matmul -S < %t.ll > %t.once.ll
// RUN: FileCheck %s < %t.once.ll
// RUN: %opt -passes=chainfold-matmul -S < %t.once.ll > %t.twice.ll
// RUN: opt -S < %t.once.ll | diff - %t.twice.ll
//
// RUN: %opt -passes='print<chainfold-matmul>' -S < %t.ll 2>&1 > %t.printed.ll \
// RUN:   | FileCheck %s --check-prefix=PRINT
// RUN: opt -S < %t.ll | diff - %t.printed.ll
// PRINT: written: (A*B)*C
// PRINT-NEXT: best: A*(B*C)
//
// RUN: %opt -passes=chainfold-matmul -debug-counter=chainfold-matmul=99 -S \
// RUN:   < %t.ll | not grep -E '@[a-z_.]*(nest|kernel)'
//
// RUN: %clang -O2 -ffast-math -c %s -o %t.o
// RUN: %clang -O2 -ffast-math -g -c %s -o %t.g.o
// RUN: llvm-objcopy -O binary -j .text %t.o %t.text
// RUN: llvm-objcopy -O binary -j .text %t.g.o %t.g.text
// RUN: cmp %t.text %t.g.text

void multiply(int m, int k, int n, const float *a, const float *b, float *c) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      c[i * n + j] = 0;
      for (int l = 0; l < k; l++)
        c[i * n + j] += a[i * k + l] * b[l * n + j];
    }
}

// CHECK-LABEL: define {{.*}} @chain(
// CHECK-NOT: @multiply
// CHECK: call void @chainfold.kernel
// CHECK-NOT: @multiply
// CHECK: ret void
void chain(const float *a, const float *b, const float *x, float *restrict y) {
  float t[60 * 60];
  multiply(60, 5, 60, a, b, t);
  multiply(60, 60, 1, t, x, y);
}
