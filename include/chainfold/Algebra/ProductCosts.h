//===- ProductCosts.h - What matrix operations cost -------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTCOSTS_H
#define CHAINFOLD_ALGEBRA_PRODUCTCOSTS_H

#include <cstdint>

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
  /// A^T * B^T is computed as (B * A)^T, and x^T * B^T as (B * x)^T.
  bool isComputedFlipped() const {
    return RightTransposed && (LeftTransposed || Rows == 1);
  }
  ProductShape asComputed() const {
    if (!isComputedFlipped())
      return *this;
    return {Columns, Inner, Rows, false, false, RightComputed, LeftComputed};
  }
};

enum class LaneWork : uint8_t { Transpose, Scale, Add };

class ProductCosts {
public:
  virtual ~ProductCosts() = default;

  /// Includes whatever the transposed operands cost.
  virtual double product(ProductShape Shape) const = 0;
  /// For a result of this size.
  virtual double laneWise(LaneWork Kind, uint32_t Rows,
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
  double laneWise(LaneWork Kind, uint32_t Rows,
                  uint32_t Columns) const override {
    return Kind == LaneWork::Scale ? double(Rows) * Columns : 0;
  }
  double writtenShare() const override { return 1 - 1e-12; }
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTCOSTS_H
