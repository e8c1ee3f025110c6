//===- IndexDivision.cpp - Dividing index polynomials ---------------------===//

#include "chainfold/Algebra/IndexAlgebra.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

/// The steps that one division is charged, besides its proofs.
static constexpr unsigned DivisionSteps = 8;

/// The digits of a number share its sign, so try both signs of that number.
bool IndexAlgebra::haveSameSign(const Polynomial &A, const Polynomial &B) {
  if (isNonNegative(A) && isNonNegative(B))
    return true;
  const Polynomial *Source = nullptr;
  for (AtomId Id : B.atoms())
    for (const Atom *Digit = &atom(Id);
         Digit && Digit->Mode == Rounding::TowardZero; Digit = asAtom(*Source))
      Source = &Digit->Operand;
  if (!Source || !budget().spend(2 * atomCount()))
    return false;
  return all_of(ArrayRef<Integer>{1, -1}, [&](Integer Sign) {
    IndexFacts Case = *this;
    Case.assumeNonNegative(Sign * *Source);
    return Case.isNonNegative(Sign * A) && Case.isNonNegative(Sign * B);
  });
}

void IndexAlgebra::settle(Split &Parts, const Polynomial &Divisor,
                          Rounding Mode) {
  if (Mode == Rounding::TowardZero) {
    Parts.IsSettled =
        Parts.Rest.isZero() ||
        (isPositive(Divisor - Parts.Rest) && isPositive(Divisor + Parts.Rest));
    return;
  }

  // The one quotient that Rest could have. A reversed digit, n - 1 - j, leaves
  // a negative rest.
  Interval Range = rangeOf(Parts.Rest);
  Integer Carry = Range.High < 0 ? -1 : 0;
  if (std::optional<Integer> Constant = Divisor.asConstant();
      Constant && *Constant > 0 && Range.High - Range.Low < *Constant)
    Carry = floorQuotient(Range.Low, *Constant);
  Polynomial Rest = Parts.Rest - Carry * Divisor;
  if (isPositive(Divisor - Rest) && isNonNegative(Rest))
    Parts = {Parts.Whole + Carry, Rest, true};
}

/// (d*q + r)/d is q + r/d. When rounding toward zero, that needs r to have the
/// sign of the whole: (4*-1 + 1)/4 is 0.
IndexAlgebra::Split IndexAlgebra::split(const Polynomial &Dividend,
                                        const Polynomial &Divisor,
                                        Rounding Mode) {
  Split Parts;
  std::tie(Parts.Whole, Parts.Rest) = Dividend.divide(Divisor);
  if (Mode == Rounding::TowardZero && !Parts.Whole.isZero() &&
      !Parts.Rest.isZero() && !haveSameSign(Dividend, Parts.Rest))
    Parts = {0, Dividend};
  settle(Parts, Divisor, Mode);
  // Dividing by a sum can leave more terms than it removes.
  if (!Parts.IsSettled && !Parts.Whole.isZero() &&
      Parts.Rest.size() >= Dividend.size()) {
    Parts = {0, Dividend};
    settle(Parts, Divisor, Mode);
  }
  return Parts;
}

/// x % (a*d) / d is x / d % a, and x % (a*d) % d is x % d.
std::optional<Division>
IndexAlgebra::divideRemainder(const Polynomial &Dividend,
                              const Polynomial &Divisor, Rounding Mode) {
  const Atom *Outer = asAtom(Dividend);
  if (!Outer || Outer->Kind != Atom::Remainder)
    return std::nullopt;
  auto [Digits, Rest] = Outer->Divisor.divide(Divisor);
  if (!Rest.isZero())
    return std::nullopt;
  if (Outer->Mode != Mode) {
    if (!isNonNegative(Outer->Operand))
      return std::nullopt;
    Mode = Rounding::TowardZero;
  }
  Division Low = divide(Outer->Operand, Divisor, Mode);
  return Division{divide(Low.Quotient, Digits, Mode).Remainder, Low.Remainder};
}

