// Home-made small matrices in several styles. On whole numbers every order is
// exact, so the output must equal the stock build's.
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -ffast-math -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='remark: reordered'
// RUN: %t | diff - %t.expected
// RUN: %clangxx -O3 -g -march=native -ffast-math %s -o %t && %t | diff - %t.expected
// RUN: %clangxx -O1 -ffast-math %s -o %t && %t | diff - %t.expected
// RUN: %clangxx -O2 -ffast-math -flto=thin -fuse-ld=lld %s -o %t && %t | diff - %t.expected
// RUN: %clangxx -O2 -ffast-math -mllvm -opt-bisect-limit=300 -c %s -o %t.o 2> %t.log
// RUN: %clangxx -O2 -ffast-math --target=aarch64-linux-gnu -DKERNELS_ONLY -Rpass=chainfold-matmul -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='remark: reordered'
// RUN: %clangxx -O2 -Rpass-missed=chainfold-matmul -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=STRICT
// STRICT: did not reorder {{.*}}; estimated gain {{[0-9.]+}}x; this changes rounding: allow it with -chainfold-reorder
// RUN: %clangxx -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='remark: reordered' --implicit-check-not='allow it'
// RUN: %t | diff - %t.expected

#define KERNEL __attribute__((noinline))

// Row-major, by value, with loops.
template <class T, int Rows, int Columns> struct Matrix {
  T at[Rows][Columns];
};
template <class T, int M, int K, int N>
Matrix<T, M, N> operator*(Matrix<T, M, K> a, const Matrix<T, K, N> &b) {
  Matrix<T, M, N> c = {};
  for (int i = 0; i < M; i++)
    for (int k = 0; k < K; k++)
      for (int j = 0; j < N; j++)
        c.at[i][j] += a.at[i][k] * b.at[k][j];
  return c;
}
template <class T, int N> struct Scene {
  Matrix<T, N, N> a, b, c;
  Matrix<T, N, 1> x, y;
  Matrix<T, N, N> all() const { return a * b * c; }
};

KERNEL void byValue(Scene<float, 4> &s) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} remark: reordered
  s.y = s.a * s.b * s.c * s.x;
}
KERNEL void throughHelper(Scene<double, 3> &s) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} remark: reordered
  s.y = s.all() * s.x;
}
KERNEL void integers(Scene<int, 4> &s) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} remark: reordered
  s.y = s.a * s.b * s.x;
}

// Column-major, through pointers. The output may overlap an input.
static void multiply(const float *a, const float *b, float *c) {
  for (int i = 0; i < 16; i++)
    c[i] = a[i % 4] * b[i / 4 * 4] + a[i % 4 + 4] * b[i / 4 * 4 + 1] +
           a[i % 4 + 8] * b[i / 4 * 4 + 2] + a[i % 4 + 12] * b[i / 4 * 4 + 3];
}
template <int Terms> void apply(const float *a, const float *x, float *y) {
  for (int i = 0; i < 4; i++) {
    y[i] = 0;
    for (int k = 0; k < (Terms ? Terms : i + 1); k++)
      y[i] += a[4 * k + i] * x[k];
  }
}
KERNEL void pointers(const float *a, const float *b, const float *x, float *y) {
  float ab[16];
  multiply(a, b, ab);
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} remark: reordered
  apply<4>(ab, x, y);
}
KERNEL void triangular(const float *a, const float *b, const float *x,
                       float *y) {
  float ab[16];
  multiply(a, b, ab);
  apply<0>(ab, x, y);
}

// A point has three coordinates, and a helper takes the last product.
static void movePoint(const float *a, const float *x, float *y) {
  for (int i = 0; i < 3; i++)
    y[i] = a[i] * x[0] + a[4 + i] * x[1] + a[8 + i] * x[2] + a[12 + i];
}
static void moveAndDouble(const float *a, const float *x, float *y) {
  float moved[4];
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} remark: reordered
  apply<4>(a, x, moved);
  for (int i = 0; i < 4; i++)
    y[i] = 2 * moved[i];
}
static void transpose(const float *a, float *t) {
  for (int i = 0; i < 16; i++)
    t[i] = a[i % 4 * 4 + i / 4];
}
KERNEL void affine(const float *a, const float *b, const float *x, float *y) {
  float ab[16];
  multiply(a, b, ab);
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} remark: reordered
  movePoint(ab, x, y);
}
KERNEL void handedOn(const float *a, const float *b, const float *x, float *y) {
  float ab[16], turned[16];
  multiply(a, b, ab);
  transpose(ab, turned);
  moveAndDouble(turned, x, y);
}

// The loop's stores may change its matrices, in either direction.
using Mat = Matrix<float, 4, 4>;
using Vec = Matrix<float, 4, 1>;
template <int Step>
KERNEL void sweep(const Mat &a, const Mat &b, const Vec *in, Vec *out,
                  int count) {
  // CHECK-DAG: cpp:[[@LINE+2]]:{{.*}} took invariant factors out of the loop
  // CHECK-DAG: cpp:[[@LINE+2]]:{{.*}} remark: reordered
  for (int i = 0; i < count; i++)
    out[Step * i] = a * b * in[i];
}
template void sweep<1>(const Mat &, const Mat &, const Vec *, Vec *, int);
template void sweep<-1>(const Mat &, const Mat &, const Vec *, Vec *, int);

#ifndef KERNELS_ONLY
#include <cstdio>
#include <initializer_list>

template <class T, int Size, class Kernel> void check(Kernel kernel) {
  T data[Size];
  for (int i = 0; i < Size; i++)
    data[i] = i * 7 % 11 % 3 - 1;
  kernel(data);
  for (T value : data)
    printf("%ld ", long(value));
  puts("");
}

int main() {
  check<float, 56>(
      [](void *p) { byValue(*static_cast<Scene<float, 4> *>(p)); });
  check<double, 33>(
      [](void *p) { throughHelper(*static_cast<Scene<double, 3> *>(p)); });
  check<int, 56>([](void *p) { integers(*static_cast<Scene<int, 4> *>(p)); });
  for (int out = 0; out < 48; out++)
    for (auto *kernel : {pointers, triangular, affine, handedOn})
      check<float, 52>(
          [&](float *p) { kernel(p + 4, p + 20, p + 40, p + out); });
  for (int out = 8; out < 84; out++)
    for (auto *kernel : {sweep<1>, sweep<-1>})
      check<float, 112>([&](float *p) {
        kernel(*(Mat *)(p + 24), *(Mat *)(p + 56), (Vec *)(p + 100),
               (Vec *)(p + out), 3);
      });
}
#endif
