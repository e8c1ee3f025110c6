// FLAGS:
// Reflected padding over a flat index. BY_HAND writes the three parts of each row.
#include "harness.h"

static inline int reflect(int at, int size) {
  if (at < 0)
    at = -at;
  return at >= size ? 2 * (size - 1) - at : at;
}

KERNEL void pad(float *restrict out, const float *in, int height, int width, int border) {
  int wide = width + 2 * border, high = height + 2 * border;
#ifdef BY_HAND
  for (int y = 0; y < high; y++) {
    const float *from = in + reflect(y - border, height) * width;
    float *to = out + y * wide + border;
    for (int x = -border; x < 0; x++)
      to[x] = from[-x];
    for (int x = 0; x < width; x++)
      to[x] = from[x];
    for (int x = width; x < width + border; x++)
      to[x] = from[2 * (width - 1) - x];
  }
#else
  for (int i = 0; i < high * wide; i++)
    out[i] = in[reflect(i / wide - border, height) * width + reflect(i % wide - border, width)];
#endif
}

int main(void) {
  static float in[60 * 200], out[66 * 206];
  FILL_F(in, 1);
  MEASURE(5, pad(out, in, at_run_time(60), at_run_time(200), at_run_time(3)), SUM_F(out));
}
