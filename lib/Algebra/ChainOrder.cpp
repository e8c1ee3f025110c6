//===- ChainOrder.cpp - Bracketing a chain --------------------------------===//

#include "chainfold/Algebra/ChainOrder.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include <array>

using namespace llvm;
using namespace chainfold;

ChainTable::ChainTable(unsigned Length, TotalCost Total)
    : Length(Length), Cells(size_t(Length) * Length) {
  for (unsigned Last = 0; Last < Length; ++Last)
    for (unsigned First = Last + 1; First-- > 0;) {
      Cell Best{0, NoSplit};
      for (unsigned Split = Last; Split-- > First;) {
        double Cost = Total(*this, {First, Split, Last});
        if (Best.Split == NoSplit || Cost < Best.Cost)
          Best = {Cost, Split};
      }
      Cells[First * Length + Last] = Best;
    }
}

ChainSteps ChainTable::steps() const {
  ChainSteps Steps;
  SmallVector<std::pair<unsigned, unsigned>> Pending{{0, Length - 1}};
  while (!Pending.empty()) {
    auto [First, Last] = Pending.pop_back_val();
    unsigned Split = Cells[First * Length + Last].Split;
    if (Split == NoSplit)
      continue;
    Steps.push_back({First, Split, Last});
    Pending.append({{First, Split}, {Split + 1, Last}});
  }
  std::reverse(Steps.begin(), Steps.end());
  return Steps;
}

ChainTable chainfold::orderChain(unsigned Length,
                                 function_ref<double(ChainStep)> StepCost) {
  return ChainTable(Length, [&](const ChainTable &Table, ChainStep Step) {
    return Table.cost(Step.First, Step.Split) +
           Table.cost(Step.Split + 1, Step.Last) + StepCost(Step);
  });
}

// A bracketing is a triangulation of the polygon whose corners are the extents.
// Following Chin, and Hu and Shing, sweep from the smallest corner, cut off
// each corner that is too heavy to join it, and fan out to the rest.
ChainSteps chainfold::orderLongChain(ArrayRef<uint32_t> Extents) {
  unsigned Corners = Extents.size();
  unsigned Smallest = min_element(Extents) - Extents.begin();
  ChainSteps Steps;
  auto AddTriangle = [&](std::array<unsigned, 3> Corner) {
    sort(Corner);
    Steps.push_back({Corner[0], Corner[1] - 1, Corner[2] - 1});
  };
  auto Inverse = [&](unsigned Corner) { return 1.0 / Extents[Corner]; };

  SmallVector<unsigned> Kept;
  for (unsigned Offset = 1; Offset < Corners; ++Offset) {
    unsigned Next = (Smallest + Offset) % Corners;
    while (Kept.size() > 1 && Inverse(Smallest) + Inverse(Kept.back()) <
                                  Inverse(Kept.end()[-2]) + Inverse(Next)) {
      unsigned Heavy = Kept.pop_back_val();
      AddTriangle({Kept.back(), Heavy, Next});
    }
    Kept.push_back(Next);
  }
  for (auto [From, To] : zip(Kept, drop_begin(Kept)))
    AddTriangle({Smallest, From, To});

  stable_sort(Steps, [](ChainStep A, ChainStep B) {
    return A.Last - A.First < B.Last - B.First;
  });
  return Steps;
}
