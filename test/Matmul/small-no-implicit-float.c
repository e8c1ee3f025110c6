// Integer code that may not touch vector registers keeps its calls.
//
// RUN: %clang --target=x86_64-linux-gnu -O2 -mno-implicit-float -S %s -o - | \
// RUN:   FileCheck %s --implicit-check-not=xmm
// CHECK: f:

typedef struct {
  int m[4][4];
} M;
typedef struct {
  int v[4];
} V;
static M mm(const M *a, const M *b) {
  M c;
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) {
      int s = 0;
      for (int p = 0; p < 4; p++)
        s += a->m[i][p] * b->m[p][j];
      c.m[i][j] = s;
    }
  return c;
}
static V mv(const M *a, const V *b) {
  V c;
  for (int i = 0; i < 4; i++) {
    int s = 0;
    for (int p = 0; p < 4; p++)
      s += a->m[i][p] * b->v[p];
    c.v[i] = s;
  }
  return c;
}
void f(V *r, const M *a, const M *b, const V *x) {
  M t = mm(a, b);
  *r = mv(&t, x);
}
