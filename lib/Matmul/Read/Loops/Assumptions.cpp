//===- Assumptions.cpp - What a reading relies on -------------------------===//
//
// Claims are decided by intervals, and by Fourier-Motzkin elimination in which
// each product of atoms is an unknown of its own.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/Assumptions.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static constexpr size_t MaxInequalities = 160, MaxCorners = 16;
/// Facts with larger constants only rule out overflow.
static constexpr Integer MaxUsefulConstant = powerOfTwo(30);

static bool isInfeasible(ArrayRef<Polynomial> Given) {
  std::vector<Polynomial> Rows;
  bool IsFalse = false;
  auto Add = [&](const Polynomial &Loose) {
    Polynomial P = Loose.tightened();
    if (std::optional<Integer> Constant = P.asConstant())
      IsFalse |= *Constant < 0;
    else if (!P.isTooLarge() && Rows.size() < MaxInequalities &&
             !is_contained(Rows, P))
      Rows.push_back(std::move(P));
  };
  for_each(Given, Add);
  // Terms are ordered, so the greatest product leads each row that has it.
  auto Lead = [](const Polynomial &P) -> const Term & { return P.terms()[0]; };
  while (!IsFalse && !Rows.empty()) {
    Monomial Unknown = Lead(Rows.front()).Atoms;
    for (const Polynomial &P : Rows)
      Unknown = std::max(Unknown, Lead(P).Atoms);
    std::vector<Polynomial> Lower, Upper;
    for (Polynomial &P : std::exchange(Rows, {}))
      (!(Lead(P).Atoms == Unknown) ? Rows
       : Lead(P).Coefficient > 0   ? Lower
                                   : Upper)
          .push_back(std::move(P));
    for (const Polynomial &L : Lower)
      for (const Polynomial &U : Upper)
        Add(Polynomial::addMultiple(L * -Lead(U).Coefficient,
                                    {Lead(L).Coefficient, {}}, U));
  }
  return IsFalse;
}

bool Assumptions::refutes(std::vector<Polynomial> Rows,
                          ArrayRef<Range> Ranges) const {
  for (const Range &Each : Ranges) {
    Rows.push_back(Polynomial::atom(Each.Index) - Each.Begin);
    Rows.push_back(Each.End - 1 - Polynomial::atom(Each.Index));
  }
  for (const Polynomial &P : concat<const Polynomial>(Known, Holds.NotNegative))
    if (magnitude(P.constantTerm()) < MaxUsefulConstant)
      Rows.push_back(P);
  for (const Polynomial &P : Holds.Zero)
    Rows.insert(Rows.end(), {P, -P});
  return isInfeasible(Rows);
}

Integer Assumptions::least(const Polynomial &P, const Intervals &Within) {
  if (P.isTooLarge())
    return -Unbounded;
  Integer Total = 0;
  for (const Term &Each : P.terms()) {
    Interval Values{Each.Coefficient, Each.Coefficient};
    for (AtomId Atom : Each.Atoms) {
      auto Found = Within.find(Atom);
      if (Found == Within.end())
        return -Unbounded;
      auto [Low, High] = Found->second;
      Values = std::minmax({saturatingProduct(Values.first, Low),
                            saturatingProduct(Values.first, High),
                            saturatingProduct(Values.second, Low),
                            saturatingProduct(Values.second, High)});
    }
    Total = std::min(Total + Values.first, Unbounded);
    if (Values.first <= -Unbounded || Total <= -Unbounded)
      return -Unbounded;
  }
  return Total;
}

/// Whether \p P is a constant plus a multiple of one symbol.
static bool boundsOneSymbol(const Polynomial &P) {
  return P.size() == 1U + (P.constantTerm() != 0) &&
         P.terms()[0].Atoms.size() == 1;
}

Assumptions::Intervals Assumptions::narrowedBounds() const {
  Intervals Narrowed = Bounds;
  for (const Polynomial &P : Holds.NotNegative) {
    auto Found = boundsOneSymbol(P) ? Narrowed.find(P.terms()[0].Atoms[0])
                                    : Narrowed.end();
    if (Found == Narrowed.end())
      continue;
    auto &[Low, High] = Found->second;
    if (P.terms()[0].Coefficient > 0)
      Low = std::max(Low, -P.tightened().constantTerm());
    else
      High = std::min(High, P.tightened().constantTerm());
  }
  return Narrowed;
}

