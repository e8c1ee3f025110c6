//===- Regions.cpp - How two regions of one buffer lie --------------------===//

#include "chainfold/Matmul/Link/Regions.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

namespace {
struct Dimension {
  Range Over;
  /// Positive. The elements go backwards if Sign is -1.
  Polynomial Stride;
  Integer Sign;
  size_t Position;
};
} // namespace

/// Those that move the access, the largest stride first.
static SmallVector<Dimension, 4> dimensionsOf(const Region &Elements) {
  SmallVector<Dimension, 4> Found;
  for (auto [Position, Each] : enumerate(Elements.Ranges)) {
    Polynomial Stride = Elements.Place.stride(Each.Index);
    if (Stride.terms().empty())
      continue;
    Integer Sign = Stride.terms().front().Coefficient < 0 ? -1 : 1;
    Found.push_back({Each, Stride * Sign, Sign, Position});
  }
  stable_sort(Found, [](const Dimension &A, const Dimension &B) {
    return strideRank(A.Stride) > strideRank(B.Stride);
  });
  return Found;
}

static std::optional<Conditions> ifPlausible(Conditions Tests, const Region &A,
                                             const Region &B) {
  if (!isPlausible(Tests))
    return std::nullopt;
  append_range(Tests.NotNegative, stridingSymbols(A));
  append_range(Tests.NotNegative, stridingSymbols(B));
  Tests.simplify();
  return Tests;
}

/// Like boundsOf, but exact for a stride such as n - 1, whose sign it adds to
/// \p Holds.
static std::pair<Polynomial, Polynomial>
tightBoundsOf(Polynomial P, ArrayRef<Range> Ranges, Conditions &Holds) {
  Polynomial Least, Greatest;
  for (const Dimension &Each : dimensionsOf({{0, P, {}}, Ranges})) {
    if (!Each.Over.isRectangular() ||
        (!Each.Stride.countSubtracted() && Each.Stride.constantTerm() >= 0))
      continue;
    Holds.NotNegative.push_back(Each.Stride);
    Polynomial Step = Each.Stride * Each.Sign;
    (Each.Sign > 0 ? Least : Greatest) += Step * Each.Over.Begin;
    (Each.Sign > 0 ? Greatest : Least) += Step * (Each.Over.End - 1);
    P += -Step * Polynomial::atom(Each.Over.Index);
  }
  auto [Lower, Upper] = boundsOf(P, Ranges);
  return {Least + Lower, Greatest + Upper};
}

/// The first byte, and the one after the last.
static std::pair<Polynomial, Polynomial> bytesOf(const Region &Elements) {
  auto [Begin, Last] = boundsOf(Elements.Place.Address, Elements.Ranges);
  return {Begin, Last + Elements.Place.Type.bytes()};
}

std::optional<Conditions> chainfold::whenApart(const Region &A,
                                               const Region &B) {
  if (A.Place.Row || B.Place.Row)
    return std::nullopt;
  auto [Begin, End] = bytesOf(A);
  auto [OtherBegin, OtherEnd] = bytesOf(B);
  for (const Polynomial &Gap : {OtherBegin - End, Begin - OtherEnd})
    if (std::optional<Conditions> Tests =
            ifPlausible({{Gap}, {}, {}, {}, {}}, A, B))
      return Tests;
  return std::nullopt;
}

/// Takes the multiples of \p Stride out of \p Rest.
static Polynomial takeMultiples(Polynomial &Rest, const Polynomial &Stride) {
  Polynomial Quotient;
  std::optional<Integer> Bytes = Stride.asConstant();
  if (!Bytes) {
    std::tie(Quotient, Rest) = Rest.divide(Stride);
    // A reversed dimension starts at n*m - m, which has no whole n*m.
    Polynomial Start = Rest.substitute(
        [](AtomId Atom) { return Polynomial(isIndex(Atom) ? 0 : 100); });
    if (Start.constantTerm() < 0 && Quotient.constantTerm() > 0) {
      Quotient += -1;
      Rest += Stride;
    }
    return Quotient;
  }
  for (const Term &Each : Rest.terms())
    Quotient += Term{Each.isConstant() ? floorQuotient(Each.Coefficient, *Bytes)
                                       : Each.Coefficient / *Bytes,
                     Each.Atoms};
  Rest = Rest - Quotient * Stride;
  return Quotient;
}

