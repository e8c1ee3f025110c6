//===- ShuffleNetworkTest.cpp - Tests of lane routing ---------------------===//

#include "chainfold/Algebra/ShuffleNetwork.h"
#include "gtest/gtest.h"
#include <random>
#include <set>

using namespace chainfold;

/// Runs the network on vectors whose lanes hold distinct numbers, checks each
/// wanted lane, and returns the number of shuffles.
static unsigned runNetwork(const std::vector<LaneSources> &Wanted, int Inputs,
                           int Width) {
  std::vector<std::vector<int>> Vectors(Inputs);
  for (int Lane = 0; Lane < Inputs * Width; ++Lane)
    Vectors[Lane / Width].push_back(Lane);
  auto Results = routeLanes(Wanted, Width, [&](const LaneSources &Lanes) {
    std::set<int> Used;
    std::vector<int> Built;
    for (LaneSource Source : Lanes) {
      Built.push_back(
          Source.isNeeded() ? Vectors.at(Source.Vector).at(Source.Lane) : -1);
      if (Source.isNeeded())
        Used.insert(Source.Vector);
    }
    EXPECT_LE(Used.size(), 2U);
    EXPECT_LE(Built.size(), size_t(Width));
    Vectors.push_back(Built);
    return int(Vectors.size() - 1);
  });
  for (size_t Index = 0; Index < Wanted.size(); ++Index)
    for (size_t Lane = 0; Lane < Wanted[Index].size(); ++Lane)
      if (LaneSource Source = Wanted[Index][Lane]; Source.isNeeded()) {
        EXPECT_EQ(Vectors[Results[Index]][Lane],
                  Source.Vector * Width + Source.Lane);
      }
  return Vectors.size() - Inputs;
}

TEST(ShuffleNetwork, TransposesWithAButterfly) {
  for (int Levels = 1; Levels <= 4; ++Levels) {
    int Width = 1 << Levels;
    std::vector<LaneSources> Rows(Width);
    for (int Row = 0; Row < Width; ++Row)
      for (int Column = 0; Column < Width; ++Column)
        Rows[Row].push_back({Column, Row});
    EXPECT_EQ(runNetwork(Rows, Width, Width), unsigned(Width * Levels));
  }
}

TEST(ShuffleNetwork, RoutesRandomLanes) {
  std::mt19937 Random(1);
  auto Below = [&](int Limit) { return int(Random() % Limit); };
  for (int Round = 0; Round < 500; ++Round) {
    int Width = 1 << Below(5), Inputs = 1 + Below(20);
    std::vector<LaneSources> Wanted(1 + Below(20));
    for (LaneSources &Lanes : Wanted)
      for (int Count = 1 + Below(Width); Count; --Count)
        Lanes.push_back(Below(8) ? LaneSource{Below(Inputs), Below(Width)}
                                 : LaneSource());
    runNetwork(Wanted, Inputs, Width);
  }
}
