// Times single products in the loop orders that people write, for each triple
// of sizes on the command line. Prints "name nanoseconds" lines.
#include "../../workloads/harness.h"

#ifndef REAL
#define REAL double
#endif
#define PRODUCT(name)                                                          \
  KERNEL void name(int m, int k, int n, const REAL *a, const REAL *b, REAL *c)
#define FOR(i, count) for (int i = 0; i < (count); i++)

PRODUCT(ijk) {
  FOR(i, m) FOR(j, n) {
    REAL sum = 0;
    FOR(l, k) sum += a[i * k + l] * b[l * n + j];
    c[i * n + j] = sum;
  }
}

PRODUCT(ikj) {
  FOR(i, m) {
    FOR(j, n) c[i * n + j] = 0;
    FOR(l, k) FOR(j, n) c[i * n + j] += a[i * k + l] * b[l * n + j];
  }
}

PRODUCT(dots) {
  FOR(i, m) FOR(j, n) {
    REAL sum = 0;
    FOR(l, k) sum += a[i * k + l] * b[j * k + l];
    c[i * n + j] = sum;
  }
}

PRODUCT(rows_by_vector) {
  (void)n;
  FOR(i, m) {
    REAL sum = 0;
    FOR(l, k) sum += a[i * k + l] * b[l];
    c[i] = sum;
  }
}

PRODUCT(columns_by_vector) {
  (void)n;
  FOR(i, m) c[i] = 0;
  FOR(l, k) FOR(i, m) c[i] += a[l * m + i] * b[l];
}

#define TIME(name, work)                                                       \
  do {                                                                         \
    long repeats = 1 + 20000 / (work),                                         \
         batches = 2 + 3000000 / (repeats * (work));                           \
    long long best = -1;                                                       \
    FOR(batch, batches < 30 ? batches : 30) {                                  \
      long long start = now_ns();                                              \
      FOR(repeat, repeats) name(m, k, n, a, b, c);                             \
      long long took = now_ns() - start;                                       \
      best = best < 0 || took < best ? took : best;                            \
    }                                                                          \
    printf(#name " %.2f\n", (double)best / repeats);                           \
  } while (0)

static REAL *new_ones(long count) {
  REAL *data = malloc(count * sizeof(REAL));
  if (!data)
    abort();
  FOR(i, count) data[i] = 1;
  return data;
}

int main(int count, char **words) {
  for (int next = 1; next + 2 < count; next += 3) {
    long m = atol(words[next]), k = atol(words[next + 1]),
         n = atol(words[next + 2]);
    REAL *a = new_ones(m * k), *b = new_ones(k * n), *c = new_ones(m * n);
    TIME(ijk, m * k * n);
    TIME(ikj, m * k * n);
    TIME(dots, m * k * n);
    TIME(rows_by_vector, m * k);
    TIME(columns_by_vector, m * k);
    free(a), free(b), free(c);
  }
}
