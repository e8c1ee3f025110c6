//===- Identity.h - Products with an identity matrix ------------*- C++ -*-===//
//
// Both functions emit plain loops for LLVM to vectorise. The sizes are
// positive, and the builder is at the end of a block without a terminator.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_WRITE_IDENTITY_H
#define CHAINFOLD_MATMUL_WRITE_IDENTITY_H

#include "chainfold/Matmul/MatrixView.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// An i1: whether \p Matrix is the identity. It stops at the first row or
/// column that differs.
llvm::Value *emitIsIdentity(MatrixView Matrix, llvm::Type *Element,
                            llvm::IRBuilderBase &Builder);

/// Result += Factor * Added, for matrices that do not overlap.
void emitScaledAdd(MatrixView Result, llvm::Value *Factor, MatrixView Added,
                   llvm::IRBuilderBase &Builder);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_IDENTITY_H
