//===- NetworkTest.cpp - Orders of tensor networks against brute force ----===//

#include "chainfold/Matmul/Plan/Network.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"
#include <random>

using namespace llvm;
using namespace chainfold;

namespace {
struct Tensor {
  uint64_t Factors, Indices;
};
using Tensors = SmallVector<Tensor, 8>;
} // namespace

static Tensors inputsOf(const Network &Net) {
  Tensors Inputs;
  for (auto [Position, Indices] : enumerate(Net.Factors))
    Inputs.push_back({uint64_t(1) << Position, Indices});
  return Inputs;
}

/// Replaces two tensors by their product, and returns what that costs.
static double contract(const Network &Net, Tensors &Live, size_t First,
                       size_t Second) {
  Tensor A = Live[First], B = Live[Second];
  erase_if(Live, [&](Tensor T) { return T.Factors & (A.Factors | B.Factors); });
  uint64_t Needed = Net.Output, Both = A.Indices | B.Indices;
  for (Tensor Other : Live)
    Needed |= Other.Indices;
  Live.push_back({A.Factors | B.Factors, Both & Needed});
  return Net.sizeOf(Both) + Net.Weights.Statement +
         Net.Weights.Element * (Net.sizeOf(A.Indices) + Net.sizeOf(B.Indices) +
                                Net.sizeOf(Both & Needed));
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
  auto Find = [&](uint64_t Factors) -> size_t {
    return find_if(Live, [&](Tensor T) { return T.Factors == Factors; }) -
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
    Net.Extents.push_back(double(1 + Random() % 20));
  Net.Factors.resize(Factors);
  for (uint64_t &Indices : Net.Factors)
    for (unsigned Count = Random() % 4; Count; --Count) {
      uint64_t Index = uint64_t(1) << Random() % Net.Extents.size();
      Indices |= Index;
      Net.Output |= Random() % 6 ? 0 : Index;
    }
  return Net;
}

static Network chainOf(ArrayRef<double> Extents) {
  Network Net;
  Net.Extents = Extents;
  Net.Weights = CostWeights::multiplications();
  for (size_t Position : seq(Extents.size() - 1))
    Net.Factors.push_back(uint64_t(3) << Position);
  Net.Output = 1 | uint64_t(1) << Net.Factors.size();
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
  decltype(Order::Steps) Expected = {{1, 2}, {3, 4}, {7, 8}};
  EXPECT_EQ(orderNetwork(chainOf({8, 8, 8, 8, 8})).Steps, Expected);
}

TEST(Network, AvoidsLargeIntermediates) {
  // A*B has 60 elements, and B*C has 50.
  Network Net = chainOf({3, 10, 20, 5});
  EXPECT_EQ(orderNetwork(Net).Cost, 600 + 300);
  Net.MaxElements = 55;
  EXPECT_EQ(orderNetwork(Net).Cost, 1000 + 150);
}
