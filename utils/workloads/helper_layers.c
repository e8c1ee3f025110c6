// FLAGS:
// Separate helpers for a matrix and for a vector, on variable-length arrays.
// Computes W2 * W1 * x for two linear layers.
#include "harness.h"
#include <string.h>

static void mat_mul(int m, int k, int n, double a[m][k], double b[k][n], double c[m][n]) {
  memset(c, 0, sizeof(double) * m * n);
  for (int i = 0; i < m; i++)
    for (int p = 0; p < k; p++) {
      double scale = a[i][p];
      for (int j = 0; j < n; j++)
        c[i][j] += scale * b[p][j];
    }
}

static void mat_vec(int m, int n, double a[m][n], const double *x, double *y) {
  for (int i = 0; i < m; i++) {
    y[i] = 0;
    for (int j = 0; j < n; j++)
      y[i] += a[i][j] * x[j];
  }
}

KERNEL void forward(int outputs, int hidden, int inputs, double w2[outputs][hidden],
                    double w1[hidden][inputs], const double *x, double *y) {
#ifdef BY_HAND
  double h[hidden];
  mat_vec(hidden, inputs, w1, x, h);
  mat_vec(outputs, hidden, w2, h, y);
#else
  double w[outputs][inputs];
  mat_mul(outputs, hidden, inputs, w2, w1, w);
  mat_vec(outputs, inputs, w, x, y);
#endif
}

int main(void) {
  int outputs = at_run_time(30), hidden = at_run_time(20), inputs = at_run_time(50);
  void *w2 = new_doubles(outputs * hidden, 1), *w1 = new_doubles(hidden * inputs, 2);
  double *x = new_doubles(inputs, 3), *y = new_doubles(outputs, 4);
  MEASURE(50, forward(outputs, hidden, inputs, w2, w1, x, y), sum_doubles(y, outputs));
  free(w2), free(w1), free(x), free(y);
}
