// Each nest differs from a product in one way, which a remark names.
//
// RUN: %clang -O2 -ffast-math -Rpass-analysis=chainfold-matmul \
// RUN:   -Rpass-missed=chainfold-matmul -fno-caret-diagnostics -S -emit-llvm \
// RUN:   -mllvm -chainfold-disable=reshape,index,unflatten,commute %s \
// RUN:   -o %t.plugin.ll 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: clang -O2 -ffast-math -Rpass-missed=nothing -S -emit-llvm %s -o %t.ll
// RUN: diff %t.ll %t.plugin.ll

#define NEST(name, bound, statement)                                           \
  void name(int n, float *a, float *b, float *c, float *d) {                   \
    for (int i = 0; i < n; i++)                                                \
      for (int j = 0; j < n; j++)                                              \
        for (int l = 0; l < (bound); l++) {                                    \
          statement;                                                           \
        }                                                                      \
  }
#define A a[i * n + l]
#define B b[l * n + j]
#define C c[i * n + j]

void observe(void);
static float twice(float x) { return x * x; }

// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} bound that is the same throughout
NEST(triangular, i, C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}}: it has an early exit
NEST(stops, n, if (A < 0) break; C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}}: it has an early exit
NEST(returns, n, if (A < 0) return; C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} changes from one iteration to the next
NEST(skips, n, if (A != 0) C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} stores something other than the product
NEST(logs, n, C += A * B; d[l] = 0)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} volatile or atomic access
NEST(polls, n, C += A * *(volatile float *)&B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} calls a function
NEST(calls, n, C += A * B; observe())
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} is not alpha*A*B + beta*C
NEST(alternates, n, C = A * B - C)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} is not alpha*A*B + beta*C
NEST(hides_a_square, n, C += A * twice(B))
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} not indexed as A(i,k) and B(k,j)
NEST(elementwise, n, C += A * b[i * n + j])
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} not a linear function
NEST(packed, n, C += A * b[l * l + j])
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} it is a convolution
NEST(filters, n, C += A * b[l + j])
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} is not alpha*A*B + beta*C
NEST(biased, n, C = d[j] + A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} array of pointers
NEST(scattered, n, C += A * *((float **)b)[l * n + j])

void precise(int n, float *a, float *x, float *y) {
  // CHECK: :[[#@LINE+1]]:3: remark: {{.*}} more precise than its elements
  for (int i = 0; i < n; i++) {
    long double sum = 0;
    for (int l = 0; l < n; l++)
      sum += (long double)A * x[l];
    y[i] = sum;
  }
}

// These are products, in functions that must not change.
__attribute__((minsize)) NEST(small, n, C += A * B)
__attribute__((optnone, noinline)) NEST(untouched, n, C += A * B)
