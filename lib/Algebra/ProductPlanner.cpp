//===- ProductPlanner.cpp - Plan a graph of products ----------------------===//
//
// The builder finds the best form of one expression. What is left to search is
// sharing: which values with several users to bypass, and which repeated
// sub-chains to compute once. A greedy search tries these choices and judges
// each by the cost of the whole graph.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Algebra/ProductPlanner.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "chainfold/Algebra/ProductBuilder.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;
using namespace chainfold;

/// A shared value with more leaves than this is always reused.
static constexpr unsigned MaxBypassedLeaves = 32;
/// The longest repeated sub-chain that is tried as a shared value.
static constexpr unsigned MaxPinnedLength = 16;
/// The work that the search may do, beyond a few passes over the problem.
static constexpr uint64_t SearchBudget = 1'000'000;

namespace {
struct Sharing {
  DenseSet<NodeId> Bypassed;
  SmallVector<WordTable::Word> Pinned;
};

struct Candidate {
  Sharing Choice;
  Placement Plan;
  std::vector<SmallVector<NodeId, 4>> Chains;
};

class Planner {
public:
  Planner(ProductProblem &Problem, const SiteTree &Sites,
          const ProductCosts &Costs);
  ProductPlan run();

private:
  std::optional<Candidate> evaluate(Sharing Choice);
  void keepIfBetter(Candidate &Best, Sharing Choice);
  void improve(Candidate &Best);
  std::vector<WordTable::Word> repeatedWords(const Candidate &From);

  ProductProblem &Problem;
  const SiteTree &Sites;
  const ProductCosts &Costs;
  std::vector<NodeId> Nodes;
  Placement AsWritten;
  DenseMap<NodeId, SiteId> ResultSites;
  SetVector<NodeId> Shared;
  WordTable Words;
  uint64_t Work = 0, WorkLimit = UINT64_MAX;
  ProductPlan Result;
};
} // namespace

Planner::Planner(ProductProblem &Problem, const SiteTree &Sites,
                 const ProductCosts &Costs)
    : Problem(Problem), Sites(Sites), Costs(Costs),
      Nodes(Problem.Graph.reachable(Problem.Results)),
      AsWritten(placeNodes(Problem, Sites, Costs, Problem.Results)) {
  for (auto [Id, Site] : zip(Problem.Results, Problem.ResultSites)) {
    SiteId &Common = ResultSites.try_emplace(Id, Site).first->second;
    Common = Sites.commonDominator(Common, Site);
  }
  // A use of X^T is a use of X.
  DenseSet<NodeId> Used;
  auto Use = [&](NodeId Id) {
    if (Problem.Graph[Id].Kind == NodeKind::Transpose)
      Id = Problem.Graph[Id].Left;
    if (!Used.insert(Id).second && Problem.Graph[Id].Kind != NodeKind::Leaf)
      Shared.insert(Id);
  };
  for_each(Problem.Results, Use);
  for (NodeId Id : Nodes)
    if (Problem.Graph[Id].Kind != NodeKind::Transpose)
      for_each(Problem.Graph[Id].operands(), Use);
}

/// Rebuilds the results, and the values that stay shared, operands first.
std::optional<Candidate> Planner::evaluate(Sharing Choice) {
  struct Expansion {
    unsigned Leaves = 1, Nesting = 0;
  };
  DenseMap<NodeId, Expansion> Open;
  DenseMap<NodeId, NodeId> Rebuilt;

  ProductBuilder Builder(Problem, Sites, Costs, Words, Choice.Pinned);
  for (NodeId Id : Nodes) {
    ProductNode Node = Problem.Graph[Id];
    Expansion Size{Node.Kind == NodeKind::Leaf, 0};
    for (NodeId Operand : Node.operands()) {
      Expansion Inner = Open.lookup(Operand);
      Size.Leaves += Inner.Leaves;
      Size.Nesting = std::max(
          Size.Nesting,
          Inner.Nesting + (isSum(Node) && !isSum(Problem.Graph[Operand])));
    }
    bool Close =
        (Size.Nesting > ProductBuilder::MaxSumNesting && isSum(Node)) ||
        (Shared.contains(Id) &&
         (!Choice.Bypassed.contains(Id) || Size.Leaves > MaxBypassedLeaves));
    if (Close || ResultSites.contains(Id))
      Rebuilt[Id] = Builder.rebuild(
          Id, (Close ? AsWritten.SiteOf : ResultSites)[Id], Close);
    if (!Close)
      Open[Id] = Size;
    if (Work + Builder.work() > WorkLimit) {
      Result.SearchWasCut = true;
      return std::nullopt;
    }
  }
  Work += Builder.work();
  Result.MetLongChain |= Builder.metLongChain();

  std::vector<NodeId> Results;
  for (NodeId Id : Problem.Results)
    Results.push_back(Rebuilt[Id]);
  return Candidate{std::move(Choice),
                   placeNodes(Problem, Sites, Costs, std::move(Results)),
                   Builder.chains()};
}

