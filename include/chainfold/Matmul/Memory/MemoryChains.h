//===- MemoryChains.h - Chains through memory -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_MEMORYCHAINS_H
#define CHAINFOLD_MATMUL_MEMORY_MEMORYCHAINS_H

#include "chainfold/Matmul/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Reorders the chains of library calls in \p F. Returns whether it changed
/// anything, in which case no analysis of \p F stays valid.
bool reorderMemoryChains(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                         const MatmulOptions &Options);

/// Inlines wrappers of library calls into the functions that may reorder them
/// and call several, since LLVM finds a checked operator* too large for that.
bool joinCallHelpers(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
                     const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_MEMORYCHAINS_H
