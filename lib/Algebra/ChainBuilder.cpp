//===- ChainBuilder.cpp - The cheapest form of one term -------------------===//

#include "chainfold/Algebra/ChainOrder.h"
#include "chainfold/Algebra/ProductBuilder.h"
#include "llvm/ADT/STLExtras.h"
#include <cmath>
#include <map>
#include <optional>

using namespace llvm;
using namespace chainfold;
using Interval = std::pair<unsigned, unsigned>;

/// Orders one chain, decides which of its sums to distribute over and where its
/// scalars go, and makes the nodes.
class ProductBuilder::Chain {
public:
  Chain(ProductBuilder &Builder, std::vector<Operand> Operands);
  Built build(const ProductTerm &Term);

private:
  /// What the dynamic programme knows of a sub-chain.
  struct Part {
    WordTable::Word Word = WordTable::Empty;
    SiteId Earliest = SiteTree::Root;
    double Weight = 0;
    bool IsWritten = false;
  };
  /// How a step is done: by one product, or over the terms of one operand.
  struct Choice {
    double Cost;
    std::optional<Side> Distributed;
  };

  unsigned length() const { return Operands.size(); }
  Part &part(Interval Span) {
    return Parts[Span.first * length() + Span.second];
  }
  /// Whether the sub-chain is held as its transpose: all its factors are.
  bool isFlipped(Interval Span) const {
    return FlippedBefore[Span.second + 1] - FlippedBefore[Span.first] ==
           Span.second + 1 - Span.first;
  }
  bool isSquare(ChainStep Step) {
    return part({Step.First, Step.Split}).Word ==
           part({Step.Split + 1, Step.Last}).Word;
  }

  void describeParts(const ProductTerm &Term);
  void buildPinnedParts();
  SmallVector<NodeId, 4> factors(Interval Span) const;
  Built ready(Interval Span);
  NodeId standIn(Interval Span);
  Choice choose(const ChainTable &Table, ChainStep Step);
  void order();
  void placeScalars(ArrayRef<unsigned> Scalars);
  Built multiply(Built Left, Built Right);
  Built assemble();

  ProductBuilder &Builder;
  ProductGraph &Graph;
  std::vector<Operand> Operands;
  std::vector<uint32_t> Extents;
  std::vector<unsigned> FlippedBefore{0};
  std::vector<Part> Parts; ///< Empty for a chain too long to order exactly.
  ChainSteps Steps;
  DenseMap<Interval, Side> Distributed;
  DenseMap<Interval, SmallVector<unsigned, 1>> ScalarsAt;
};

/// A^T * B^T is computed as (B * A)^T, and x^T * B^T as (B * x)^T.
static bool isComputedFlipped(ProductShape Shape) {
  return Shape.RightTransposed && (Shape.LeftTransposed || Shape.Rows == 1);
}

static double productCost(const ProductCosts &Costs, ProductShape Shape) {
  return Costs.product(
      isComputedFlipped(Shape)
          ? ProductShape{Shape.Columns, Shape.Inner, Shape.Rows, false, false,
                         Shape.RightComputed, Shape.LeftComputed}
          : Shape);
}

ProductBuilder::Chain::Chain(ProductBuilder &Builder,
                             std::vector<Operand> Factors)
    : Builder(Builder), Graph(Builder.Graph), Operands(std::move(Factors)) {
  Extents.push_back(Graph[Operands.front().Factor].Rows.size());
  for (const Operand &Factor : Operands) {
    Extents.push_back(Graph[Factor.Factor].Columns.size());
    FlippedBefore.push_back(FlippedBefore.back() +
                            Builder.Problem.isFlipped(Factor.Value.Node));
  }
}

void ProductBuilder::Chain::describeParts(const ProductTerm &Term) {
  Parts.resize(size_t(length()) * length());
  for (unsigned First = 0; First < length(); ++First) {
    Part Grown;
    for (unsigned Last = First; Last < length(); ++Last) {
      Grown.Word = Builder.Words.append(Grown.Word, Operands[Last].Factor);
      Grown.Earliest = Builder.Sites.later(
          Grown.Earliest,
          Builder.Problem.earliest(Operands[Last].Value.Node, Builder.Sites));
      Grown.Weight = Builder.weight(Grown.Earliest);
      part({First, Last}) = Grown;
    }
  }
  for (Interval Span : Term.Brackets)
    part(Span).IsWritten = true;
}

void ProductBuilder::Chain::buildPinnedParts() {
  for (unsigned First = 0; First < length(); ++First)
    for (unsigned Last = First + 1; Last < length(); ++Last) {
      WordTable::Word Word = part({First, Last}).Word;
      if (Last - First + 1 == length() || !is_contained(Builder.Pinned, Word) ||
          Builder.Available.contains(Word))
        continue;
      NodeId Node =
          Builder
              .buildChain({}, ArrayRef(Operands).slice(First, Last - First + 1))
              .Node;
      Builder.Spellings[Node] = factors({First, Last});
      Builder.publish(Node);
    }
}

