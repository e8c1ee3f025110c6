//===- TargetCosts.cpp - Cycles of matrix operations ----------------------===//

#include "chainfold/Matmul/Values/TargetCosts.h"
#include "chainfold/Support/MatrixLayout.h"

using namespace llvm;
using namespace chainfold;

TargetCosts::TargetCosts(const Function &F, const TargetTransformInfo &TTI,
                         Type *Element, FastMathFlags Flags)
    : Kernels(F, TTI, {Element, Flags}), RowMajor(hasRowMajorIntrinsics()) {}

double TargetCosts::product(ProductShape Shape) const {
  unsigned Form = Shape.LeftTransposed | Shape.RightTransposed << 1 |
                  Shape.LeftComputed << 2 | Shape.RightComputed << 3;
  auto [Cycles, IsNew] =
      Known.try_emplace({Shape.Rows, Shape.Inner, Shape.Columns, Form});
  if (!IsNew)
    return Cycles->second;
  // Fitted to timed chains: each step waits for the sums of the one before, and
  // no arithmetic hides wholly behind shuffles and stores.
  double Vectors =
      double(Shape.Rows) * Shape.Inner * Shape.Columns / Kernels.unit().Lanes;
  return Cycles->second =
             Kernels.estimateProduct(RowMajor ? Shape.mirrored() : Shape) +
             Shape.Inner + 0.2 * Vectors;
}

double TargetCosts::laneWise(LaneWork Kind, uint32_t Rows,
                             uint32_t Columns) const {
  if (RowMajor || Rows == 1)
    std::swap(Rows, Columns);
  if (Kind == LaneWork::Transpose)
    return estimateLoweredTranspose(Kernels.unit(), Rows, Columns);
  // Two vector operations issue in each cycle.
  return 0.5 * divideCeil(Rows, Kernels.unit().Lanes) * Columns;
}
