//===- CandidateOrders.h - Orders for unknown sizes -------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_CANDIDATEORDERS_H
#define CHAINFOLD_ALGEBRA_CANDIDATEORDERS_H

#include "chainfold/Algebra/ChainOrder.h"
#include "chainfold/Algebra/ProductGraph.h"

namespace chainfold {

/// An M x K by K x N product through memory costs (M + P) * (K + P) * (N + P).
/// The lower terms stand for moving the three matrices and for the call.
constexpr unsigned CallSizePadding = 4;

/// Adds the product of \p Factors in the order \p Steps.
NodeId addOrder(ProductGraph &Graph, llvm::ArrayRef<NodeId> Factors,
                const ChainSteps &Steps);

/// The cost of an order whose extents are constants.
double orderCost(const ProductGraph &Graph, NodeId Order, unsigned Padding);

/// Orders of \p Factors among which, whatever the sizes, one costs less than
/// twice the optimum: for each extent that may be the smallest, the order that
/// works outwards from it. With constant extents the optimum is there too.
llvm::SmallVector<NodeId> candidateOrders(ProductGraph &Graph,
                                          llvm::ArrayRef<NodeId> Factors,
                                          unsigned Padding);

/// Whether two orders cost the same whatever the sizes.
bool haveEqualCost(const ProductGraph &Graph, NodeId A, NodeId B);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_CANDIDATEORDERS_H
