//===- Formula.h - Matrix operations as a formula ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_FORMULA_H
#define CHAINFOLD_MATMUL_VALUES_FORMULA_H

#include "chainfold/Matmul/Read/MatrixDag.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace chainfold {

/// Names the matrix of a Leaf node or the scalar of a Scale node.
using InputNamer = llvm::function_ref<std::string(const MatrixNode &)>;

/// A formula with every bracket and the leaves' shapes, such as
/// "A[8x2] * (B[2x8] * x[8x1])". Very long ones are cut short with "...".
std::string formatFormula(const MatrixDag &Dag, NodeId Root, InputNamer Name);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_FORMULA_H
