//===- KernelPlan.h - The steps of a small expression -----------*- C++ -*-===//
//
// Cuts a matrix expression of constant sizes into steps of at most one product
// each, and chooses every step's direction and tile together with the layout of
// its temporaries.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_KERNELPLAN_H
#define CHAINFOLD_MATMUL_KERNELS_KERNELPLAN_H

#include "chainfold/Algebra/Tiling.h"
#include "chainfold/Matmul/Kernels/Sums.h"

namespace chainfold {

/// A value as a matrix over two constant ranges that start at 0. Its sums may
/// stand in one another's factors.
struct MatrixTerm {
  Expr Value;
  Range Rows, Columns;

  MatrixTerm transposed() const { return {Value, Columns, Rows}; }
  uint64_t rows() const { return *fixedExtent(Rows); }
  uint64_t columns() const { return *fixedExtent(Columns); }
};

/// How a temporary is laid out: as whole vectors that each hold one patch, row
/// by row, and follow each other down the matrix. If Transposed, that describes
/// the transpose.
struct PatchLayout {
  Patch Vector;
  bool Transposed = false;

  PatchLayout transposed() const { return {Vector, !Transposed}; }
  Patch adjacent() const { return Transposed ? Vector.transposed() : Vector; }
  /// One more vector than the matrix needs lets a load start at any element.
  uint64_t bytesFor(const MatrixTerm &Term, const VectorUnit &Unit) const;
};

struct StackUse {
  /// Of operands that are copied only for speed, and of all temporaries.
  uint64_t CopyBytes = 0, Bytes = 0;
};

/// One pass over tiles of a term, with vectors along its rows.
struct KernelStep {
  MatrixTerm Term;
  /// Nothing for the last step, which writes the output.
  std::optional<PatchLayout> Temporary;
  /// The steps that put parts of Term into temporaries.
  llvm::SmallVector<std::shared_ptr<const KernelStep>, 2> Producers;
  Tiling Tiles;
  /// Whether it transposes an operand in registers, again for each tile.
  bool Transposes = false;
  /// Of this step and those that it needs.
  double Cycles = 0;
  StackUse Stack;
};

/// Returns the last step, or null if there is no plan within \p Limits.
std::shared_ptr<const KernelStep> planKernel(const MatrixTerm &Term,
                                             const Access &Output,
                                             const VectorUnit &Unit,
                                             StackUse Limits);

/// The loads that may run after part of the output is written.
ExprList findLateReads(const KernelStep &Last);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_KERNELPLAN_H
