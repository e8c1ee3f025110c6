//===- UnrollChains.h - Chains that a loop multiplies up --------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_UNROLLCHAINS_H
#define CHAINFOLD_MATMUL_VALUES_UNROLLCHAINS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Unrolls the short loops `T = T * A[i]` whose chain has a cheaper order.
/// Returns whether it did, which invalidates all analyses.
bool unrollChains(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                  const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_UNROLLCHAINS_H
