//===- MatrixLayout.h - Layout of matrix values -----------------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_MATRIXLAYOUT_H
#define CHAINFOLD_SUPPORT_MATRIXLAYOUT_H

#include "llvm/Support/CommandLine.h"

namespace chainfold {

/// Whether the vectors of the llvm.matrix intrinsics hold one row after the
/// other, as under -fmatrix-memory-layout=row-major. The IR does not say: only
/// a private option of LLVM's lowering does, whose type is repeated here.
inline bool hasRowMajorIntrinsics() {
  enum class MatrixLayout { ColumnMajor, RowMajor };
  llvm::cl::Option *Layout =
      llvm::cl::getRegisteredOptions().lookup("matrix-default-layout");
  return Layout && Layout->getNumOccurrences() &&
         static_cast<llvm::cl::opt<MatrixLayout> *>(Layout)->getValue() ==
             MatrixLayout::RowMajor;
}

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_MATRIXLAYOUT_H
