// A function that only transposes keeps NaNs.
//
// RUN: %clang -O2 -fassociative-math -fno-signed-zeros -fno-trapping-math \
// RUN:   -Rpass-missed=chainfold-kernels %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// CHECK: remark: product left to LLVM's lowering

#include <stdio.h>
typedef struct {
  float m[4][4];
} M;
typedef struct {
  float v[4];
} V;
static M mul(const M *a, const M *b) {
  M r;
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) {
      float s = 0;
      for (int k = 0; k < 4; k++)
        s += a->m[i][k] * b->m[k][j];
      r.m[i][j] = s;
    }
  return r;
}
static M tr(const M *a) {
  M r;
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++)
      r.m[i][j] = a->m[j][i];
  return r;
}
static V app(const M *a, const V *x) {
  V r;
  for (int i = 0; i < 4; i++) {
    float s = 0;
    for (int k = 0; k < 4; k++)
      s += a->m[i][k] * x->v[k];
    r.v[i] = s;
  }
  return r;
}
__attribute__((noinline)) int f(const M *a, const M *b, const V *x, V *y) {
  M p = mul(a, b);
  M t = tr(&p);
  *y = app(&t, x);
  return __builtin_isnan(t.m[0][1]);
}
M a, b;
V x, y;
int main(void) {
  a.m[1][0] = __builtin_nanf("");
  int r = f(&a, &b, &x, &y);
  printf("isnan = %d, want 1\n", r);
  return !r;
}
