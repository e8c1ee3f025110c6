// Large products stay with Eigen's BLAS, unless a new order saves far more.
//
// REQUIRES: eigen
// RUN: echo 'int Calls; int dgemm_(void) { return ++Calls; } int dgemv_(void) { return ++Calls; }' | \
// RUN:   clang -x c -c - -o %t.o
// RUN: %clangxx -O1 -mllvm -chainfold-reorder -I%eigen %s %t.o -o %t && %t

#define EIGEN_USE_BLAS
#include <Eigen/Core>

using Eigen::MatrixXd;

extern int Calls;

__attribute__((noinline)) static void chain(MatrixXd &D, const MatrixXd &A,
                                            const MatrixXd &C) {
  D = A * A * C;
}

static bool callsBlas(int Size, int Columns) {
  MatrixXd D;
  Calls = 0;
  chain(D, MatrixXd::Ones(Size, Size), MatrixXd::Ones(Size, Columns));
  if (!Calls && (D.array() != Size * Size).any())
    std::abort();
  return Calls;
}

int main() {
  return callsBlas(30, 30) || !callsBlas(100, 100) || callsBlas(600, 2);
}
