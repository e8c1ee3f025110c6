//===- DagPlanner.h - Matrix values through the planner ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_DAGPLANNER_H
#define CHAINFOLD_MATMUL_VALUES_DAGPLANNER_H

#include "chainfold/Matmul/Values/Placement.h"
#include <optional>

namespace chainfold {

struct DagPlan {
  /// Empty unless it is clearly cheaper than the program as written.
  std::optional<Placement> Better;
  double WrittenCost = 0;
  /// A chain was too long to be ordered exactly.
  bool MetLongChain = false;
  /// Not every choice was tried.
  bool SearchWasCut = false;
};

/// Finds a cheap way to compute the results of \p Problem, and adds its nodes.
DagPlan planDag(SitedDag &Problem, const SiteTree &Sites,
                const ProductCosts &Costs);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_DAGPLANNER_H
