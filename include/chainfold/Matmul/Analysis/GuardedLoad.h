//===- GuardedLoad.h - Loads that may not happen ----------------*- C++ -*-===//
//
// A load that is hoisted out of loops that may not run reads a harmless
// constant in that case, and gives poison. It takes no branch, so the steps
// around it stay on one path.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_GUARDEDLOAD_H
#define CHAINFOLD_MATMUL_ANALYSIS_GUARDEDLOAD_H

#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// Whether guard() can make \p I, a load or a division, safe to run anywhere.
bool canGuard(const llvm::Instruction &I);
/// Makes \p I harmless unless \p Guard is true.
void guard(llvm::Instruction &I, llvm::Value *Guard,
           llvm::IRBuilderBase &Builder);
/// The pointer that \p Load reads if its guard holds, or null if it has none.
llvm::Value *guardedPointer(llvm::LoadInst &Load);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_GUARDEDLOAD_H
