// A product that is joined with an optional fill has a kernel without it too.
// RUN: %clang -O2 -S -emit-llvm %s -o - | sed -n '/^define.*@apply/,/^}/p' \
// RUN:   | grep -c 'call.*@chainfold.kernel' | FileCheck %s
// CHECK: {{^}}2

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
