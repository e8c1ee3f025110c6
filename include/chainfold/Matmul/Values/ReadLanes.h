//===- ReadLanes.h - Only the lanes of a product that are read --*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_READLANES_H
#define CHAINFOLD_MATMUL_VALUES_READLANES_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Where constant subscripts read only rows, columns, a block or a diagonal of
/// a product, computes only that. Keeps the control flow.
bool restrictToReadLanes(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                         const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_READLANES_H
