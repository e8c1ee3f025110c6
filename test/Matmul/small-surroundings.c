// A product's function is looked into only where it might be inlined.
//
// DEFINE: %{compile} = %clang -O2 -ffast-math -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -S -emit-llvm %s -o %t.ll
// RUN: %{compile} -DKEEP= 2>&1 | FileCheck %s --check-prefix=FREE
// RUN: %{compile} '-DKEEP=__attribute__((noinline))' 2>&1 | FileCheck %s --check-prefix=KEPT
// RUN: FileCheck %s < %t.ll
// RUN: %{compile} -DKEEP= -fno-inline 2> %t.log && FileCheck %s < %t.ll
// RUN: %{compile} -DKEEP= -fPIC -fsemantic-interposition 2> %t.log && FileCheck %s < %t.ll
// FREE: remark: reordered
// KEPT: remark: this matrix product keeps its place in its chain: its function may not be inlined

// RUN: clang -O2 -DKEEP= -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %opt -passes='function(sroa),print<chainfold-matmul>' -disable-output 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PRINT
// PRINT: Chain in function 'chain'
// PRINT-NEXT: T1[i,j] = A[i,k] * B[k,j]
// PRINT-NEXT: T2[i] = T1[i,j] * C[j]
// PRINT: estimated gain {{.*}}, with -chainfold-reorder

#ifndef KEEP
#define KEEP
#endif

KEEP void times(const float *a, const float *b, float *restrict c) {
  for (int i = 0; i < 16; i++)
    c[i] = a[i % 4] * b[i / 4 * 4] + a[i % 4 + 4] * b[i / 4 * 4 + 1] +
           a[i % 4 + 8] * b[i / 4 * 4 + 2] + a[i % 4 + 12] * b[i / 4 * 4 + 3];
}
KEEP void apply(const float *a, const float *x, float *restrict y) {
  for (int i = 0; i < 4; i++)
    y[i] = a[i] * x[0] + a[4 + i] * x[1] + a[8 + i] * x[2] + a[12 + i] * x[3];
}

// CHECK-LABEL: define {{.*}} @chain(
// CHECK: call void @times(
// CHECK: call void @apply(
void chain(const float *a, const float *b, const float *x, float *y) {
  float ab[16];
  times(a, b, ab);
  apply(ab, x, y);
}
