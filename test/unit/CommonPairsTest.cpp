//===- CommonPairsTest.cpp - Sharing among random sums --------------------===//

#include "chainfold/Algebra/CommonPairs.h"
#include "llvm/ADT/STLExtras.h"
#include "gtest/gtest.h"
#include <random>

using namespace llvm;
using namespace chainfold;

constexpr unsigned NumTerms = 7;

/// Replaces the pair in \p Terms with \p Number, if it is there with either sign.
static bool substitute(SmallVectorImpl<SignedTerm> &Terms, SignedTerm First,
                       SignedTerm Second, unsigned Number) {
  bool IsNegated = !is_contained(Terms, First);
  if (IsNegated) {
    First = -First;
    Second = -Second;
  }
  if (!is_contained(Terms, First) || !is_contained(Terms, Second))
    return false;
  erase(Terms, First);
  erase(Terms, Second);
  Terms.push_back({Number, IsNegated});
  return true;
}

TEST(CommonPairs, TakesOnlyWhatIsThereAndLeavesNothingInCommon) {
  std::mt19937 Random(1);
  for (unsigned Trial = 0; Trial < 500; ++Trial) {
    std::vector<TermSum> Sums(2 + Random() % 5);
    for (TermSum &Sum : Sums) {
      Sum.ScopeEnd = Sums.size();
      for (unsigned Number = 0; Number < NumTerms; ++Number)
        if (Random() % 3)
          Sum.Terms.push_back({Number, Random() % 4 == 0});
    }
    unsigned Next = NumTerms;
    for (const CommonPair &Pair : findCommonPairs(Sums, NumTerms)) {
      EXPECT_GE(Pair.Sums.size(), 2U);
      for (unsigned Sum : Pair.Sums)
        EXPECT_TRUE(substitute(Sums[Sum].Terms, Pair.First, Pair.Second, Next));
      ++Next;
    }
    for (const TermSum &Sum : Sums)
      for (SignedTerm A : Sum.Terms)
        for (SignedTerm B : Sum.Terms) {
          auto HasBoth = [&](const TermSum &Other) {
            return is_contained(Other.Terms, A) && is_contained(Other.Terms, B);
          };
          EXPECT_TRUE(A == B || count_if(Sums, HasBoth) == 1);
        }
  }
}

TEST(CommonPairs, TakesTheMostFrequentPairFirst) {
  std::vector<CommonPair> Pairs = findCommonPairs(
      {{{{0}, {1}, {2}}, 3}, {{{0}, {1}, {2}}, 3}, {{{1}, {2}}, 3}}, 3);
  ASSERT_EQ(Pairs.size(), 2U);
  EXPECT_EQ(Pairs[0].Sums.size(), 3U);
  EXPECT_EQ(Pairs[1].Second.Number, 3U);
}

TEST(CommonPairs, StaysWithinScopes) {
  std::vector<CommonPair> Pairs =
      findCommonPairs({{{{0}, {1}}, 1}, {{{0}, {1}}, 3}, {{{0}, {1}}, 3}}, 2);
  ASSERT_EQ(Pairs.size(), 1U);
  EXPECT_TRUE(equal(Pairs[0].Sums, ArrayRef<unsigned>({1, 2})));
}
