// A product that is joined with an optional step has a kernel without it too.
// RUN: %clang -O2 -S -emit-llvm %s -o - | FileCheck %s

// CHECK-LABEL: define {{.*}} @apply(
// CHECK-COUNT-2: call {{.*}} @chainfold.kernel
void apply(double *restrict c, const double *restrict a,
           const double *restrict b, int add) {
  if (!add)
    for (int i = 0; i < 24 * 24; i++)
      c[i] = 0;
  for (int i = 0; i < 24; i++)
    for (int k = 0; k < 24; k++)
      for (int j = 0; j < 24; j++)
        c[i * 24 + j] += a[i * 24 + k] * b[k * 24 + j];
}

// CHECK-LABEL: define {{.*}} @solve(
// CHECK-COUNT-2: call {{.*}} @chainfold.kernel
// CHECK: {{^}}}
void solve(double *restrict y, const double *restrict a,
           const double *restrict x, double pivot, _Bool divide, int n) {
  for (int i = 0; i < n; i++)
    y[i] *= 3;
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      y[i] -= a[k * n + i] * x[k];
  if (divide)
    for (int i = 0; i < n; i++)
      y[i] /= pivot;
}
