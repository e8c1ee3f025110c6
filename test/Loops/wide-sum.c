// A double sum of float elements is reordered, and is still summed in double.
//
// RUN: %clang -O2 -ffast-math -fverify-intermediate-code -Rpass=chainfold-matmul %s -o %t 2>&1 \
// RUN:   | FileCheck %s
// RUN: %t

#define EACH(i, n) for (int i = 0; i < (n); i++)
enum { N = 37, R = 3 };

static void multiply(float *a, float *b, float *c, int m, int k, int n) {
  EACH (i, m)
    EACH (j, n) {
      double sum = 0;
      EACH (l, k)
        sum += (double)a[i * k + l] * b[l * n + j];
      c[i * n + j] = sum;
    }
}

__attribute__((noinline)) void chain(float *a, float *b, float *x, float *y) {
  float t[N * N];
  multiply(a, b, t, N, R, N);
  // CHECK: remark: computed (A*B)*C as A*(B*C)
  multiply(t, x, y, N, N, 2);
}

float a[N * N], b[N * N], c[N * N], x[N * 2];
volatile int size = N;

int main(void) {
  // Beside the first and the last term, a float would lose all the others.
  EACH (e, N * N) {
    a[e] = e % N == 0 ? 0x1p40f : e % N == N - 1 ? -0x1p40f : 1;
    b[e] = x[e % (N * 2)] = 1;
  }
  for (int columns = 1; columns <= N; columns += 9) {
    multiply(a, b, c, size, size, columns);
    EACH (e, N * columns)
      if (c[e] != N - 2)
        return 1;
  }
  chain(b, a, x, c);
  EACH (e, N * 2)
    if (c[e] != R * (N - 2))
      return 2;
}
