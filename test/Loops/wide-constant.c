// A constant that a float holds may scale a double sum of floats.
//
// RUN: %clang -O2 -ffast-math -Rpass=chainfold-matmul -Rpass-analysis=chainfold-matmul \
// RUN:   -S %s -o /dev/null 2>&1 | FileCheck %s

#define EACH(i, n) for (int i = 0; i < (n); i++)

void halve(float *a, float *b, float *c, int m, int k, int n) {
  // CHECK: remark: loop nest is a matrix product
  EACH (i, m)
    EACH (j, n) {
      double sum = 0;
      EACH (l, k)
        sum += (double)a[i * k + l] * b[l * n + j];
      c[i * n + j] = 0.5f * sum;
    }
}
