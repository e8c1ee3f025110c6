//===- ChainOrderTest.cpp - Chain orders against brute force --------------===//

#include "chainfold/Algebra/ChainOrder.h"
#include "gtest/gtest.h"
#include <cmath>
#include <random>
#include <set>

using namespace chainfold;
using Extents = std::vector<uint32_t>;

static double flops(const Extents &Sizes, ChainStep Step) {
  return double(Sizes[Step.First]) * Sizes[Step.Split + 1] *
         Sizes[Step.Last + 1];
}

static ChainTable orderByFlops(const Extents &Sizes) {
  return orderChain(Sizes.size() - 1,
                    [&](ChainStep Step) { return flops(Sizes, Step); });
}

static double bruteForce(const Extents &Sizes, unsigned First, unsigned Last) {
  double Best = First == Last ? 0 : HUGE_VAL;
  for (unsigned Split = First; Split < Last; ++Split)
    Best = std::min(Best, bruteForce(Sizes, First, Split) +
                              bruteForce(Sizes, Split + 1, Last) +
                              flops(Sizes, {First, Split, Last}));
  return Best;
}

/// Carries the steps out, checking that each finds its operands.
static double replay(const Extents &Sizes, const ChainSteps &Steps) {
  std::set<std::pair<unsigned, unsigned>> Ready;
  for (unsigned I = 0; I + 1 < Sizes.size(); ++I)
    Ready.insert({I, I});
  double Cost = 0;
  for (ChainStep Step : Steps) {
    EXPECT_TRUE(Ready.erase({Step.First, Step.Split}));
    EXPECT_TRUE(Ready.erase({Step.Split + 1, Step.Last}));
    Ready.insert({Step.First, Step.Last});
    Cost += flops(Sizes, Step);
  }
  EXPECT_EQ(Ready.size(), 1U);
  return Cost;
}

static Extents randomExtents(std::mt19937 &Random, unsigned MaxLength) {
  Extents Sizes(2 + Random() % MaxLength);
  unsigned Limit = 2U << Random() % 8;
  for (uint32_t &Size : Sizes)
    Size = 1 + Random() % Limit;
  return Sizes;
}

TEST(ChainOrder, TextbookChain) {
  EXPECT_EQ(orderByFlops({30, 35, 15, 5, 10, 20, 25}).cost(0, 5), 15125);
}

TEST(ChainOrder, LargestExtentsDoNotWrap) {
  Extents Sizes{~0U, ~0U, ~0U, 1};
  EXPECT_EQ(orderByFlops(Sizes).steps().back().Split, 0U);
}

TEST(ChainOrder, MatchesBruteForce) {
  std::mt19937 Random(1);
  for (int Trial = 0; Trial < 1000; ++Trial) {
    Extents Sizes = randomExtents(Random, 9);
    EXPECT_EQ(replay(Sizes, orderByFlops(Sizes).steps()),
              bruteForce(Sizes, 0, Sizes.size() - 2));
  }
}

TEST(ChainOrder, LongChainsStayNearTheMinimum) {
  std::mt19937 Random(2);
  for (int Trial = 0; Trial < 5000; ++Trial) {
    Extents Sizes = randomExtents(Random, Trial % 10 ? 6 : 60);
    EXPECT_LE(replay(Sizes, orderLongChain(Sizes)),
              1.25 * orderByFlops(Sizes).cost(0, Sizes.size() - 2));
  }
}
