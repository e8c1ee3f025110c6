// A scaling without reassoc does not keep the products in their order.
//
// RUN: %clang -O2 -ffast-math -Rpass=chainfold-matmul -Rpass-analysis=chainfold-matmul \
// RUN:   -S %s -o /dev/null 2>&1 | FileCheck %s

#define EACH(i, n) for (int i = 0; i < (n); i++)

typedef struct {
  float e[16];
} Mat;
typedef struct {
  float e[4];
} Vec;

static Mat multiply(Mat a, Mat b) {
  Mat r = {0};
  EACH (i, 4)
    EACH (j, 4)
      EACH (k, 4)
        r.e[i * 4 + j] += a.e[i * 4 + k] * b.e[k * 4 + j];
  return r;
}

static Vec apply(Mat a, Vec v) {
  Vec r = {0};
  EACH (i, 4)
    EACH (k, 4)
      r.e[i] += a.e[i * 4 + k] * v.e[k];
  return r;
}

static Mat scale(Mat a, float s) {
#pragma clang fp reassociate(off)
  EACH (i, 16)
    a.e[i] *= s;
  return a;
}

Vec chain(Mat a, Mat b, Mat c, Vec v, float s) {
  // CHECK: remark: reordered
  return apply(multiply(scale(multiply(a, b), s), c), v);
}
