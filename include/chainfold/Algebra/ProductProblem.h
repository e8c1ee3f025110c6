//===- ProductProblem.h - Products to be planned ----------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTPROBLEM_H
#define CHAINFOLD_ALGEBRA_PRODUCTPROBLEM_H

#include "chainfold/Algebra/ProductCosts.h"
#include "chainfold/Algebra/ProductGraph.h"
#include "chainfold/Algebra/SiteTree.h"
#include <optional>

namespace chainfold {

/// Matrix expressions of constant sizes, with where their inputs appear and
/// where their results are needed.
class ProductProblem {
public:
  struct Leaf {
    SiteId Site;
    /// The leaf is the identity, times Scalar if that is set, and products with
    /// it may be dropped.
    bool IsIdentity = false;
    std::optional<unsigned> Scalar = std::nullopt;
  };

  ProductGraph Graph;
  std::vector<Leaf> Leaves;        ///< By the Input of a Leaf node.
  std::vector<SiteId> ScalarSites; ///< By the Input of a Scale node.
  std::vector<NodeId> Results;
  std::vector<SiteId> ResultSites;
  /// Each operation of the program. Two of them may be the same node.
  std::vector<std::pair<NodeId, SiteId>> Written;

  /// The first site at which all inputs of the node exist.
  SiteId earliest(NodeId Id, const SiteTree &Sites);
  /// Whether the node is a transpose that moves elements.
  bool isFlipped(NodeId Id) const {
    return Graph[Id].Kind == NodeKind::Transpose && !Graph[Id].isVector();
  }

private:
  std::vector<SiteId> Earliest;
};

/// One way to compute the results of a problem.
struct Placement {
  std::vector<NodeId> Results;
  llvm::DenseMap<NodeId, SiteId> SiteOf;
  double Cost = 0;
  /// The cost with the written operations at their reduced share.
  double BiasedCost = 0;
};

/// Puts each node that \p Results need where it runs least often.
Placement placeNodes(ProductProblem &Problem, const SiteTree &Sites,
                     const ProductCosts &Costs, std::vector<NodeId> Results);

/// The cost of the operations where the program has them.
double writtenCost(const ProductProblem &Problem, const SiteTree &Sites,
                   const ProductCosts &Costs);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTPROBLEM_H
