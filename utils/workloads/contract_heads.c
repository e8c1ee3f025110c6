// FLAGS:
// Linear attention for each batch and head: two batched nests with a temporary between them.
#include "harness.h"

KERNEL void attend(int batch, int heads, int tokens, int width, const double *q, const double *k,
                   const double *v, double *out) {
#define AT(x, t, d) x[((b * tokens + (t)) * heads + h) * width + (d)]
#ifdef BY_HAND
  double *kv = malloc(sizeof(double) * width * width);
  for (int b = 0; b < batch; b++)
    for (int h = 0; h < heads; h++) {
      for (int i = 0; i < width * width; i++)
        kv[i] = 0;
      for (int s = 0; s < tokens; s++)
        for (int d = 0; d < width; d++)
          for (int e = 0; e < width; e++)
            kv[d * width + e] += AT(k, s, d) * AT(v, s, e);
      for (int t = 0; t < tokens; t++) {
        for (int e = 0; e < width; e++)
          AT(out, t, e) = 0;
        for (int d = 0; d < width; d++)
          for (int e = 0; e < width; e++)
            AT(out, t, e) += AT(q, t, d) * kv[d * width + e];
      }
    }
  free(kv);
#else
  double *score = malloc(sizeof(double) * batch * heads * tokens * tokens);
  for (int b = 0; b < batch; b++)
    for (int h = 0; h < heads; h++)
      for (int t = 0; t < tokens; t++)
        for (int s = 0; s < tokens; s++) {
          double sum = 0;
          for (int d = 0; d < width; d++)
            sum += AT(q, t, d) * AT(k, s, d);
          score[((b * heads + h) * tokens + t) * tokens + s] = sum;
        }
  for (int b = 0; b < batch; b++)
    for (int h = 0; h < heads; h++)
      for (int t = 0; t < tokens; t++)
        for (int e = 0; e < width; e++) {
          double sum = 0;
          for (int s = 0; s < tokens; s++)
            sum += score[((b * heads + h) * tokens + t) * tokens + s] * AT(v, s, e);
          AT(out, t, e) = sum;
        }
  free(score);
#endif
}

int main(void) {
  int batch = at_run_time(2), heads = at_run_time(3), tokens = at_run_time(128),
      width = at_run_time(16);
  int all = batch * heads * tokens * width;
  double *q = new_doubles(all, 1), *k = new_doubles(all, 2), *v = new_doubles(all, 3);
  double *out = new_doubles(all, 4);
  MEASURE(1, attend(batch, heads, tokens, width, q, k, v, out), sum_doubles(out, all));
}
