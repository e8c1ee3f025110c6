// Chains that pass through more than products. On whole numbers every order is
// exact, so the output must equal the stock build's.
//
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -g -ffast-math -fverify-intermediate-code -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | grep 'multiplications become' | sort -t: -k2,2n \
// RUN:   | FileCheck %s --implicit-check-not=remark: %if llvm-19 || llvm-20 %{ --check-prefixes=CHECK,KNOWN %}
// RUN: %t | diff - %t.expected

#include <initializer_list>
#include <stdio.h>
#include <vector>

#define KERNEL __attribute__((noinline)) void
#define EACH(i, n) for (int i = 0; i < (n); i++)
typedef const double *In;
enum { N = 12, R = 2 };

static void multiply(In a, In b, In bias, double *c, int m, int k, int n) {
  EACH (i, m)
    EACH (j, n) {
      double sum = bias ? bias[j] : 0;
      EACH (l, k)
        sum += a[i * k + l] * b[l * n + j];
      c[i * n + j] = sum;
    }
}
static void transpose(In a, double *t, int m, int n) {
  EACH (i, m)
    EACH (j, n)
      t[j * m + i] = a[i * n + j];
}

KERNEL transposed(In a, In b, In x, double *y, int n) {
  double bt[N * R], t[N * N], tt[N * N];
  transpose(b, bt, n, R);
  multiply(a, bt, nullptr, t, n, R, n);
  transpose(t, tt, n, n);
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed {{.*}}: 3*n^2 multiplications become 4*n
  multiply(tt, x, nullptr, y, n, n, 1);
}

KERNEL scaledAndBiased(In a, In b, In x, double *y, int n) {
  double t[N * N], u[N * N];
  multiply(a, b, nullptr, t, n, R, n);
  EACH (e, n * n)
    u[e] = t[e] / 4;
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed A + B*(C*A) as A + (B*C)*A
  multiply(x, u, b, y, 1, n, n);
}

// An outer product into a static variable is not read.
KERNEL outerInStatic(In a, In b, In x, double *y, int) {
  static double t[N][N];
  EACH (i, N)
    EACH (j, N)
      t[i][j] = a[i] * b[j];
  EACH (i, N) {
    double sum = 0;
    EACH (l, N)
      sum += t[i][l] * x[l];
    y[i] = a[i] - sum;
  }
}

KERNEL small(In a, In b, In x, double *y, int) {
  double t[16] = {};
  EACH (i, 4)
    EACH (j, 4)
      EACH (l, 4)
        t[4 * i + j] += a[4 * i + l] * b[4 * l + j];
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed A + (B*C)*D as A + B*(C*D)
  EACH (i, 4)
    EACH (l, 4)
      y[i] += t[4 * i + l] * x[l];
}

static void byFlag(bool turned, In a, In b, double *c, int m, int k, int n) {
  EACH (e, m * n)
    c[e] = 0;
  if (turned)
    EACH (i, m)
      EACH (j, n)
        EACH (l, k)
          c[i * n + j] += a[i * k + l] * b[j * k + l];
  else
    EACH (i, m)
      EACH (l, k)
        EACH (j, n)
          c[i * n + j] += a[i * k + l] * b[l * n + j];
}
KERNEL flagged(In a, In b, In x, double *y, int n) {
  double t[N * N];
  byFlag(true, a, b, t, n, R, n);
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed (A*B')*C as A*(B'*C)
  byFlag(false, t, x, y, n, n, 2);
}

KERNEL biasedFirst(In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, x, t, n, R, n);
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed (A + B*C)*A as A*A + B*(C*A)
  multiply(t, x, nullptr, y, n, n, 1);
}

// The last nest reads the temporary only where it is not a product.
static void multiplyOrCopy(In a, In x, In other, double *y, int n) {
  EACH (i, n) {
    double sum = 0;
    EACH (l, n)
      sum += a[i * n + l] * x[l];
    y[i] = n & 1 ? other[i] * other[i] : sum;
  }
}
KERNEL readAside(In a, In b, In x, double *y, int n) {
  double t[N * N];
  multiply(a, b, nullptr, t, n, R, n);
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
  multiply(t, x, nullptr, y, n, n, 1);
  multiplyOrCopy(a, x, t, y + N, n);
}

// The lengths of the copy and of the loop are differences of addresses, which
// are known in time for the tests only up to LLVM 20.
KERNEL walked(In a, In b, In x, double *y, int n) {
  std::vector<double> t(n * n);
  multiply(a, b, nullptr, t.data(), n, R, n);
  std::vector<double> scaled = t;
  for (double &element : scaled)
    element *= 3;
  // KNOWN: cpp:[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
  multiply(scaled.data(), x, nullptr, y, n, n, 1);
}

// The scaling ends at a pointer, which the first product does not have yet.
KERNEL scaledInPlace(In a, In b, In x, double *y, int n) {
  std::vector<double> t(n * n);
  multiply(a, b, nullptr, t.data(), n, n, n);
  for (double &element : t)
    element *= 3;
  // CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed (A*B)*C as A*(B*C)
  multiply(t.data(), x, nullptr, y, n, n, 1);
}

int main() {
  static double memory[4 * N * N];
  for (auto *kernel :
       {scaledInPlace, transposed, scaledAndBiased, outerInStatic, small,
        flagged, biasedFirst, readAside, walked})
    for (int n : {0, 1, 11, 12})
      // The result lies apart, then on the bias or on a factor.
      for (int out : {3 * N * N, N * N + 1, +N}) {
        EACH (e, 4 * N * N)
          memory[e] = e * 7 % 11 % 3 - 1;
        kernel(memory, memory + N * N, memory + 2 * N * N, memory + out, n);
        EACH (e, 2 * N)
          printf("%ld ", long(memory[out + e] * 4));
        puts("");
      }
}
