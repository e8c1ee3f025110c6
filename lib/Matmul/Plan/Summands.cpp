//===- Summands.cpp - Sums of products and their spellings ----------------===//

#include "chainfold/Matmul/Plan/Summands.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include <array>

using namespace llvm;
using namespace chainfold;

IndexSet Summand::freeIndices() const {
  IndexSet Free;
  for (const Expr &Factor : Factors)
    Free |= Factor->FreeIndices;
  for (const Polynomial &P : Diagonals)
    Free |= indicesOf(P);
  return Free & ~indicesOf(Summed);
}

bool Summand::reads(AtomId Buffer) const {
  return any_of(Factors,
                [&](const Expr &Factor) { return Factor.reads(Buffer); });
}

RangeList chainfold::rangesOf(const RangeList &Ranges, IndexSet Indices) {
  RangeList Kept;
  copy_if(Ranges, std::back_inserter(Kept),
          [&](const Range &Each) { return Indices[Each.Index]; });
  return Kept;
}

RangeList chainfold::concatenate(RangeList Outer, const RangeList &Inner) {
  append_range(Outer, Inner);
  return Outer;
}

bool chainfold::areRectangular(ArrayRef<Range> Ranges) {
  return all_of(Ranges, std::mem_fn(&Range::isRectangular));
}

Summand chainfold::substitute(const Summand &S, Substitution With) {
  Summand New{S.Count, {}, substitute(S.Summed, With)};
  for (const Expr &Factor : S.Factors)
    New.Factors.push_back(substitute(Factor, With));
  for (const Polynomial &P : S.Diagonals)
    New.Diagonals.push_back(P.substitute(With));
  return New;
}

Summand chainfold::operator*(Summand Left, const Summand &Right) {
  Left.Count = int64_t(uint64_t(Left.Count) * Right.Count);
  append_range(Left.Factors, Right.Factors);
  append_range(Left.Summed, Right.Summed);
  append_range(Left.Diagonals, Right.Diagonals);
  return Left;
}

Summand chainfold::convert(Summand S, ElementType To) {
  for (Expr &Factor : S.Factors) {
    bool IsWidened = Factor.is(Op::Convert) && Factor[0]->Type.IsFloat &&
                     Factor[0]->Type.Bits < Factor->Type.Bits;
    Factor = Expr::convert(IsWidened ? Factor[0] : Factor, To, false);
  }
  return S;
}

Summand chainfold::conjugate(Summand S) {
  for (Expr &Factor : S.Factors)
    Factor = Factor.is(Op::Conjugate) ? Factor[0]
                                      : Expr::apply(Op::Conjugate, {Factor});
  return S;
}

Summand chainfold::withoutScalars(Summand S) {
  erase_if(S.Factors,
           [](const Expr &Factor) { return Factor->FreeIndices.none(); });
  return S;
}

Summand chainfold::partOf(const Summand &S, const SmallBitVector &Subset) {
  Summand Part;
  IndexSet Inside, Outside;
  for (auto [Position, Factor] : enumerate(S.Factors)) {
    (Subset[Position] ? Inside : Outside) |= Factor->FreeIndices;
    if (Subset[Position])
      Part.Factors.push_back(Factor);
  }
  Part.Summed = rangesOf(S.Summed, Inside & ~Outside);
  return Part;
}

/// The same in every run, so that the output is.
static uint64_t mix(uint64_t A, uint64_t B = 0) {
  uint64_t Hash = (A ^ (A >> 31)) * 0x9E3779B97F4A7C15 + B + 1;
  Hash = (Hash ^ (Hash >> 29)) * 0xBF58476D1CE4E5B9;
  return Hash ^ (Hash >> 32);
}

namespace {
/// Hashes with a number in place of each index.
struct Colours {
  uint64_t of(const Polynomial &P) const {
    uint64_t Total = 0;
    for (const Term &Each : P.terms()) {
      auto Product = uint64_t(Each.Coefficient);
      for (AtomId Atom : Each.Atoms)
        Product *= mix(isIndex(Atom) ? Indices[Atom] : Atom) | 1;
      Total += Product;
    }
    return Total;
  }
  uint64_t of(const Expr &Value) const {
    uint64_t Hash = mix(mix(uint64_t(Value->Kind), Value->Number),
                        mix(Value->Place.Buffer, of(Value->Place.Address)));
    if (Value->Place.Row)
      Hash = mix(Hash, of(*Value->Place.Row));
    for (const Expr &Operand : Value->Operands)
      Hash = mix(Hash, of(Operand));
    return Hash;
  }
  std::array<uint64_t, FirstSymbol> Indices;
};
} // namespace