SmallVector<NodeId, 4> ProductBuilder::Chain::factors(Interval Span) const {
  SmallVector<NodeId, 4> Factors;
  for (unsigned Index = Span.first; Index <= Span.second; ++Index)
    Factors.push_back(Operands[Index].Factor);
  return Factors;
}

/// The value of a sub-chain that needs no step. It is infinite for the others.
ProductBuilder::Built ProductBuilder::Chain::ready(Interval Span) {
  // What a rare branch computes is not paid for on the usual path.
  if (!Parts.empty())
    if (auto [Node, Weight] = Builder.Available.lookup(part(Span).Word);
        2 * Weight > part(Span).Weight)
      return {Node};
  return Span.first == Span.second ? Operands[Span.first].Value
                                   : Built{NoNode, HUGE_VAL};
}

/// A leaf that costs as much to multiply by as the finished sub-chain would.
NodeId ProductBuilder::Chain::standIn(Interval Span) {
  std::vector<ProductProblem::Leaf> &Leaves = Builder.Problem.Leaves;
  SiteId Site = part(Span).Earliest;
  auto [It, IsNew] = Builder.StandInLeaves.try_emplace(Site, Leaves.size());
  if (IsNew)
    Leaves.push_back({Site});
  Extent Rows = Extent::constant(Extents[Span.first]),
         Columns = Extent::constant(Extents[Span.second + 1]);
  return isFlipped(Span)
             ? Graph.transpose(Graph.leaf(It->second, Columns, Rows))
             : Graph.leaf(It->second, Rows, Columns);
}

ProductBuilder::Chain::Choice
ProductBuilder::Chain::choose(const ChainTable &Table, ChainStep Step) {
  Interval Left{Step.First, Step.Split}, Right{Step.Split + 1, Step.Last};
  double LeftCost = Table.cost(Left.first, Left.second),
         RightCost = Table.cost(Right.first, Right.second);
  const Part &Whole = part({Step.First, Step.Last});
  double Own =
      Whole.Weight *
      productCost(Builder.Costs,
                  {Extents[Step.First], Extents[Step.Split + 1],
                   Extents[Step.Last + 1], isFlipped(Left), isFlipped(Right),
                   Left.first != Left.second, Right.first != Right.second});
  if (Whole.IsWritten)
    Own *= Builder.Costs.writtenShare();
  Choice Best{Own + LeftCost + (isSquare(Step) ? 0 : RightCost), std::nullopt};

  auto TryOver = [&](Side SumSide, Interval Sum, Interval Other,
                     double OtherCost) {
    if (Sum.first != Sum.second || !Operands[Sum.first].IsOpenSum)
      return;
    double Cost =
        OtherCost +
        Builder.distribute(Operands[Sum.first].Factor, SumSide, standIn(Other))
            .Cost;
    if (Cost < Best.Cost)
      Best = {Cost, SumSide};
  };
  TryOver(Side::Left, Left, Right, RightCost);
  TryOver(Side::Right, Right, Left, LeftCost);
  return Best;
}

void ProductBuilder::Chain::order() {
  ChainTable Table(
      length(),
      [&](const ChainTable &SoFar, ChainStep Step) {
        return choose(SoFar, Step).Cost;
      },
      [&](unsigned First, unsigned Last) { return ready({First, Last}).Cost; });
  Steps = Table.steps();
  for (ChainStep Step : Steps)
    if (std::optional<Side> SumSide = choose(Table, Step).Distributed)
      Distributed[{Step.First, Step.Last}] = *SumSide;
  Builder.Work += uint64_t(length()) * length() * length() / 6;
}

/// Puts each scalar on the value where it costs least, short of one that it
/// would keep from being hoisted or shared.
void ProductBuilder::Chain::placeScalars(ArrayRef<unsigned> Scalars) {
  Interval Whole{0, length() - 1};
  if (Scalars.empty())
    return;
  SmallVector<Interval> Hosts{Whole}, Squares;
  for (ChainStep Step : reverse(Steps)) {
    if (any_of(Squares, [&](Interval Square) {
          return Square.first <= Step.First && Step.Last <= Square.second;
        }))
      continue;
    auto It = Distributed.find({Step.First, Step.Last});
    if (It == Distributed.end() || It->second != Side::Left)
      Hosts.push_back({Step.First, Step.Split});
    if (It == Distributed.end() || It->second != Side::Right)
      Hosts.push_back({Step.Split + 1, Step.Last});
    if (!Parts.empty() && isSquare(Step))
      Squares.push_back({Step.First, Step.Last});
  }

  auto CheapestHost = [&](double ScalarWeight) {
    auto Cost = [&](Interval Host) {
      double Weight = Parts.empty() ? ScalarWeight : part(Host).Weight;
      if (Host != Whole && Weight < ScalarWeight)
        return HUGE_VAL;
      return std::max(Weight, ScalarWeight) *
             Builder.Costs.laneWise(NodeKind::Scale, Extents[Host.first],
                                    Extents[Host.second + 1]);
    };
    return *min_element(
        Hosts, [&](Interval A, Interval B) { return Cost(A) < Cost(B); });
  };
  std::map<double, Interval> HostByWeight;
  for (unsigned Scalar : Scalars) {
    double Weight = Builder.weight(Scalar == MinusOne
                                       ? SiteTree::Root
                                       : Builder.Problem.ScalarSites[Scalar]);
    auto [It, IsNew] = HostByWeight.try_emplace(Weight);
    if (IsNew)
      It->second = CheapestHost(Weight);
    ScalarsAt[It->second].push_back(Scalar);
  }
}

