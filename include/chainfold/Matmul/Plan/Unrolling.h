//===- Unrolling.h - Small products without their zeros ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_UNROLLING_H
#define CHAINFOLD_MATMUL_PLAN_UNROLLING_H

#include "chainfold/Matmul/Model/Graph.h"

namespace chainfold {

/// Straight-line code. A statement either stores a number, or gives the symbol
/// Output.Buffer its value if that is a tensor's atom.
struct Unrolled {
  std::vector<Statement> Statements;
  /// The terms of sums that are left, and the multiplications in all.
  unsigned Terms = 0, Multiplications = 0;
};

/// The constant at an address without indices, or else its load.
using KnownElements = llvm::function_ref<Expr(const Access &)>;

/// \p Written, element by element, if it has small constant sizes and zeros
/// take away at least half of its terms. It needs the permission for 0 * x to
/// be 0.
std::optional<Unrolled> unrollWithoutZeros(const Graph &Written,
                                           KnownElements ElementAt);

/// What \p S writes to \p Place, a constant address in its output's buffer:
/// null if it spares that, and nothing if that is not known.
std::optional<Expr> valueWrittenAt(const Statement &S, const Access &Place);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_UNROLLING_H
