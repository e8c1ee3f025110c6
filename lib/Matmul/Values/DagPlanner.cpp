//===- DagPlanner.cpp - Matrix values through the planner -----------------===//
//
// The operations become statements, and each graph that the search offers is
// judged by the operations that it would become, where they would run.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Values/DagPlanner.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "chainfold/Matmul/Plan/Search.h"
#include "chainfold/Matmul/Values/DagStatements.h"

using namespace llvm;
using namespace chainfold;

/// Of the operations that are planned together.
constexpr size_t MaxPieceSize = 512;

namespace {
struct DagPlanner {
  std::vector<NodeId> orderLongChains();
  std::vector<NodeId> planPiece(const Demand &Piece, unsigned Trials);
  std::vector<NodeId> planPieces();

  SitedDag &Problem;
  MatrixDag &Dag;
  const SiteTree &Sites;
  const ProductCosts &Costs;
  Placement AsWritten;
  /// The written nodes, operands first.
  std::vector<NodeId> Nodes;
  DagPlan Result = {};
  uint64_t Effort = 0;
};
} // namespace

/// Brackets the chains that have more factors than a statement can.
std::vector<NodeId> DagPlanner::orderLongChains() {
  DenseMap<NodeId, unsigned> Users;
  for (NodeId Id : Problem.Wanted.Results)
    Users[Id] += 2;
  for (NodeId Id : Nodes)
    for (NodeId Operand : Dag[Id].operands())
      Users[Operand] += Dag[Id].Kind == NodeKind::Product ? 1 : 2;
  auto IsInner = [&](NodeId Id) {
    return Dag[Id].Kind == NodeKind::Product && Users[Id] == 1;
  };
  DenseMap<NodeId, NodeId> New;
  for (NodeId Id : Nodes) {
    New.insert({Id, Dag.copy(Id, New)});
    if (Dag[Id].Kind != NodeKind::Product || IsInner(Id))
      continue;
    std::vector<NodeId> Chain;
    std::vector<uint32_t> Extents = {Dag[Id].Rows};
    for (SmallVector<NodeId> Work = {Id}; !Work.empty();)
      if (NodeId Next = Work.pop_back_val(); Next == Id || IsInner(Next)) {
        Work.append({Dag[Next].Right, Dag[Next].Left});
      } else {
        Chain.push_back(New[Next]);
        Extents.push_back(Dag[Next].Columns);
      }
    if (Chain.size() <= MaxFactors)
      continue;
    Result.MetLongChain = true;
    for (ChainStep Step : orderLongChain(Extents))
      Chain[Step.First] = Dag.product(Chain[Step.First], Chain[Step.Split + 1]);
    New[Id] = Chain.front();
  }
  std::vector<NodeId> Results;
  for (NodeId Id : Problem.Wanted.Results)
    Results.push_back(New[Id]);
  return Results;
}

/// The results of \p Piece are operations other than transposes.
std::vector<NodeId> DagPlanner::planPiece(const Demand &Piece,
                                          unsigned Trials) {
  Placement Best = placeNodes(Problem, Sites, Costs, Piece, Piece.Results);
  DagStatements Read(Dag, Dag.reachable(Piece.Results, Piece.Given));
  Read.defineIdentities(Problem);
  if (Read.Does.Statements.size() < 2)
    return Piece.Results;
  Frequencies When{Sites};
  for (NodeId Id : Read.nodes()) {
    bool IsInput = Dag[Id].Kind == NodeKind::Leaf || Piece.Given.contains(Id);
    if (IsInput)
      When.Earliest[Read.tensorOf(Id)] = Problem.earliest(Id, Sites);
    When.Needed[Read.tensorOf(Id)] = Best.SiteOf.lookup(Id);
  }
  for (auto [Position, Scalar] : enumerate(Read.scalars()))
    When.Earliest[FirstSymbol + Position] = Problem.Scalars[Scalar].Site;
  SmallVector<AtomId> Wanted;
  // Its readers may bypass a result that only a rare branch needs.
  for (auto [Id, Site] : zip(Piece.Results, Piece.Sites)) {
    Wanted.push_back(Read.tensorOf(Id));
    When.Needed[Wanted.back()] = Site;
  }

  CostWeights Weights = CostWeights::multiplications();
  Weights.Matrices = &Costs;
  Search Choices(Read.Does, Wanted);
  Choices.run(
      {Sample(), Weights, HUGE_VAL, &When, /*UsesSymmetry=*/false}, Trials,
      /*MayRefuse=*/false, [&](const Trial &Tried) {
        std::optional<std::vector<NodeId>> Results =
            selectNodes(Problem, Read, Tried.Steps, Wanted);
        if (Conditions Holds = Tried.Holds;
            !Results || !Holds.simplify() || !Holds.empty())
          return HUGE_VAL;
        Placement New = placeNodes(Problem, Sites, Costs, Piece, *Results);
        double Cost = New.BiasedCost;
        if (Cost < Best.BiasedCost)
          Best = std::move(New);
        return Cost;
      });
  Effort += Choices.effort();
  Result.SearchWasCut |= Choices.wasCut();
  return Best.Results;
}

