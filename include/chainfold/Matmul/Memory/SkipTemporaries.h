//===- SkipTemporaries.h - Leaving out old work -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_SKIPTEMPORARIES_H
#define CHAINFOLD_MATMUL_MEMORY_SKIPTEMPORARIES_H

#include "chainfold/Matmul/Memory/ChainPlan.h"

namespace chainfold {

/// The temporaries that nothing reads once \p Plans replace their calls, among
/// those for which \p CanSkip holds.
llvm::SmallVector<const Temporary *>
findUnneeded(llvm::ArrayRef<const ChainPlan *> Plans,
             const llvm::TargetLibraryInfo &TLI,
             llvm::function_ref<bool(const Temporary &)> CanSkip);

/// The allocation of \p Temp, if there is one that can be left out.
llvm::Instruction *costlyAllocation(const Temporary &Temp);

/// Whether the fills of \p Temp, and its allocation if that is not older, all
/// follow the decision of \p Plan and serve no other run of it.
bool followsDecision(const Temporary &Temp, const ChainPlan &Plan,
                     const llvm::DominatorTree &DT);

/// Puts \p I in a block of its own that runs unless \p Skip, and returns that.
/// Its users see \p Instead if it did not run.
llvm::BasicBlock *skipIf(llvm::Value *Skip, llvm::Instruction &I,
                         llvm::Value *Instead = nullptr);

/// Does not scale when \p Skip holds.
void skipScaling(const Scaling &Scales, llvm::Value *Skip);

/// Neither fills \p Temp nor, with \p Allocation, allocates it when \p Skip
/// holds. Adds the blocks that then do not run to \p Skipped.
void skipTemporary(const Temporary &Temp, bool Allocation, llvm::Value *Skip,
                   llvm::SmallPtrSetImpl<llvm::BasicBlock *> &Skipped,
                   const llvm::TargetLibraryInfo &TLI);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_SKIPTEMPORARIES_H
