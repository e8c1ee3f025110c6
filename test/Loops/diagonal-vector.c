// A loop that adds a vector to the diagonal is not taken for a sum of matrices.
//
// Earlier LLVMs drop the nsw of the subscript, so its stride is not known.
// REQUIRES: llvm-22
// RUN: %clang -O2 -ffast-math -Rpass=chainfold-matmul -c %s -o %t.o 2>&1 | FileCheck %s

#define EACH(i, n) for (int i = 0; i < (n); i++)

static void multiply(double *a, double *b, double *c, int m, int k, int n) {
  EACH (i, m)
    EACH (j, n) {
      double sum = 0;
      EACH (l, k)
        sum += a[i * k + l] * b[l * n + j];
      c[i * n + j] = sum;
    }
}

void low_rank(double *a, double *b, double *d, double *x, double *y, int n) {
  double t[40 * 40];
  multiply(a, b, t, n, 2, n);
  EACH (i, n)
    t[i * n + i] += d[i];
  // CHECK: remark: computed {{.*}}: 3*n^2 multiplications become 5*n
  multiply(t, x, y, n, n, 1);
}
