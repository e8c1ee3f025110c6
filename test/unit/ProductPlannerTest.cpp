//===- ProductPlannerTest.cpp - Plans against evaluation and brute force --===//

#include "chainfold/Algebra/ProductPlanner.h"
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
    return Graph.leaf(Problem.Leaves.size() - 1, Extent::constant(Rows),
                      Extent::constant(Columns));
  }
  NodeId randomNode(uint32_t Rows, uint32_t Columns, unsigned Depth);
  ProductPlan plan(std::vector<NodeId> Results, SiteId Site = SiteTree::Root);
  double bestCost(std::vector<NodeId> Results, SiteId Site = SiteTree::Root) {
    ProductPlan Plan = plan(std::move(Results), Site);
    return Plan.Better ? Plan.Better->Cost : Plan.WrittenCost;
  }
  std::vector<uint64_t> evaluate(NodeId Root) const;

  std::mt19937 Random;
  SiteTree Sites;
  ProductProblem Problem;
  ProductGraph &Graph = Problem.Graph;
};
} // namespace

NodeId Example::randomNode(uint32_t Rows, uint32_t Columns, unsigned Depth) {
  std::vector<NodeId> Fitting;
  for (NodeId Id = 0; Id < Graph.size(); ++Id)
    if (Graph[Id].Rows.size() == Rows && Graph[Id].Columns.size() == Columns)
      Fitting.push_back(Id);
  if (!Fitting.empty() && Random() % (Depth ? 6 : 2) == 0)
    return Fitting[Random() % Fitting.size()];
  auto Scalar = [&] {
    Problem.ScalarSites.push_back(Random() % 3);
    return Problem.ScalarSites.size() - 1;
  };
  if (Depth == 0) {
    NodeId Leaf = leaf(Rows, Columns, Random() % 3);
    Problem.Leaves.back().IsIdentity = Rows == Columns && Random() % 3 == 0;
    if (Problem.Leaves.back().IsIdentity && Random() % 2)
      Problem.Leaves.back().Scalar = Problem.ScalarSites.size(),
      Problem.ScalarSites.push_back(SiteTree::Root);
    return Leaf;
  }
  auto Next = [&](uint32_t R, uint32_t C) {
    return randomNode(R, C, Random() % Depth ? Depth - 1 : 0);
  };
  unsigned Kind = Random() % 12;
  if (Kind == 0)
    return Graph.transpose(Next(Columns, Rows));
  uint32_t Inner = Kind < 5 ? Columns : 1 + Random() % 3 * 3;
  NodeId Left = Next(Rows, Inner);
  switch (Kind) {
  case 1:
    return Graph.negate(Left);
  case 2:
    return Graph.scale(Left, Scalar());
  case 3:
    return Graph.sum(Left, Next(Rows, Columns));
  case 4:
    return Graph.difference(Left, Next(Rows, Columns));
  default:
    return Graph.product(Left, Next(Inner, Columns));
  }
}

ProductPlan Example::plan(std::vector<NodeId> Results, SiteId Site) {
  Problem.Written.clear();
  for (NodeId Id : Graph.reachable(Results))
    Problem.Written.push_back({Id, Site});
  Problem.ResultSites.assign(Results.size(), Site);
  Problem.Results = std::move(Results);
  return planProducts(Problem, Sites, FlopCosts());
}

