// FLAGS:
// A matrix class on std::vector, with an accessor and an operator*. Computes
// the projection Q * Q^T * X of a few vectors, with Q^T stored.
#include "harness.h"
#include <stdexcept>
#include <vector>

class Matrix {
public:
  Matrix(size_t rows, size_t columns) : rows_(rows), columns_(columns), at_(rows * columns) {}
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  double *data() { return at_.data(); }
  double &operator()(size_t i, size_t j) { return at_[i * columns_ + j]; }
  double operator()(size_t i, size_t j) const { return at_[i * columns_ + j]; }

  Matrix operator*(const Matrix &other) const {
    if (columns_ != other.rows_)
      throw std::invalid_argument("shapes differ");
    Matrix result(rows_, other.columns_);
    for (size_t i = 0; i < rows(); ++i)
      for (size_t j = 0; j < other.columns(); ++j)
        for (size_t k = 0; k < columns(); ++k)
          result(i, j) += (*this)(i, k) * other(k, j);
    return result;
  }

private:
  size_t rows_, columns_;
  std::vector<double> at_;
};

KERNEL Matrix project(const Matrix &Q, const Matrix &Qt, const Matrix &X) {
#ifdef BY_HAND
  return Q * (Qt * X);
#else
  return Q * Qt * X;
#endif
}

int main() {
  int n = at_run_time(120), rank = at_run_time(12), count = at_run_time(10);
  Matrix Q(n, rank), Qt(rank, n), X(n, count), Y(1, 1);
  fill_doubles(Q.data(), n * rank, 1);
  fill_doubles(Qt.data(), n * rank, 2);
  fill_doubles(X.data(), n * count, 3);
  MEASURE(5, Y = project(Q, Qt, X), sum_doubles(Y.data(), n * count));
}
