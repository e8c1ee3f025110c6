// What stays with Eigen, and the remarks that say why.
//
// REQUIRES: eigen
// RUN: %clangxx -O1 -I%eigen -I%include -Rpass=chainfold-matmul \
// RUN:   -Rpass-missed=chainfold-matmul -fno-caret-diagnostics -S -emit-llvm \
// RUN:   %s -o %t.ll 2>&1 | FileCheck %s --implicit-check-not=remark
// RUN: FileCheck %s --check-prefix=IR < %t.ll
// RUN: clang++ -w %t.ll -o %t && not --crash %t 2>&1 | FileCheck %s --check-prefix=HEAP

#include <cassert>
#include <cstdio>

// An assertion of the user's own, as in Eigen's tests, is no obstacle.
struct Failure {
  Failure() { std::puts("failed"); }
};
bool HasFailed, Throws;
#define eigen_assert(Holds)                                                    \
  if (!Eigen::internal::copy_bool(Holds) && !HasFailed) {                      \
    HasFailed = true;                                                          \
    if (Throws)                                                                \
      throw Failure();                                                         \
    assert(Holds);                                                             \
  }
#define EIGEN_RUNTIME_NO_MALLOC
#include "chainfold.h"
#include <Eigen/Core>

using Square = Eigen::Matrix<double, 7, 7>;
using Column = Eigen::Matrix<double, 7, 1>;
using Whole = Eigen::Matrix<int, 7, 7>;
using Special = Eigen::Matrix<int, 6, 6>;

// IR-LABEL: define {{.*}}strict
// IR-NOT: chainfold.
void strict(const Square &A, const Square &B, const Column &X, Column &Y) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}}remark: could compute (A*B)*C as A*(B*C): 392 multiplications become 98 (4.0x); permit it with -chainfold-reorder
  Y = A * B * X;
}

// IR-LABEL: define {{.*}}permitted
CHAINFOLD_REORDER void permitted(const Square &A, const Square &B,
                                 const Column &X, Column &Y) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}}remark: computed (A*B)*C as A*(B*C)
  Y = A * B * X;
}

// Integers need no permission.
void whole(const Whole &A, Whole &C) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}}remark: wrote a kernel
  C.noalias() = A * A;
}

// Eigen's inline code is as good.
CHAINFOLD_REORDER void tiny(const Eigen::Matrix2d &A, Eigen::Vector2d &X) {
  X = A * X;
}

CHAINFOLD_REORDER void unknownElement(const Eigen::Matrix<long double, 7, 7> &A,
                                      Eigen::Matrix<long double, 7, 1> &X) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}}remark: Eigen's expression stays as written: its elements have the type long double
  X = A * X;
}

// The kernel writes to Eigen's own temporary, so the allocation is still caught.
CHAINFOLD_REORDER void allocates(const Eigen::MatrixXd &A, Eigen::MatrixXd &X) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}}remark: wrote a kernel
  X = A * X;
}

// A product in the (min, +) algebra. Remarks give clang source lines, which tell
// that it is not Eigen's.
template <>
struct Eigen::internal::generic_product_impl<
    Special, Special, Eigen::DenseShape, Eigen::DenseShape,
    Eigen::CoeffBasedProductMode> {
  template <typename Target>
  static void evalTo(Target &C, const Special &A, const Special &B) {
    for (int I = 0; I < 6; ++I)
      for (int J = 0; J < 6; ++J)
        C(I, J) = (A.row(I).transpose() + B.col(J)).minCoeff();
  }
};

void specialised(const Special &A, Special &C) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}}remark: {{.*}} code that is not Eigen's own, in 'evalTo'
  C = A * A;
}

int main() {
  Eigen::MatrixXd A(9, 9);
  Eigen::MatrixXd X(9, 9);
  Eigen::internal::set_is_malloc_allowed(false);
  // HEAP: heap allocation is forbidden
  allocates(A, X);
}
