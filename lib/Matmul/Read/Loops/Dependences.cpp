//===- Dependences.cpp - Which accesses reach the same elements -----------===//
//
// An address is split into subscripts by dividing it by its strides, the
// largest first. If what is left is smaller than the stride, two addresses are
// equal only where their quotients are. That leaves linear equations.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static bool isNegative(const Polynomial &P) {
  return !P.terms().empty() && P.terms().front().Coefficient < 0;
}

bool chainfold::isLargerStride(const Polynomial &A, const Polynomial &B) {
  auto Size = [](const Polynomial &Stride) {
    std::pair<size_t, Integer> Largest;
    for (const Term &Each : Stride.terms())
      Largest =
          std::max(Largest, {Each.Atoms.size(), magnitude(Each.Coefficient)});
    return Largest;
  };
  return Size(A) > Size(B);
}

/// The quotient and the remainder, with a constant rounded to the nearest
/// multiple or down.
static std::pair<Polynomial, Polynomial>
split(const Polynomial &P, const Polynomial &Stride, bool ToNearest) {
  auto [Quotient, Rest] = P.divide(Stride);
  std::optional<Integer> Size = Stride.asConstant();
  if (!Size || *Size <= 0)
    return {Quotient, Rest};
  Integer More =
      floorQuotient(Rest.constantTerm() + (ToNearest ? *Size / 2 : 0), *Size);
  return {Quotient + More, Rest - More * *Size};
}

bool chainfold::mayMeet(const Region &First, const Region &Second,
                        ArrayRef<Range> Around, Iterations When,
                        Assumptions &Assumed) {
  // Only the rows that are written are tested to be distinct.
  if ((First.Place.Row || Second.Place.Row) &&
      !(First.Place == Second.Place && First.Ranges == Second.Ranges))
    return true;
  RangeList Own =
      join(Around.take_back(When == Iterations::Successive), Second.Ranges);
  if (Own.size() > FirstSymbol - FirstOtherIndex)
    return true;
  auto Rename = [&](AtomId Atom) -> std::optional<Polynomial> {
    for (auto [Depth, Each] : enumerate(Own))
      if (Each.Index == Atom)
        return Polynomial::atom(FirstOtherIndex + Depth);
    return std::nullopt;
  };
  RangeList All = join(join(Around, First.Ranges), substitute(Own, Rename));
  Access Other = substitute(Second.Place, Rename);

  std::vector<Polynomial> Rows;
  if (When == Iterations::Successive)
    Rows.push_back(Polynomial::atom(FirstOtherIndex) - 1 -
                   Polynomial::atom(Around.back().Index));
  if (Other.Row)
    Rows.insert(Rows.end(),
                {*First.Place.Row - *Other.Row, *Other.Row - *First.Place.Row});
  // They share a byte if -FirstBytes < Distance < SecondBytes.
  Integer FirstBytes = First.Place.Type.bytes(),
          SecondBytes = Other.Type.bytes();
  Polynomial Mine = First.Place.Address, Theirs = Other.Address,
             Distance = Mine - Theirs;
  auto IsRefuted = [&] {
    std::vector<Polynomial> Meeting = Rows;
    Meeting.push_back(Distance + FirstBytes - 1);
    Meeting.push_back(SecondBytes - 1 - Distance);
    return Assumed.refutes(std::move(Meeting), All);
  };
  if (IsRefuted())
    return false;

  SmallVector<Polynomial, 4> Strides;
  for (const Range &Each : All) {
    Polynomial Stride = strideOf(First.Place.Address, Each.Index);
    if (Stride.isZero())
      Stride = Other.stride(Each.Index);
    if (isNegative(Stride))
      Stride = -Stride;
    if (!Stride.isZero() && !is_contained(Strides, Stride))
      Strides.push_back(Stride);
  }
  stable_sort(Strides, isLargerStride);
  size_t Before = Assumed.Holds.NotNegative.size();
  for (const Polynomial &Stride : Strides) {
    // An index that both share may stand in different subscripts.
    auto [MyRow, MyRest] = split(Mine, Stride, /*ToNearest=*/true);
    auto [TheirRow, TheirRest] = split(Theirs, Stride, /*ToNearest=*/true);
    auto [Carry, Rest] = split(MyRest - TheirRest, Stride, /*ToNearest=*/true);
    Polynomial Quotient = MyRow - TheirRow + Carry;
    // The last element of a row looks like one before the next.
    if (!Quotient.isZero() && !Stride.asConstant() &&
        Assumed.proves(-Rest - FirstBytes, All) &&
        !Assumed.proves(Stride - SecondBytes + Rest, All) &&
        Assumed.proves(Stride + Rest, All)) {
      Quotient += -1;
      Rest += Stride;
    }
    size_t Kept = Assumed.Holds.NotNegative.size();
    if (Quotient.isZero() ||
        !Assumed.guess(Stride - std::max(FirstBytes, SecondBytes), All) ||
        !Assumed.guess(Stride - FirstBytes - Rest, All) ||
        !Assumed.guess(Stride - SecondBytes + Rest, All)) {
      Assumed.Holds.NotNegative.resize(Kept);
      continue;
    }
    Rows.insert(Rows.end(), {Quotient, -Quotient});
    Distance = Rest;
    Theirs = TheirRest;
    Mine = Theirs + Rest;
    if (IsRefuted())
      return false;
  }
  Assumed.Holds.NotNegative.resize(Before);
  return true;
}

