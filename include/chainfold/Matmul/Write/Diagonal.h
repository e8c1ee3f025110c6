//===- Diagonal.h - Products with a diagonal matrix -------------*- C++ -*-===//
//
// These functions emit plain loops for LLVM to vectorise. The sizes are
// positive, and the builder is at the end of a block without a terminator.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_WRITE_DIAGONAL_H
#define CHAINFOLD_MATMUL_WRITE_DIAGONAL_H

#include "chainfold/Matmul/MatrixView.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// An i1: whether \p Matrix is the identity. It stops at the first row or
/// column that differs.
llvm::Value *emitIsIdentity(MatrixView Matrix, llvm::Type *Element,
                            llvm::IRBuilderBase &Builder);

/// The diagonal of \p Square, as every column of a matrix.
MatrixView diagonalOf(const MatrixView &Square, llvm::IRBuilderBase &Builder);

/// Sets the first column of \p Matrix to \p Element.
void emitFillColumn(const MatrixView &Matrix, llvm::Value *Element,
                    llvm::IRBuilderBase &Builder);

/// Result += Factor * Added, element by element times \p Weights if that has a
/// Base. Result overlaps neither.
void emitScaledAdd(MatrixView Result, llvm::Value *Factor, MatrixView Added,
                   MatrixView Weights, llvm::IRBuilderBase &Builder);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_DIAGONAL_H
