// FLAGS:
// An element-wise operation on rank-5 tensors through generic unravel/ravel helpers.
// BY_HAND is legal as it stands: q*n + r == x holds modulo 2^64, and a zero
// extent means no iterations.
#include "index_harness.h"

enum { RANK = 5 };
typedef struct {
  size_t extent[RANK];
} Shape;

static inline size_t volume(const Shape *s) {
  size_t total = 1;
  for (int d = 0; d < RANK; ++d)
    total *= s->extent[d];
  return total;
}

static inline void unravel(const Shape *s, size_t flat, size_t *at) {
  for (int d = RANK - 1; d > 0; --d) {
    at[d] = flat % s->extent[d];
    flat /= s->extent[d];
  }
  at[0] = flat;
}

static inline size_t ravel(const Shape *s, const size_t *at) {
  size_t flat = 0, stride = 1;
  for (int d = RANK - 1; d >= 0; --d) {
    flat += at[d] * stride;
    stride *= s->extent[d];
  }
  return flat;
}

KERNEL void scale_add(const Shape *s, const float *restrict x, const float *restrict y,
                      float *restrict out) {
  size_t total = volume(s);
  for (size_t i = 0; i < total; ++i) {
#ifdef BY_HAND
    out[i] = 2 * x[i] + y[i];
#else
    size_t at[RANK];
    unravel(s, i, at);
    out[ravel(s, at)] = 2 * x[ravel(s, at)] + y[ravel(s, at)];
#endif
  }
}

int main(void) {
  Shape s = {{opaque(4 * SCALE), opaque(6), opaque(5), opaque(14), opaque(18)}};
  size_t n = volume(&s);
  float *x = make_data(n, 1), *y = make_data(n, 2), *out = make_data(n, 3);
  MEASURE(40, out, n, scale_add(&s, x, y, out));
}
