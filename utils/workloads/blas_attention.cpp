// FLAGS: -lopenblas
// Linear attention Q*K^T*V: run-time sizes, a transpose, std::vector temporary.
#include "harness.h"
#include <cblas.h>
#include <vector>

KERNEL void attend(int n, int d, const float *Q, const float *K, const float *V, float *out) {
#ifdef BY_HAND
  std::vector<float> context(size_t(d) * d);
  cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, d, d, n, 1, K, d, V, d, 0, context.data(),
              d);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, d, d, 1, Q, d, context.data(), d, 0,
              out, d);
#else
  std::vector<float> scores(size_t(n) * n);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, n, d, 1, Q, d, K, d, 0, scores.data(), n);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, d, n, 1, scores.data(), n, V, d, 0, out,
              d);
#endif
}

int main() {
  int n = at_run_time(512), d = at_run_time(32);
  std::vector<float> Q(n * d), K(n * d), V(n * d), out(n * d);
  fill_floats(Q.data(), Q.size(), 1);
  fill_floats(K.data(), K.size(), 2);
  fill_floats(V.data(), V.size(), 3);
  MEASURE(3, attend(n, d, Q.data(), K.data(), V.data(), out.data()),
          sum_floats(out.data(), out.size()));
}
