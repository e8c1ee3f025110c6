//===- ValueChains.h - Reorder llvm.matrix.* code ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_VALUECHAINS_H
#define CHAINFOLD_MATMUL_VALUES_VALUECHAINS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Reorders the matrix intrinsics of \p F, keeping its control flow. Returns
/// whether it changed anything.
bool reorderValueChains(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                        const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_VALUECHAINS_H
