//===- InvariantLoads.h - Loads that only a store might change --*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_INVARIANTLOADS_H
#define CHAINFOLD_SUPPORT_INVARIANTLOADS_H

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"

namespace llvm {
class AAResults;
class DominatorTree;
class LoopSafetyInfo;
class ScalarEvolution;
} // namespace llvm

namespace chainfold {

/// What would be invariant in a loop if none of its stores hit one
/// of its loads, and the test that none does.
class InvariantLoads {
public:
  /// A store goes to addresses from First to First + Reach, modulo the address
  /// space. Both are integers of the size of a pointer.
  struct Span {
    llvm::Value *First, *Reach;
  };

  /// If \p L has no preheader, the answers are hopeful, and only good for
  /// deciding whether to give it one.
  InvariantLoads(llvm::Loop &L, llvm::FunctionAnalysisManager &AM);

  bool needsFewTests() const;
  bool contains(llvm::Value *V) const {
    return Invariant.contains(llvm::dyn_cast<llvm::Instruction>(V));
  }
  /// Each instruction, and what assume() has put in its place.
  const auto &copies() const { return Invariant; }
  /// The stores that may hit a load.
  llvm::ArrayRef<llvm::StoreInst *> stores() const {
    return Stores.getArrayRef();
  }

  /// Copies the instructions to the preheader, and has the loop use the copies,
  /// so that analyses see the loop as it will be.
  void assume();
  /// Whether the loop had no trip count before assume().
  bool mayEndLoop() const { return !WasCounted; }
  /// Whether the assumption holds, given a span for each of stores(). Only
  /// between assume() and restore().
  llvm::Value *emitTest(llvm::ArrayRef<Span> Spans,
                        llvm::IRBuilderBase &Builder) const;
  /// Puts the loop back as it was. ScalarEvolution keeps what it has inferred
  /// since assume(), so it must be invalidated before it is asked again.
  void restore();
  /// Erases the copies, after restore().
  void discard();

private:
  bool wouldBeInvariant(llvm::Instruction &I,
                        const llvm::LoopSafetyInfo &Safety);

  llvm::Loop &L;
  llvm::DominatorTree &DT;
  llvm::ScalarEvolution &SE;
  llvm::AAResults &AA;
  bool WasCounted = false;
  llvm::SmallVector<llvm::Instruction *> Writers;
  llvm::MapVector<llvm::Instruction *, llvm::Instruction *> Invariant;
  llvm::SmallVector<std::pair<llvm::LoadInst *, llvm::StoreInst *>> Conflicts;
  llvm::SmallSetVector<llvm::StoreInst *, 4> Stores;
  /// Those whose copy may hold a value that the loop never sees, as when a
  /// store replaces it first. The copies run before the test, so such a value
  /// must be harmless.
  llvm::SmallPtrSet<const llvm::Value *, 8> MayBeStale;
  llvm::SmallVector<std::pair<llvm::Use *, llvm::Instruction *>> Redirected;
};

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_INVARIANTLOADS_H
