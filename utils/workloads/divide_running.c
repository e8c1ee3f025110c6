// FLAGS:
// A counter that runs on through a nest is cut into other coordinates.
#include "harness.h"

KERNEL void repack(float *restrict out, const float *in, int rows, int columns, int pitch,
                   int width, int stride) {
#ifdef BY_HAND
  for (int r = 0, y = 0, x = 0; r < rows; r++)
    for (int c = 0; c < columns;) {
      int n = columns - c < width - x ? columns - c : width - x;
      for (int k = 0; k < n; k++)
        out[y * stride + x + k] = 2 * in[r * pitch + c + k];
      c += n, x += n;
      if (x == width)
        x = 0, y++;
    }
#else
  int f = 0;
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < columns; c++, f++)
      out[f / width * stride + f % width] = 2 * in[r * pitch + c];
#endif
}

int main(void) {
  static float in[128 * 100], out[64 * 200];
  FILL_F(in, 1);
  MEASURE(5, repack(out, in, at_run_time(128), at_run_time(96), 100, at_run_time(192), 200),
          SUM_F(out));
}
