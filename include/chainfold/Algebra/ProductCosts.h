//===- ProductCosts.h - What matrix operations cost -------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTCOSTS_H
#define CHAINFOLD_ALGEBRA_PRODUCTCOSTS_H

#include "chainfold/Algebra/ProductGraph.h"

namespace chainfold {

struct ProductShape {
  uint32_t Rows, Inner, Columns;
  /// Whether an operand is held as its transpose.
  bool LeftTransposed = false, RightTransposed = false;
  /// Whether an operand is itself a product, and so likely in registers.
  bool LeftComputed = false, RightComputed = false;

  /// The same product as (A*B)^T = B^T * A^T, with each value read transposed.
  ProductShape mirrored() const {
    return {Columns,        Inner,         Rows,        RightTransposed,
            LeftTransposed, RightComputed, LeftComputed};
  }
};

class ProductCosts {
public:
  virtual ~ProductCosts() = default;

  /// Includes whatever the transposed operands cost.
  virtual double product(ProductShape Shape) const = 0;
  /// A Transpose, Scale, Negate, Sum or Difference with a result of this size.
  virtual double laneWise(NodeKind Kind, uint32_t Rows,
                          uint32_t Columns) const = 0;
  /// What counts of the cost of an operation that the program already has.
  /// Below 1, so that the written order stays unless the gain is clear.
  virtual double writtenShare() const = 0;
};

/// Counts scalar multiplications.
class FlopCosts final : public ProductCosts {
public:
  double product(ProductShape Shape) const override {
    return double(Shape.Rows) * Shape.Inner * Shape.Columns;
  }
  double laneWise(NodeKind Kind, uint32_t Rows,
                  uint32_t Columns) const override {
    return Kind == NodeKind::Scale ? double(Rows) * Columns : 0;
  }
  double writtenShare() const override { return 1 - 1e-12; }
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTCOSTS_H
