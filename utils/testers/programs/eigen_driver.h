// Runs the cases of fuzz_eigen.py on many sizes, as written and as rewritten,
// and compares all their variables or the assertion that failed.

#ifndef CHAINFOLD_EIGEN_DRIVER_H
#define CHAINFOLD_EIGEN_DRIVER_H

#include <cstdio>
#include <vector>

#ifdef NDEBUG
constexpr bool has_assertions = false;
#else
constexpr bool has_assertions = true;
#define eigen_assert(holds)                                                    \
  ((holds) ? void() : throw static_cast<const char *>(#holds))
#endif
#include <Eigen/Core>

using namespace Eigen;

// The plugin leaves Eigen alone in a function that is optimised for size.
#define STOCK __attribute__((noinline, minsize))
#define TESTED __attribute__((noinline))

using Trial = void (*)(bool is_tested, const int *sizes, int extra);
static std::vector<std::pair<int, Trial>> cases;
static std::vector<double> recorded;
static unsigned state;

static int add_case(int number, Trial trial) {
  cases.emplace_back(number, trial);
  return number;
}

static int next_below(int limit) {
  state = state * 1664525U + 1013904223U;
  return int(state >> 16) % limit;
}

template <typename T> void fill(T &element) { element = T(next_below(3) - 1); }
template <typename T> void fill(std::complex<T> &element) {
  int real = next_below(3) - 1;
  element = {T(real), T(next_below(3) - 1)};
}

template <typename T> T factor() {
  T value;
  fill(value);
  return value + value;
}

template <typename M> STOCK M make(int rows, int columns) {
  M made;
  made.resize(std::max(rows, 0), columns);
  for (Index at = 0; at < made.size(); ++at)
    fill(made.data()[at]);
  return made;
}

template <typename M> STOCK void record_one(const M &matrix) {
  recorded.push_back(double(matrix.rows()));
  for (Index at = 0; at < matrix.size(); ++at) {
    recorded.push_back(double(std::real(matrix.data()[at])));
    recorded.push_back(double(std::imag(matrix.data()[at])));
  }
}

template <typename... M> void record(double seen, const M &...matrices) {
  recorded.push_back(seen);
  (record_one(matrices), ...);
}

static std::pair<std::vector<double>, std::string>
outcome(Trial trial, bool is_tested, const int *sizes, int extra, int round) {
  state = round;
  recorded.clear();
  try {
    trial(is_tested, sizes, extra);
  } catch (const char *assertion) {
    return {{}, assertion};
  }
  return {recorded, ""};
}

int main() {
  int faults = 0;
  for (int round = 0; round < 120; ++round) {
    state = ~round;
    int sizes[3];
    for (int &size : sizes)
      size = round < 30 ? next_below(3) : 1 + next_below(17);
    if (round % 5 == 0)
      sizes[1] = sizes[2] = sizes[0];
    // The target has the wrong size, or none.
    int extra = round % 4 == 1 ? 1 : round % 8 == 2 ? -sizes[round % 3] : 0;
    for (auto [number, trial] : cases) {
      auto wanted = outcome(trial, false, sizes, extra, round);
      auto got = outcome(trial, true, sizes, extra, round);
      if (wanted != got && ++faults < 10)
        std::printf("case%d differs for sizes %d %d %d, extra %d: '%s', '%s'\n",
                    number, sizes[0], sizes[1], sizes[2], extra,
                    wanted.second.c_str(), got.second.c_str());
    }
  }
  return faults != 0;
}

#endif // CHAINFOLD_EIGEN_DRIVER_H