/// Solves for \p Whole's indices, with no regard to their ranges.
static std::optional<Subscripts> solve(const Polynomial &Address,
                                       const Region &Whole) {
  Subscripts Found{SmallVector<Polynomial, 4>(Whole.Ranges.size()), {}};
  SmallVector<Dimension, 4> Dimensions = dimensionsOf(Whole);
  // Counting from the lowest element, no digit is negative.
  Polynomial Lowest = Whole.Place.Address;
  for (const Dimension &Each : Dimensions) {
    Polynomial First =
        Each.Sign < 0 && Each.Over.isRectangular() ? Each.Over.End - 1 : 0;
    Found.Values[Each.Position] = First;
    Lowest +=
        Each.Stride * Each.Sign * (First - Polynomial::atom(Each.Over.Index));
  }
  Polynomial Rest = Address - Lowest;
  for (const Dimension &Each : Dimensions)
    Found.Values[Each.Position] += takeMultiples(Rest, Each.Stride) * Each.Sign;
  if (Rest.isTooLarge() || indicesOf(Rest).any() ||
      Rest.asConstant().value_or(0) != 0)
    return std::nullopt;
  if (!Rest.isZero())
    Found.Holds.Zero.push_back(Rest);
  return Found;
}

/// \p Part's address with \p Whole's strides, if the two may be the same.
static std::optional<Polynomial>
alignStrides(const Region &Part, const Region &Whole, Conditions &Holds) {
  SmallVector<Dimension, 4> Own = dimensionsOf(Part),
                            Others = dimensionsOf(Whole);
  if (Own.size() > Others.size())
    return std::nullopt;
  Polynomial Address = Part.Place.Address;
  for (auto [Mine, Theirs] : zip(Own, Others)) {
    Polynomial Difference = Theirs.Stride - Mine.Stride;
    Holds.Zero.push_back(Difference);
    Address += Difference * Mine.Sign * Polynomial::atom(Mine.Over.Index);
  }
  return Address;
}

std::optional<Subscripts> chainfold::locate(const Region &Part,
                                            const Region &Whole) {
  if (Part.Place.Type != Whole.Place.Type ||
      Part.Place.Row != Whole.Place.Row || Whole.IsPartial)
    return std::nullopt;
  if (Part.Place == Whole.Place && all_of(Whole.Ranges, [&](const Range &Each) {
        return is_contained(Part.Ranges, Each);
      })) {
    Subscripts Same;
    for (const Range &Each : Whole.Ranges)
      Same.Values.push_back(Polynomial::atom(Each.Index));
    return Same;
  }
  for (bool Aligns : {false, true}) {
    Conditions Tests;
    std::optional<Polynomial> Address =
        Aligns ? alignStrides(Part, Whole, Tests) : Part.Place.Address;
    std::optional<Subscripts> Found =
        Address && !Part.Place.Row ? solve(*Address, Whole) : std::nullopt;
    if (!Found)
      continue;
    Tests.append(Found->Holds);
    auto Solved = [&](AtomId Atom) -> std::optional<Polynomial> {
      for (auto [Each, Value] : zip(Whole.Ranges, Found->Values))
        if (Each.Index == Atom)
          return Value;
      return std::nullopt;
    };
    for (auto [Each, Value] : zip(Whole.Ranges, Found->Values))
      for (const Polynomial &Margin :
           {Value - Each.Begin.substitute(Solved),
            Each.End.substitute(Solved) - 1 - Value}) {
        Polynomial Least = tightBoundsOf(Margin, Part.Ranges, Tests).first;
        Tests.NotNegative.push_back(Least);
      }
    if (std::optional<Conditions> Holds = ifPlausible(Tests, Part, Whole))
      return Subscripts{Found->Values, *Holds};
  }
  return std::nullopt;
}

/// Adds what shows that \p Dimensions leave no gaps, and returns their bytes.
static Polynomial denseBytes(ArrayRef<Dimension> Dimensions, Polynomial Bytes,
                             Conditions &Holds) {
  for (const Dimension &Each : reverse(Dimensions)) {
    Holds.Zero.push_back(Each.Over.isRectangular() ? Each.Stride - Bytes
                                                   : Polynomial::tooLarge());
    Bytes = Each.Stride * Each.Over.extent();
  }
  return Bytes;
}

std::optional<Conditions> chainfold::whenCovered(const Region &Part,
                                                 const Region &Whole) {
  if (std::optional<Subscripts> Found = locate(Part, Whole))
    return Found->Holds;
  if (Part.Place.Row || Whole.Place.Row || Whole.IsPartial ||
      !all_of(Whole.Ranges, std::mem_fn(&Range::isRectangular)))
    return std::nullopt;
  Conditions Tests;
  denseBytes(dimensionsOf(Whole), Whole.Place.Type.bytes(), Tests);
  auto [Begin, Last] = tightBoundsOf(Part.Place.Address, Part.Ranges, Tests);
  auto [Floor, Top] = tightBoundsOf(Whole.Place.Address, Whole.Ranges, Tests);
  Tests.NotNegative.push_back(Begin - Floor);
  Tests.NotNegative.push_back(Top + Whole.Place.Type.bytes() - Last -
                              Part.Place.Type.bytes());
  return ifPlausible(Tests, Part, Whole);
}

