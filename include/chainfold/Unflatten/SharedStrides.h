//===- SharedStrides.h - One pointer for strided accesses -------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_SHAREDSTRIDES_H
#define CHAINFOLD_UNFLATTEN_SHAREDSTRIDES_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// In runs that LLVM has vectorised or unrolled, addresses the accesses of one
/// run-time stride from one pointer. Returns whether anything changed.
bool shareStrides(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_SHAREDSTRIDES_H