/// Each piece takes the results of the earlier ones as they were planned.
std::vector<NodeId> DagPlanner::planPieces() {
  auto IsOperation = [&](NodeId Id) {
    return Dag[Id].Kind != NodeKind::Leaf && Dag.untransposed(Id) == Id;
  };
  auto Operations = to_vector(make_filter_range(Nodes, IsOperation));
  // Where the results and the later pieces need each operation.
  DenseMap<NodeId, SiteId> Needed;
  auto Need = [&](NodeId Id, SiteId Site) {
    SiteId &Common =
        Needed.try_emplace(Dag.untransposed(Id), Site).first->second;
    Common = Sites.commonDominator(Common, Site);
  };
  for (auto [Id, Site] : zip(Problem.Wanted.Results, Problem.Wanted.Sites))
    Need(Id, Site);
  // The last piece is whole, since that is where a chain meets its vector.
  SmallVector<ArrayRef<NodeId>> Pieces;
  for (ArrayRef<NodeId> Rest = Operations; !Rest.empty();
       Rest = Rest.drop_back(Pieces.back().size())) {
    Pieces.push_back(Rest.take_back(MaxPieceSize));
    for (NodeId Id : Pieces.back())
      for (NodeId Operand : Dag[Id].operands())
        if (Dag.untransposed(Operand) < Pieces.back().front())
          Need(Operand, AsWritten.SiteOf[Id]);
  }
  DenseMap<NodeId, NodeId> New;
  auto Update = [&](NodeId Id) {
    if (Dag.untransposed(Id) != Id || !New.contains(Id)) {
      NodeId Copy = Dag.copy(Id, New);
      New[Id] = Copy;
    }
    return New[Id];
  };

  for (ArrayRef<NodeId> Own : reverse(Pieces)) {
    Demand Piece;
    for (NodeId Id : Own)
      for (NodeId Operand : Dag[Id].operands())
        if (NodeId Input = Dag.untransposed(Operand); Input < Own.front())
          Piece.Given.insert(Dag.untransposed(Update(Input)));
    SmallVector<NodeId> Old;
    for (NodeId Id : Own) {
      for_each(Dag[Id].operands(), Update);
      if (NodeId Copy = Update(Id);
          Needed.contains(Id) && !Piece.Given.contains(Copy)) {
        Old.push_back(Id);
        Piece.Results.push_back(Copy);
        Piece.Sites.push_back(Needed[Id]);
      }
    }
    if (Effort > 2 * Lowering::MaxEffort && Own.back() != Operations.back()) {
      Result.SearchWasCut = true;
      continue;
    }
    for (auto [Id, Planned] :
         zip(Old, planPiece(Piece, Pieces.size() == 1 ? Search::MaxTrials
                                                      : Search::MinTrials)))
      New[Id] = Planned;
  }
  std::vector<NodeId> Results;
  transform(Problem.Wanted.Results, std::back_inserter(Results), Update);
  return Results;
}

DagPlan chainfold::planDag(SitedDag &Problem, const SiteTree &Sites,
                           const ProductCosts &Costs) {
  auto Place = [&](std::vector<NodeId> Results) {
    return placeNodes(Problem, Sites, Costs, Problem.Wanted,
                      std::move(Results));
  };
  DagPlanner Planner{Problem,
                     Problem.Dag,
                     Sites,
                     Costs,
                     Place(Problem.Wanted.Results),
                     Problem.Dag.reachable(Problem.Wanted.Results)};
  DagPlan &Result = Planner.Result;
  Result.WrittenCost = writtenCost(Problem, Sites, Costs);
  std::vector<NodeId> Results = Planner.orderLongChains();
  Placement Best = Place(Result.MetLongChain ? Results : Planner.planPieces());
  if (Planner.AsWritten.BiasedCost <= Best.BiasedCost)
    Best = std::move(Planner.AsWritten);
  // The margin keeps rounding in the sums from passing for a gain.
  if (Best.BiasedCost < Result.WrittenCost * Costs.writtenShare() &&
      Best.Cost < Result.WrittenCost * (1 - 1e-11))
    Result.Better = std::move(Best);
  return std::move(Result);
}
