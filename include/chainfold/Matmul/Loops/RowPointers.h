//===- RowPointers.h - Matrices as arrays of pointers -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_ROWPOINTERS_H
#define CHAINFOLD_MATMUL_LOOPS_ROWPOINTERS_H

#include "chainfold/Matmul/Loops/NestCall.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// A matrix as rows or columns of adjacent elements. Line I lies at
/// Base + I * Step, or else Offset bytes behind the pointer that is stored
/// there.
struct MatrixLines {
  llvm::Value *Base, *Step, *Offset;
  bool IsIndirect, AreRows;
};

/// Emits code that computes the product on dense copies of the left, right and
/// result \p Matrices, which take the place of the views of \p Description.
/// Returns an i1 that is false if it did nothing, because the description does
/// not hold, the result overlaps something or the copies would not pay.
llvm::Value *emitPackedProduct(const NestDescription &Description,
                               llvm::ArrayRef<MatrixLines> Matrices,
                               llvm::IRBuilderBase &Builder,
                               llvm::FunctionAnalysisManager &AM);

/// Makes all such code in \p F do nothing. Returns whether there was any.
bool dropPackedProducts(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_ROWPOINTERS_H
