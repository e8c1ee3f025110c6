// FLAGS:
// Sizes as template parameters, results by value. Computes the gain
// P * H^T * S, applied to a residual.
#include "harness.h"
#include <array>

template <int Rows, int Columns> struct Matrix {
  std::array<std::array<double, Columns>, Rows> at{};

  Matrix<Columns, Rows> transposed() const {
    Matrix<Columns, Rows> result;
    for (int i = 0; i < Rows; ++i)
      for (int j = 0; j < Columns; ++j)
        result.at[j][i] = at[i][j];
    return result;
  }
};

template <int M, int K, int N>
Matrix<M, N> operator*(const Matrix<M, K> &a, const Matrix<K, N> &b) {
  Matrix<M, N> c;
  for (int i = 0; i < M; ++i)
    for (int k = 0; k < K; ++k)
      for (int j = 0; j < N; ++j)
        c.at[i][j] += a.at[i][k] * b.at[k][j];
  return c;
}

KERNEL Matrix<15, 1> correct(const Matrix<15, 15> &P, const Matrix<6, 15> &H, const Matrix<6, 6> &S,
                             const Matrix<6, 1> &r) {
#ifdef BY_HAND
  return P * (H.transposed() * (S * r));
#else
  return P * H.transposed() * S * r;
#endif
}

int main() {
  static Matrix<15, 15> P;
  static Matrix<6, 15> H;
  static Matrix<6, 6> S;
  static Matrix<6, 1> r;
  static Matrix<15, 1> x;
  FILL_D(P.at, 1), FILL_D(H.at, 2), FILL_D(S.at, 3), FILL_D(r.at, 4);
  MEASURE(200, x = correct(P, H, S, r), SUM_D(x.at));
}
