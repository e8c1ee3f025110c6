//===- ConstantMatrix.h - Constants that code builds ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_CONSTANTMATRIX_H
#define CHAINFOLD_MATMUL_VALUES_CONSTANTMATRIX_H

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// The constant that \p Leaf is for the operations of \p Region, or null. It
/// may be loaded from a table, or filled in by loops that LLVM did not unroll.
llvm::Constant *findConstantMatrix(llvm::Value &Leaf,
                                   const MatrixRegion &Region,
                                   llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_CONSTANTMATRIX_H
