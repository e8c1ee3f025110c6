//===- Placement.h - Where matrix operations run ----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_PLACEMENT_H
#define CHAINFOLD_MATMUL_VALUES_PLACEMENT_H

#include "chainfold/Algebra/ProductCosts.h"
#include "chainfold/Algebra/SiteTree.h"
#include "chainfold/Matmul/Read/MatrixDag.h"
#include <optional>

namespace chainfold {

/// Nodes to compute, and where each is needed.
struct Demand {
  std::vector<NodeId> Results;
  std::vector<SiteId> Sites;
  /// What is computed in any case.
  llvm::DenseSet<NodeId> Given = llvm::DenseSet<NodeId>();
};

/// Matrix expressions of constant sizes, with where their inputs appear and
/// where their results are needed.
class SitedDag {
public:
  struct Leaf {
    SiteId Site;
    /// If not zero, the leaf is the identity of this size, times Scalar if that
    /// is set, and products with it may be dropped.
    uint32_t Identity = 0;
    std::optional<unsigned> Scalar = std::nullopt;
    /// By a plan.
    bool IsAdded = false;
  };
  struct Scalar {
    SiteId Site;
    /// The value of one that a plan has added.
    int64_t Whole = 0;
  };

  MatrixDag Dag;
  /// By the Input of a node. A plan may add identities and whole numbers.
  std::vector<Leaf> Leaves;
  std::vector<Scalar> Scalars;
  /// Where the program has each operation.
  llvm::DenseMap<NodeId, llvm::SmallVector<SiteId, 1>> Written;
  Demand Wanted;

  /// The first site at which all inputs of the node exist.
  SiteId earliest(NodeId Id, const SiteTree &Sites);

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

/// Puts each node that \p Results need where it runs least often. They stand
/// for those of \p Wanted.
Placement placeNodes(SitedDag &Problem, const SiteTree &Sites,
                     const ProductCosts &Costs, const Demand &Wanted,
                     std::vector<NodeId> Results);

/// The cost of the operations where the program has them.
double writtenCost(const SitedDag &Problem, const SiteTree &Sites,
                   const ProductCosts &Costs);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_PLACEMENT_H
