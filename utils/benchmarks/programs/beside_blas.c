// Times plain loops for C = op(A) * op(B) beside CBLAS, for each size or MxNxK
// on the command line. Prints a Markdown table of speed-ups and shares of the
// peak.
#include "../../workloads/harness.h"
#include <cblas.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define PRODUCT(name, T, gemm, left, right)                                    \
  KERNEL void name(int m, int n, int k, const T *a, const T *b, T *c) {        \
    FOR(i, m) FOR(j, n) {                                                      \
      T sum = 0;                                                               \
      FOR(p, k)                                                                \
      sum +=                                                                   \
          a[left ? p * m + i : i * k + p] * b[right ? j * k + p : p * n + j];  \
      c[i * n + j] = sum;                                                      \
    }                                                                          \
  }                                                                            \
  static void time_##name(int m, int n, int k) {                               \
    T *a = malloc(sizeof(T) * m * k), *b = malloc(sizeof(T) * k * n);          \
    T *c = malloc(sizeof(T) * m * n);                                          \
    FOR(i, m * k) a[i] = i % 7;                                                \
    FOR(i, k * n) b[i] = i % 5;                                                \
    double work = (double)m * n * k, best[2] = {1e18, 1e18};                   \
    int repeats = 1 + 2e7 / (work + 2000);                                     \
    FOR(round, work > 1e9 ? 4 : 18) {                                          \
      long long start = now_ns();                                              \
      FOR(repeat, repeats)                                                     \
      if (round % 2)                                                           \
        gemm(CblasRowMajor, CblasNoTrans + left, CblasNoTrans + right, m, n,   \
             k, 1, a, left ? m : k, b, right ? k : n, 0, c, n);                \
      else                                                                     \
        name(m, n, k, a, b, c);                                                \
      double took = (double)(now_ns() - start) / repeats;                      \
      best[round % 2] = took < best[round % 2] ? took : best[round % 2];       \
    }                                                                          \
    printf(" %.2f (%.0f%%) |", best[1] / best[0],                              \
           100 * work * sizeof(T) / best[0] / peak);                           \
    free(a), free(b), free(c);                                                 \
  }

// In bytes of results of multiply-adds for each nanosecond.
static double peak;

#ifdef __AVX512F__
typedef double Vector __attribute__((vector_size(64)));
#else
typedef double Vector __attribute__((vector_size(32)));
#endif

__attribute__((noinline,
               min_vector_width(512))) static double measure_peak(void) {
  enum { SUMS = 12, STEPS = 200000 };
  volatile Vector given = {1}, kept;
  Vector factor = given, sums[SUMS];
  FOR(i, SUMS) sums[i] = given;
  long long start = now_ns();
  FOR(step, STEPS) FOR(i, SUMS) sums[i] = sums[i] * factor + factor;
  FOR(i, SUMS) kept = sums[i];
  return (double)sizeof kept * SUMS * STEPS / (now_ns() - start);
}

PRODUCT(double_nn, double, cblas_dgemm, 0, 0)
PRODUCT(double_nt, double, cblas_dgemm, 0, 1)
PRODUCT(double_tn, double, cblas_dgemm, 1, 0)
PRODUCT(double_tt, double, cblas_dgemm, 1, 1)
PRODUCT(float_nn, float, cblas_sgemm, 0, 0)
PRODUCT(float_nt, float, cblas_sgemm, 0, 1)
PRODUCT(float_tn, float, cblas_sgemm, 1, 0)
PRODUCT(float_tt, float, cblas_sgemm, 1, 1)

int main(int count, char **shapes) {
  FOR(round, 200) {
    double rate = measure_peak();
    peak = rate > peak ? rate : peak;
  }
  void (*timers[])(int, int, int) = {
      time_double_nn, time_double_nt, time_double_tn, time_double_tt,
      time_float_nn,  time_float_nt,  time_float_tn,  time_float_tt};
  puts("| Size | Double NN | NT | TN | TT | Float NN | NT | TN | TT |\n"
       "| --- | --: | --: | --: | --: | --: | --: | --: | --: |");
  for (int shape = 1; shape < count; shape++) {
    int m, n, k;
    if (sscanf(shapes[shape], "%dx%dx%d", &m, &n, &k) < 3)
      n = k = m;
    printf("| %s |", shapes[shape]);
    FOR(form, 8) timers[form](m, n, k);
    puts("");
  }
  printf("\nThe peak is %.0f GFLOP/s for doubles.\n", peak / 4);
}
