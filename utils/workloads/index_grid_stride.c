// FLAGS:
// A GPU-style grid-stride kernel run on the CPU, one block after another.
// BY_HAND is legal: the stride products are signed, so they cannot wrap, and then
// id/(H*W) == id/W/H.
#include "index_harness.h"

typedef struct {
  int N, C, H, W;
} Dims;

static inline void thread_body(Dims d, int id, const float *restrict x, float *restrict out) {
#ifdef BY_HAND
  (void)d;
  int p = id;
#else
  int w = id % d.W;
  int h = id / d.W % d.H;
  int c = id / (d.W * d.H) % d.C;
  int n = id / (d.W * d.H * d.C);
  int p = ((n * d.C + c) * d.H + h) * d.W + w;
#endif
  out[p] = x[p] > 100 ? x[p] : 100;
}

KERNEL void clamp(Dims d, int blocks, int threads, const float *restrict x, float *restrict out) {
  int total = d.N * d.C * d.H * d.W;
  for (int block = 0; block < blocks; ++block)
    for (int base = block * threads; base < total; base += blocks * threads) {
      int active = total - base < threads ? total - base : threads;
      for (int thread = 0; thread < active; ++thread)
        thread_body(d, base + thread, x, out);
    }
}

int main(void) {
  Dims d = {opaque(2 * SCALE), opaque(20), opaque(28), opaque(28)};
  int blocks = opaque(8), threads = opaque(256);
  size_t n = (size_t)d.N * d.C * d.H * d.W;
  float *x = make_data(n, 1), *out = make_data(n, 2);
  MEASURE(30, out, n, clamp(d, blocks, threads, x, out));
}
