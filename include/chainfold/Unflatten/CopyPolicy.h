//===- CopyPolicy.h - Which loops are worth more code -----------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_COPYPOLICY_H
#define CHAINFOLD_UNFLATTEN_COPYPOLICY_H

#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/LoopInfo.h"

namespace chainfold {

/// Decides which loops of a function may be copied, and keeps its budget. Sizes
/// are instructions after vectorisation and unrolling, as estimated.
class CopyPolicy {
public:
  static constexpr unsigned MaxLoopSize = 500;
  /// Above this, a loop keeps only its plainest copy.
  static constexpr unsigned MaxShare = 1500;

  CopyPolicy(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
             PipelineSlot Slot);

  /// Why \p L gains too little from any rewrite that adds code, if so.
  llvm::StringRef findGrowthObstacle(const llvm::Loop &L);
  /// The same, or why it cannot be copied.
  llvm::StringRef findCopyObstacle(const llvm::Loop &L);
  /// The mean number of iterations in the profile; 0 without one.
  uint32_t findProfiledTrips(const llvm::Loop &L);

  /// What one loop may take, if that many are yet to come.
  unsigned getShare(size_t Loops) const {
    return std::min<size_t>(Left / Loops, MaxShare);
  }
  /// Takes \p Size from the budget, if it holds that much.
  bool spend(unsigned Size);

  const Environment Surroundings;

private:
  bool isCold(const llvm::Loop &L);
  bool waitsForCalls(const llvm::Loop &L);

  llvm::Function &F;
  llvm::FunctionAnalysisManager &AM;
  unsigned Left;
};

/// The obstacle when a function's budget is spent.
constexpr llvm::StringLiteral BudgetSpent = "the function has grown enough";

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_COPYPOLICY_H
