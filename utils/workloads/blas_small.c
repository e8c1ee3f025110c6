// FLAGS: -lopenblas
// Many small products through BLAS, whose calls cost more than their arithmetic.
#include "harness.h"
#include <cblas.h>

KERNEL void congruences(int count, const double *J, const double *C, double *out) {
  for (int e = 0; e < count; e++, J += 18, C += 36, out += 9) {
    double JC[18];
#ifdef BY_HAND
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 6; j++) {
        JC[i * 6 + j] = 0;
        for (int k = 0; k < 6; k++)
          JC[i * 6 + j] += J[i * 6 + k] * C[k * 6 + j];
      }
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++) {
        double sum = 0;
        for (int k = 0; k < 6; k++)
          sum += JC[i * 6 + k] * J[j * 6 + k];
        out[i * 3 + j] = sum;
      }
#else
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 3, 6, 6, 1, J, 6, C, 6, 0, JC, 6);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, 3, 3, 6, 1, JC, 6, J, 6, 0, out, 3);
#endif
  }
}

int main(void) {
  int count = at_run_time(50);
  double *J = new_doubles(18 * count, 1), *C = new_doubles(36 * count, 2),
         *out = new_doubles(9 * count, 3);
  MEASURE(20, congruences(count, J, C, out), sum_doubles(out, 9 * count));
}
