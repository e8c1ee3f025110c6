//===- TargetCosts.h - Cycles of matrix operations --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_TARGETCOSTS_H
#define CHAINFOLD_MATMUL_VALUES_TARGETCOSTS_H

#include "chainfold/Algebra/ProductCosts.h"
#include "chainfold/Matmul/Values/Generator.h"

namespace chainfold {

/// Estimates, in cycles, for the code that the operations will become.
class TargetCosts final : public ProductCosts {
public:
  TargetCosts(const llvm::Function &F, const llvm::TargetTransformInfo &TTI,
              llvm::Type *Element, llvm::FastMathFlags Flags);

  double product(ProductShape Shape) const override;
  double laneWise(LaneWork Kind, uint32_t Rows,
                  uint32_t Columns) const override;
  double writtenShare() const override { return 0.91; }

private:
  KernelGenerator Kernels;
  bool RowMajor;
  /// Long chains ask for few shapes, very often.
  mutable llvm::DenseMap<std::tuple<uint32_t, uint32_t, uint32_t, unsigned>,
                         double>
      Known;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_TARGETCOSTS_H
