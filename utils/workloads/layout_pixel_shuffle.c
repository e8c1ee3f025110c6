// FLAGS:
// Pixel shuffle with a run-time factor. BY_HAND interleaves rows when it is 2.
#include "harness.h"
KERNEL void shuffle(const float *in, float *out, int ch, int h, int w, int r) {
  for (int c = 0; c < ch; c++)
    for (int dy = 0; dy < r; dy++) {
#ifdef BY_HAND
      if (r == 2) {
        const float *a = in + (c * 4 + dy * 2) * h * w, *b = a + h * w;
        for (int y = 0; y < h; y++) {
          float *restrict to = out + ((c * h + y) * 2 + dy) * w * 2;
          for (int x = 0; x < w; x++)
            to[2 * x] = a[y * w + x], to[2 * x + 1] = b[y * w + x];
        }
        continue;
      }
#endif
      for (int dx = 0; dx < r; dx++) {
        const float *from = in + ((c * r + dy) * r + dx) * h * w;
        for (int y = 0; y < h; y++) {
          float *to = out + ((c * h + y) * r + dy) * w * r + dx;
          for (int x = 0; x < w; x++, to += r)
            *to = *from++;
        }
      }
    }
}
int main(void) {
  static float in[12 * 32 * 64], out[12 * 32 * 64];
  FILL_F(in, 1);
  MEASURE(5, shuffle(in, out, at_run_time(3), at_run_time(32), at_run_time(64), at_run_time(2)),
          SUM_F(out));
}
