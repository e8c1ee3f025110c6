//===- Rewriter.h - What the rewrites of a function share -------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_REWRITER_H
#define CHAINFOLD_UNFLATTEN_REWRITER_H

#include "chainfold/Unflatten/CopyPolicy.h"
#include "chainfold/Unflatten/LoopRemarks.h"

namespace chainfold {

class InvariantLoads;

/// The function that chainfold-unflatten works on, with its budget and remarks.
class Rewriter {
public:
  Rewriter(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
           PipelineSlot Slot, Remarks &Said)
      : F(F), AM(AM), Slot(Slot), Policy(F, AM, Slot), Log(F, AM, Said) {}

  template <typename AnalysisT> typename AnalysisT::Result &get() {
    return AM.getResult<AnalysisT>(F);
  }
  /// Unlike a loop, its header outlives the analyses.
  llvm::Loop &getLoop(llvm::BasicBlock *Header);
  void forgetAnalyses();
  /// Whether \p L is in simplified and LCSSA form.
  bool isNormal(const llvm::Loop &L);
  bool mayCopy(const llvm::Loop &L) {
    return Policy.findCopyObstacle(L).empty();
  }
  /// Whether the debug counter allows the next rewrite.
  bool mayRewrite() const;
  /// The same, if the budget also holds \p Size, which is then spent.
  bool payFor(unsigned Size);

  llvm::Function &F;
  llvm::FunctionAnalysisManager &AM;
  PipelineSlot Slot;
  CopyPolicy Policy;
  LoopRemarks Log;
};

/// What \p L computes again only because of its stores, if it may be copied and
/// \p IsWanted accepts one such value. Else null.
std::unique_ptr<InvariantLoads>
findReloads(Rewriter &R, llvm::Loop &L,
            llvm::function_ref<bool(llvm::Value *)> IsWanted);
/// Calls \p Write while \p Loads are assumed, and returns its result: whether
/// it wrote copies. No analysis then knows what only those may assume.
bool writeAssuming(Rewriter &R, InvariantLoads &Loads,
                   llvm::function_ref<bool()> Write);

// Each of these returns whether it changed the function, and leaves no stale
// analysis.

/// Copies each loop whose digits an inner loop takes, for each small rank.
bool fixRanks(Rewriter &R);
/// Copies each loop with strides in bytes, for the size of its elements.
bool fixByteStrides(Rewriter &R);
/// Copies each loop for the divisors that are likely to be 1.
bool fixUnitDivisors(Rewriter &R);
/// Copies \p L so that it no longer loads what findReloads() finds.
bool hoistReloads(Rewriter &R, llvm::Loop &L,
                  llvm::function_ref<bool(llvm::Value *)> IsWanted);
/// Turns the remainders that wrap a position into comparisons.
bool wrapPositions(Rewriter &R);
/// Turns the divisions by an invariant into multiplications.
bool prepareDivisors(Rewriter &R);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_REWRITER_H
