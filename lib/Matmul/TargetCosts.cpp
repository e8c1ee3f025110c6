//===- TargetCosts.cpp - Cycles of matrix operations ----------------------===//

#include "chainfold/Matmul/TargetCosts.h"
#include "chainfold/Support/MatrixLayout.h"

using namespace llvm;
using namespace chainfold;

TargetCosts::TargetCosts(const Function &, const TargetTransformInfo &TTI,
                         Type *Element, FastMathFlags)
    : Lanes(std::max<unsigned>(
          1, TTI.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector)
                     .getFixedValue() /
                 Element->getScalarSizeInBits())),
      RowMajor(hasRowMajorIntrinsics()) {}

double TargetCosts::product(ProductShape Shape) const {
  if (RowMajor)
    Shape = {Shape.Columns, Shape.Inner, Shape.Rows, Shape.RightTransposed,
             Shape.LeftTransposed};
  double Pieces = Shape.Rows / Lanes + popcount(Shape.Rows % Lanes);
  return (Pieces + 1) / 2 * Shape.Inner * Shape.Columns +
         (Shape.LeftTransposed
              ? laneWise(NodeKind::Transpose, Shape.Rows, Shape.Inner)
              : 0);
}

double TargetCosts::laneWise(NodeKind Kind, uint32_t Rows,
                             uint32_t Columns) const {
  if (RowMajor)
    std::swap(Rows, Columns);
  if (Rows == 1)
    std::swap(Rows, Columns);
  double Vectors = double(divideCeil(Rows, Lanes)) * Columns;
  // A transpose takes a round of shuffles for each halving of a vector.
  return Kind == NodeKind::Transpose ? Vectors * (1 + Log2_32(Lanes)) / 2
                                     : Vectors / 2;
}