void Planner::keepIfBetter(Candidate &Best, Sharing Choice) {
  if (std::optional<Candidate> Next = evaluate(std::move(Choice)))
    if (Next->Plan.BiasedCost < Best.Plan.BiasedCost)
      Best = std::move(*Next);
}

/// The sub-chains that occur twice, as they are or transposed.
std::vector<WordTable::Word> Planner::repeatedWords(const Candidate &From) {
  SetVector<WordTable::Word, std::vector<WordTable::Word>> Repeated;
  DenseMap<WordTable::Word, WordTable::Word> FirstForm;
  for (ArrayRef<NodeId> Chain : From.Chains) {
    if (Chain.size() > MaxExactChainLength)
      continue;
    for (; Chain.size() > 1; Chain = Chain.drop_front())
      for (unsigned Length = 2;
           Length <= std::min<size_t>(Chain.size(), MaxPinnedLength);
           ++Length) {
        WordTable::Word Word = Words.of(Chain.take_front(Length));
        if (auto [It, IsNew] = FirstForm.try_emplace(Word, Word); IsNew)
          FirstForm.try_emplace(
              Words.ofTranspose(Chain.take_front(Length), Problem.Graph), Word);
        else
          Repeated.insert(It->second);
      }
  }
  return Repeated.takeVector();
}

void Planner::improve(Candidate &Best) {
  for (NodeId Id : Shared) {
    if (Result.SearchWasCut)
      return;
    Sharing Choice = Best.Choice;
    if (!Choice.Bypassed.erase(Id))
      Choice.Bypassed.insert(Id);
    keepIfBetter(Best, std::move(Choice));
  }
  // Each round pins the one sub-chain that helps most.
  std::vector<WordTable::Word> Repeated = repeatedWords(Best);
  for (size_t Pins = 0; Pins == Best.Choice.Pinned.size(); ++Pins) {
    Sharing Base = Best.Choice;
    for (WordTable::Word Word : Repeated) {
      if (Result.SearchWasCut)
        return;
      Sharing Choice = Base;
      Choice.Pinned.push_back(Word);
      keepIfBetter(Best, std::move(Choice));
    }
  }
}

ProductPlan Planner::run() {
  SmallVector<Candidate, 2> Starts;
  Starts.push_back(*evaluate({}));
  WorkLimit = SearchBudget + 4 * Work;
  if (!Shared.empty())
    if (std::optional<Candidate> NoneShared =
            evaluate({{Shared.begin(), Shared.end()}, {}}))
      Starts.push_back(std::move(*NoneShared));

  Placement Best = AsWritten;
  for (Candidate &Start : Starts) {
    improve(Start);
    if (Start.Plan.BiasedCost < Best.BiasedCost)
      Best = std::move(Start.Plan);
  }
  Result.WrittenCost = writtenCost(Problem, Sites, Costs);
  // The margin keeps rounding in the sums from passing for a gain.
  if (Best.BiasedCost < Result.WrittenCost * Costs.writtenShare() &&
      Best.Cost < Result.WrittenCost * (1 - 1e-11))
    Result.Better = std::move(Best);
  return std::move(Result);
}

ProductPlan chainfold::planProducts(ProductProblem &Problem,
                                    const SiteTree &Sites,
                                    const ProductCosts &Costs) {
  return Planner(Problem, Sites, Costs).run();
}
