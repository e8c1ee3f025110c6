//===- Batches.h - Several iterations in one product ------------*- C++ -*-===//
//
// `for (i...) out[i] = A * in[i] + t` multiplies A by the matrix whose columns
// are in[i]. If a column fills only part of a vector, a new loop takes several
// at a time as a packed product, and the old loop does the rest.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_VALUES_BATCHES_H
#define CHAINFOLD_MATMUL_VALUES_BATCHES_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Returns whether \p F changed, which invalidates every analysis.
bool batchLoops(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_BATCHES_H
