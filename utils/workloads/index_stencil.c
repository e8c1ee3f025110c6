// FLAGS:
// A five-point stencil over the interior of a grid, collapsed into one loop.
// BY_HAND is the nest. It needs a positive width, which a compiler must test.
#include "index_harness.h"

static inline float laplacian(const float *x, int cols, int r, int c) {
  return x[(r - 1) * cols + c] + x[(r + 1) * cols + c] + x[r * cols + c - 1] + x[r * cols + c + 1] -
         4 * x[r * cols + c];
}

KERNEL void relax(int rows, int cols, const float *restrict x, float *restrict out) {
#ifdef BY_HAND
  for (int r = 1; r < rows - 1; ++r)
    for (int c = 1; c < cols - 1; ++c)
      out[r * cols + c] = laplacian(x, cols, r, c);
#else
  int width = cols - 2;
  for (int i = 0; i < (rows - 2) * width; ++i) {
    int r = i / width + 1, c = i % width + 1;
    out[r * cols + c] = laplacian(x, cols, r, c);
  }
#endif
}

int main(void) {
  int rows = opaque(150 * SCALE), cols = opaque(203);
  size_t n = (size_t)rows * cols;
  float *x = make_data(n, 1), *out = make_data(n, 2);
  MEASURE(100, out, n, relax(rows, cols, x, out));
}
