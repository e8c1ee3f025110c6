// A tiny product pays for one test, also in a loop from which LLVM would hoist
// the others.
// RUN: %clang -O2 -S -emit-llvm %s -o - | FileCheck %s
// CHECK-LABEL: define {{.*}} @steps(
// CHECK-NOT: getelementptr i8, ptr %2,
// CHECK: br i1 {{.*}} !prof
// CHECK: getelementptr i8, ptr %2,
// CHECK: call {{.*}} @chainfold.kernel

void next(void);

void steps(double *y, const double *a, const double *x, int n, int m, int r) {
  for (int step = 0; step < r; step++) {
    for (int i = 0; i < n; i++) {
      double sum = 0;
      for (int j = 0; j < m; j++)
        sum += a[j * n + i] * x[j];
      y[step * n + i] = sum;
    }
    next();
  }
}
