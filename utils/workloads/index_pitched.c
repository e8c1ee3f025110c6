// FLAGS:
// A row/column loop nest calls a flat accessor, which splits the index again.
// BY_HAND is legal: 0 <= r and 0 <= c < cols come from the loops, and the int
// arithmetic cannot wrap. With size_t counters it would also need a bound on r*cols.
#include "index_harness.h"

#ifndef INDEX
#define INDEX int
#endif
typedef struct {
  const float *data;
  INDEX rows, cols, pitch;
} Plane;

static inline float element(const Plane *p, INDEX flat) {
  return p->data[flat / p->cols * p->pitch + flat % p->cols];
}

KERNEL void pack(const Plane *p, float *restrict out) {
  for (INDEX r = 0; r < p->rows; ++r)
    for (INDEX c = 0; c < p->cols; ++c)
#ifdef BY_HAND
      out[r * p->cols + c] = 2 * p->data[r * p->pitch + c];
#else
      out[r * p->cols + c] = 2 * element(p, r * p->cols + c);
#endif
}

int main(void) {
  Plane p = {0, opaque(100 * SCALE), opaque(300), opaque(320)};
  size_t n = (size_t)p.rows * p.cols;
  p.data = make_data((size_t)p.rows * p.pitch, 1);
  float *out = make_data(n, 2);
  MEASURE(90, out, n, pack(&p, out));
}
