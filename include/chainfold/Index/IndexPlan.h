//===- IndexPlan.h - Code for an index form, not yet written ----*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXPLAN_H
#define CHAINFOLD_INDEX_INDEXPLAN_H

#include "chainfold/Index/IndexContext.h"

namespace chainfold {

/// A value that exists, or an instruction over earlier steps.
struct IndexStep {
  llvm::Value *Existing = nullptr;
  unsigned Opcode = 0;
  llvm::SmallVector<unsigned, 2> Operands;
  /// An integer step is congruent to Form modulo 2^Width.
  Polynomial Form;
  unsigned Width = 0;
  unsigned LoopDepth = 0;
  llvm::CmpInst::Predicate Predicate = llvm::CmpInst::BAD_ICMP_PREDICATE;
  llvm::Type *ElementType = nullptr;
  bool IsInBounds = false;
  /// A new division would trap if this were poison, so it gets no flags.
  bool GuardsDivision = false;
};

struct IndexPlan {
  llvm::SmallVector<IndexStep, 4> Steps;
  unsigned Result = 0;

  /// The new instructions other than casts, comparisons and addresses.
  unsigned countArithmetic() const;
};

/// Offers ways to compute the root of \p Context, until \p Consider says stop.
/// Each equals the root where that is not poison.
void proposePlans(IndexContext &Context,
                  llvm::function_ref<bool(IndexPlan)> Consider);

/// What replacing a root would gain.
struct IndexGain {
  int Time = 0, Instructions = 0;
  /// The time of the digits that the value would no longer depend on, and how
  /// many of those are not mere shifts or masks.
  int DigitTime = 0, Divisions = 0;
};
IndexGain estimateGain(const IndexPlan &Plan, const IndexContext &Context);

/// Whether the new divisions are safe even where the root is poison.
bool checkDivisions(IndexPlan &Plan, IndexContext &Context);
/// The values to freeze so that no undef is seen twice, if that can be done.
std::optional<llvm::SmallVector<llvm::Value *>>
findValuesToFreeze(const IndexPlan &Plan, const IndexContext &Context);
/// Inserts the plan's instructions before the root and returns their result.
llvm::Value *writePlan(const IndexPlan &Plan, IndexContext &Context);

/// Adds where undef may enter \p V, and returns whether those can be frozen.
/// Freezing there rather than at \p V itself leaves loop counters recognisable.
bool findUndefSources(llvm::Value *V,
                      llvm::SmallSetVector<llvm::Value *, 4> &Sources);
/// Whether freezeEverywhere() can take \p V.
bool canFreezeEverywhere(const llvm::Value *V);
/// Makes all users of \p V use one freeze of it, which is returned.
llvm::Value *freezeEverywhere(llvm::Value *V);

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXPLAN_H
