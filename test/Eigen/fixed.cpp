// With fixed sizes and operands that are known to be apart, nothing of Eigen's
// general product remains.
//
// REQUIRES: eigen
// RUN: %clangxx -O2 -ffast-math -w -I%eigen -S -emit-llvm %s -o - | \
// RUN:   FileCheck %s --implicit-check-not=gebp_kernel --implicit-check-not=malloc

#include <Eigen/Core>

struct Filter {
  Eigen::Matrix<double, 12, 12> P, F, Q;
  const Eigen::Matrix<double, 12, 12> &noise() const { return Q; }
  void predict();
};

// The call of noise() does not hide that an operand is the target.
// CHECK-LABEL: define {{.*}}predict
// CHECK: call {{.*}}@chainfold.kernel
void Filter::predict() { P = F * P * F.transpose() + noise(); }

// The workspace may take as much of the stack as Eigen's packed factors did.
struct Layers {
  Eigen::Matrix<double, 32, 32> A, B, C, D;
  void apply();
};

// CHECK-LABEL: define {{.*}}apply
// CHECK: call {{.*}}@chainfold.kernel
void Layers::apply() {
  Eigen::Matrix<double, 32, 32> T = A * B;
  D.noalias() = T * C;
}
