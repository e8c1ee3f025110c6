//===- Planner.h - The cheapest way to compute a graph ----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_PLANNER_H
#define CHAINFOLD_MATMUL_PLAN_PLANNER_H

#include "chainfold/Matmul/Plan/Layout.h"

namespace chainfold {

/// Run-time sizes get at most this many plans.
constexpr size_t MaxPlans = 10;

struct Plan : Schedule {
  /// What it relies on, beside the conditions of the written code.
  Conditions Holds;
  Polynomial Cost, Multiplications;
  /// Its statements before they were given memory.
  Graph Steps;
  /// Whether a network was too large for the exact search.
  bool IsGreedy = false;
};

struct PlanningRules {
  CostWeights Weights;
  /// What a plan must beat, by 5%.
  Polynomial WrittenCost;
  /// If set, whether there is code for a plan.
  llvm::function_ref<bool(const Plan &)> CanWrite = nullptr;
  /// Whether a plan that does the same work in fewer passes need not be 5%
  /// cheaper.
  bool TakesAnyFusion = false;
  /// Whether the written order is a plan too where it beats the others, since a
  /// plan needs no allocation for each step.
  bool OffersWrittenOrder = false;
};

/// Orders, distributes, factors, shares and fuses. Returns the best plan for
/// constant sizes. For others it returns a few, among which one is near the
/// best for any sizes; and none if nothing beats the written code.
std::vector<Plan> plan(const Graph &Written, const PlanningRules &Rules);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_PLANNER_H
