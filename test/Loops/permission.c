// Without reassociation the order stays, and only exact kernels are used.
//
// RUN: %clang -O2 -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul \
// RUN:   -fno-caret-diagnostics -S -emit-llvm %s -o %t.ll 2>&1 | \
// RUN:   FileCheck %s --implicit-check-not=remark
// RUN: FileCheck %s --check-prefix=IR < %t.ll
// RUN: %clang -O2 -ffp-model=strict -DREAL_ONLY -S -emit-llvm %s -o - | \
// RUN:   not grep chainfold

#define PRODUCT(name, type, result)                                            \
  static void name(int m, int k, int n, type *a, type *b, type *c) {           \
    for (int i = 0; i < m; i++)                                                \
      for (int j = 0; j < n; j++) {                                            \
        type sum = 0;                                                          \
        for (int l = 0; l < k; l++)                                            \
          sum += a[i * k + l] * b[l * n + j];                                  \
        c[i * n + j] = result;                                                 \
      }                                                                        \
  }

PRODUCT(reals, double, sum)
PRODUCT(halved, double, sum * 0.3)

// IR-LABEL: define {{.*}} @real_chain(
// IR-COUNT-3: call {{.*}} @chainfold.kernel
void real_chain(double *a, double *b, double *x, double *y) {
  double t[20 * 20];
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: wrote a kernel
  reals(20, 6, 20, a, b, t);
  // CHECK-DAG: :[[#@LINE+2]]:3: remark: wrote a kernel
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: {{.*}}could compute (A*B)*C as A*(B*C){{.*}}-chainfold-reorder
  reals(20, 20, 2, t, x, y);
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: wrote a kernel for C[i,j] = sum(A[i,k] * B[k,j]) * 0.3
  halved(20, 6, 20, a, b, x);
}

#ifndef REAL_ONLY
// A fused sum rounds once, so it is a product only with reassociation.
// RUN: %clang -O2 -ffast-math -Rpass-analysis=chainfold-matmul -c %s -o %t.o \
// RUN:   2>&1 | FileCheck %s --check-prefix=FUSED
// IR-LABEL: define {{.*}} @fused(
// IR-NOT: @chainfold.kernel
void fused(int n, double *a, double *b, double *c) {
  // CHECK-DAG: :[[#@LINE+2]]:3: remark: loop nest is left as written
  // FUSED: :[[#@LINE+1]]:3: remark: loop nest is a matrix product
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int l = 0; l < n; l++)
        c[i * n + j] = __builtin_fma(a[i * n + l], b[l * n + j], c[i * n + j]);
}

PRODUCT(integers, int, sum)

// Integers need no permission, and their new sums may wrap.
// IR-LABEL: define {{.*}} @integer_chain(
// IR: define {{.*}} @chainfold.kernel
// IR-NOT: {{(add|mul) nsw <}}
void integer_chain(int *a, int *b, int *x, int *y) {
  int t[20 * 20];
  integers(20, 6, 20, a, b, t);
  // CHECK-DAG: :[[#@LINE+1]]:3: remark: computed (A*B)*C as A*(B*C)
  integers(20, 20, 2, t, x, y);
}
#endif
