// A product is distributed over a sum that holds another. On whole numbers every
// order is exact, so the output must equal the stock build's.
//
// RUN: clang -O0 %s -o %t.stock -lblas && %t.stock > %t.expected
// RUN: %clang -O2 -g -ffast-math -I%include -fverify-intermediate-code -Rpass=chainfold-matmul \
// RUN:   -DPLUGIN %s -o %t -lblas 2>&1 \
// RUN:   | grep 'multiplications become' | sort -t: -k2,2n \
// RUN:   | FileCheck %s --implicit-check-not=remark:
// RUN: %t | diff - %t.expected

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef PLUGIN
#include <chainfold.h>
#else
#define CHAINFOLD_REORDER_CALLS
#endif
#define KERNEL __attribute__((noinline)) void
#define EACH(i, n) for (int i = 0; i < (n); i++)
typedef const double *In;
enum { N = 20, R = 2 };

static void multiply(In a, In b, double *c, int m, int k, int n) {
  EACH (i, m)
    EACH (j, n) {
      double sum = 0;
      EACH (l, k)
        sum += a[i * k + l] * b[l * n + j];
      c[i * n + j] = sum;
    }
}
static void subtract(In a, In b, double *c, int count) {
  EACH (e, count)
    c[e] = a[e] - b[e];
}
static void gemm(In a, In b, double beta, double *c, int m, int k, int n) {
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, -1, a, k, b,
              n, beta, c, n);
}

KERNEL adapter(double *w, In a, In b, In x, double *y, int n) {
  double *t = malloc(sizeof(double) * N * N),
         *u = malloc(sizeof(double) * N * N);
  multiply(a, b, t, n, R, n);
  subtract(w, t, u, n * n);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed (A - B*C)*D as A*D - B*(C*D)
  multiply(u, x, y, n, n, 1);
  free(t);
  free(u);
}

// Nothing here shows that w may be the identity.
KERNEL filter(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, t, N, R, N);
  subtract(w, t, t, N * N);
  multiply(t, x, y, N, N, N);
}

KERNEL builds_identity(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N], one[N * N] = {0};
  EACH (i, N)
    one[i * N + i] = 1;
  multiply(a, b, t, N, R, N);
  subtract(one, t, t, N * N);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: 8800 multiplications become 1600
  multiply(t, x, y, N, N, N);
}

KERNEL mirrored(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N], u[N * N];
  multiply(a, b, t, n, R, n);
  EACH (i, n)
    EACH (j, n)
      t[i * n + j] += 3 * w[i * n + j];
  EACH (i, n)
    EACH (j, n)
      u[j * n + i] = 2 * t[i * n + j];
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: 7*n^2 multiplications become 3*n^2 + 18*n
  multiply(x, u, y, 3, n, n);
}

KERNEL addend_changes(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N], u[N * N];
  multiply(a, b, t, n, R, n);
  subtract(w, t, u, n * n);
  w[0] += 1;
  multiply(u, x, y, n, n, 1);
}

KERNEL adds_itself(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N], u[N * N];
  multiply(a, b, t, n, R, n);
  EACH (i, n)
    EACH (j, n)
      u[i * n + j] = t[i * n + j] + t[j * n + i];
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: 3*n^2 multiplications become 8*n
  multiply(u, x, y, n, n, 1);
}

KERNEL accumulates(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N], u[N * N];
  memcpy(u, w, sizeof u);
  EACH (round, n) {
    multiply(a, b, t, n, R, n);
    subtract(u, t, u, n * n);
    multiply(u, x, y, n, n, 1);
  }
}

CHAINFOLD_REORDER_CALLS void copied(double *w, In a, In b, In x, double *y,
                                    int n) {
  double t[N * N];
  if (n < 1)
    return;
  memcpy(t, w, sizeof(double) * n * n);
  gemm(a, b, 2, t, n, R, n);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} multiplications become {{[0-9*]*}}n^2 + {{[0-9]+}}*n
  gemm(t, x, 1, y, n, n, 1);
}

CHAINFOLD_REORDER_CALLS void copy_is_stale(double *w, In a, In b, In x,
                                           double *y, int n) {
  double t[N * N];
  if (n < 1)
    return;
  memcpy(t, w, sizeof t);
  w[0] += 1;
  gemm(a, b, 1, t, n, R, n);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} multiplications become {{[0-9*]*}}n^2 + {{[0-9]+}}*n
  gemm(t, x, 0, y, n, n, 1);
}

KERNEL adds_one(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, t, N, R, N);
  EACH (e, N * N)
    t[e] = -t[e];
  EACH (i, N)
    t[i * N + i] += 1;
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}} as C - A*(B*C): 8800 multiplications become 1600
  multiply(t, x, y, N, N, N);
}

