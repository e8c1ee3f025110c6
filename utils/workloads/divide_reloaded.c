// FLAGS:
// The extents are ints in a struct, and so is the data. BY_HAND loads them once.
#include "harness.h"

struct tensor {
  int rank, extent[4], stride[4], *data;
};

KERNEL void gather(struct tensor *to, const struct tensor *from, int total) {
#ifdef BY_HAND
  int a = from->extent[0], b = from->extent[1], c = from->extent[2];
  int s = from->stride[0], t = from->stride[1], u = from->stride[2], *out = to->data;
  for (int i = 0; i < a; i++)
    for (int j = 0; j < b; j++)
      for (int k = 0; k < c; k++)
        *out++ = from->data[i * s + j * t + k * u] + 1;
#else
  for (int i = 0; i < total; i++) {
    int rest = i, offset = 0;
    for (int d = from->rank - 1; d >= 0; d--) {
      offset += rest % from->extent[d] * from->stride[d];
      rest /= from->extent[d];
    }
    to->data[i] = from->data[offset] + 1;
  }
#endif
}

static int in[8 * 16 * 100], out[8 * 16 * 96];

static double total(void) {
  double sum = 0;
  for (int i = 0; i < 8 * 16 * 96; i++)
    sum += out[i] * (1.0 + i % 7);
  return sum;
}

int main(void) {
  for (int i = 0; i < 8 * 16 * 100; i++)
    in[i] = i;
  struct tensor from = {at_run_time(3), {8, 16, 96}, {100, 800, 1}, in}, to = {.data = out};
  MEASURE(5, gather(&to, &from, at_run_time(8 * 16 * 96)), total());
}