SmallVector<Polynomial, 2> Assumptions::leastOver(const Polynomial &P,
                                                  const Range &Over) const {
  if (!P.mentions(Over.Index))
    return {P};
  auto [Stride, Rest] = P.divide(Polynomial::atom(Over.Index));
  if (Stride.mentions(Over.Index))
    return {Polynomial::tooLarge()};
  Polynomial First = Rest + Stride * Over.Begin,
             Last = Rest + Stride * (Over.End - 1);
  Intervals Narrowed = Stride.asConstant() ? Intervals() : narrowedBounds();
  if (least(Stride, Narrowed) >= 0)
    return {First};
  if (least(-Stride, Narrowed) >= 0)
    return {Last};
  return {First, Last};
}

SmallVector<Polynomial, 2>
Assumptions::leastWithin(const Polynomial &P, ArrayRef<Range> Ranges) const {
  SmallVector<Polynomial, 2> Corners{P};
  for (const Range &Each : reverse(Ranges)) {
    for (const Polynomial &Corner : std::exchange(Corners, {}))
      append_range(Corners, leastOver(Corner, Each));
    if (Corners.size() > MaxCorners)
      return {Polynomial::tooLarge()};
  }
  return Corners;
}

bool Assumptions::proves(const Polynomial &P, ArrayRef<Range> Ranges) const {
  if (std::optional<Integer> Constant = P.asConstant())
    return *Constant >= 0;
  if (P.isTooLarge())
    return false;
  Intervals Narrowed = narrowedBounds();
  return all_of(leastWithin(P, Ranges),
                [&](const Polynomial &Corner) {
                  return least(Corner, Narrowed) >= 0;
                }) ||
         refutes({-P - 1}, Ranges);
}

bool Assumptions::add(const Polynomial &P, ArrayRef<Range> Ranges,
                      const std::vector<Polynomial> &Expected) {
  if (!Ranges.empty() && proves(P, Ranges))
    return true;
  std::vector<Polynomial> New;
  for (const Polynomial &Corner : leastWithin(P, Ranges)) {
    if (Corner.isTooLarge() || indicesOf(Corner).any())
      return false;
    if (least(Corner, Bounds) < 0 &&
        !is_contained(Holds.NotNegative, Corner.tightened()))
      New.push_back(Corner.tightened());
  }
  if (New.empty())
    return true;
  std::vector<Polynomial> Together = New;
  append_range(Together, Expected);
  if (refutes(std::move(Together)))
    return false;
  append_range(Holds.NotNegative, New);
  return true;
}

bool Assumptions::require(const Polynomial &P, ArrayRef<Range> Ranges) {
  return add(P, Ranges, {});
}

bool Assumptions::guess(const Polynomial &P, ArrayRef<Range> Ranges) {
  std::vector<Polynomial> Expected;
  for (const Range &Each : Ranges)
    if (Each.isRectangular() && !refutes({Each.extent() - 2}))
      Expected.push_back(Each.extent() - 2);
  return add(P, Ranges, Expected);
}

bool Assumptions::requireZero(const Polynomial &P) {
  if (P.isTooLarge() || indicesOf(P).any() || refutes({P, -P}))
    return false;
  if (!P.isZero())
    Holds.Zero.push_back(P);
  return true;
}

Conditions Assumptions::conditions() const {
  Conditions Needed = Holds;
  Intervals Narrowed = narrowedBounds();
  erase_if(Needed.NotNegative, [&](const Polynomial &P) {
    return !boundsOneSymbol(P) && least(P, Narrowed) >= 0;
  });
  // A test at run time has 64 bits, and fails if they overflow.
  for (Polynomial &P : Needed.NotNegative)
    if (P.constantTerm() > powerOfTwo(62))
      P += powerOfTwo(62) - P.constantTerm();
  return Needed;
}
