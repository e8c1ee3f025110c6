//===- MatrixView.h - A matrix in memory ------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_MATRIXVIEW_H
#define CHAINFOLD_MATMUL_KERNELS_MATRIXVIEW_H

#include "llvm/IR/Value.h"

namespace chainfold {

/// Element (R, C) lies R * RowStride + C * ColumnStride elements from Base.
/// Sizes and strides are signed i64 values, constant or not.
struct MatrixView {
  llvm::Value *Base = nullptr;
  llvm::Value *Rows = nullptr, *Columns = nullptr;
  llvm::Value *RowStride = nullptr, *ColumnStride = nullptr;

  MatrixView transposed() const {
    return {Base, Columns, Rows, ColumnStride, RowStride};
  }
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_MATRIXVIEW_H
