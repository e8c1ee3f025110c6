//===- ShuffleNetwork.cpp - Route lanes between vectors -------------------===//

#include "chainfold/Algebra/ShuffleNetwork.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include <map>
#include <optional>

using namespace llvm;
using namespace chainfold;

using VectorSet = SmallVector<int, 16>;

static VectorSet collectVectors(const LaneSources &Lanes) {
  VectorSet Vectors;
  for (LaneSource Source : Lanes)
    if (Source.isNeeded())
      Vectors.push_back(Source.Vector);
  sort(Vectors);
  Vectors.erase(llvm::unique(Vectors), Vectors.end());
  return Vectors;
}

/// Finds X such that lane L ^ X of \p Carrier is free for each L in \p Lanes.
/// Flipping index bits keeps shuffles regular, which makes them cheap on
/// targets without a general permute.
static std::optional<unsigned> findFreeLanes(const LaneSources &Carrier,
                                             ArrayRef<unsigned> Lanes) {
  for (unsigned Flip = 0; Flip < Carrier.size(); ++Flip)
    if (none_of(Lanes,
                [&](unsigned L) { return Carrier[L ^ Flip].isNeeded(); }))
      return Flip;
  return std::nullopt;
}

namespace {

/// The vectors of one level of the network. Each carries lanes from half of a
/// wanted vector's inputs, for as many wanted vectors as fit.
class Carriers {
public:
  explicit Carriers(unsigned Width) : Width(Width) {}

  /// Sends the lanes that \p Final takes from \p Inputs through a carrier, and
  /// points \p Final at it.
  void reroute(const LaneSources &Wanted, ArrayRef<int> Inputs,
               LaneSources &Final);

  ArrayRef<LaneSources> all() const { return Vectors; }

  /// Carriers have no number until they are built, so they count down from -2.
  static int flipNumber(int Index) { return -2 - Index; }

private:
  unsigned Width;
  SmallVector<LaneSources> Vectors;
  std::map<VectorSet, unsigned> LatestFor;
};

} // namespace

void Carriers::reroute(const LaneSources &Wanted, ArrayRef<int> Inputs,
                       LaneSources &Final) {
  if (Inputs.size() == 1)
    return;
  SmallVector<unsigned, 16> Lanes;
  for (auto [Lane, Source] : enumerate(Wanted))
    if (is_contained(Inputs, Source.Vector))
      Lanes.push_back(Lane);

  auto [Latest, IsFirst] = LatestFor.try_emplace(VectorSet(Inputs), 0);
  std::optional<unsigned> Flip;
  if (!IsFirst)
    Flip = findFreeLanes(Vectors[Latest->second], Lanes);
  if (!Flip) {
    Latest->second = Vectors.size();
    Vectors.emplace_back(Width);
  }
  for (unsigned Lane : Lanes) {
    unsigned Seat = Lane ^ Flip.value_or(0);
    Vectors[Latest->second][Seat] = Wanted[Lane];
    Final[Lane] = {flipNumber(int(Latest->second)), int(Seat)};
  }
}

// Each level halves the inputs of a vector, so the depth is log2(Width).
SmallVector<int>
chainfold::routeLanes(ArrayRef<LaneSources> Wanted, unsigned Width,
                      function_ref<int(const LaneSources &)> Shuffle) {
  if (Wanted.empty())
    return {};
  Carriers Level(Width);
  SmallVector<LaneSources> Finals(Wanted);
  for (auto [Lanes, Final] : zip(Wanted, Finals)) {
    VectorSet Inputs = collectVectors(Lanes);
    if (Inputs.size() <= 2)
      continue;
    size_t Half = PowerOf2Ceil(Inputs.size()) / 2;
    Level.reroute(Lanes, ArrayRef(Inputs).take_front(Half), Final);
    Level.reroute(Lanes, ArrayRef(Inputs).drop_front(Half), Final);
  }

  SmallVector<int> Built = routeLanes(Level.all(), Width, Shuffle);
  SmallVector<int> Results;
  for (LaneSources &Final : Finals) {
    for (LaneSource &Source : Final)
      if (Source.Vector < -1)
        Source.Vector = Built[Carriers::flipNumber(Source.Vector)];
    Results.push_back(Shuffle(Final));
  }
  return Results;
}
