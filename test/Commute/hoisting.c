// Invariant terms leave a loop only while it has registers for them.
// DEFINE: %{compile} = %clang --target=x86_64-linux-gnu -O3 -ffast-math -S -o %t.s %s \
// DEFINE:   -mllvm -chainfold-disable=matmul,kernels -fno-vectorize -fno-slp-vectorize
// RUN: %{compile} -Rpass=chainfold-commute 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: %{compile} -Rpass-analysis=chainfold-commute 2>&1 | FileCheck %s --check-prefix=DETAIL

#define ROW(a, k)                                                              \
  for (int j = 0; j < 4; j++)                                                  \
  out[i][4 * k + j] = __builtin_elementwise_max(                               \
      __builtin_elementwise_max(a, in[i][4 * k + j]), b[j])

// Both terms die, so the loop needs a register fewer.
void few(int *x, long n, int a, int b) {
  for (long i = 0; i < n; i++)
    // CHECK: hoisting.c:[[@LINE+1]]:{{.*}} remark: joined 2 invariant terms
    x[i] = __builtin_elementwise_max(__builtin_elementwise_max(a, x[i]), b);
}

// Sixteen pairs of eight values would not fit.
void many(int (*restrict out)[16], int (*restrict in)[16], long n,
          const int *restrict a, const int *restrict b) {
  for (long i = 0; i < n; i++) {
    // DETAIL: hoisting.c:[[@LINE+1]]:{{.*}} it has no register to spare
    ROW(a[0], 0);
    ROW(a[1], 1);
    ROW(a[2], 2);
    ROW(a[3], 3);
  }
}

// The loop over i is unrolled after the vectoriser.
double short_loop(const double *a, const double *b, const double *c,
                  const double (*u)[5][5]) {
  double sum = 0;
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 5; j++)
      for (int k = 0; k < 5; k++)
        sum += a[i] * b[j] * c[k] * u[i][j][k];
  return sum;
}