std::optional<std::vector<Polynomial>>
chainfold::locate(const Region &Inner, const Statement &Writer,
                  ArrayRef<Range> Around, Assumptions &Assumed,
                  bool MayAssume) {
  const Access &Written = Writer.Output;
  if (Inner.Place.Buffer != Written.Buffer ||
      Inner.Place.Type != Written.Type ||
      Inner.Place.Row.has_value() != Written.Row.has_value())
    return std::nullopt;
  auto InRow = [&](AtomId Index) {
    return Written.Row && Written.Row->mentions(Index);
  };
  auto StrideAt = [&](unsigned Depth) {
    AtomId Index = Writer.Ranges[Depth].Index;
    return strideOf(InRow(Index) ? *Written.Row : Written.Address, Index);
  };
  auto Order = to_vector(seq<unsigned>(Writer.Ranges.size()));
  stable_sort(Order, [&](unsigned A, unsigned B) {
    return isLargerStride(StrideAt(A), StrideAt(B));
  });

  std::vector<Polynomial> Found(Order.size());
  auto At = [&](AtomId Atom) -> std::optional<Polynomial> {
    for (auto [Each, Position] : zip(Writer.Ranges, Found))
      if (Each.Index == Atom)
        return Position;
    return std::nullopt;
  };
  for (unsigned Depth : Order) {
    if (StrideAt(Depth).terms().empty())
      return std::nullopt;
    Access Reached = substitute(Written, At);
    Found[Depth] = split(InRow(Writer.Ranges[Depth].Index)
                             ? *Inner.Place.Row - *Reached.Row
                             : Inner.Place.Address - Reached.Address,
                         StrideAt(Depth), /*ToNearest=*/false)
                       .first;
  }
  if (!(substitute(Written, At) == Inner.Place))
    return std::nullopt;

  RangeList All = join(Around, Inner.Ranges);
  size_t Before = Assumed.Holds.NotNegative.size();
  for (auto [Each, Position] : zip(Writer.Ranges, Found)) {
    for (const Polynomial &Margin : {Position - Each.Begin.substitute(At),
                                     Each.End.substitute(At) - 1 - Position}) {
      if (MayAssume ? Assumed.guess(Margin, All) : Assumed.proves(Margin, All))
        continue;
      Assumed.Holds.NotNegative.resize(Before);
      return std::nullopt;
    }
  }
  return Found;
}

bool chainfold::guessDistinct(const Region &Elements, ArrayRef<Range> Around,
                              Assumptions &Assumed) {
  if (Elements.Ranges.empty())
    return true;
  RangeList All = join(Around, Elements.Ranges);
  Conditions Tests = whenDistinct(Elements);
  append_range(Tests.NotNegative, stridingSymbols(Elements));
  return Tests.Zero.empty() &&
         all_of(Tests.NotNegative,
                [&](const Polynomial &P) { return Assumed.guess(P, All); });
}
