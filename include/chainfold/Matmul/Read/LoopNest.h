//===- LoopNest.h - Products written as loops -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPNEST_H
#define CHAINFOLD_MATMUL_READ_LOOPNEST_H

#include "chainfold/Matmul/Loops/NestFormula.h"

namespace chainfold {

/// Offset is in bytes and the strides are in elements.
struct NestView {
  llvm::Value *Base = nullptr;
  Polynomial Offset, RowStride, ColumnStride;
};

/// As MatrixLines.
struct NestLines {
  Polynomial Start, Step, Offset;
  bool IsIndirect, AreRows;
};

/// One path computes Result = Alpha * Left * Right + Beta * Result and nothing
/// else, if the conditions of Indices hold and Result overlaps neither itself
/// nor an operand. Unless it may be regrouped, Alpha is one, Beta is zero or
/// one, and each element adds its terms in order to +0.0 or its old value.
/// Beta scales Addend instead if that has a Base. A copy has no Right.
struct NestProduct {
  NestKind Kind;
  const NestPath &Path;
  NestIndices Indices;
  NestArithmetic Arithmetic = {};
  Polynomial Rows = 1, Depth = 1, Columns = 1;
  NestView Left = {}, Right = {}, Result = {}, Addend = {};
  NestScale Alpha = {}, Beta = {};
  /// Whether the innermost loop reads adjacent elements of Left.
  bool ReadsInOrder = false;
  /// If a matrix is an array of pointers, these take the place of the offsets
  /// and strides of Left, Right and Result.
  llvm::SmallVector<NestLines, 0> Lines = {};

  bool readsResult() const {
    return !Beta.IsZero && !Addend.Base && !Arithmetic.AddsIdentity;
  }
};

/// Reads those of \p Paths that are products, of which there is at least one
/// unless it refuses. The others write only to the same object.
NestRefusal readProducts(NestKind Kind, const NestRegion &Region,
                         llvm::ArrayRef<NestPath> Paths,
                         std::vector<NestProduct> &Products);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPNEST_H
