// FLAGS: -lopenblas
// A helper that always brackets from the left, on matrices held by shared_ptr.
#include "harness.h"
#include <cblas.h>
#include <memory>
#include <vector>
struct Dense {
  int rows, cols;
  std::vector<double> v;
  Dense(int r, int c) : rows(r), cols(c), v(size_t(r) * c) {}
};
using Handle = std::shared_ptr<Dense>;
static Handle two(const Handle &l, const Handle &r) {
  Handle p = std::make_shared<Dense>(l->rows, r->cols);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, l->rows, r->cols, l->cols, 1, l->v.data(),
              l->cols, r->v.data(), r->cols, 0, p->v.data(), r->cols);
  return p;
}
KERNEL Handle three(const Handle &a, const Handle &b, const Handle &c) {
#ifdef BY_HAND
  double m = a->rows, k = a->cols, l = b->cols, n = c->cols;
  if (k * n * (l + m) < m * l * (k + n))
    return two(a, two(b, c));
#endif
  return two(two(a, b), c);
}
int main() {
  int n = at_run_time(120), occupied = at_run_time(10);
  Handle a = std::make_shared<Dense>(n, n), b = std::make_shared<Dense>(n, n),
         c = std::make_shared<Dense>(n, occupied), r = std::make_shared<Dense>(1, 1);
  fill_doubles(a->v.data(), n * n, 1), fill_doubles(b->v.data(), n * n, 2),
      fill_doubles(c->v.data(), n * occupied, 3);
  MEASURE(4, r = three(a, b, c), sum_doubles(r->v.data(), n * occupied));
}
