//===- DagPlannerTest.cpp - Plans against evaluation and brute force ------===//

#include "chainfold/Matmul/Values/DagPlanner.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "gtest/gtest.h"
#include <map>
#include <random>

using namespace chainfold;

namespace {
/// A problem inside a nest of two loops of ten iterations each.
struct Example {
  explicit Example(unsigned Seed) : Random(Seed) {
    Sites.add(Sites.add(SiteTree::Root, 10), 100);
  }

  NodeId leaf(uint32_t Rows, uint32_t Columns, SiteId Site = SiteTree::Root) {
    Problem.Leaves.push_back({Site});
    return Dag.leaf(Problem.Leaves.size() - 1, Rows, Columns);
  }
  NodeId randomNode(uint32_t Rows, uint32_t Columns, unsigned Depth);
  DagPlan plan(std::vector<NodeId> Results, SiteId Site = SiteTree::Root);
  double bestCost(std::vector<NodeId> Results, SiteId Site = SiteTree::Root) {
    DagPlan Plan = plan(std::move(Results), Site);
    return Plan.Better ? Plan.Better->Cost : Plan.WrittenCost;
  }
  std::vector<uint64_t> evaluate(NodeId Root) const;

  std::mt19937 Random;
  SiteTree Sites;
  SitedDag Problem;
  MatrixDag &Dag = Problem.Dag;
};
} // namespace

NodeId Example::randomNode(uint32_t Rows, uint32_t Columns, unsigned Depth) {
  std::vector<NodeId> Fitting;
  for (NodeId Id = 0; Id < Dag.size(); ++Id)
    if (Dag[Id].Rows == Rows && Dag[Id].Columns == Columns)
      Fitting.push_back(Id);
  if (!Fitting.empty() && Random() % (Depth ? 6 : 2) == 0)
    return Fitting[Random() % Fitting.size()];
  auto Scalar = [&] {
    Problem.Scalars.push_back({SiteId(Random() % 3)});
    return Problem.Scalars.size() - 1;
  };
  if (Depth == 0) {
    NodeId Leaf = leaf(Rows, Columns, Random() % 3);
    Problem.Leaves.back().Identity =
        Rows == Columns && Random() % 3 == 0 ? Rows : 0;
    if (Problem.Leaves.back().Identity && Random() % 2)
      Problem.Leaves.back().Scalar = Problem.Scalars.size(),
      Problem.Scalars.push_back({SiteTree::Root});
    return Leaf;
  }
  auto Next = [&](uint32_t R, uint32_t C) {
    return randomNode(R, C, Random() % Depth ? Depth - 1 : 0);
  };
  unsigned Kind = Random() % 12;
  if (Kind == 0)
    return Dag.transpose(Next(Columns, Rows));
  uint32_t Inner = Kind < 5 ? Columns : 1 + Random() % 3 * 3;
  NodeId Left = Next(Rows, Inner);
  switch (Kind) {
  case 1:
    return Dag.negate(Left);
  case 2:
    return Dag.scale(Left, Scalar());
  case 3:
    return Dag.sum(Left, Next(Rows, Columns));
  case 4:
    return Dag.difference(Left, Next(Rows, Columns));
  default:
    return Dag.product(Left, Next(Inner, Columns));
  }
}

DagPlan Example::plan(std::vector<NodeId> Results, SiteId Site) {
  Problem.Written.clear();
  for (NodeId Id : Dag.reachable(Results))
    Problem.Written[Id].push_back(Site);
  Problem.Wanted.Sites.assign(Results.size(), Site);
  Problem.Wanted.Results = std::move(Results);
  return planDag(Problem, Sites, FlopCosts());
}

/// Row by row, modulo 2^64, on inputs that depend only on their numbers.
std::vector<uint64_t> Example::evaluate(NodeId Root) const {
  auto ScalarValue = [&](unsigned Index) -> uint64_t {
    return Problem.Scalars[Index].Whole ? Problem.Scalars[Index].Whole
                                        : 2 * Index + 3;
  };
  std::map<NodeId, std::vector<uint64_t>> Values;
  for (NodeId Id : Dag.reachable(Root)) {
    MatrixNode Node = Dag[Id];
    const std::vector<uint64_t> &Left = Values[Node.Left],
                                &Right = Values[Node.Right];
    unsigned Rows = Node.Rows, Columns = Node.Columns;
    std::minstd_rand Input(Node.Input + 1);
    auto Element = [&](unsigned Row, unsigned Column) -> uint64_t {
      unsigned At = Row * Columns + Column;
      switch (Node.Kind) {
      case NodeKind::Leaf:
        if (SitedDag::Leaf Leaf = Problem.Leaves[Node.Input]; Leaf.Identity)
          return Row != Column ? 0
                 : Leaf.Scalar ? ScalarValue(*Leaf.Scalar)
                               : 1;
        return Input();
      case NodeKind::Transpose:
        return Left[Column * Rows + Row];
      case NodeKind::Scale:
        return Left[At] * ScalarValue(Node.Input);
      case NodeKind::Negate:
        return -Left[At];
      case NodeKind::Sum:
        return Left[At] + Right[At];
      case NodeKind::Difference:
        return Left[At] - Right[At];
      case NodeKind::Product:
        break;
      }
      uint64_t Sum = 0;
      for (unsigned K = 0, Inner = Left.size() / Rows; K < Inner; ++K)
        Sum += Left[Row * Inner + K] * Right[K * Columns + Column];
      return Sum;
    };
    for (unsigned At = 0; At < Rows * Columns; ++At)
      Values[Id].push_back(Element(At / Columns, At % Columns));
  }
  return Values[Root];
}

