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
};

/// Emits the tests of \p Plan and allocates what does not fit on the stack.
/// The variables that it adds go to \p Variables.
Decision writeDecision(const ChainPlan &Plan,
                       llvm::SmallVectorImpl<llvm::AllocaInst *> &Variables,
                       const llvm::TargetLibraryInfo &TLI);

/// Rewrites all the chains of a function, which share no step.
void rewriteChains(llvm::ArrayRef<ChainPlan> Plans, ProductWriter &Writer,
                   MemoryFacts &Facts);

/// A new variable in the frame of \p F.
llvm::AllocaInst *addVariable(llvm::Function &F, llvm::Type *Ty,
                              const llvm::Twine &Name);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_REWRITECHAINS_H
