//===- Costs.h - What Eigen's own code spends -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_COSTS_H
#define CHAINFOLD_MATMUL_READ_EIGEN_COSTS_H

#include "chainfold/Matmul/Read/Eigen/Site.h"

namespace chainfold::eigen {

/// The temporaries that Eigen is sure to make.
struct Footprint {
  bool UsesHeap = false;
  uint64_t StackBytes = 0;
};
Footprint footprintOf(const Assignment &Does);

/// Whether Eigen's inline code for it is as good as a kernel, in any order.
bool isTiny(const Assignment &Does);
/// Whether kernels are faster for some sizes. The tests of a shared routine
/// cost less than those of a described call.
bool pays(llvm::ArrayRef<Site> Group, bool IsShared = false);

/// The sizes for which kernels are no slower than Eigen. Zero is no limit.
struct Limits {
  /// In multiplications, of each product.
  int64_t LeastWork = 0, MostWork = 0;
  /// If set, the second limit does not hold where an order saves this factor.
  int64_t OutweighingGain = 0;
  /// Of the elements of each product.
  int64_t LeastElements = 0;
  /// Of a triangular or self-adjoint factor.
  int64_t MostTriangleRows = 0, MostSymmetricRows = 0;

  bool hasAny() const {
    return LeastWork || MostWork || LeastElements || MostTriangleRows ||
           MostSymmetricRows;
  }
};
Limits limitsOf(llvm::ArrayRef<Site> Group, bool IsShared = false);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_COSTS_H
