//===- VectorUnits.h - What a target offers to kernels ----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_VECTORUNITS_H
#define CHAINFOLD_MATMUL_KERNELS_VECTORUNITS_H

#include "chainfold/Algebra/Tiling.h"
#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/Analysis/TargetTransformInfo.h"

namespace chainfold {

/// There are kernels for floating point, and for integers of 8 to 64 bits.
bool hasKernels(ElementType Type);

/// The vectors of \p Type's parts in \p F, without regard to the arithmetic.
/// Without a function, only their lanes and registers are known.
VectorUnit describeVectors(const llvm::TargetTransformInfo &TTI,
                           ElementType Type, const llvm::Function *F);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_VECTORUNITS_H
