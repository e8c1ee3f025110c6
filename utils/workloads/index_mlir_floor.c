// FLAGS:
// Delinearize then linearize with floor semantics, in the shape MLIR lowers them to.
// -DFROM_MLIR calls the kernel built from round_trip.mlir instead.
// BY_HAND needs positive extents. MLIR promises them but the lowered IR does not say so:
// with b = 1, c = -3 and i = 1 the offset is 4.
#include "index_harness.h"

#ifdef FROM_MLIR
void round_trip(float *, float *, long, long, long, float *, float *, long, long, long, long, long,
                long);
#define doubled(total, b, c, x, out)                                                               \
  round_trip(x, x, 0, total, 1, out, out, 0, total, 1, total, b, c)
#else
static inline long floor_div(long x, long n) {
  long q = x / n;
  return q * n != x && (x < 0) != (n < 0) ? q - 1 : q;
}

static inline long floor_mod(long x, long n) {
  long r = x % n;
  return r < 0 ? r + n : r;
}

KERNEL void doubled(long total, long b, long c, const float *x, float *out) {
  for (long i = 0; i < total; ++i) {
#ifdef BY_HAND
    long p = i;
#else
    long p = floor_div(i, b * c) * (b * c) + floor_mod(i, b * c) / c * c + floor_mod(i, c);
#endif
    out[p] = x[p] + x[p];
  }
}
#endif

int main(void) {
  long b = opaque(30), c = opaque(50), n = opaque(20 * SCALE) * b * c;
  float *x = make_data(n, 1), *out = make_data(n, 2);
  MEASURE(30, out, n, doubled(n, b, c, x, out));
}
