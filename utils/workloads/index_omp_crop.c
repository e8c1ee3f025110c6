// FLAGS: -fopenmp
// A box is cut out of a larger volume under "omp for collapse(3)". The two arrays have
// different pitches, so the divisions do not cancel.
// BY_HAND shares out only the outermost loop, which is as good on one thread.
#include "index_harness.h"

KERNEL void crop(int nz, int ny, int nx, int py, int px, const float *restrict x,
                 float *restrict out) {
#ifdef BY_HAND
#pragma omp for
#else
#pragma omp for collapse(3)
#endif
  for (int k = 0; k < nz; ++k)
    for (int j = 0; j < ny; ++j)
      for (int i = 0; i < nx; ++i)
        out[(k * ny + j) * nx + i] = 2 * x[(k * py + j) * px + i] + (float)j;
}

int main(void) {
  int nz = opaque(12 * SCALE), ny = opaque(30), nx = opaque(90), py = opaque(34), px = opaque(100);
  size_t n = (size_t)nz * ny * nx;
  float *x = make_data((size_t)nz * py * px, 1), *out = make_data(n, 2);
  MEASURE(100, out, n, crop(nz, ny, nx, py, px, x, out));
}
