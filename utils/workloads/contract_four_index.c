// FLAGS:
// Change of basis of a four-index tensor, with a run-time size: n^8 as written, 4 n^5 by hand.
#include "harness.h"

#define AT(t, a, b, c, d) t[(((a) * n + (b)) * n + (c)) * n + (d)]
#define EACH(i) for (int i = 0; i < n; i++)

#ifdef BY_HAND
// Transforms the first index and moves it to the end.
static void quarter(int n, const double *C, const double *restrict in, double *restrict out) {
  for (int rest = 0; rest < n * n * n; rest++) {
    EACH(p) out[rest * n + p] = 0;
    EACH(a) EACH(p) out[rest * n + p] += in[a * n * n * n + rest] * C[a * n + p];
  }
}
#endif

KERNEL void transform(int n, const double *C, const double *in, double *out) {
#ifdef BY_HAND
  double *half = malloc(sizeof(double) * n * n * n * n);
  quarter(n, C, in, half), quarter(n, C, half, out);
  quarter(n, C, out, half), quarter(n, C, half, out);
  free(half);
#else
  EACH(p) EACH(q) EACH(r) EACH(s) {
    double sum = 0;
    EACH(a)
    EACH(b)
    EACH(c)
    EACH(d) sum += C[a * n + p] * C[b * n + q] * AT(in, a, b, c, d) * C[c * n + r] * C[d * n + s];
    AT(out, p, q, r, s) = sum;
  }
#endif
}

int main(void) {
  int n = at_run_time(6), all = n * n * n * n;
  double *C = new_doubles(n * n, 1), *in = new_doubles(all, 2), *out = new_doubles(all, 3);
  MEASURE(1, transform(n, C, in, out), sum_doubles(out, all));
}
