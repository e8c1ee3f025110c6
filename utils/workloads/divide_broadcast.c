// FLAGS:
// Each operand has one element, or as many as the result.
#include "harness.h"

KERNEL void add(float *out, size_t n, const float *a, size_t na, const float *b, size_t nb) {
#ifdef BY_HAND
  if (na == n && nb == 1) {
    for (size_t i = 0; i < n; i++)
      out[i] = a[i] + b[0];
    return;
  }
#endif
  for (size_t i = 0; i < n; i++)
    out[i] = a[i % na] + b[i % nb];
}

int main(void) {
  static float a[4096], b[4096], out[4096];
  FILL_F(a, 1), FILL_F(b, 2);
  MEASURE(5, add(out, at_run_time(4096), a, at_run_time(4096), b, at_run_time(1)), SUM_F(out));
}