CHAINFOLD_REORDER_CALLS void ridge(double *w, In a, In b, In x, double *y,
                                   int n) {
  double t[N * N];
  if (n < 1)
    return;
  gemm(a, b, 0, t, n, R, n);
  EACH (i, n - (n > 15))
    t[(long)i * n + i] -= w[i];
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: 8*n^2 + 5*n multiplications become 20*n
  gemm(x, t, 1, y, 5, n, n);
}

CHAINFOLD_REORDER_CALLS void axpy(double *w, In a, In b, In x, double *y,
                                  int n) {
  double t[N * N];
  if (n < 1)
    return;
  gemm(a, b, 0, t, n, R, n);
  cblas_daxpy(n * n, 3, w, 1, t, 1);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: 5*n^2 + n multiplications become n^2 + 5*n
  gemm(t, x, 0, y, n, n, 1);
}

// The sum may leave an element out.
CHAINFOLD_REORDER_CALLS void axpy_partly(double *w, In a, In b, In x, double *y,
                                         int n) {
  double t[N * N];
  if (n < 1)
    return;
  gemm(a, b, 0, t, n, R, n);
  cblas_daxpy(n * n - (n == 6), 3, w, 1, t, 1);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed -(A + B)*C without
  gemm(t, x, 0, y, n, n, 1);
}

KERNEL inline_in_loop(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed (A + B*C)*D as A*D + B*(C*D)
  EACH (round, n / 8) {
    EACH (i, N)
      EACH (j, N) {
        t[i * N + j] = w[i * N + j];
        EACH (l, R)
          t[i * N + j] += a[i * R + l] * b[l * N + j + round];
      }
    EACH (i, N) {
      y[i] = 0;
      EACH (l, N)
        y[i] += t[i * N + l] * x[l];
    }
  }
}

KERNEL misses_diagonal(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, t, N, R, N);
  EACH (i, N - 1)
    t[i * N + i + 1] += 1;
  multiply(t, x, y, N, N, N);
}

KERNEL on_the_fly(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, t, n, R, n);
  EACH (i, n)
    EACH (j, n)
      t[i * n + j] = (i == j ? 1.0 : 0.0) - t[i * n + j];
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed (I - A*B)*C as C - A*(B*C)
  multiply(t, x, y, n, n, n);
}

// A comparison of counters that is used as a number is the identity.
KERNEL reflects(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  EACH (i, n)
    EACH (j, n)
      t[i * n + j] = (i == j) - 2 * a[i] * a[j];
  // CHECK: :[[@LINE+1]]:3: remark: computed (I - A*A)*B as B - A*(A*B)
  multiply(t, x, y, n, n, n);
}

KERNEL identity_comes_last(double *w, In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, t, n, R, n);
  // CHECK: c:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: n^3 + 2*n^2 multiplications become 4*n^2
  EACH (i, n)
    EACH (j, n) {
      double sum = i == j;
      EACH (l, n)
        sum += t[i * n + l] * x[l * n + j];
      y[i * n + j] = sum;
    }
}

int main(void) {
  void (*cases[])(double *, In, In, In, double *, int) = {adapter,
                                                          filter,
                                                          mirrored,
                                                          addend_changes,
                                                          adds_itself,
                                                          accumulates,
                                                          copied,
                                                          copy_is_stale,
                                                          adds_one,
                                                          ridge,
                                                          misses_diagonal,
                                                          on_the_fly,
                                                          reflects,
                                                          identity_comes_last,
                                                          axpy,
                                                          inline_in_loop,
                                                          builds_identity,
                                                          axpy_partly};
  static double m[5][N * N];
  EACH (c, 18)
    for (int n = -1; n <= N; n += 7)
      EACH (kind, 4)
        EACH (output, 5) {
          EACH (e, 5 * N * N)
            m[e / (N * N)][e % (N * N)] = e * e % 11 % 5 - 2;
          // The identity, two near misses, and a dense matrix.
          if (kind < 3 && n > 0) {
            EACH (e, n * n)
              m[0][e] = e % (n + 1) == 0;
            m[0][n * n - 1 - kind / 2] += kind > 0;
          }
          // These results would feed back into themselves.
          if (output == 3 || (c == 5 && output < 4))
            continue;
          cases[c](m[0], m[1], m[2], m[3], m[output], n);
          unsigned long hash = 0;
          EACH (e, 5 * N * N)
            hash = hash * 31 + (long)m[e / (N * N)][e % (N * N)];
          printf("%d %d %d %d %lx\n", c, n, kind, output, hash);
        }
}
