#include "chainfold/Algebra/LaneMap.h"
#include "gtest/gtest.h"
#include <numeric>
#include <random>

using Map = chainfold::LaneMap<int>;
using Values = std::vector<int>;

static constexpr int Poison = -1;

/// Lane i of source s holds 1000 s + i.
static Values evaluate(const Map &M) {
  Values Result;
  for (const Map::Lane &Lane : M)
    Result.push_back(Lane.isPoison() ? Poison
                                     : 1000 * Lane.Source + int(Lane.Index));
  return Result;
}

static Values drawMask(std::mt19937 &Random, unsigned Size, unsigned Choices) {
  Values Mask(Size);
  for (int &Entry : Mask)
    Entry = int(Random() % (Choices + 1)) - 1;
  return Mask;
}

TEST(LaneMap, TransposesColumnMajor) {
  EXPECT_EQ(evaluate(Map::transpose(1, 2, 3)),
            (Values{1000, 1002, 1004, 1001, 1003, 1005}));
}

TEST(LaneMap, TransposeTwiceIsIdentity) {
  for (unsigned Rows = 1; Rows < 9; ++Rows)
    for (unsigned Columns = 1; Columns < 9; ++Columns) {
      Map Once = Map::transpose(1, Rows, Columns);
      Map Twice = Map::transpose(2, Columns, Rows);
      EXPECT_EQ(Once.invert(2), Twice);
      EXPECT_EQ(Once.findTransposedRows(),
                Rows > 1 && Columns > 1 ? std::optional(Rows) : std::nullopt);
      Twice.substitute(2, Once);
      EXPECT_EQ(Twice, Map::identity(1, Rows * Columns));
    }
}

TEST(LaneMap, SubstitutionIsShufflingTwice) {
  std::mt19937 Random(1);
  for (int Round = 0; Round < 500; ++Round) {
    unsigned Size = 1 + Random() % 9;
    Values InnerMask = drawMask(Random, Size, 10);
    Values OuterMask = drawMask(Random, 1 + Random() % 9, 2 * Size);
    Map Inner = Map::shuffle(1, 2, 5, InnerMask);
    Map Outer = Map::shuffle(3, 4, Size, OuterMask);
    EXPECT_EQ(llvm::ArrayRef<int>(Inner.mask(1, 5)).vec(), InnerMask);

    Values Operands = evaluate(Inner);
    llvm::append_range(Operands, evaluate(Map::identity(4, Size)));
    Values Expected;
    for (int Entry : OuterMask)
      Expected.push_back(Entry < 0 ? Poison : Operands[Entry]);
    Outer.substitute(3, Inner);
    EXPECT_EQ(evaluate(Outer), Expected);

    Map Part = Outer.factorOut({1, 4}, 5);
    EXPECT_FALSE(Part.hasPoison());
    EXPECT_FALSE(llvm::is_contained(Outer.sources(), 1));
    Outer.substitute(5, Part);
    EXPECT_EQ(evaluate(Outer), Expected);
  }
}

TEST(LaneMap, JoinUndoesSplit) {
  std::mt19937 Random(2);
  for (unsigned Factor = 1; Factor < 9; ++Factor) {
    Map Wide = Map::shuffle(1, 2, 4, drawMask(Random, 6, 8));
    EXPECT_EQ(Wide.split(Factor).join(Factor), Wide);
  }
}

TEST(LaneMap, JoinsOnlyLanesThatMoveAsOne) {
  auto Join = [](const Values &Mask) {
    return Map::shuffle(1, 2, 4, Mask).join(2);
  };
  EXPECT_EQ(Join({-1, 3, 4, -1}), Map::shuffle(1, 2, 2, {1, 2}));
  EXPECT_FALSE(Join({1, 0}));
  EXPECT_FALSE(Join({1, 2}));
  EXPECT_FALSE(Join({0, 5}));
  EXPECT_FALSE(Join({-1, 2}));
  EXPECT_FALSE(Join({0, 1, 2}));
}

TEST(LaneMap, InvertsEveryPermutationAndNothingElse) {
  Values Mask(5);
  std::iota(Mask.begin(), Mask.end(), 0);
  do {
    Map Permutation = Map::shuffle(1, 0, 5, Mask);
    Map Back = Permutation.invert(2).value();
    Back.substitute(2, Permutation);
    EXPECT_EQ(Back, Map::identity(1, 5));
  } while (std::next_permutation(Mask.begin(), Mask.end()));
  for (const Values &Other : {Values{0, 0}, {0, -1}, {0, 2}, {0, 5}})
    EXPECT_FALSE(Map::shuffle(1, 2, 4, Other).invert(3));
}

TEST(LaneMap, OnlyPoisonMayBeRefined) {
  Map Holed = Map::shuffle(1, 0, 3, {0, 4, 2});
  EXPECT_TRUE(Holed.isRefinedBy(Map::identity(1, 3)));
  EXPECT_FALSE(Map::identity(1, 3).isRefinedBy(Holed));
  EXPECT_FALSE(Holed.isRefinedBy(Map::identity(1, 4)));
}
