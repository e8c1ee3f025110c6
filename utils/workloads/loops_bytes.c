// FLAGS:
// Bytes multiplied into 32-bit sums. BY_HAND only reorders the loops.
#include "harness.h"
#include <stdint.h>
#include <string.h>
KERNEL void multiply(int n, const int8_t *restrict a, const int8_t *restrict b,
                     int32_t *restrict c) {
#ifdef BY_HAND
  memset(c, 0, sizeof(int32_t) * n * n);
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
#else
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int32_t s = 0;
      for (int k = 0; k < n; k++)
        s += a[i * n + k] * b[k * n + j];
      c[i * n + j] = s;
    }
#endif
}
static int8_t a[128 * 128], b[128 * 128];
static int32_t c[128 * 128];
static double total(void) {
  double s = 0;
  for (int i = 0; i < 128 * 128; i++)
    s += c[i] * (1.0 + i % 7);
  return s;
}
int main(void) {
  for (int i = 0; i < 128 * 128; i++)
    a[i] = i * 37 % 201 - 90, b[i] = i * 11 % 199 - 90;
  MEASURE(1, multiply(at_run_time(128), a, b, c), total());
}
