//===- ProductTerms.h - A graph as a sum of chains --------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTTERMS_H
#define CHAINFOLD_ALGEBRA_PRODUCTTERMS_H

#include "chainfold/Algebra/ProductGraph.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace chainfold {

/// A signed, scaled chain. Its factors are leaves, sums and closed nodes, or
/// transposes of these.
struct ProductTerm {
  bool Negative = false;
  llvm::SmallVector<unsigned, 1> Scalars;
  llvm::SmallVector<NodeId, 4> Factors;
  /// The first and last factor of each product that the graph has.
  llvm::SmallVector<std::pair<unsigned, unsigned>, 2> Brackets;
};
using ProductTerms = std::vector<ProductTerm>;

inline bool isSum(const ProductNode &Node) {
  return Node.Kind == NodeKind::Sum || Node.Kind == NodeKind::Difference;
}

/// Flattens \p Root into terms, moving transposes down to the factors. Nodes
/// for which \p IsClosed holds stay whole.
ProductTerms expandTerms(ProductGraph &Graph, NodeId Root,
                         llvm::function_ref<bool(NodeId)> IsClosed);

enum class Side { Left, Right };

/// The groups of two or more terms that have the same factor at one end.
std::vector<llvm::SmallVector<unsigned, 2>>
groupByEnd(llvm::ArrayRef<ProductTerm> Terms, Side End);

/// Turns such a group into one term: A*B + A*C is A*(B + C).
ProductTerm factorOut(ProductGraph &Graph, ProductTerms Group, Side End);

/// Numbers sequences of factors, so that equal sub-chains have equal numbers.
class WordTable {
public:
  using Word = unsigned;
  static constexpr Word Empty = 0;

  Word append(Word Prefix, NodeId Factor) {
    return Words.try_emplace({Prefix, Factor}, Words.size() + 1).first->second;
  }
  Word of(llvm::ArrayRef<NodeId> Factors);
  Word ofTranspose(llvm::ArrayRef<NodeId> Factors, ProductGraph &Graph);

private:
  llvm::DenseMap<std::pair<Word, NodeId>, Word> Words;
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTTERMS_H
