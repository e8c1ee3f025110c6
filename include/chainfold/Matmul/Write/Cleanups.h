//===- Cleanups.h - Code for every way out ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_CLEANUPS_H
#define CHAINFOLD_MATMUL_WRITE_CLEANUPS_H

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Instruction.h"

namespace chainfold {

/// Calls \p CleanUp for \p End, and for a place on each path that leaves \p
/// Start without reaching it, exceptions included. Such a place may be reached
/// from elsewhere too. Nothing is needed on a path through a block in \p Idle.
void cleanUpOnEveryPath(
    llvm::Instruction &Start, llvm::Instruction &End,
    const llvm::SmallPtrSetImpl<llvm::BasicBlock *> &Idle,
    llvm::function_ref<void(llvm::Instruction *Before)> CleanUp);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_CLEANUPS_H