/// x / (f*d) is x / f / d, which helps if x / f needs no new division.
std::optional<Division>
IndexAlgebra::divideByFactors(const Polynomial &Dividend,
                              const Polynomial &Divisor, Rounding Mode) {
  SmallVector<Polynomial, 2> Factors;
  auto Consider = [&](const Polynomial &Factor) {
    if (Factor != 1 && Factor != Divisor && Factor != -Divisor &&
        !is_contained(Factors, Factor))
      Factors.push_back(Factor);
  };
  for (const Term &T : Dividend.terms()) {
    if (T.isConstant())
      continue;
    if (Divisor.size() == 1) {
      Consider(T.commonFactor(Divisor.terms()[0]));
      continue;
    }
    // An extent such as n + 2 shows as the stride of a coordinate.
    for (AtomId Id : T.Atoms)
      if (Polynomial Stride = Dividend.divide(Polynomial::atom(Id)).first;
          Stride.size() > 1 && Divisor.divide(Stride).second.isZero())
        Consider(Stride);
  }

  for (const Polynomial &Factor : Factors) {
    Polynomial Cofactor = Divisor.divide(Factor).first;
    if (Cofactor.isZero() || Cofactor == 1 || Cofactor == -1)
      continue;
    Split Low = split(Dividend, Factor, Mode);
    if (!Low.IsSettled) {
      std::optional<Division> Digit =
          isPositive(Factor) ? divideRemainder(Low.Rest, Factor, Mode)
                             : std::nullopt;
      if (!Digit)
        continue;
      Low = {Low.Whole + Digit->Quotient, Digit->Remainder};
    }
    Division High = divide(Low.Whole, Cofactor, Mode);
    return Division{High.Quotient, Factor * High.Remainder + Low.Rest};
  }
  return std::nullopt;
}

std::optional<AtomId> IndexAlgebra::findDivision(const Polynomial &Dividend,
                                                 const Polynomial &Divisor,
                                                 Rounding Mode) const {
  for (AtomId Id = 0; Id < atomCount(); ++Id)
    if (const Atom &A = atom(Id); A.Kind == Atom::Quotient && A.Mode == Mode &&
                                  A.Divisor == Divisor && A.Operand == Dividend)
      return Id;
  return std::nullopt;
}

/// Adds a quotient, and its remainder as the next atom.
AtomId IndexAlgebra::addDivision(const Polynomial &Dividend,
                                 const Polynomial &Divisor, Rounding Mode,
                                 std::optional<Polynomial> Expansion) {
  AtomId Quotient = addAtom(
      {Atom::Quotient, Dividend, Divisor, Mode, 0, true, std::move(Expansion)});
  addAtom({Atom::Remainder, Dividend, Divisor, Mode, 0, true,
           expand(Dividend - Divisor * Polynomial::atom(Quotient))});
  return Quotient;
}

Polynomial IndexAlgebra::canonicalAtom(const Polynomial &Dividend,
                                       const Polynomial &Divisor,
                                       Rounding Mode) {
  if (std::optional<AtomId> Id = findDivision(Dividend, Divisor, Mode))
    return expand(Polynomial::atom(*Id));
  return Polynomial::atom(addDivision(Dividend, Divisor, Mode, std::nullopt));
}

/// The greatest common divisor of the coefficients.
static Integer contentOf(const Polynomial &P) {
  Integer Content = 0;
  for (const Term &T : P.terms())
    Content = greatestCommonDivisor(Content, T.Coefficient);
  return Content;
}

/// Rounding down, (x/a + y)/d is (x + a*y)/(a*d).
bool IndexAlgebra::mergeInnerQuotient(Polynomial &Dividend,
                                      Polynomial &Divisor) const {
  for (const Term &T : Dividend.terms()) {
    const Atom *Inner = asAtom(T);
    if (!Inner || Inner->Kind != Atom::Quotient ||
        Inner->Mode != Rounding::Down)
      continue;
    if (Polynomial Others = Dividend - T; !Others.mentions(T.Atoms[0])) {
      Dividend = Inner->Operand + Inner->Divisor * Others;
      Divisor = Inner->Divisor * Divisor;
      return true;
    }
  }
  return false;
}

Polynomial IndexAlgebra::canonicalFloor(const Polynomial &Dividend,
                                        const Polynomial &Divisor) {
  if (Dividend.isTooLarge() || Divisor.isTooLarge() || Divisor.isZero() ||
      !budget().spend(2))
    return Polynomial::tooLarge();
  Polynomial Rest = Dividend.divide(Divisor).second;
  if (std::optional<Integer> Constant = Divisor.asConstant()) {
    if (*Constant < 0)
      return Polynomial::tooLarge();
    Rest = Rest.residues(*Constant);
    if (Rest.constantTerm() < 0)
      Rest += Divisor;
    if (Rest.asConstant())
      return (Dividend - Rest).divide(Divisor).first;
  }
  auto [Whole, Leftover] = (Dividend - Rest).divide(Divisor);
  if (!Leftover.isZero())
    return Polynomial::tooLarge();
  if (Rest.isZero())
    return Whole;

  if (!Rest.asConstant() && Rest.terms()[0].Coefficient < 0)
    return Whole - 1 - canonicalFloor(-Rest - 1, Divisor);

  // (g*x + c)/(g*d) is (x + c/g)/d.
  Polynomial Varying = Rest - Rest.constantTerm();
  Integer Common =
      greatestCommonDivisor(contentOf(Varying), contentOf(Divisor));
  if (Common > 1)
    return Whole +
           canonicalFloor(Varying.divide(Common).first +
                              floorQuotient(Rest.constantTerm(), Common),
                          Divisor.divide(Common).first);

  if (Polynomial N = Rest, D = Divisor; mergeInnerQuotient(N, D))
    return Whole + canonicalFloor(expand(N), expand(D));
  if (const Atom *Inner = asAtom(Rest);
      Inner && Inner->Kind == Atom::Quotient && isNonNegative(Rest))
    return Whole + canonicalTruncation(expand(Inner->Operand),
                                       expand(Inner->Divisor) * Divisor);
  return Whole + canonicalAtom(Rest, Divisor, Rounding::Down);
}

