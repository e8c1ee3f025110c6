//===- CandidateOrdersTest.cpp - Orders for unknown sizes -----------------===//

#include "chainfold/Algebra/CandidateOrders.h"
#include "llvm/ADT/STLExtras.h"
#include "gtest/gtest.h"
#include <cmath>
#include <random>

using namespace llvm;
using namespace chainfold;

static SmallVector<NodeId> addChain(ProductGraph &Graph,
                                    ArrayRef<Extent> Sizes) {
  SmallVector<NodeId> Factors;
  for (unsigned Index = 0; Index + 1 < Sizes.size(); ++Index)
    Factors.push_back(Graph.leaf(Index, Sizes[Index], Sizes[Index + 1]));
  return Factors;
}

static SmallVector<Extent> symbols(unsigned Count) {
  SmallVector<Extent> Sizes;
  for (unsigned Index = 0; Index < Count; ++Index)
    Sizes.push_back(Extent::symbol(Index));
  return Sizes;
}

static double costAt(const ProductGraph &Graph, NodeId Order,
                     ArrayRef<double> Sizes) {
  double Cost = 0;
  for (NodeId Id : Graph.reachable(Order))
    if (ProductNode Node = Graph[Id]; Node.Kind == NodeKind::Product)
      Cost += Sizes[Node.Rows.symbolIndex()] *
              Sizes[Graph[Node.Left].Columns.symbolIndex()] *
              Sizes[Node.Columns.symbolIndex()];
  return Cost;
}

TEST(CandidateOrders, OneIsWithinTwiceTheOptimum) {
  std::mt19937 Random(1);
  for (unsigned Length = 3; Length <= 8; ++Length) {
    ProductGraph Graph;
    SmallVector<NodeId> Orders =
        candidateOrders(Graph, addChain(Graph, symbols(Length + 1)), 0);
    EXPECT_LE(Orders.size(), Length + 1);
    constexpr unsigned Shapes = 2000;
    double Sum = 0, Worst = 1;
    for (unsigned Shape = 0; Shape < Shapes; ++Shape) {
      SmallVector<double> Sizes(Length + 1);
      for (double &Size : Sizes)
        Size = std::round(std::pow(1000, Random() / 0x1p32)) + CallSizePadding;
      double Optimum = orderChain(Length, [&](ChainStep Step) {
                         return Sizes[Step.First] * Sizes[Step.Split + 1] *
                                Sizes[Step.Last + 1];
                       }).cost(0, Length - 1);
      double Best = INFINITY;
      for (NodeId Order : Orders)
        Best = std::min(Best, costAt(Graph, Order, Sizes));
      ASSERT_GE(Best, Optimum);
      Sum += Best / Optimum;
      Worst = std::max(Worst, Best / Optimum);
    }
    EXPECT_LT(Worst, Length <= 4 ? 1.000001 : 2);
    printf("%u factors: %zu orders, mean %.3f, worst %.3f\n", Length,
           Orders.size(), Sum / Shapes, Worst);
  }
}

TEST(CandidateOrders, AVectorLeavesOneOrder) {
  ProductGraph Graph;
  SmallVector<Extent> Sizes = symbols(4);
  Sizes.push_back(Extent::constant(1));
  SmallVector<NodeId> F = addChain(Graph, Sizes);
  NodeId FromTheRight =
      Graph.product(F[0], Graph.product(F[1], Graph.product(F[2], F[3])));
  EXPECT_EQ(candidateOrders(Graph, F, 0), SmallVector<NodeId>{FromTheRight});
}

TEST(CandidateOrders, ConstantSizesGetTheOptimum) {
  ProductGraph Graph;
  SmallVector<Extent> Sizes;
  for (uint32_t Size : {30, 35, 15, 5, 10, 20, 25})
    Sizes.push_back(Extent::constant(Size));
  NodeId Best = candidateOrders(Graph, addChain(Graph, Sizes), 0).front();
  EXPECT_EQ(orderCost(Graph, Best, 0), 15125);
}

TEST(CandidateOrders, EqualCostDependsOnSharedSizes) {
  Extent M = Extent::symbol(0), N = Extent::symbol(1);
  auto BothOrdersTie = [](ArrayRef<Extent> Sizes) {
    ProductGraph Graph;
    SmallVector<NodeId> Orders =
        candidateOrders(Graph, addChain(Graph, Sizes), 0);
    return haveEqualCost(Graph, Orders[0], Orders[1]);
  };
  EXPECT_TRUE(BothOrdersTie({N, N, N, N}));
  EXPECT_TRUE(BothOrdersTie({M, N, N, M}));
  EXPECT_FALSE(BothOrdersTie({M, N, M, N}));
}
