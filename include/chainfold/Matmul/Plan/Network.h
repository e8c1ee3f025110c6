//===- Network.h - The order of a product of tensors ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_NETWORK_H
#define CHAINFOLD_MATMUL_PLAN_NETWORK_H

#include "chainfold/Algebra/TreeShape.h"
#include "chainfold/Matmul/Plan/Cost.h"
#include <unordered_map>

namespace chainfold {

/// Up to this many factors get the optimal order. So does a longer chain.
constexpr unsigned MaxExactFactors = 12;

/// What is known of a product that several networks may hold.
struct Reuse {
  double Elements = 0;
  /// How often it has been computed, and how many would like to have it.
  double Runs = 0;
  unsigned Users = 0;
};
/// By the key of the product: the sum of those of its factors and of the
/// indices that it sums. Keys are guesses, and can only make an order worse.
using ReuseTable = std::unordered_map<uint64_t, Reuse>;

/// A sum over the product of factors.
struct Network {
  struct Factor {
    IndexSet Indices;
    /// Equal for factors that differ only in the names of their indices.
    uint64_t Key = 0;
    /// How often it changes. A product runs as often as its busiest factor.
    double Runs = 1;
    /// The first subscript of a matrix.
    AtomId Row = 0;
  };
  struct Index {
    double Extent = 1;
    /// Equal for indices that stand alike in their factors.
    uint64_t Key = 0;
  };
  std::vector<Factor> Factors;
  std::vector<Index> Indices;
  /// The indices that are not summed, and the first of them.
  IndexSet Output;
  AtomId Row = 0;
  CostWeights Weights;
  /// The most elements of an intermediate result.
  double MaxElements = HUGE_VAL;
  unsigned MaxExact = MaxExactFactors;
  const ReuseTable *Reused = nullptr;
};

struct Order {
  TreeShape Steps;
  /// In multiplications.
  double Cost = 0;
  bool IsGreedy = false;
  /// How many steps were priced.
  uint64_t Tried = 0;
};

/// Among orders of equal cost it prefers left to right.
Order orderNetwork(const Network &Net);

/// Counts one more user of each part that others could share: the short runs of
/// a chain, or else the pairs.
void countParts(const Network &Net, ReuseTable &Into);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_NETWORK_H
