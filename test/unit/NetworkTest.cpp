//===- NetworkTest.cpp - Orders of tensor networks against brute force ----===//

#include "chainfold/Matmul/Plan/Network.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"
#include <random>

using namespace llvm;
using namespace chainfold;

using Tensors = SmallVector<std::pair<unsigned, IndexSet>, 8>;

/// Each with its number in an order.
static Tensors inputsOf(const Network &Net) {
  Tensors Inputs;
  for (const Network::Factor &Each : Net.Factors)
    Inputs.push_back({Inputs.size(), Each.Indices});
  return Inputs;
}

static double sizeOf(const Network &Net, IndexSet Indices) {
  double Size = 1;
  for (auto [Index, Each] : enumerate(Net.Indices))
    Size *= Indices[Index] ? Each.Extent : 1;
  return Size;
}

/// Replaces two tensors by their product, and returns what that costs.
static double contract(const Network &Net, Tensors &Live, size_t First,
                       size_t Second) {
  auto A = Live[First], B = Live[Second];
  unsigned Number = Live.back().first + 1;
  erase_if(Live, [&](const auto &T) { return T == A || T == B; });
  IndexSet Needed = Net.Output, Both = A.second | B.second;
  for (IndexSet Other : make_second_range(Live))
    Needed |= Other;
  Live.push_back({Number, Both & Needed});
  return sizeOf(Net, Both) + Net.Weights.Statement +
         Net.Weights.Element * (sizeOf(Net, A.second) + sizeOf(Net, B.second) +
                                sizeOf(Net, Both & Needed));
}

static double bruteForce(const Network &Net, const Tensors &Live) {
  double Best = Live.size() > 1 ? HUGE_VAL : 0;
  for (size_t Second : seq(Live.size()))
    for (size_t First : seq(Second)) {
      Tensors Next = Live;
      double Cost = contract(Net, Next, First, Second);
      Best = std::min(Best, Cost + bruteForce(Net, Next));
    }
  return Best;
}

/// The cost of the steps, or infinity if they are no order of the network.
static double follow(const Network &Net, const Order &Found) {
  Tensors Live = inputsOf(Net);
  auto Find = [&](unsigned Number) -> size_t {
    return find_if(Live, [&](const auto &T) { return T.first == Number; }) -
           Live.begin();
  };
  double Cost = 0;
  for (auto [Left, Right] : Found.Steps) {
    if (Left == Right || std::max(Find(Left), Find(Right)) == Live.size())
      return HUGE_VAL;
    Cost += contract(Net, Live, Find(Left), Find(Right));
  }
  return Live.size() == 1 ? Cost : HUGE_VAL;
}

static Network randomNetwork(unsigned Seed, unsigned Factors) {
  std::mt19937 Random(Seed);
  Network Net;
  if (Seed % 2)
    Net.Weights = CostWeights::multiplications();
  for (unsigned Count = 2 + Random() % (Factors + 2); Count; --Count)
    Net.Indices.push_back({double(1 + Random() % 20)});
  Net.Factors.resize(Factors);
  for (Network::Factor &Each : Net.Factors)
    for (unsigned Count = Random() % 4; Count; --Count) {
      size_t Index = Random() % Net.Indices.size();
      Each.Indices.set(Index);
      if (Random() % 6 == 0)
        Net.Output.set(Index);
    }
  return Net;
}

static Network chainOf(ArrayRef<double> Extents) {
  Network Net;
  for (double Extent : Extents)
    Net.Indices.push_back({Extent});
  Net.Weights = CostWeights::multiplications();
  for (size_t Position : seq(Extents.size() - 1))
    Net.Factors.push_back({IndexSet(3) << Position});
  Net.Output.set(0).set(Net.Factors.size());
  return Net;
}

TEST(Network, EqualsBruteForce) {
  for (unsigned Seed : seq(150U)) {
    Network Net = randomNetwork(Seed, 2 + Seed / 2 % 6);
    Order Found = orderNetwork(Net);
    EXPECT_FALSE(Found.IsGreedy);
    EXPECT_EQ(Found.Cost, bruteForce(Net, inputsOf(Net))) << Seed;
    EXPECT_EQ(Found.Cost, follow(Net, Found)) << Seed;
  }
}

TEST(Network, OrdersLargeNetworksGreedily) {
  for (unsigned Seed : seq(20U)) {
    Network Net = randomNetwork(Seed, MaxExactFactors + 1 + Seed);
    Order Found = orderNetwork(Net);
    EXPECT_TRUE(Found.IsGreedy);
    EXPECT_DOUBLE_EQ(Found.Cost, follow(Net, Found)) << Seed;
  }
}

TEST(Network, OrdersLongChainsExactly) {
  std::vector<double> Extents(41, 10);
  Extents[17] = 1;
  Network Net = chainOf(Extents);
  Order Found = orderNetwork(Net);
  EXPECT_FALSE(Found.IsGreedy);
  // 38 products with a vector, and their outer product.
  EXPECT_EQ(Found.Cost, 39 * 100);
  EXPECT_EQ(follow(Net, Found), 39 * 100);
}

TEST(Network, PrefersLeftToRight) {
  TreeShape Steps = orderNetwork(chainOf({8, 8, 8, 8, 8})).Steps;
  ASSERT_EQ(Steps.size(), 3U);
  for (unsigned Step : seq(3U)) {
    EXPECT_EQ(Steps[Step].Left, Step ? Step + 3 : 0);
    EXPECT_EQ(Steps[Step].Right, Step + 1);
  }
}

TEST(Network, AvoidsLargeIntermediates) {
  // A*B has 60 elements, and B*C has 50.
  Network Net = chainOf({3, 10, 20, 5});
  EXPECT_EQ(orderNetwork(Net).Cost, 600 + 300);
  Net.MaxElements = 55;
  EXPECT_EQ(orderNetwork(Net).Cost, 1000 + 150);
}
