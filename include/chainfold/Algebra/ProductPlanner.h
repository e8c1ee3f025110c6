//===- ProductPlanner.h - Plan a graph of products --------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTPLANNER_H
#define CHAINFOLD_ALGEBRA_PRODUCTPLANNER_H

#include "chainfold/Algebra/ProductProblem.h"
#include <optional>

namespace chainfold {

struct ProductPlan {
  /// Empty unless it is clearly cheaper than the program as written.
  std::optional<Placement> Better;
  double WrittenCost = 0;
  /// A chain was too long to be ordered exactly.
  bool MetLongChain = false;
  /// Not every way of sharing was tried.
  bool SearchWasCut = false;
};

/// Finds a cheap way to compute the results of \p Problem, adding its nodes to
/// the graph.
ProductPlan planProducts(ProductProblem &Problem, const SiteTree &Sites,
                         const ProductCosts &Costs);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTPLANNER_H
