//===- Holders.h - Heap objects that only hold a temporary ------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PREPARE_HOLDERS_H
#define CHAINFOLD_MATMUL_PREPARE_HOLDERS_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Takes apart the small heap objects of \p F that hold an array from one call
/// to another, so that the array's uses can be followed. Invalidates the
/// analyses if it changes anything.
void dissolveHolders(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_HOLDERS_H