TEST(DagPlanner, RandomGraphsKeepTheirValues) {
  unsigned Improved = 0;
  for (unsigned Seed = 0; Seed < 150; ++Seed) {
    Example E(Seed);
    std::vector<NodeId> Results;
    for (unsigned Count = 1 + Seed % 3; Count-- > 0;)
      Results.push_back(
          E.randomNode(Seed % 5 ? 7 : 4, 1 + E.Random() % 3 * 3, 6));
    DagPlan Plan = E.plan(Results, 2);
    if (!Plan.Better)
      continue;
    ++Improved;
    EXPECT_LT(Plan.Better->Cost, Plan.WrittenCost);
    for (size_t Index = 0; Index < Results.size(); ++Index)
      ASSERT_EQ(E.evaluate(Plan.Better->Results[Index]),
                E.evaluate(Results[Index]))
          << "seed " << Seed;
  }
  EXPECT_GT(Improved, 75U);
}

TEST(DagPlanner, AnyBracketingWithTransposesReachesTheMinimum) {
  for (unsigned Seed = 0; Seed < 500; ++Seed) {
    Example E(Seed);
    std::vector<uint32_t> Sizes(3 + Seed % 9);
    for (uint32_t &Size : Sizes)
      Size = 1 + E.Random() % 30;
    std::vector<NodeId> Parts;
    for (size_t I = 0; I + 1 < Sizes.size(); ++I)
      Parts.push_back(E.leaf(Sizes[I], Sizes[I + 1]));
    while (Parts.size() > 1) {
      auto Left = Parts.begin() + E.Random() % (Parts.size() - 1);
      *Left = E.Random() % 2
                  ? E.Dag.product(Left[0], Left[1])
                  : E.Dag.transpose(E.Dag.product(E.Dag.transpose(Left[1]),
                                                  E.Dag.transpose(Left[0])));
      Parts.erase(Left + 1);
    }
    ChainTable Minimum = orderChain(Sizes.size() - 1, [&](ChainStep Step) {
      return Sizes[Step.First] * Sizes[Step.Split + 1] * Sizes[Step.Last + 1];
    });
    EXPECT_EQ(E.bestCost(Parts), Minimum.cost(0, Sizes.size() - 2));
  }
}

TEST(DagPlanner, PowersAreSquared) {
  for (auto [Exponent, Products] :
       {std::pair(4, 2), {7, 4}, {15, 6}, {64, 6}, {200, 9}}) {
    Example E(0);
    NodeId Base = E.leaf(4, 4), Power = Base;
    for (int Factors = 1; Factors < Exponent; ++Factors)
      Power = E.Dag.product(Power, Base);
    EXPECT_EQ(E.bestCost({Power}), 64 * Products) << Exponent;
  }
}

TEST(DagPlanner, TwoResultsShareAPart) {
  Example E(0);
  NodeId A = E.leaf(4, 4), B = E.leaf(4, 4);
  auto Apply = [&] { return E.Dag.product(A, E.Dag.product(B, E.leaf(4, 4))); };
  EXPECT_EQ(E.bestCost({Apply(), Apply()}), 3 * 64);
}

TEST(DagPlanner, OneUserReusesAndAnotherBypasses) {
  Example E(0);
  NodeId Kept = E.Dag.product(E.leaf(8, 6), E.leaf(6, 8));
  NodeId Thin = E.Dag.product(E.leaf(8, 1), E.leaf(1, 8));
  NodeId X = E.leaf(8, 1);
  EXPECT_EQ(
      E.bestCost({Kept, Thin, E.Dag.product(Kept, X), E.Dag.product(Thin, X)}),
      384 + 64 + 64 + 16);
}

TEST(DagPlanner, FactorsOnBothSides) {
  Example E(0);
  NodeId A = E.leaf(4, 4), B = E.leaf(4, 4), C = E.leaf(4, 4), D = E.leaf(4, 4);
  auto Row = [&](NodeId Left) {
    return E.Dag.sum(E.Dag.product(Left, C), E.Dag.product(Left, D));
  };
  EXPECT_EQ(E.bestCost({E.Dag.difference(Row(A), Row(B))}), 64);
}

TEST(DagPlanner, InvariantFactorsAreGrouped) {
  Example E(0);
  NodeId Inner = E.Dag.product(E.leaf(4, 4), E.leaf(4, 1, 2));
  EXPECT_EQ(E.bestCost({E.Dag.product(E.leaf(4, 4), Inner)}, 2), 64 + 100 * 16);
}