ProductBuilder::Built ProductBuilder::Chain::multiply(Built Left, Built Right) {
  ProductProblem &Problem = Builder.Problem;
  ProductShape Shape{Graph[Left.Node].Rows.size(),
                     Graph[Left.Node].Columns.size(),
                     Graph[Right.Node].Columns.size(),
                     Problem.isFlipped(Left.Node),
                     Problem.isFlipped(Right.Node),
                     Graph[Left.Node].Kind == NodeKind::Product,
                     Graph[Right.Node].Kind == NodeKind::Product};
  NodeId Node;
  if (isComputedFlipped(Shape)) {
    NodeId NewLeft = Graph.transpose(Right.Node);
    Node = Graph.transpose(Graph.product(NewLeft, Graph.transpose(Left.Node)));
  } else {
    Node = Graph.product(Left.Node, Right.Node);
  }
  return {Node, Left.Cost + Right.Cost +
                    productCost(Builder.Costs, Shape) *
                        Builder.weight(Problem.earliest(Node, Builder.Sites))};
}

ProductBuilder::Built ProductBuilder::Chain::assemble() {
  struct Result {
    Built Value;
    bool IsScaled = false;
  };
  DenseMap<Interval, Result> Done;
  DenseMap<WordTable::Word, NodeId> Repeats;
  auto Take = [&](Interval Span) {
    auto It = Done.find(Span);
    Result Taken = It == Done.end() ? Result{ready(Span)} : It->second;
    for (unsigned Scalar : ScalarsAt.lookup(Span))
      Taken = {Builder.applyScalar(Taken.Value, Scalar), true};
    return Taken;
  };

  for (ChainStep Step : Steps) {
    Interval Span{Step.First, Step.Last};
    Result Left = Take({Step.First, Step.Split}),
           Right = Take({Step.Split + 1, Step.Last});
    Result Made{{}, Left.IsScaled || Right.IsScaled};
    if (auto It = Distributed.find(Span); It == Distributed.end()) {
      Made.Value = multiply(Left.Value, Right.Value);
    } else {
      bool SumIsLeft = It->second == Side::Left;
      Built Other = (SumIsLeft ? Right : Left).Value;
      Made.Value = Builder.distribute(
          Operands[SumIsLeft ? Step.First : Step.Last].Factor, It->second,
          Other.Node);
      Made.Value.Cost += Other.Cost;
    }
    if (!Parts.empty() && !Made.IsScaled) {
      auto [It, IsNew] = Repeats.try_emplace(part(Span).Word, Made.Value.Node);
      if (IsNew)
        Builder.Spellings[Made.Value.Node] = factors(Span);
      else
        Made.Value = {It->second};
    }
    Done[Span] = Made;
  }
  return Take({0, length() - 1}).Value;
}

ProductBuilder::Built ProductBuilder::Chain::build(const ProductTerm &Term) {
  if (length() <= MaxExactChainLength) {
    describeParts(Term);
    buildPinnedParts();
    order();
  } else {
    Steps = orderLongChain(Extents);
    Builder.MetLongChain = true;
  }
  placeScalars(Term.Scalars);
  Builder.Work += 32 * length();
  Built Value = assemble();
  Value.Negative = Term.Negative;
  return Value;
}

ProductBuilder::Built ProductBuilder::buildChain(const ProductTerm &Term,
                                                 ArrayRef<Operand> Operands) {
  ProductTerm Shortened = Term;
  std::vector<Operand> Kept;
  for (const Operand &Factor : Operands) {
    ProductNode Node = Graph[Factor.Factor];
    if (Node.Kind == NodeKind::Transpose)
      Node = Graph[Node.Left];
    bool IsAllThatIsLeft = Kept.empty() && &Factor == &Operands.back();
    if (Node.Kind != NodeKind::Leaf || !Problem.Leaves[Node.Input].IsIdentity ||
        IsAllThatIsLeft) {
      Kept.push_back(Factor);
      continue;
    }
    Shortened.Brackets.clear();
    if (std::optional<unsigned> Scalar = Problem.Leaves[Node.Input].Scalar)
      Shortened.Scalars.push_back(*Scalar);
  }
  return Chain(*this, std::move(Kept)).build(Shortened);
}
