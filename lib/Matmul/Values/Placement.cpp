//===- Placement.cpp - Where matrix operations run ------------------------===//

#include "chainfold/Matmul/Values/Placement.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

SiteId SitedDag::earliest(NodeId Id, const SiteTree &Sites) {
  while (Earliest.size() <= Id) {
    MatrixNode Node = Dag[Earliest.size()];
    SiteId Site = Node.Kind == NodeKind::Leaf    ? Leaves[Node.Input].Site
                  : Node.Kind == NodeKind::Scale ? Scalars[Node.Input].Site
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
  NodePrices(const SitedDag &Problem, const ProductCosts &Costs,
             ArrayRef<NodeId> Results, ArrayRef<NodeId> Nodes)
      : Problem(Problem), Costs(Costs),
        Materialised(Results.begin(), Results.end()) {
    for (NodeId Id : Nodes)
      if (MatrixNode Node = Problem.Dag[Id]; Node.Kind != NodeKind::Product)
        for (NodeId Operand : Node.operands())
          Materialised.insert(Operand);
  }

  double operator()(NodeId Id) const {
    MatrixNode Node = Problem.Dag[Id];
    uint32_t Rows = Node.Rows, Columns = Node.Columns;
    if (Node.Kind == NodeKind::Product)
      return Costs.product({Rows, Problem.Dag[Node.Left].Columns, Columns,
                            Problem.Dag.isFlipped(Node.Left),
                            Problem.Dag.isFlipped(Node.Right),
                            Problem.Dag[Node.Left].Kind == NodeKind::Product,
                            Problem.Dag[Node.Right].Kind == NodeKind::Product});
    bool IsFree = Node.Kind == NodeKind::Leaf ||
                  (Node.Kind == NodeKind::Transpose &&
                   (Node.isVector() || !Materialised.contains(Id)));
    LaneWork Work = Node.Kind == NodeKind::Transpose ? LaneWork::Transpose
                    : Node.Kind == NodeKind::Scale   ? LaneWork::Scale
                                                     : LaneWork::Add;
    return IsFree ? 0 : Costs.laneWise(Work, Rows, Columns);
  }

private:
  const SitedDag &Problem;
  const ProductCosts &Costs;
  DenseSet<NodeId> Materialised;
};
} // namespace

Placement chainfold::placeNodes(SitedDag &Problem, const SiteTree &Sites,
                                const ProductCosts &Costs, const Demand &Wanted,
                                std::vector<NodeId> Results) {
  Placement Plan;
  auto NeedAt = [&](NodeId Id, SiteId Site) {
    SiteId &Latest = Plan.SiteOf.try_emplace(Id, Site).first->second;
    Latest = Sites.commonDominator(Latest, Site);
  };
  for (auto [Id, Site] : zip(Results, Wanted.Sites))
    NeedAt(Id, Site);

  std::vector<NodeId> Nodes = Problem.Dag.reachable(Results, Wanted.Given);
  NodePrices Price(Problem, Costs, Results, Nodes);
  for (NodeId Id : reverse(Nodes)) {
    SiteId Site = Sites.cheapest(Problem.earliest(Id, Sites), Plan.SiteOf[Id]);
    Plan.SiteOf[Id] = Site;
    for (NodeId Operand : Problem.Dag[Id].operands())
      NeedAt(Operand, Site);
    double Cost = Price(Id) * Sites.weight(Site);
    Plan.Cost += Cost;
    Plan.BiasedCost +=
        Problem.Written.contains(Id) ? Cost * Costs.writtenShare() : Cost;
  }
  Plan.Results = std::move(Results);
  return Plan;
}

double chainfold::writtenCost(const SitedDag &Problem, const SiteTree &Sites,
                              const ProductCosts &Costs) {
  std::vector<NodeId> Nodes = Problem.Dag.reachable(Problem.Wanted.Results);
  NodePrices Price(Problem, Costs, Problem.Wanted.Results, Nodes);
  double Cost = 0;
  for (NodeId Id : Nodes)
    for (SiteId Site : Problem.Written.lookup(Id))
      Cost += Price(Id) * Sites.weight(Site);
  return Cost;
}