uint64_t chainfold::keyOf(const Expr &Factor) { return Colours{}.of(Factor); }

uint64_t chainfold::keyOf(AtomId Index, ArrayRef<Expr> Factors) {
  Colours Marked{};
  Marked.Indices[Index] = 1;
  uint64_t Total = 0;
  for (const Expr &Factor : Factors)
    if (Factor->FreeIndices[Index])
      Total += Marked.of(Factor);
  return mix(Total);
}

uint64_t chainfold::keyOf(const Summand &S) {
  uint64_t Total = 0;
  for (const Expr &Factor : S.Factors)
    Total += keyOf(Factor);
  for (const Range &Each : S.Summed)
    Total += keyOf(Each.Index, S.Factors);
  return Total;
}

/// Colour refinement: an index is known by the factors that it stands in, and
/// those by their other indices.
Summand chainfold::canonicalize(const Summand &S, RangeList &Renamed) {
  Colours Colour;
  std::iota(Colour.Indices.begin(), Colour.Indices.end(), 0);
  RangeList Summed = S.Summed;
  for (const Range &Each : Summed)
    Colour.Indices[Each.Index] = mix(Colour.of(Each.End), 1);
  for (const Range &Each : Renamed)
    Colour.Indices[Each.Index] = mix(Colour.of(Each.End), 2);
  for (size_t Round = 0; Round < std::min<size_t>(S.Factors.size(), 4);
       ++Round) {
    Colours Next = Colour;
    for (const Range &Each : concat<Range>(Summed, Renamed)) {
      uint64_t Own = std::exchange(Colour.Indices[Each.Index], ~uint64_t(0));
      for (const Expr &Factor : S.Factors)
        if (Factor->FreeIndices[Each.Index])
          Next.Indices[Each.Index] += Colour.of(Factor);
      Colour.Indices[Each.Index] = Own;
    }
    Colour = Next;
  }
  auto ByColour = [&](const Range &A, const Range &B) {
    return Colour.Indices[A.Index] < Colour.Indices[B.Index];
  };
  stable_sort(Summed, ByColour);
  stable_sort(Renamed, ByColour);

  IndexSupply Fresh;
  Fresh.reserve(S.freeIndices() & ~indicesOf(Renamed));
  for (const Expr &Factor : S.Factors)
    Fresh.reserveBound(Factor);
  std::array<AtomId, FirstSymbol> Names;
  std::iota(Names.begin(), Names.end(), 0);
  for (const Range &Each : concat<Range>(Renamed, Summed))
    Names[Each.Index] = Fresh.take();
  Summand New =
      substitute({S.Count, S.Factors, Summed, S.Diagonals}, [&](AtomId Atom) {
        return isIndex(Atom) ? std::optional(Polynomial::atom(Names[Atom]))
                             : std::nullopt;
      });
  std::iota(Colour.Indices.begin(), Colour.Indices.end(), 0);
  stable_sort(New.Factors, [&](const Expr &A, const Expr &B) {
    return Colour.of(A) < Colour.of(B);
  });
  for (Polynomial &P : New.Diagonals)
    if (!P.terms().empty() && P.terms().front().Coefficient < 0)
      P = -P;
  return New;
}

void chainfold::combine(Summands &Terms, bool MayCancel) {
  if (Terms.size() < 2)
    return;
  Summands Kept, Spellings;
  for (Summand &Each : Terms) {
    RangeList None;
    Summand Spelling = canonicalize(Each, None);
    size_t Like =
        find_if(Spellings,
                [&](const Summand &Other) {
                  return Other.isLike(Spelling) &&
                         (MayCancel || (Other.Count < 0) == (Each.Count < 0));
                }) -
        Spellings.begin();
    if (Like < Kept.size()) {
      Kept[Like].Count = int64_t(uint64_t(Kept[Like].Count) + Each.Count);
      continue;
    }
    Kept.push_back(std::move(Each));
    Spellings.push_back(std::move(Spelling));
  }
  erase_if(Kept, [](const Summand &Each) { return !Each.Count; });
  Terms = std::move(Kept);
}
