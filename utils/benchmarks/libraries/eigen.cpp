// Dense products, a decomposition and reshaped views with Eigen.
#include "task.h"
#include <Eigen/Cholesky>
#include <Eigen/Geometry>

template <class Matrix> Matrix filled(int rows, int columns) {
  return Matrix::NullaryExpr(
      rows, columns, [=](long r, long c) { return sample(r * columns + c); });
}

int main(int argc, char **) {
  auto a = filled<Eigen::MatrixXd>(60 + argc, 60 + argc);
  report("eigen_product",
         [&] { return (a * a.transpose() * a.col(0)).eval().sum(); });
  report("eigen_cholesky", [&] {
    Eigen::MatrixXd positive = a * a.transpose();
    positive.diagonal().array() += 1;
    return positive.llt().solve(a.col(1)).eval().sum();
  });
  report("eigen_reshaped", [&] {
    return a.topRows(60)
        .reshaped<Eigen::RowMajor>(20, Eigen::AutoSize)
        .colwise()
        .sum()
        .maxCoeff();
  });
  report("eigen_fixed", [&] {
    Eigen::Affine3f pose = Eigen::Affine3f::Identity();
    for (int i = 0; i < 500; i++)
      pose = pose * Eigen::AngleAxisf(sample(i), Eigen::Vector3f::Unit(i % 3)) *
             Eigen::Translation3f(1, 0, sample(i + 1));
    return pose.inverse().matrix().sum();
  });
}
