//===- IndexContext.h - What is known at an instruction ---------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXCONTEXT_H
#define CHAINFOLD_INDEX_INDEXCONTEXT_H

#include "chainfold/Index/FailedRoots.h"
#include "chainfold/Index/IndexReader.h"
#include "llvm/IR/ValueMap.h"

namespace llvm {
class AssumptionCache;
class DominatorTree;
class LoopInfo;
} // namespace llvm

namespace chainfold {

/// The analyses of one function. No block may change while this is in use.
class IndexAnalyses {
public:
  IndexAnalyses(llvm::DominatorTree &DT, llvm::LoopInfo &LI,
                llvm::AssumptionCache &AC)
      : DT(DT), LI(LI), AC(AC) {}

  /// Whether \p Earlier dominates \p Later. LLVM's own answer takes a pass over
  /// the block after each insertion.
  bool precedes(const llvm::Instruction &Earlier,
                const llvm::Instruction &Later);

  llvm::DominatorTree &DT;
  llvm::LoopInfo &LI;
  llvm::AssumptionCache &AC;

private:
  struct KeepKeys : llvm::ValueMapConfig<const llvm::Value *> {
    enum { FollowRAUW = false };
  };
  llvm::ValueMap<const llvm::Value *, unsigned, KeepKeys> Positions;
};

/// A reader for one instruction that knows the facts that hold there: flags,
/// ranges, assumptions, dominating branches and the bounds of loop counters.
class IndexContext {
public:
  enum Premise {
    /// Whatever replaces a poison value is right, so the flags on the way to
    /// the root may be trusted.
    RootIsNotPoison,
    RootIsReached,
  };

  /// Tells a reader of facts that the program does not test yet.
  using Hypothesis = llvm::function_ref<void(IndexReader &)>;

  IndexContext(llvm::Instruction &Root, Premise Given, IndexAnalyses &Analyses,
               WorkBudget &Budget,
               unsigned MaxInstructions = IndexExpression::MaxInstructions,
               Hypothesis Suppose = nullptr,
               const FailedRoots *Failed = nullptr);
  IndexContext(const IndexContext &) = delete;

  llvm::Instruction &Root;
  IndexAnalyses &Analyses;
  IndexExpression Expression;
  IndexReader Reader;
  /// Whether the expression was too large to be read to its end.
  bool IsCut;
  /// Set if the context is given a list of failures. If it is among them, no
  /// fact is read.
  llvm::hash_code Fingerprint = 0;
  bool HasFailedBefore = false;
  /// The first value of each loop counter, which the facts compare it with.
  llvm::SmallDenseMap<llvm::Value *, llvm::Value *, 2> CounterStarts;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXCONTEXT_H
