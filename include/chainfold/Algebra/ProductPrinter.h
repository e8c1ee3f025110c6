//===- ProductPrinter.h - Show a product graph ------------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTPRINTER_H
#define CHAINFOLD_ALGEBRA_PRODUCTPRINTER_H

#include "chainfold/Algebra/ProductGraph.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"
#include <string>

namespace chainfold {

/// Names the matrix of a Leaf node or the scalar of a Scale node.
using InputNamer = llvm::function_ref<std::string(const ProductNode &)>;

/// A formula with every bracket and the leaves' constant shapes, such as
/// "A[8x2] * (B[2x8] * x[8x1])". Very long ones are cut short with "...".
std::string formatFormula(const ProductGraph &Graph, NodeId Root,
                          InputNamer Name);

/// A Graphviz string that shows \p Text as it is.
std::string quoteForDot(const llvm::Twine &Text);

/// Writes what \p Roots need as a cluster of a Graphviz graph.
void writeDotCluster(llvm::raw_ostream &OS, const ProductGraph &Graph,
                     llvm::ArrayRef<NodeId> Roots, llvm::StringRef Title,
                     InputNamer Name);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTPRINTER_H
