// Times the chains of sweep_kernels.py. Prints one line per chain with each
// build's best time, then the peak multiply-adds of doubles per nanosecond.

#include "harness.h"
#include <math.h>
#include <string.h>

enum {
  BUILDS = 4,
  FACTORS = 4,
  ELEMENTS = 64 * 64,
  ROUNDS = 25,
  BATCH_NS = 100000
};
typedef void Product(const void *, const void *, const void *, const void *,
                     void *);
typedef struct {
  int is_float, results;
  Product *builds[BUILDS];
} Chain;

// Ends with a chain that has no results.
extern const Chain chains[];
void prepare_libxsmm(void);

// The gaps keep the matrices from sharing cache sets.
static _Alignas(64) double matrices[FACTORS + 1][ELEMENTS + 104];

static double time_calls(Product *product, long calls) {
  long long start = now_ns();
  for (long i = 0; i < calls; i++)
    product(matrices[0], matrices[1], matrices[2], matrices[3],
            matrices[FACTORS]);
  return (double)(now_ns() - start) / calls;
}

static double checksum(const Chain *chain, int build) {
  memset(matrices[FACTORS], 0, sizeof matrices[FACTORS]);
  time_calls(chain->builds[build], 1);
  return (chain->is_float ? sum_floats : sum_doubles)(matrices[FACTORS],
                                                      chain->results);
}

#ifdef __AVX512F__
enum { LANES = 8 };
#elif defined(__AVX__)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif

__attribute__((min_vector_width(LANES * 64))) static double measure_peak(void) {
  enum { SUMS = 12, STEPS = 20000 };
  typedef double Vector __attribute__((ext_vector_type(LANES)));
  Vector sums[SUMS], half = 0.5 * at_run_time(1);
  for (int i = 0; i < SUMS; i++)
    sums[i] = at_run_time(i);
  long long start = now_ns();
  for (int step = 0; step < STEPS; step++)
#pragma clang loop unroll(full)
    for (int i = 0; i < SUMS; i++)
      sums[i] = sums[i] * half + half;
  double took = now_ns() - start;
  memcpy(matrices[0], sums, sizeof sums);
  return (double)LANES * SUMS * STEPS / took;
}

int main(void) {
  prepare_libxsmm();
  double peak = 0;
  for (const Chain *chain = chains; chain->results; chain++) {
    for (int round = 0; round < ROUNDS; round++)
      peak = fmax(peak, measure_peak());
    for (int i = 0; i < FACTORS; i++)
      (chain->is_float ? fill_floats : fill_doubles)(matrices[i], ELEMENTS,
                                                     i + 1);
    double best[BUILDS];
    for (int build = 0; build < BUILDS; build++) {
      if (!(fabs(checksum(chain, build) / checksum(chain, 0) - 1) < 1e-4)) {
        fprintf(stderr, "chain %td, build %d: wrong result\n", chain - chains,
                build);
        return 1;
      }
      best[build] = time_calls(chain->builds[build], 50);
    }
    for (int round = 0; round < ROUNDS; round++)
      for (int build = 0; build < BUILDS; build++)
        best[build] =
            fmin(best[build],
                 time_calls(chain->builds[build], 10 + BATCH_NS / best[build]));
    for (int build = 0; build < BUILDS; build++)
      printf("%f%c", best[build], build + 1 < BUILDS ? ' ' : '\n');
  }
  printf("%f\n", peak);
}
