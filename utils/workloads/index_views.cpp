// FLAGS: -std=c++17
// Three reshape views stacked on a dense tensor, walked with a plain loop nest.
// BY_HAND is legal: each view's split is undone by the join of the view below it,
// and truncating division satisfies q*n + r == x for either sign.
#include "index_harness.h"
#include <array>

using Index = std::ptrdiff_t;
template <size_t R> using Point = std::array<Index, R>;

template <size_t R> Index join(const Point<R> &at, const Point<R> &shape) {
  Index flat = at[0];
  for (size_t d = 1; d < R; ++d)
    flat = flat * shape[d] + at[d];
  return flat;
}

template <size_t R> Point<R> split(Index flat, const Point<R> &shape) {
  Point<R> stride, at;
  stride[R - 1] = 1;
  for (size_t d = R - 1; d > 0; --d)
    stride[d - 1] = stride[d] * shape[d];
  for (size_t d = 0; d < R; ++d) {
    at[d] = flat / stride[d];
    flat %= stride[d];
  }
  return at;
}

template <size_t R> struct Dense {
  const float *data;
  Point<R> shape;
  float operator[](const Point<R> &at) const { return data[join(at, shape)]; }
};

template <class Base, size_t R> struct Reshaped {
  Base base;
  Point<R> shape;
  float operator[](const Point<R> &at) const { return base[split(join(at, shape), base.shape)]; }
};

using Stack = Reshaped<Reshaped<Reshaped<Dense<4>, 2>, 3>, 2>;

KERNEL void twice(const Stack &v, float *__restrict out) {
  for (Index i = 0; i < v.shape[0]; ++i)
    for (Index j = 0; j < v.shape[1]; ++j)
#ifdef BY_HAND
      out[i * v.shape[1] + j] = 2 * v.base.base.base.data[i * v.shape[1] + j];
#else
      out[i * v.shape[1] + j] = 2 * v[{i, j}];
#endif
}

int main() {
  const size_t n = 30240 * SCALE;
  float *x = make_data(n, 1), *out = make_data(n, 2);
  Dense<4> dense{x, {opaque(12 * SCALE), opaque(10), opaque(14), opaque(18)}};
  Stack v{
      {{dense, {opaque(120 * SCALE), opaque(252)}}, {opaque(24 * SCALE), opaque(35), opaque(36)}},
      {opaque(72 * SCALE), opaque(420)}};
  MEASURE(15, out, n, twice(v, out));
}
