//===- SiteTree.cpp - Where an operation may run --------------------------===//

#include "chainfold/Algebra/SiteTree.h"

using namespace chainfold;

SiteId SiteTree::add(SiteId Parent, double Weight) {
  // Frequencies are estimates: a difference of 1% is rounding.
  auto IsCheaper = [&](SiteId Other) { return weight(Other) < 0.99 * Weight; };
  SiteId Id = Sites.size(), Cheaper = Parent;
  while (!IsCheaper(Cheaper) && Sites[Cheaper].Cheaper != Cheaper)
    Cheaper = Sites[Cheaper].Cheaper;
  Sites.push_back({Parent, IsCheaper(Cheaper) ? Cheaper : Id,
                   Sites[Parent].Depth + 1, Weight});
  return Id;
}

SiteId SiteTree::commonDominator(SiteId A, SiteId B) const {
  while (A != B) {
    SiteId &Deeper = later(A, B) == A ? A : B;
    Deeper = Sites[Deeper].Parent;
  }
  return A;
}

SiteId SiteTree::cheapest(SiteId Earliest, SiteId Latest) const {
  for (;;) {
    SiteId Next = Sites[Latest].Cheaper;
    if (Next == Latest || Sites[Next].Depth < Sites[Earliest].Depth)
      return Latest;
    Latest = Next;
  }
}

SiteTree SiteTree::unweighted() const {
  SiteTree Copy;
  for (SiteId Id = Root + 1; Id < Sites.size(); ++Id)
    Copy.add(Sites[Id].Parent, 1);
  return Copy;
}
