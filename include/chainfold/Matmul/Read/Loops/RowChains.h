//===- RowChains.h - Chains through tables of rows --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_ROWCHAINS_H
#define CHAINFOLD_MATMUL_READ_LOOPS_ROWCHAINS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Makes one described call of those that pass a matrix of separate rows, which
/// nothing else reads. Returns whether it changed \p F.
bool joinRowChains(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                   const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_ROWCHAINS_H