Polynomial IndexAlgebra::canonicalTruncation(const Polynomial &Dividend,
                                             const Polynomial &Divisor) {
  if (Dividend.isTooLarge() || Divisor.isTooLarge() || Divisor.isZero() ||
      !budget().spend(2))
    return Polynomial::tooLarge();
  if (auto [Whole, Rest] = Dividend.divide(Divisor); Rest.isZero())
    return Whole;
  if (isPositive(Divisor) && isNonNegative(Dividend))
    return canonicalFloor(Dividend, Divisor);
  if (Dividend.terms()[0].Coefficient < 0)
    return -canonicalTruncation(-Dividend, Divisor);
  if (Divisor.terms()[0].Coefficient < 0)
    return -canonicalTruncation(Dividend, -Divisor);
  if (const Atom *Inner = asAtom(Dividend);
      Inner && Inner->Kind == Atom::Quotient &&
      (Inner->Mode == Rounding::TowardZero || isNonNegative(Inner->Operand)))
    return canonicalTruncation(expand(Inner->Operand),
                               expand(Inner->Divisor) * Divisor);
  return canonicalAtom(Dividend, Divisor, Rounding::TowardZero);
}

Division IndexAlgebra::divideAsWritten(const Polynomial &Dividend,
                                       const Polynomial &Divisor,
                                       Rounding Mode) {
  std::optional<AtomId> Id = findDivision(Dividend, Divisor, Mode);
  if (!Id) {
    // Merging before expanding makes x/a/b meet x/(a*b) whatever x is made of.
    Polynomial N = Dividend, D = Divisor;
    Polynomial Canonical =
        Mode != Rounding::Down     ? canonicalTruncation(expand(N), expand(D))
        : mergeInnerQuotient(N, D) ? expand(divide(N, D, Mode).Quotient)
                                   : canonicalFloor(expand(N), expand(D));
    // Expanding may show that the dividend is a multiple plus a constant.
    if (Polynomial Rest = expand(Dividend - Divisor * Canonical);
        Rest.asConstant())
      return {recompose(Canonical), Rest};
    Id = findDivision(Dividend, Divisor, Mode);
    if (!Id)
      Id = addDivision(Dividend, Divisor, Mode,
                       Canonical.isTooLarge() ? std::nullopt
                                              : std::optional(Canonical));
  }
  return {Polynomial::atom(*Id), Polynomial::atom(*Id + 1)};
}

Division IndexAlgebra::divide(const Polynomial &Dividend,
                              const Polynomial &Divisor, Rounding Mode) {
  if (Dividend.isTooLarge() || Divisor.isTooLarge() || Divisor.isZero() ||
      !budget().spend(DivisionSteps))
    return {Polynomial::tooLarge(), Polynomial::tooLarge()};
  if (Mode == Rounding::Down) {
    assumeNonNegative(Divisor - 1);
  } else if (rangeOf(Divisor).High < 0) {
    Division Mirrored = divide(Dividend, -Divisor, Mode);
    return {-Mirrored.Quotient, Mirrored.Remainder};
  } else if (isPositive(Divisor)) {
    if (isNonNegative(Dividend))
      return divide(Dividend, Divisor, Rounding::Down);
    if (isNonNegative(-Dividend)) {
      Division Mirrored = divide(-Dividend, Divisor, Rounding::Down);
      return {-Mirrored.Quotient, -Mirrored.Remainder};
    }
  }

  Split Parts = split(Dividend, Divisor, Mode);
  if (Parts.IsSettled)
    return {Parts.Whole, Parts.Rest};
  std::optional<Division> Rest = divideRemainder(Parts.Rest, Divisor, Mode);
  if (!Rest)
    Rest = divideByFactors(Parts.Rest, Divisor, Mode);
  if (!Rest)
    Rest = divideAsWritten(Parts.Rest, Divisor, Mode);
  Rest->Quotient += Parts.Whole;
  // Wrapping does not change the low bits.
  if (std::optional<unsigned> Bits =
          exactLog2(Divisor.asConstant().value_or(0));
      Bits && Mode == Rounding::Down)
    if (Polynomial Low = shorten(Parts.Rest, *Bits);
        Low != Parts.Rest && fits(Low, Interval::ofType(*Bits, false)))
      Rest->Remainder = Low;
  return *Rest;
}