/// Replaces the range \p Old with Outer * Inner + a new index below Inner.
static bool split(Statement &S, const Range &Old, const Polynomial &Outer,
                  const Polynomial &Inner) {
  IndexSupply Fresh(S);
  Range Digit{Fresh.take(), 0, Inner};
  Polynomial Value =
      Polynomial::atom(Old.Index) * Inner + Polynomial::atom(Digit.Index);
  auto With = [&](AtomId Atom) {
    return Atom == Old.Index ? std::optional(Value) : std::nullopt;
  };
  auto Split = [&](RangeList &Ranges) {
    auto Found = find(Ranges, Old);
    if (Found == Ranges.end())
      return false;
    for (Range &Later : make_range(Found + 1, Ranges.end()))
      Later = {Later.Index, Later.Begin.substitute(With),
               Later.End.substitute(With)};
    Found->End = Outer;
    Ranges.insert(Found + 1, Digit);
    return true;
  };
  if (Fresh.isExhausted() || S.Ranges.size() >= MaxRank)
    return false;
  if (Split(S.Ranges)) {
    S.Output = substitute(S.Output, With);
    S.Value = substitute(S.Value, Old.Index, Value);
    return true;
  }
  S.Value = S.Value.transform([&](const Expr &Part) {
    RangeList Ranges = Part->Ranges;
    return Split(Ranges) ? Expr::sum(Ranges, Part[0],
                                     substitute(Part[1], Old.Index, Value))
                         : Part;
  });
  return true;
}

/// A plain copy moves elements of any type.
static bool retype(Statement &Copy, const Region &Whole, Conditions &Holds) {
  ElementType Old = Copy.Output.Type, New = Whole.Place.Type;
  if (!Copy.Value.is(Op::Load) || Copy.Ranges.size() != 1 || Copy.Output.Row ||
      Copy.Value->Place.Row)
    return false;
  Range &Over = Copy.Ranges.front();
  Access Source = Copy.Value->Place;
  if (Source.stride(Over.Index) != Old.bytes() ||
      Copy.Output.stride(Over.Index) != Old.bytes())
    return false;
  auto [Count, Rest] = (Over.End * Old.bytes()).divide(New.bytes());
  if (!Rest.isZero()) {
    Conditions Tests;
    Polynomial Bytes = denseBytes(dimensionsOf(Whole), New.bytes(), Tests);
    Tests.Zero.push_back(Bytes - Over.End * Old.bytes());
    std::tie(Count, Rest) = Bytes.divide(New.bytes());
    if (!Rest.isZero() || !isPlausible(Tests))
      return false;
    Holds.append(Tests);
  }
  Over.End = Count;
  for (Access *Place : {&Source, &Copy.Output}) {
    Place->Address +=
        Polynomial::atom(Over.Index) * (Integer(New.bytes()) - Old.bytes());
    Place->Type = New;
  }
  Copy.Value = Expr::load(Source);
  return true;
}

bool chainfold::reshape(Statement &Reader, const Region &Read,
                        const Region &Whole, Conditions &Holds) {
  if (Read.Place.Type != Whole.Place.Type)
    return retype(Reader, Whole, Holds);
  SmallVector<Dimension, 4> Own = dimensionsOf(Read),
                            Others = dimensionsOf(Whole);
  for (const Dimension &Mine : Own)
    for (auto [Rank, Theirs] : drop_begin(enumerate(Others), !Others.empty())) {
      const Dimension &Next = Others[Rank - 1];
      // How far the index goes before it reaches the next dimension.
      auto [Inner, Odd] = Next.Stride.divide(Mine.Stride);
      if (!Mine.Over.isRectangular() || !Mine.Over.Begin.isZero() ||
          !Theirs.Over.isRectangular() || !Odd.isZero() || Inner == 1 ||
          Theirs.Stride * Theirs.Over.extent() != Next.Stride)
        continue;
      auto [Outer, Rest] = Mine.Over.End.divide(Inner);
      if (Rest.isZero() && Outer != 1)
        return split(Reader, Mine.Over, Outer, Inner);
      // Only the value of a flat index's extent can show that it takes them
      // all.
      if (Rest.isZero() || Own.size() >= Others.size() ||
          Mine.Over.End.asConstant() ||
          any_of(Own, [&](const Dimension &Other) {
            return Other.Stride == Next.Stride;
          }))
        continue;
      Conditions Tests;
      size_t Top = 0;
      for (const Dimension &Other : Own)
        if (strideRank(Other.Stride) > strideRank(Mine.Stride))
          Top = std::max<size_t>(
              Top, count_if(Others, [&](const Dimension &Each) {
                return strideRank(Each.Stride) >= strideRank(Other.Stride);
              }));
      if (Top >= Rank)
        continue;
      std::tie(Outer, Rest) =
          denseBytes(ArrayRef(Others).slice(Top, Rank - Top), Next.Stride,
                     Tests)
              .divide(Next.Stride);
      Tests.Zero.push_back(Outer * Inner - Mine.Over.End);
      if (!Rest.isZero() || !isPlausible(Tests))
        continue;
      Holds.append(Tests);
      return split(Reader, Mine.Over, Outer, Inner);
    }
  return false;
}
