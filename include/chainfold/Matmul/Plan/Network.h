//===- Network.h - The order of a product of tensors ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_NETWORK_H
#define CHAINFOLD_MATMUL_PLAN_NETWORK_H

#include "chainfold/Matmul/Plan/Cost.h"

namespace chainfold {

/// Up to this many factors get the optimal order. So does a longer chain.
constexpr unsigned MaxExactFactors = 12;

/// A sum over the product of up to 64 factors with up to 64 indices. Sets of
/// either are bit masks.
struct Network {
  std::vector<uint64_t> Factors;
  /// The indices that are not summed.
  uint64_t Output = 0;
  std::vector<double> Extents;
  CostWeights Weights;
  /// The most elements of an intermediate result.
  double MaxElements = HUGE_VAL;
  unsigned MaxExact = MaxExactFactors;
  /// Pairs of factors whose product is at hand.
  std::vector<uint64_t> Known;

  /// The indices of the product of \p Subset, once it is summed.
  uint64_t indicesOf(uint64_t Subset) const;
  double sizeOf(uint64_t Indices) const;
};

struct Order {
  /// The two sets of factors that each step multiplies. The last gives all.
  std::vector<std::pair<uint64_t, uint64_t>> Steps;
  /// In multiplications.
  double Cost = 0;
  bool IsGreedy = false;
};

/// Among orders of equal cost it prefers left to right.
Order orderNetwork(const Network &Net);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_NETWORK_H
