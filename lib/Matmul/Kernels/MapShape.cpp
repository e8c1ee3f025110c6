//===- MapShape.cpp - How a statement without sums lies in memory ---------===//

#include "chainfold/Matmul/Kernels/MapShape.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/VectorUtils.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxCellBytes = 16;

static Polynomial strideIn(const Polynomial &P, AtomId Index) {
  return P.divide(Polynomial::atom(Index)).first;
}

/// Orders strides as dense arrays would. An index that does not move comes
/// last.
static std::pair<size_t, Integer> distanceOf(const Access &Place,
                                             AtomId Index) {
  std::pair<size_t, Integer> Largest;
  for (const Term &Each : Place.Address.terms())
    if (Each.mentions(Index))
      Largest =
          std::max(Largest, {Each.Atoms.size(), magnitude(Each.Coefficient)});
  if (Place.Row && Place.Row->mentions(Index))
    return {Monomial::MaxDegree + 1, 0};
  return Largest.first ? Largest : std::pair<size_t, Integer>(SIZE_MAX, 0);
}

static void replaceIndex(Statement &S, AtomId Index, const Polynomial &With) {
  S = substitute(S, [&](AtomId Atom) {
    return Atom == Index ? std::optional(With) : std::nullopt;
  });
}

/// Whether a step of \p Outer is a whole pass of \p Inner wherever they stand.
static bool continues(const Statement &S, const Range &Outer,
                      const Range &Inner) {
  auto BreaksIn = [&](const Polynomial &P) {
    Polynomial Step = strideIn(P, Inner.Index);
    return indicesOf(Step).any() ||
           strideIn(P, Outer.Index) != Step * Inner.End;
  };
  auto Breaks = [&](const Access &Place) {
    return BreaksIn(Place.Address) || BreaksIn(Place.Row.value_or(0));
  };
  return !Breaks(S.Output) && !S.Value.contains([&](const Expr &Part) {
    return Breaks(Part->Place);
  });
}

static bool isTooLarge(const Statement &S) {
  auto Exceeds = [](const Access &Place) {
    return Place.Address.isTooLarge() || Place.Row.value_or(0).isTooLarge();
  };
  return Exceeds(S.Output) || S.Value.contains([&](const Expr &Part) {
    return Exceeds(Part->Place);
  }) || any_of(S.Ranges, [](const Range &Each) {
           return Each.End.isTooLarge();
         });
}

Statement chainfold::normalizeMap(Statement S) {
  if (!all_of(S.Ranges, std::mem_fn(&Range::isRectangular)))
    return S;
  Statement Given = S;
  RangeList Ranges = std::exchange(S.Ranges, {});
  for (Range &Each : Ranges) {
    Polynomial Index = Each.extent() == 1 ? 0 : Polynomial::atom(Each.Index),
               Stride = S.Output.stride(Each.Index);
    bool Falls =
        !Stride.terms().empty() && Stride.terms().front().Coefficient < 0;
    replaceIndex(S, Each.Index,
                 Falls ? Each.End - 1 - Index : Each.Begin + Index);
    Each = {Each.Index, 0, Each.extent()};
  }
  erase_if(Ranges, [](const Range &Each) { return Each.End == 1; });
  stable_sort(Ranges, [&](const Range &A, const Range &B) {
    return distanceOf(S.Output, A.Index) > distanceOf(S.Output, B.Index);
  });
  for (size_t Inner = Ranges.size(); Inner-- > 1;) {
    if (!continues(S, Ranges[Inner - 1], Ranges[Inner]))
      continue;
    replaceIndex(S, Ranges[Inner - 1].Index, 0);
    Ranges[Inner].End = Ranges[Inner].End * Ranges[Inner - 1].End;
    Ranges.erase(Ranges.begin() + Inner - 1);
  }
  S.Ranges = std::move(Ranges);
  return isTooLarge(S) ? Given : S;
}

static bool hasVectorType(ElementType Type) {
  return Type.Bits >= 8 && isPowerOf2_32(Type.Bits);
}

