//===- Sharing.cpp - Products that are computed once ----------------------===//

#include "chainfold/Matmul/Plan/Sharing.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

bool SharedProducts::expectsRepeats() const {
  return any_of(Table, [](const auto &Each) { return Each.second.Users > 1; });
}

bool SharedProducts::isRepeated(const Summand &S) const {
  auto Known = Table.find(keyOf(S));
  return Known != Table.end() && Known->second.Users > 1;
}

Expr SharedProducts::find(const Summand &S, RangeList Ranges) {
  auto Alike = Computed.empty() ? Computed.end() : Computed.find(keyOf(S));
  if (Alike == Computed.end() || !areRectangular(Ranges))
    return {};
  Summand Spelling = canonicalize(S, Ranges);
  auto IsSame = [](const Range &A, const Range &B) {
    return A.Begin == B.Begin && A.End == B.End;
  };
  for (Entry &Each : Alike->second) {
    if (!std::exchange(Each.IsCanonical, true))
      Each.Spelling = canonicalize(Each.Spelling, Each.Ranges);
    if (Each.Spelling.isLike(Spelling) &&
        std::equal(Ranges.begin(), Ranges.end(), Each.Ranges.begin(),
                   Each.Ranges.end(), IsSame))
      return substitute(Each.Element,
                        [&](AtomId Atom) -> std::optional<Polynomial> {
                          for (auto [Old, New] : zip(Each.Ranges, Ranges))
                            if (Old.Index == Atom)
                              return Polynomial::atom(New.Index);
                          return std::nullopt;
                        });
  }
  return {};
}

void SharedProducts::remember(Summand S, RangeList Ranges, Expr Element,
                              double Elements, double Runs) {
  if (!areRectangular(Ranges))
    return;
  uint64_t Key = keyOf(S);
  Table[Key].Elements = Elements;
  Table[Key].Runs = Runs;
  Computed[Key].push_back(
      {std::move(S), std::move(Ranges), std::move(Element)});
}

void SharedProducts::forget(AtomId Buffer) {
  for (auto &[Key, Alike] : Computed) {
    erase_if(Alike,
             [&](const Entry &Each) { return Each.Spelling.reads(Buffer); });
    if (Alike.empty())
      Table[Key].Runs = 0;
  }
}
