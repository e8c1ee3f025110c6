//===- IndexWholes.cpp - A part is no larger than the whole ---------------===//
//
// A tiled or distributed layout joins some of the digits of an index. The
// result is at most the index, and so cannot wrap. Raising one division at a
// time, from the highest digit down, shows that:
//
//   x/b/p * b + x%b  <=  x/b * b + x%b  <=  x
//
//===----------------------------------------------------------------------===//

#include "chainfold/Algebra/IndexFacts.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxRaises = 12;

/// A polynomial that is at least \p P, and has neither \p Quotient nor its
/// remainder.
std::optional<Polynomial> IndexFacts::raiseDigits(const Polynomial &P,
                                                  AtomId Quotient) {
  const Atom &Own = Atoms[Quotient];
  auto [OfQuotient, Others] = P.divide(Polynomial::atom(Quotient));
  auto [OfRemainder, Rest] = Others.divide(Polynomial::atom(Quotient + 1));
  if (Own.Mode != Rounding::Down || rangeOf(Own.Operand).Low < 0 ||
      rangeOf(OfQuotient).Low < 0 || rangeOf(OfRemainder).Low < 0)
    return std::nullopt;

  // x/d is at most x/e if e <= d, and x%d is at most x%e if d divides e.
  for (AtomId Id : Rest.atoms()) {
    const Atom &Other = Atoms[Id];
    if (!Other.isDivision() || Other.Mode != Own.Mode ||
        Other.Operand != Own.Operand)
      continue;
    AtomId Partner = Id - (Other.Kind == Atom::Remainder);
    if (OfRemainder.isZero() &&
        (Own.Divisor.divide(Other.Divisor).second.isZero() ||
         rangeOf(Own.Divisor - Other.Divisor).Low >= 0))
      return Rest + OfQuotient * Polynomial::atom(Partner);
    if (OfQuotient.isZero() && Id != Partner &&
        Other.Divisor.divide(Own.Divisor).second.isZero())
      return Rest + OfRemainder * Polynomial::atom(Id);
  }

  // a*q + b*r is at most b*x if a <= b*d, and m*d*q at most m*x.
  if (!OfRemainder.isZero())
    return OfQuotient.isZero() ||
                   rangeOf(OfRemainder * Own.Divisor - OfQuotient).Low >= 0
               ? std::optional(Rest + OfRemainder * Own.Operand)
               : std::nullopt;
  auto [Multiple, Extra] = OfQuotient.divide(Own.Divisor);
  return Rest + (Extra.isZero() ? Multiple : OfQuotient) * Own.Operand;
}

bool IndexFacts::proveByWholes(const Polynomial &Goal) {
  auto Height = [&](AtomId Id) {
    const Atom &A = Atoms[Id];
    const Term &Divisor = A.Divisor.terms()[0];
    int Newest = A.Operand.asConstant() ? -1 : A.Operand.terms()[0].Atoms[0];
    return std::tuple(Newest, Divisor.Atoms.size(), Divisor.Coefficient);
  };
  Polynomial Excess = -Goal;
  for (unsigned Raises = 0; Raises < MaxRaises; ++Raises) {
    SmallVector<AtomId, 8> Digits = Excess.atoms();
    erase_if(Digits, [&](AtomId Id) { return !Atoms[Id].isDivision(); });
    stable_sort(Digits,
                [&](AtomId A, AtomId B) { return Height(A) > Height(B); });
    std::optional<Polynomial> Raised;
    for (AtomId Id : Digits)
      if (!Raised && Budget->spend(1 + Excess.size() / 4))
        Raised = raiseDigits(Excess, Id - (Atoms[Id].Kind == Atom::Remainder));
    if (!Raised || Raised->isTooLarge())
      return false;
    if (rangeOf(*Raised).High <= 0)
      return true;
    Excess = std::move(*Raised);
  }
  return false;
}
