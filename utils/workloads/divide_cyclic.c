// FLAGS:
// A block-cyclic layout: from a global index to its owner and place, and back.
#include "harness.h"

static inline size_t owner(size_t at, size_t block, size_t owners) { return at / block % owners; }
static inline size_t place(size_t at, size_t block, size_t owners) {
  return at / (block * owners) * block + at % block;
}
static inline size_t global(size_t who, size_t where, size_t block, size_t owners) {
  return (where / block * owners + who) * block + where % block;
}

KERNEL void scale(float *restrict out, const float *in, size_t count, size_t block, size_t owners) {
  for (size_t i = 0; i < count; i++)
#ifdef BY_HAND
    out[i] = 2 * in[i];
#else
    out[global(owner(i, block, owners), place(i, block, owners), block, owners)] = 2 * in[i];
#endif
}

int main(void) {
  static float in[8192], out[8192];
  FILL_F(in, 1);
  MEASURE(5, scale(out, in, at_run_time(8192), at_run_time(6), at_run_time(5)), SUM_F(out));
}
