//===- TargetCosts.cpp - Cycles of matrix operations ----------------------===//

#include "chainfold/Matmul/Values/TargetCosts.h"
#include "chainfold/Support/MatrixLayout.h"

using namespace llvm;
using namespace chainfold;

TargetCosts::TargetCosts(const Function &F, const TargetTransformInfo &TTI,
                         Type *Element, FastMathFlags Flags)
    : Kernels(F, TTI, {Element, Flags}), RowMajor(hasRowMajorIntrinsics()) {}

double TargetCosts::product(ProductShape Shape) const {
  // Fitted to timed chains: each step waits for the sums of the one before, and
  // no arithmetic hides wholly behind shuffles and stores.
  double Vectors =
      double(Shape.Rows) * Shape.Inner * Shape.Columns / Kernels.unit().Lanes;
  return Kernels.estimateProduct(RowMajor ? Shape.mirrored() : Shape) +
         Shape.Inner + 0.2 * Vectors;
}

double TargetCosts::laneWise(NodeKind Kind, uint32_t Rows,
                             uint32_t Columns) const {
  if (RowMajor || Rows == 1)
    std::swap(Rows, Columns);
  if (Kind == NodeKind::Transpose)
    return estimateLoweredTranspose(Kernels.unit(), Rows, Columns);
  // Two vector operations issue in each cycle.
  return 0.5 * divideCeil(Rows, Kernels.unit().Lanes) * Columns;
}
