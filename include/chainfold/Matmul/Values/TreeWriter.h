//===- TreeWriter.h - Replace trees by kernels ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_TREEWRITER_H
#define CHAINFOLD_MATMUL_VALUES_TREEWRITER_H

#include "chainfold/Matmul/Values/Trees.h"

namespace chainfold {

/// Replaces each of \p Trees, all of one function, by its kernel. Matrices
/// that are values and not memory pass through stack slots.
void writeTrees(llvm::ArrayRef<std::unique_ptr<MatrixTree>> Trees,
                const llvm::TargetTransformInfo &TTI);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_TREEWRITER_H
