//===- ProductProblem.cpp - Products to be planned ------------------------===//

#include "chainfold/Algebra/ProductProblem.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

SiteId ProductProblem::earliest(NodeId Id, const SiteTree &Sites) {
  while (Earliest.size() <= Id) {
    ProductNode Node = Graph[Earliest.size()];
    SiteId Site = Node.Kind == NodeKind::Leaf    ? Leaves[Node.Input].Site
                  : Node.Kind == NodeKind::Scale ? ScalarSites[Node.Input]
                                                 : SiteTree::Root;
    for (NodeId Operand : Node.operands())
      Site = Sites.later(Site, Earliest[Operand]);
    Earliest.push_back(Site);
  }
  return Earliest[Id];
}

namespace {
/// Prices the nodes of one computation. A product pays for its transposed
/// operands, so a transpose costs something only when it has another use.
class NodePrices {
public:
  NodePrices(const ProductProblem &Problem, const ProductCosts &Costs,
             ArrayRef<NodeId> Results, ArrayRef<NodeId> Nodes)
      : Problem(Problem), Costs(Costs),
        Materialised(Results.begin(), Results.end()) {
    for (NodeId Id : Nodes)
      if (ProductNode Node = Problem.Graph[Id]; Node.Kind != NodeKind::Product)
        for (NodeId Operand : Node.operands())
          Materialised.insert(Operand);
  }

  double operator()(NodeId Id) const {
    ProductNode Node = Problem.Graph[Id];
    uint32_t Rows = Node.Rows.size(), Columns = Node.Columns.size();
    if (Node.Kind == NodeKind::Product)
      return Costs.product(
          {Rows, Problem.Graph[Node.Left].Columns.size(), Columns,
           Problem.isFlipped(Node.Left), Problem.isFlipped(Node.Right),
           Problem.Graph[Node.Left].Kind == NodeKind::Product,
           Problem.Graph[Node.Right].Kind == NodeKind::Product});
    bool IsFree = Node.Kind == NodeKind::Leaf ||
                  (Node.Kind == NodeKind::Transpose &&
                   (Node.isVector() || !Materialised.contains(Id)));
    return IsFree ? 0 : Costs.laneWise(Node.Kind, Rows, Columns);
  }

private:
  const ProductProblem &Problem;
  const ProductCosts &Costs;
  DenseSet<NodeId> Materialised;
};
} // namespace

Placement chainfold::placeNodes(ProductProblem &Problem, const SiteTree &Sites,
                                const ProductCosts &Costs,
                                std::vector<NodeId> Results) {
  Placement Plan;
  auto NeedAt = [&](NodeId Id, SiteId Site) {
    SiteId &Latest = Plan.SiteOf.try_emplace(Id, Site).first->second;
    Latest = Sites.commonDominator(Latest, Site);
  };
  for (auto [Id, Site] : zip(Results, Problem.ResultSites))
    NeedAt(Id, Site);

  DenseSet<NodeId> Written;
  for (NodeId Id : make_first_range(Problem.Written))
    Written.insert(Id);
  std::vector<NodeId> Nodes = Problem.Graph.reachable(Results);
  NodePrices Price(Problem, Costs, Results, Nodes);
  for (NodeId Id : reverse(Nodes)) {
    SiteId Site = Sites.cheapest(Problem.earliest(Id, Sites), Plan.SiteOf[Id]);
    Plan.SiteOf[Id] = Site;
    for (NodeId Operand : Problem.Graph[Id].operands())
      NeedAt(Operand, Site);
    double Cost = Price(Id) * Sites.weight(Site);
    Plan.Cost += Cost;
    Plan.BiasedCost +=
        Written.contains(Id) ? Cost * Costs.writtenShare() : Cost;
  }
  Plan.Results = std::move(Results);
  return Plan;
}

double chainfold::writtenCost(const ProductProblem &Problem,
                              const SiteTree &Sites,
                              const ProductCosts &Costs) {
  NodePrices Price(Problem, Costs, Problem.Results,
                   Problem.Graph.reachable(Problem.Results));
  double Cost = 0;
  for (auto [Id, Site] : Problem.Written)
    Cost += Price(Id) * Sites.weight(Site);
  return Cost;
}
