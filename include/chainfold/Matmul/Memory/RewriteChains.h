//===- RewriteChains.h - Carrying out plans ---------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_REWRITECHAINS_H
#define CHAINFOLD_MATMUL_MEMORY_REWRITECHAINS_H

#include "chainfold/Matmul/Memory/ChainPlan.h"

namespace chainfold {

/// The outcome of the tests of a chain.
struct Decision {
  /// An i32: 0 for the written calls, else 1 + the index of the order.
  llvm::Value *Choice = nullptr;
  /// Whether Choice is not 0.
  llvm::Value *Reorders = nullptr;
  /// Holds what must be freed, or null. Absent if the heap is never used.
  llvm::AllocaInst *Heap = nullptr;
  /// An i1: whether the addend of a sum is the identity, if that is tested.
  llvm::Value *AddsIdentity = nullptr;
};

/// Emits the tests of \p Plan and allocates what does not fit on the stack.
/// They fail unless the i1 \p Given holds, if there is one. The variables that
/// it adds go to \p Variables.
Decision writeDecision(const ChainPlan &Plan, llvm::Value *Given,
                       llvm::SmallVectorImpl<llvm::AllocaInst *> &Variables,
                       const llvm::TargetLibraryInfo &TLI);

/// Starts a new block at \p Point and returns it. \p Builder is left at the end
/// of the old one, which has no terminator.
llvm::BasicBlock *openTests(llvm::Instruction &Point,
                            llvm::IRBuilderBase &Builder);

/// Rewrites all the chains of a function. They share no step, except that each
/// step of a deferred chain or of one with a sum may be a later chain by
/// itself.
void rewriteChains(llvm::MutableArrayRef<ChainPlan> Plans,
                   ProductWriter &Writer, MemoryFacts &Facts);

/// A new variable in the frame of \p F.
llvm::AllocaInst *addVariable(llvm::Function &F, llvm::Type *Ty,
                              const llvm::Twine &Name);
/// The same, starting out as zero.
llvm::AllocaInst *addClearedVariable(llvm::Function &F, llvm::Type *Ty,
                                     const llvm::Twine &Name);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_REWRITECHAINS_H
