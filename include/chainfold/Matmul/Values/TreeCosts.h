//===- TreeCosts.h - A tree's cost with and without a kernel ----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_TREECOSTS_H
#define CHAINFOLD_MATMUL_VALUES_TREECOSTS_H

#include "chainfold/Matmul/Values/Trees.h"

namespace chainfold {

/// A tree that gets no kernel.
struct LoweredTree {
  double Cycles = 0;
  /// The products that are better packed than left to LLVM.
  llvm::SmallVector<llvm::Instruction *, 2> Packed;
};

LoweredTree estimateLoweredTree(const MatrixTree &Tree,
                                const KernelGenerator &Generator);

/// The cycles that a kernel spends on matrices that LLVM keeps in registers.
/// \p KernelResults are in memory already.
double estimateSlots(const MatrixTree &Tree, const VectorUnit &Unit,
                     const llvm::SmallPtrSetImpl<llvm::Value *> &KernelResults);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_TREECOSTS_H
