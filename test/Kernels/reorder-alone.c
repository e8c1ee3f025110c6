// -chainfold-reorder frees the products, and nothing else in their function:
// a test for NaN, a compensated sum and the sign of a zero all survive.
// RUN: %clang -O2 -mllvm -chainfold-reorder -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s
// RUN: %t
// CHECK: computed {{.*}}({{.}}*{{.}})*{{.}} as

#include <assert.h>
#include <math.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
enum { N = 24 };

__attribute__((noinline)) void step(double a[N][N], double b[N][N], double *x,
                                    double *restrict y, double *given) {
  double ab[N][N] = {{0}};
  FOR(i, N) FOR(j, N) FOR(k, N) ab[i][j] += a[i][k] * b[k][j];
  FOR(i, N) FOR(k, N) y[i] += ab[i][k] * x[k];

  double sum = y[0], lost = 0;
  FOR(i, 1000) {
    double term = given[0] - lost, next = sum + term;
    lost = (next - sum) - term;
    sum = next;
  }
  given[0] = sum;
  given[1] = given[1] != given[1];
  given[2] = given[2] + 0.0;
}

int main(void) {
  static double ones[N][N], y[N];
  FOR(i, N) FOR(j, N) ones[i][j] = 1;
  volatile double small = 0x1p-50, nan = NAN, zero = -0.0;
  double given[] = {small, nan, zero};
  step(ones, ones, ones[0], y, given);
  assert(y[0] == N * N && given[0] == N * N + 1000 * small);
  assert(given[0] > N * N && given[1] == 1 && !signbit(given[2]));
}
