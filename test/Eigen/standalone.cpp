// Without assertions, no input needs Eigen's routines: not a target that is an
// operand or changes its size, nor an empty operand.
//
// REQUIRES: eigen
// RUN: %clangxx -O1 -DNDEBUG -I%eigen -mllvm -chainfold-reorder -S -emit-llvm %s -o %t.ll
// RUN: FileCheck %s --implicit-check-not=gebp_kernel --implicit-check-not=general_matrix < %t.ll
// RUN: clang++ -w %t.ll -o %t && %t

#include <Eigen/Core>
#include <cstdio>
#include <new>

using Eigen::MatrixXd;
using Fixed = Eigen::Matrix<double, 9, 9>;
#define CASE extern "C" __attribute__((noinline)) void

// CHECK-LABEL: define {{.*}}@assign(
// CHECK: call {{.*}}@[[SHARED:chainfold.eigen[.0-9]*]](
CASE assign(MatrixXd &C, const MatrixXd &A, const MatrixXd &B) { C = A * B; }

// CHECK-LABEL: define {{.*}}@assignAgain(
// CHECK: call {{.*}}@[[SHARED]](
CASE assignAgain(MatrixXd &C, const MatrixXd &A, const MatrixXd &B) {
  C = A * B;
}

CASE inPlace(MatrixXd &C, const MatrixXd &A) { C = A * C; }

CASE addChain(MatrixXd &C, const MatrixXd &A, const MatrixXd &B,
              const MatrixXd &D) {
  C += A * B * D;
}

CASE fromMap(MatrixXd &C, const MatrixXd &A, const double *B, int Columns) {
  C = A * Eigen::Map<const MatrixXd>(B, A.cols(), Columns);
}

CASE addFixed(Fixed &C, const Fixed &A, const Fixed &B) { C += A * B; }

// CHECK: define {{.*}}@[[SHARED]](
// CHECK-NOT: define
// CHECK: call {{.*}}@chainfold.kernel

static MatrixXd make(int Rows, int Columns, int Seed) {
  MatrixXd Made(Rows, Columns);
  for (int At = 0; At < Made.size(); ++At)
    Made(At) = (At * At + Seed) % 5 - 2;
  return Made;
}

static MatrixXd times(const MatrixXd &A, const MatrixXd &B) {
  MatrixXd C = MatrixXd::Zero(A.rows(), B.cols());
  for (int At = 0; At < C.size() * A.cols(); ++At)
    C(At % C.size()) += A(At % C.rows(), At / C.size()) *
                        B(At / C.size(), At % C.size() / C.rows());
  return C;
}

static int Faults;
static void expect(const MatrixXd &Got, const MatrixXd &Wanted, int Line) {
  if (Got.rows() != Wanted.rows() || Got.cols() != Wanted.cols() ||
      Got != Wanted)
    Faults += std::printf("wrong at line %d\n", Line);
}
#define EXPECT(Got, Wanted) expect(Got, Wanted, __LINE__)

static void check(int Rows, int Inner, int Columns) {
  const MatrixXd A = make(Rows, Inner, 1), B = make(Inner, Columns, 2),
                 D = make(Columns, Columns, 3), Product = times(A, B);
  MatrixXd C;
  assign(C, A, B);
  EXPECT(C, Product);
  assignAgain(C = A, C, B);
  EXPECT(C, Product);
  inPlace(C = B, A);
  EXPECT(C, Product);
  fromMap(C = B, A, (C = B).data(), Columns);
  EXPECT(C, Product);
  addChain(C = Product, A, B, D);
  EXPECT(C, Product + times(Product, D));
  addChain(C = Product, C, D, D);
  EXPECT(C, Product + times(times(Product, D), D));
}

int main() {
  for (int Rows : {0, 1, 3, 30})
    for (int Inner : {0, 1, 3, 30})
      for (int Columns : {0, 1, 3, 30})
        check(Rows, Inner, Columns);
  const MatrixXd A = make(9, 9, 1);
  Fixed C = A;
  addFixed(C, C, C);
  EXPECT(C, A + times(A, A));

  // A temporary that no memory could hold.
  const Eigen::Index Huge = Eigen::Index(1) << (4 * sizeof(Eigen::Index) - 1);
  try {
    MatrixXd Empty(Huge, 0);
    addChain(Empty, Empty, MatrixXd(0, Huge), Empty);
    ++Faults;
  } catch (const std::bad_alloc &) {
  }
  return Faults != 0;
}
