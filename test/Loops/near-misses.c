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

// CHECK: :[[#@LINE+1]]:1: remark: {{.*}}: the end of a loop depends on the data
NEST(stops, n, if (A < 0) break; C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}}: the end of a loop depends on the data
NEST(returns, n, if (A < 0) return; C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}}: what it reads depends on the data
NEST(selects, n, if (A > 1) C += A * B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} volatile or atomic access
NEST(polls, n, C += A * *(volatile float *)&B)
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} volatile or atomic access
NEST(fences, n, C += A * B; __atomic_thread_fence(__ATOMIC_SEQ_CST))
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} calls a function
NEST(calls, n, C += A * B; observe())
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} not linear in its counters
NEST(packed, n, C += A * b[l * l + j])
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}}: an address depends on the data
NEST(gathers, n, C += A * b[((int *)d)[l] + j])
// CHECK: :[[#@LINE+1]]:1: remark: {{.*}} uses what an earlier one has stored
NEST(solves, j, C -= c[i * n + l] * B)

void precise(int n, float *a, float *x, float *y) {
  // CHECK: :[[#@LINE+1]]:3: remark: {{.*}} other than float, double and integers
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
