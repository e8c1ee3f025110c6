// FLAGS: -I/usr/include/eigen3
// Dynamic Eigen matrices: a named temporary, a block, a diagonal and a chain that ends in a vector.
#include "harness.h"
#include <Eigen/Dense>

using Eigen::MatrixXd;
using Eigen::VectorXd;

KERNEL VectorXd step(const MatrixXd &J, const VectorXd &weights, const MatrixXd &basis,
                     const VectorXd &x, int modes) {
#ifdef BY_HAND
  VectorXd moved = basis.leftCols(modes) * x.head(modes);
  VectorXd weighted = weights.cwiseProduct(J * moved);
  return 0.5 * (J.transpose() * weighted) + moved;
#else
  MatrixXd normal = J.transpose() * weights.asDiagonal() * J;
  return 0.5 * normal * basis.leftCols(modes) * x.head(modes) +
         basis.leftCols(modes) * x.head(modes);
#endif
}

int main() {
  int rows = at_run_time(90), n = at_run_time(40), modes = at_run_time(12);
  MatrixXd J(rows, n), basis(n, n);
  VectorXd weights(rows), x(n), y;
  fill_doubles(J.data(), J.size(), 1), fill_doubles(basis.data(), basis.size(), 2);
  fill_doubles(weights.data(), rows, 3), fill_doubles(x.data(), n, 4);
  MEASURE(10, y = step(J, weights, basis, x, modes), sum_doubles(y.data(), n));
}
