// Times permutations of dense arrays. For each, it prints the nanoseconds of
// the loops without and with the plugin, of memcpy, and of Eigen's shuffle.
// sweep_permutations.py writes the loops and defines ELEMENT.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <unsupported/Eigen/CXX11/Tensor>
#include <vector>

#ifndef ELEMENT
#define ELEMENT float
#endif

struct Case {
  int rank;
  int extents[6], order[6];
  void (*loops)(const int *extents, const ELEMENT *in, ELEMENT *out);
};
/// Each ends with a case of rank zero.
extern "C" const Case stock_cases[], plugin_cases[];

template <int Rank>
static void shuffle(const Case &each, const ELEMENT *in, ELEMENT *out) {
  if (each.rank > Rank)
    return shuffle<std::min(Rank + 1, 6)>(each, in, out);
  Eigen::array<Eigen::Index, Rank> from, to, order;
  for (int place = 0; place < Rank; place++) {
    from[place] = each.extents[place];
    order[place] = each.order[place];
    to[place] = each.extents[order[place]];
  }
  using Tensor = Eigen::Tensor<ELEMENT, Rank, Eigen::RowMajor>;
  Eigen::TensorMap<Tensor>(out, to) =
      Eigen::TensorMap<const Tensor>(in, from).shuffle(order);
}

/// The thread's own time leaves out what other programs take.
static double nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return double(now.tv_sec) * 1e9 + double(now.tv_nsec);
}

template <typename Work> static double measure(size_t elements, Work work) {
  size_t repeats = 1 + 1000000 / (elements + 20);
  if (repeats > 1)
    work();
  double start = nanoseconds();
  for (size_t repeat = 0; repeat < repeats; repeat++) {
    work();
    asm volatile("" ::: "memory");
  }
  return (nanoseconds() - start) / double(repeats);
}

int main() {
  for (size_t number = 0; stock_cases[number].rank; number++) {
    const Case &each = stock_cases[number];
    size_t size = 1;
    for (int place = 0; place < each.rank; place++)
      size *= each.extents[place];
    std::vector<ELEMENT> in(size), out(size), expected(size);
    for (size_t position = 0; position < size; position++)
      in[position] = static_cast<ELEMENT>(position % 251);
    each.loops(each.extents, in.data(), expected.data());
    plugin_cases[number].loops(each.extents, in.data(), out.data());
    if (out != expected)
      return std::fprintf(stderr, "case %zu differs\n", number), 1;
    auto loops = [&](const Case *cases) {
      return measure(size, [&] {
        cases[number].loops(each.extents, in.data(), out.data());
      });
    };
    std::array<double, 4> best = {1e30, 1e30, 1e30, 1e30};
    for (int round = 0; round < (size < 4000000 ? 7 : 3); round++) {
      std::array<double, 4> times = {
          loops(stock_cases), loops(plugin_cases),
          measure(size,
                  [&] {
                    std::memcpy(out.data(), in.data(), size * sizeof(ELEMENT));
                  }),
          measure(size, [&] { shuffle<2>(each, in.data(), out.data()); })};
      for (size_t way = 0; way < best.size(); way++)
        best[way] = std::min(best[way], times[way]);
    }
    std::printf("%.2f %.2f %.2f %.2f\n", best[0], best[1], best[2], best[3]);
  }
}
