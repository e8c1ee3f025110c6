//===- GeneralForm.h - Statements as the general product --------*- C++ -*-===//
//
// Most statements with a sum differ only in their sizes, strides and scalars:
//
//   Out = Alpha * (Start + sum of (s * Left) * (t * Right)) + Beta * Addend
//
// One set of functions computes them all, each with its own roundings.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_GENERALFORM_H
#define CHAINFOLD_MATMUL_KERNELS_GENERALFORM_H

#include "chainfold/Matmul/Model/Statement.h"

namespace chainfold {

/// What cannot be left until run time.
struct Arithmetic {
  ElementType Type;
  /// Whether each term, and Alpha's product, is added by llvm.fmuladd.
  bool Fuses = false;
  /// Whether terms may be added in any order. Then there is no start, and
  /// neither operand has a scale.
  bool Regroups = false;
};

struct ScaledAccess {
  /// Depends on no index but the batches'.
  Expr Scale;
  Access Place;
};

/// The rows are adjacent in Out, Start and Addend. The left operand has
/// adjacent rows or adjacent terms.
struct GeneralProduct {
  Arithmetic Does;
  RangeList Batches;
  Range Rows, Columns, Depth;
  ScaledAccess Left, Right, Out;
  std::optional<Access> Start;
  std::optional<ScaledAccess> Addend;
  /// Passes over the output, for a start or an ending of another form.
  std::optional<Statement> Before, After;
};

std::optional<GeneralProduct> readGeneralProduct(const Statement &S,
                                                 bool FusesMultiplyAdd);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_GENERALFORM_H
