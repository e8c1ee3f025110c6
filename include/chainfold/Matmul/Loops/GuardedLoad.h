//===- GuardedLoad.h - Loads that may not happen ----------------*- C++ -*-===//
//
// With no rows, a nest never looks at `B->columns`, and B may be null. To have
// that size before the nest, it is loaded from `Guard ? &B->columns : &Unread`,
// where Unread is poison. Unlike a branch, this form survives LLVM's passes.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LOOPS_GUARDEDLOAD_H
#define CHAINFOLD_MATMUL_LOOPS_GUARDEDLOAD_H

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

bool canGuard(const llvm::Instruction &I);

/// Makes a load or a division harmless unless \p Guard holds.
void guard(llvm::Instruction &I, llvm::Value *Guard,
           llvm::IRBuilderBase &Builder);

/// Such a load is poison only where nothing depends on it, so two freezes of it
/// are as good as one.
bool isGuardedLoad(llvm::Value *V);

/// Replaces the guarded loads of \p F that repeat a known value, and removes
/// the objects that only they kept alive.
void forwardGuardedLoads(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_GUARDEDLOAD_H
