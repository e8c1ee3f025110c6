//===- ChainOrder.h - Bracketing a chain ------------------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_CHAINORDER_H
#define CHAINFOLD_ALGEBRA_CHAINORDER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include <cstdint>
#include <vector>

namespace chainfold {

/// The product of factors [First, Split] by factors [Split + 1, Last].
struct ChainStep {
  unsigned First, Split, Last;
};

/// A bracketing. Each step comes after those that compute its operands.
using ChainSteps = std::vector<ChainStep>;

/// The dynamic programme over the sub-chains of a chain. Costs are doubles, so
/// they never wrap, and whole numbers are exact up to 2^53.
class ChainTable {
public:
  /// The cost of a step and of its operands, which it looks up in the table.
  using TotalCost = llvm::function_ref<double(const ChainTable &, ChainStep)>;

  ChainTable(unsigned Length, TotalCost Total);

  double cost(unsigned First, unsigned Last) const {
    return Cells[First * Length + Last].Cost;
  }
  /// The steps of the cheapest order. Among equals it is left to right.
  ChainSteps steps() const;

private:
  static constexpr unsigned NoSplit = ~0U;
  struct Cell {
    double Cost;
    unsigned Split;
  };
  unsigned Length;
  std::vector<Cell> Cells;
};

/// The cheapest order when each step has a cost of its own.
ChainTable orderChain(unsigned Length,
                      llvm::function_ref<double(ChainStep)> StepCost);

/// Orders the chain whose factor I is Extents[I] x Extents[I + 1] in linear
/// time, within 25% of the fewest scalar multiplications.
ChainSteps orderLongChain(llvm::ArrayRef<uint32_t> Extents);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_CHAINORDER_H
