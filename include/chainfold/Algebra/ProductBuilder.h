//===- ProductBuilder.h - Rebuild expressions cheaply -----------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTBUILDER_H
#define CHAINFOLD_ALGEBRA_PRODUCTBUILDER_H

#include "chainfold/Algebra/ProductProblem.h"
#include "chainfold/Algebra/ProductTerms.h"
#include "llvm/ADT/DenseSet.h"

namespace chainfold {

/// Rebuilds the expressions of a problem one after another, each in its
/// cheapest form given what the earlier ones computed.
class ProductBuilder {
public:
  /// Sums of more terms are not distributed over.
  static constexpr unsigned MaxDistributedTerms = 16;
  /// How deep sums are searched inside products inside sums.
  static constexpr unsigned MaxSumNesting = 4;

  /// The sub-chains in \p Pinned are computed once and then count as free.
  ProductBuilder(ProductProblem &Problem, const SiteTree &Sites,
                 const ProductCosts &Costs, WordTable &Words,
                 llvm::ArrayRef<WordTable::Word> Pinned)
      : Problem(Problem), Graph(Problem.Graph), Sites(Sites), Costs(Costs),
        Words(Words), Pinned(Pinned) {}

  /// Returns a node equal to \p Root, which is needed at \p Site. If \p Close
  /// is set, later expressions use that node and do not look into \p Root.
  NodeId rebuild(NodeId Root, SiteId Site, bool Close);

  /// The factors of every chain met so far.
  llvm::ArrayRef<llvm::SmallVector<NodeId, 4>> chains() const { return Chains; }
  /// Roughly, the steps of dynamic programming done so far.
  uint64_t work() const { return Work; }
  bool metLongChain() const { return MetLongChain; }

private:
  class Chain;

  struct Built {
    NodeId Node = NoNode;
    double Cost = 0;
    bool Negative = false; ///< The value is -Node.
  };
  /// A factor of a chain, and the node that computes it.
  struct Operand {
    NodeId Factor;
    Built Value;
    bool IsOpenSum = false;
  };

  // ProductBuilder.cpp: sums.
  ProductTerms expand(NodeId Root);
  Built buildExpression(NodeId Root);
  void factorTerms(ProductTerms &Terms, std::vector<Built> &Values);
  Built addUp(std::vector<Built> Values);
  Built distribute(NodeId Sum, Side SumSide, NodeId Other);
  Operand operandFor(NodeId Factor);
  std::vector<Operand> operandsOf(const ProductTerm &Term);
  void publish(NodeId Node);
  double weight(SiteId Earliest) const {
    return Sites.weight(Sites.cheapest(Earliest, NeededAt));
  }
  double laneWiseCost(NodeKind Kind, NodeId Result);
  Built applyScalar(Built Value, unsigned Scalar);

  // ChainBuilder.cpp: one term.
  Built buildChain(const ProductTerm &Term, llvm::ArrayRef<Operand> Operands);

  /// Stands for a negation in a list of scalars.
  static constexpr unsigned MinusOne = ~0U;

  ProductProblem &Problem;
  ProductGraph &Graph;
  const SiteTree &Sites;
  const ProductCosts &Costs;
  WordTable &Words;
  llvm::ArrayRef<WordTable::Word> Pinned;

  llvm::DenseMap<NodeId, NodeId> Closed;
  /// The sub-chains that earlier expressions compute, and how often they do.
  llvm::DenseMap<WordTable::Word, std::pair<NodeId, double>> Available;
  llvm::DenseSet<NodeId> Published;
  std::vector<llvm::SmallVector<NodeId, 4>> Chains;
  llvm::DenseMap<SiteId, unsigned> StandInLeaves;
  uint64_t Work = 0;
  bool MetLongChain = false;

  // These hold for the current expression.
  SiteId NeededAt = SiteTree::Root;
  unsigned Factorings = 0;
  llvm::DenseMap<NodeId, Built> Expressions;
  llvm::DenseMap<std::tuple<NodeId, unsigned, NodeId>, Built> Distributions;
  llvm::DenseMap<NodeId, llvm::SmallVector<NodeId, 4>> Spellings;
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTBUILDER_H
