//===- TilingTest.cpp - Tests of the kernel model -------------------------===//

#include "chainfold/Algebra/Tiling.h"
#include "gtest/gtest.h"
#include <cmath>

using namespace chainfold;

static VectorUnit wideFloats(bool Regroups) {
  VectorUnit Unit;
  Unit.Lanes = Unit.LoweringLanes = 16;
  Unit.Registers = 32;
  Unit.Fuses = true;
  Unit.Regroups = Regroups;
  return Unit;
}

TEST(Tiling, SplitsSumsOnlyWithPermission) {
  auto Strict = listPatches(wideFloats(false), {3, 40, 5});
  ASSERT_EQ(Strict.size(), 1U);
  EXPECT_EQ(Strict.front(), (Patch{4, 1}));
  EXPECT_EQ(countPartialSums(wideFloats(false), 1, 1000), 1U);

  EXPECT_EQ(listPatches(wideFloats(true), {3, 40, 5}).back(), (Patch{1, 16}));
  EXPECT_EQ(countPartialSums(wideFloats(true), 1, 1000), 8U);
}

TEST(Tiling, NeverPromisesMoreThanThePeakRate) {
  const uint32_t Sizes[] = {1, 2, 3, 7, 16, 17, 64, 1000, UINT32_MAX};
  for (uint32_t Rows : Sizes)
    for (uint32_t Depth : Sizes)
      for (uint32_t Columns : Sizes)
        for (int Transposes = 0; Transposes < 4; ++Transposes) {
          double Cycles = estimateQuickly(
              wideFloats(true), {Rows, Depth, Columns, bool(Transposes & 1),
                                 bool(Transposes & 2)});
          EXPECT_TRUE(std::isfinite(Cycles));
          EXPECT_GE(Cycles,
                    double(Rows) * double(Depth) * double(Columns) / 32);
        }
}

TEST(Tiling, ShortColumnsStillFillVectors) {
  double Short = estimateQuickly(wideFloats(true), {2, 64, 64});
  double Full = estimateQuickly(wideFloats(true), {16, 64, 64});
  EXPECT_LT(Short, Full / 3);
}

TEST(Tiling, PacksOnlyWhatFitsInRegisters) {
  VectorUnit Unit = wideFloats(false);
  EXPECT_FALSE(std::isfinite(estimatePacked(Unit, {4, 4, 4}, false, false)));
  Unit.Permutes = Unit.HasMaskRegisters = true;
  EXPECT_LT(estimatePacked(Unit, {4, 4, 4}, false, false),
            estimateLowering(Unit, {4, 4, 4}) / 2);
  EXPECT_FALSE(std::isfinite(estimatePacked(Unit, {4, 4, 64}, false, false)));
}
