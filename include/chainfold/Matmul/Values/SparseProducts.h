//===- SparseProducts.h - Products with many constant zeros -----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_SPARSEPRODUCTS_H
#define CHAINFOLD_MATMUL_VALUES_SPARSEPRODUCTS_H

#include "llvm/IR/Function.h"

namespace chainfold {

/// Translations, rotations and scalings are mostly constant zeros and ones,
/// which LLVM folds in a class's own scalar code but not in an intrinsic. This
/// writes such small products as their remaining terms. All values must be
/// finite. Returns whether there were any.
bool expandSparseProducts(llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_SPARSEPRODUCTS_H