static bool hasVectorForm(const Expr &Part) {
  switch (Part->Kind) {
  case Op::IfZero:
  case Op::IfNotNegative:
    return false;
  case Op::Load:
    return hasVectorType(Part->Type) && Part->Type.Bits <= 64;
  case Op::Position:
    return Part->Type.Bits <= 64 &&
           all_of(Part->Place.Address.terms(), [](const Term &Each) {
             return count_if(Each.Atoms, isIndex) <= 1;
           });
  case Op::Opaque:
    break;
  default:
    return true;
  }
  // LLVM's vectoriser knows the vector libraries, and which operands stay
  // scalar.
  StringRef Name = Part->Name;
  if (Name.starts_with("llvm."))
    return isTriviallyVectorizable(findIntrinsic(Name)) &&
           all_of(Part->Operands, [&](const Expr &Operand) {
             return Operand->Type == Part->Type;
           });
  return any_of(
      seq<unsigned>(1, Instruction::OtherOpsEnd), [&](unsigned Opcode) {
        return Name.split(' ').first == Instruction::getOpcodeName(Opcode);
      });
}

bool MapShape::isUnit(const Access &Place, AtomId Index) const {
  return magnitude(Place.stride(Index).asConstant().value_or(0)) ==
             cellBytes(Place) &&
         !(Place.Row && Place.Row->mentions(Index));
}

const Range &MapShape::rangeOf(AtomId Index) const {
  return *find_if(S.Ranges,
                  [&](const Range &Each) { return Each.Index == Index; });
}

/// The position of the range that steps least far in \p Place.
static size_t nearestIn(const Access &Place, ArrayRef<Range> Ranges) {
  size_t Nearest = Ranges.size() - 1;
  for (size_t Other : reverse(seq(Ranges.size())))
    if (distanceOf(Place, Ranges[Other].Index) <
        distanceOf(Place, Ranges[Nearest].Index))
      Nearest = Other;
  return Nearest;
}

MapShape::MapShape(Statement Normal) : S(std::move(Normal)) {
  for (const Region &Read : readBy(S))
    Reads.push_back(Read.Place);
  bool IsMove = S.Value.is(Op::Load);
  if (Range Inner = S.Ranges.back();
      IsMove && S.Ranges.size() > 1 && hasVectorType(S.Output.Type)) {
    Integer Count = Inner.End.asConstant().value_or(0);
    if (exactLog2(Count) && Count * S.Output.Type.bytes() <= MaxCellBytes &&
        isUnit(S.Output, Inner.Index) && isUnit(Reads[0], Inner.Index) &&
        Reads[0].stride(Inner.Index) == S.Output.stride(Inner.Index)) {
      Cell = Count;
      S.Ranges.pop_back();
      replaceIndex(S, Inner.Index, 0);
      Reads[0] = S.Value->Place;
    }
  }
  S.Value.contains([&](const Expr &Part) {
    Widest = std::max(Widest, Part->Type.bytes() * Cell);
    return false;
  });

  Along = S.Ranges.back().Index;
  for (const Access &Read : Reads) {
    AtomId Nearest = S.Ranges[nearestIn(Read, S.Ranges)].Index;
    bool Crosses = Nearest != Along && Read.indices()[Along];
    if (!Source || (!Across && (Crosses || Read.indices().count() >
                                               Source->indices().count()))) {
      Source = Read;
      Across = Crosses ? std::optional(Nearest) : std::nullopt;
    }
    // Only such a read can be of the element that is written.
    Polynomial Lag = Read.stride(Along) - S.Output.stride(Along);
    IsIdempotent &=
        IsMove || Read.Type.bytes() != S.Output.Type.bytes() ||
        !Read.indices()[Along] || Lag.asConstant().value_or(0) != 0 ||
        (Crosses && isUnit(S.Output, Along) && isUnit(Read, Nearest));
  }
  HasVectors = hasVectorType(S.Output.Type) && isUnit(S.Output, Along) &&
               (IsMove || !S.Value.contains(std::not_fn(hasVectorForm))) &&
               all_of(Reads, [&](const Access &Read) {
                 return !Read.indices()[Along] || isUnit(Read, Along) ||
                        (Across && isUnit(Read, *Across));
               });
}

RangeList MapShape::outerRanges(ArrayRef<AtomId> Taken) const {
  RangeList Left = S.Ranges, Ordered;
  erase_if(Left,
           [&](const Range &Each) { return is_contained(Taken, Each.Index); });
  while (!Left.empty()) {
    size_t Next =
        nearestIn(Source && Ordered.size() % 2 == 0 ? *Source : S.Output, Left);
    Ordered.insert(Ordered.begin(), Left[Next]);
    Left.erase(Left.begin() + Next);
  }
  return Ordered;
}
