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

/// Prints the plans, or else remarks on the gains that lack permission.
void reportValueChains(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                       const MatmulOptions &Options);

/// Gives algebraFlags() to the operations of \p F that make up products.
bool permitValueChains(llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_VALUECHAINS_H
