//===- TreeShapeTest.cpp - Planned shapes against brute force -------------===//

#include "chainfold/Algebra/TreeShape.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"
#include <random>

using namespace llvm;
using namespace chainfold;

constexpr unsigned Latency = 3;

/// The earliest result over every way of joining \p Values.
static unsigned findEarliest(ArrayRef<ShapeLeaf> Values) {
  unsigned Best = Values.size() == 1 ? Values.front().Ready : ~0U;
  for (size_t High = 1; High < Values.size(); ++High)
    for (size_t Low = 0; Low < High; ++Low) {
      SmallVector<ShapeLeaf> Rest(Values);
      Rest[Low].Ready =
          measureShape({Values[Low], Values[High]}, {{0, 1}}, Latency).Ready;
      Rest[Low].IsCarried |= Values[High].IsCarried;
      Rest.erase(Rest.begin() + High);
      Best = std::min(Best, findEarliest(Rest));
    }
  return Best;
}

TEST(TreeShape, UsesEverythingOnceAndIsShortest) {
  std::mt19937 Random(1);
  for (unsigned Trial = 0; Trial < 500; ++Trial) {
    SmallVector<ShapeLeaf> Leaves(1 + Random() % 6);
    for (ShapeLeaf &Leaf : Leaves) {
      Leaf.Ready = Random() % 10;
      Leaf.IsCarried = Trial % 2 && Random() % 2;
    }
    TreeShape Shape = planShape(Leaves, Latency);
    SmallVector<unsigned> Used;
    for (Join J : Shape)
      Used.append({J.Left, J.Right});
    sort(Used);
    EXPECT_TRUE(equal(Used, seq<unsigned>(2 * Leaves.size() - 2)));
    EXPECT_EQ(measureShape(Leaves, Shape, Latency).Ready, findEarliest(Leaves));
  }
}

TEST(TreeShape, CountsFusedProductsAndWaitingValues) {
  SmallVector<ShapeLeaf> Leaves(4);
  for (auto [Index, Leaf] : enumerate(Leaves)) {
    Leaf.Position = Index + 1;
    Leaf.IsFusable = true;
  }
  ShapeCost Chain = measureShape(Leaves, {{0, 1}, {4, 2}, {5, 3}}, Latency);
  EXPECT_EQ(Chain.Fused, 3U);
  EXPECT_EQ(Chain.Waiting, 1U);
  ShapeCost Crossed = measureShape(Leaves, {{0, 3}, {1, 2}, {4, 5}}, Latency);
  EXPECT_EQ(Crossed.Fused, 2U);
  EXPECT_EQ(Crossed.Waiting, 2U);
}
