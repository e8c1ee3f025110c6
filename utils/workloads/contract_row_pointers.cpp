// FLAGS:
// A*B*x with a class on vector<vector<double>>.
#include "harness.h"
#include <stdexcept>
#include <vector>
struct Table {
  size_t h, w;
  std::vector<std::vector<double>> at;
  Table(size_t h, size_t w) : h(h), w(w), at(h, std::vector<double>(w)) {}
  Table operator*(const Table &r) const {
    if (w != r.h)
      throw std::invalid_argument("sizes differ");
    Table out(h, r.w);
    for (size_t i = 0; i < h; i++)
      for (size_t j = 0; j < r.w; j++)
        for (size_t k = 0; k < w; k++)
          out.at[i][j] += at[i][k] * r.at[k][j];
    return out;
  }
};
KERNEL Table apply(const Table &a, const Table &b, const Table &x) {
#ifdef BY_HAND
  return a * (b * x);
#else
  return a * b * x;
#endif
}
static double total(const Table &t) {
  double s = 0;
  for (size_t i = 0; i < t.h; i++)
    s += t.at[i][0] * (1 + i % 7);
  return s;
}
int main() {
  size_t n = at_run_time(150);
  Table a(n, n), b(n, n), x(n, 1);
  for (size_t i = 0; i < n; i++)
    fill_doubles(a.at[i].data(), n, i), fill_doubles(b.at[i].data(), n, i + 500),
        fill_doubles(x.at[i].data(), 1, i + 999);
  MEASURE(1, apply(a, b, x), total(apply(a, b, x)));
}
