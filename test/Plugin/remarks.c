// Each remark has a place in this file, and only products are commented on.
// RUN: %clang -O2 -mllvm -chainfold-reorder -c %s -o %t.o -Rpass=chainfold \
// RUN:   -Rpass-missed=chainfold 2>&1 | FileCheck %s --implicit-check-not=remark:

#define EACH(i, n) for (int i = 0; i < (n); i++)

void stiffness(double k[restrict 24][24], double b[6][24], double d[6][6]) {
  // CHECK-DAG: remarks.c:[[@LINE+1]]:{{.*}} remark: computed A - (B'*C)*B
  EACH (i, 24)
    EACH (j, 24)
      EACH (p, 6)
        EACH (q, 6)
          k[i][j] += -b[p][i] * d[p][q] * b[q][j];
}

void sparse(double *y, const double *a, const double *x, const int *column) {
  // CHECK-DAG: remarks.c:[[@LINE+1]]:{{.*}} remark: loop nest is left as written: an address depends on the data
  EACH (i, 100)
    EACH (j, 100)
      y[i] += a[i * 100 + j] * x[column[j]];
}

void show(float grey);
void convert(const float *pixels, int width, int height) {
  EACH (i, width)
    EACH (j, height)
      show(0.3f * pixels[i * height + j] + 0.7f * pixels[j]);
}
