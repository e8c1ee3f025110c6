// Loops over a flat index at many run lengths, for run_lengths.py. Prints one
// line for each: the loop, the kind of extent, the run length, a checksum and
// the time.
#include "../../workloads/index_harness.h"
#include <type_traits>

enum { Total = 16384, Space = 4 * Total };
#define LOOP(name)                                                             \
  struct name {                                                                \
    static constexpr const char *title = #name;                                \
    template <typename Extent>                                                 \
    KERNEL static void run(int total, Extent n, int other,                     \
                           const float *__restrict x,                          \
                           const float *__restrict y, float *__restrict out);  \
  };                                                                           \
  template <typename Extent>                                                   \
  void name::run(int total, Extent n, int other, const float *__restrict x,    \
                 const float *__restrict y, float *__restrict out)

LOOP(row_bias) {
  for (int i = 0; i < total; ++i)
    out[i] = x[i] + y[i / n];
}

LOOP(column_bias) {
  for (int i = 0; i < total; ++i)
    out[i] = x[i] + y[i % n];
}

LOOP(plane_bias) {
  for (size_t i = 0; i < size_t(total); ++i)
    out[i] = x[i] + y[i / size_t(n) % size_t(other)];
}

LOOP(pitched) {
  for (int i = 0; i < total; ++i)
    out[i] = x[i / n * (n + 2) + i % n];
}

LOOP(permute) {
  for (int i = 0; i < total; ++i)
    out[i] = x[(i / n / other * n + i % n) * other + i / n % other];
}

LOOP(weighted_sum) {
  float sum = 0;
  for (int i = 0; i < total; ++i)
    sum += x[i] * (y[i % n] > 200 ? 1 : 0);
  out[0] = sum;
}

LOOP(early_exit) {
  for (int i = 0; i < total && x[i] >= 0; ++i)
    out[i] = y[i / n] + y[i % n];
}

LOOP(large_step) {
  for (int i = 0; i < 3 * total; i += other)
    out[i] = y[i / n] + y[i % n];
}

template <typename Loop, typename Extent>
static void measure(Extent n, const char *kind) {
  static float *x = make_data(Space, 1), *y = make_data(Space, 2),
               *out = make_data(Space, 3);
  int total = opaque(Total), other = opaque(21);
  printf("%s %s %d\n", Loop::title, kind, int(n));
  MEASURE(3, out, Space, Loop::run(total, n, other, x, y, out));
}

template <typename Loop, int... Lengths> static void sweep() {
  (measure<Loop>(int(opaque(Lengths)), "run-time"), ...);
  (measure<Loop>(std::integral_constant<int, Lengths>(), "constant"), ...);
}

template <typename... Loops> static void sweepAll() {
  (sweep<Loops, 1, 2, 3, 4, 7, 8, 16, 24, 32, 50, 64, 128, 1000, 1024>(), ...);
}

int main() {
  sweepAll<row_bias, column_bias, plane_bias, pitched, permute, weighted_sum,
           early_exit, large_step>();
}
