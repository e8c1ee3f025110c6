//===- Costs.h - What Eigen's own code spends -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_COSTS_H
#define CHAINFOLD_MATMUL_READ_EIGEN_COSTS_H

#include "chainfold/Matmul/Read/Eigen/Expression.h"

namespace chainfold::eigen {

/// The temporaries that Eigen is sure to make.
struct Footprint {
  bool UsesHeap = false;
  uint64_t StackBytes = 0;
};
Footprint footprintOf(const Assignment &Does);

/// Whether Eigen's inline code for it is as good as a kernel, in any order.
bool isTiny(const Assignment &Does);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_COSTS_H
