// The identity may be written with !=.
//
// RUN: %clang -O2 -ffast-math -Rpass=chainfold-matmul -Rpass-analysis=chainfold-matmul \
// RUN:   -S %s -o /dev/null 2>&1 | FileCheck %s

#define EACH(i, n) for (int i = 0; i < (n); i++)

void update(double *restrict out, double *K, double *H, double *P, int n,
            int k) {
  double t[n * n];
  EACH (i, n)
    EACH (j, n) {
      double sum = 0;
      EACH (l, k)
        sum += K[i * k + l] * H[l * n + j];
      t[i * n + j] = (i != j ? 0.0 : 1.0) - sum;
    }
  // CHECK: remark: computed (I - A*B)*C as C - A*(B*C)
  EACH (i, n)
    EACH (j, n) {
      double sum = 0;
      EACH (l, n)
        sum += t[i * n + l] * P[l * n + j];
      out[i * n + j] = sum;
    }
}
