// A helper joins its caller's chain only where LLVM would be free to inline it.
//
// DEFINE: %{compile} = %clang -O2 -Rpass=chainfold-matmul -S -emit-llvm %s -o %t.ll
// RUN: %{compile} -DKEEP= 2>&1 | FileCheck %s --check-prefix=JOINED
// RUN: %{compile} '-DKEEP=__attribute__((noinline))' 2> %t.log && FileCheck %s < %t.ll
// RUN: %{compile} '-DKEEP=__attribute__((weak))' 2> %t.log && FileCheck %s < %t.ll
// RUN: %{compile} -DKEEP= -fno-inline 2> %t.log && FileCheck %s < %t.ll
// RUN: %{compile} -DKEEP= -fPIC -fsemantic-interposition 2> %t.log && FileCheck %s < %t.ll

#include <stdlib.h>
#include <time.h>

#ifndef KEEP
#define KEEP
#endif

KEEP void mul(int m, int k, int n, const int *a, const int *b, int *c) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      int s = 0;
      for (int p = 0; p < k; p++)
        s += a[i * k + p] * b[p * n + j];
      c[i * n + j] = s;
    }
}

// CHECK-LABEL: define {{.*}} @chain(
// CHECK-COUNT-2: call void @mul(
void chain(int n, const int *a, const int *b, const int *x, int *y) {
  int *t = malloc(sizeof(int) * n * n);
  mul(n, n, n, a, b, t);
  // JOINED: c:[[@LINE+1]]:{{.*}} computed
  mul(n, n, 1, t, x, y);
  free(t);
}

// CHECK-LABEL: define {{.*}} @timed(
// CHECK: call void @mul(
// CHECK: call i64 @clock(
// CHECK: call void @mul(
clock_t timed(int n, const int *a, int *t, int *y) {
  mul(n, n, n, a, a, t);
  clock_t between = clock();
  mul(n, n, n, t, a, y);
  return between;
}
