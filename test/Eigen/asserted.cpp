// With assertions too, Eigen's general product goes where none of them can fail.
//
// REQUIRES: eigen
// RUN: %clangxx -O1 -mllvm -chainfold-reorder -I%eigen -S -emit-llvm %s -o - | \
// RUN:   FileCheck %s --implicit-check-not=gebp_kernel

#include <Eigen/Core>

// The operator has asserted that the factors agree, and the target is resized.
// CHECK-LABEL: define {{.*}}assign
// CHECK: call {{.*}}@chainfold.eigen
void assign(Eigen::MatrixXd &C, const Eigen::MatrixXd &A) { C = A * A; }