/// Row by row, modulo 2^64, on inputs that depend only on their numbers.
std::vector<uint64_t> Example::evaluate(NodeId Root) const {
  auto ScalarValue = [](unsigned Index) { return 2 * Index + 3; };
  std::map<NodeId, std::vector<uint64_t>> Values;
  for (NodeId Id : Graph.reachable(Root)) {
    ProductNode Node = Graph[Id];
    const std::vector<uint64_t> &Left = Values[Node.Left],
                                &Right = Values[Node.Right];
    unsigned Rows = Node.Rows.size(), Columns = Node.Columns.size();
    std::minstd_rand Input(Node.Input + 1);
    auto Element = [&](unsigned Row, unsigned Column) -> uint64_t {
      unsigned At = Row * Columns + Column;
      switch (Node.Kind) {
      case NodeKind::Leaf:
        if (ProductProblem::Leaf Leaf = Problem.Leaves[Node.Input];
            Leaf.IsIdentity)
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

TEST(ProductPlanner, RandomGraphsKeepTheirValues) {
  unsigned Improved = 0;
  for (unsigned Seed = 0; Seed < 600; ++Seed) {
    Example E(Seed);
    std::vector<NodeId> Results;
    for (unsigned Count = 1 + Seed % 3; Count-- > 0;)
      Results.push_back(
          E.randomNode(Seed % 5 ? 7 : 4, 1 + E.Random() % 3 * 3, 6));
    ProductPlan Plan = E.plan(Results, 2);
    if (!Plan.Better)
      continue;
    ++Improved;
    EXPECT_LT(Plan.Better->Cost, Plan.WrittenCost);
    for (size_t Index = 0; Index < Results.size(); ++Index)
      ASSERT_EQ(E.evaluate(Plan.Better->Results[Index]),
                E.evaluate(Results[Index]))
          << "seed " << Seed;
  }
  EXPECT_GT(Improved, 300U);
}

TEST(ProductPlanner, AnyBracketingWithTransposesReachesTheMinimum) {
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
      *Left =
          E.Random() % 2
              ? E.Graph.product(Left[0], Left[1])
              : E.Graph.transpose(E.Graph.product(E.Graph.transpose(Left[1]),
                                                  E.Graph.transpose(Left[0])));
      Parts.erase(Left + 1);
    }
    ChainTable Minimum = orderChain(Sizes.size() - 1, [&](ChainStep Step) {
      return Sizes[Step.First] * Sizes[Step.Split + 1] * Sizes[Step.Last + 1];
    });
    EXPECT_EQ(E.bestCost(Parts), Minimum.cost(0, Sizes.size() - 2));
  }
}

TEST(ProductPlanner, PowersAreSquared) {
  for (auto [Exponent, Products] :
       {std::pair(4, 2), {7, 4}, {15, 5}, {64, 6}, {200, 9}}) {
    Example E(0);
    NodeId Base = E.leaf(4, 4), Power = Base;
    for (int Factors = 1; Factors < Exponent; ++Factors)
      Power = E.Graph.product(Power, Base);
    EXPECT_EQ(E.bestCost({Power}), 64 * Products) << Exponent;
  }
}

TEST(ProductPlanner, TwoResultsShareAPart) {
  Example E(0);
  NodeId A = E.leaf(4, 4), B = E.leaf(4, 4);
  auto Apply = [&] {
    return E.Graph.product(A, E.Graph.product(B, E.leaf(4, 4)));
  };
  EXPECT_EQ(E.bestCost({Apply(), Apply()}), 3 * 64);
}

TEST(ProductPlanner, OneUserReusesAndAnotherBypasses) {
  Example E(0);
  NodeId Kept = E.Graph.product(E.leaf(8, 6), E.leaf(6, 8));
  NodeId Thin = E.Graph.product(E.leaf(8, 1), E.leaf(1, 8));
  NodeId X = E.leaf(8, 1);
  EXPECT_EQ(E.bestCost({Kept, Thin, E.Graph.product(Kept, X),
                        E.Graph.product(Thin, X)}),
            384 + 64 + 64 + 16);
}

TEST(ProductPlanner, FactorsOnBothSides) {
  Example E(0);
  NodeId A = E.leaf(4, 4), B = E.leaf(4, 4), C = E.leaf(4, 4), D = E.leaf(4, 4);
  auto Row = [&](NodeId Left) {
    return E.Graph.sum(E.Graph.product(Left, C), E.Graph.product(Left, D));
  };
  EXPECT_EQ(E.bestCost({E.Graph.difference(Row(A), Row(B))}), 64);
}

TEST(ProductPlanner, InvariantFactorsAreGrouped) {
  Example E(0);
  NodeId Inner = E.Graph.product(E.leaf(4, 4), E.leaf(4, 1, 2));
  EXPECT_EQ(E.bestCost({E.Graph.product(E.leaf(4, 4), Inner)}, 2),
            64 + 100 * 16);
}
