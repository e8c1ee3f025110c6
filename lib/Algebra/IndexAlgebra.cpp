//===- IndexAlgebra.cpp - Spellings, wrapping and conditions --------------===//

#include "chainfold/Algebra/IndexAlgebra.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

using Replacement = std::optional<Polynomial>;

Polynomial IndexAlgebra::expand(const Polynomial &P) const {
  return P.substitute([&](AtomId Id) {
    return atom(Id).isDivision() ? atom(Id).Expansion : std::nullopt;
  });
}

Polynomial IndexAlgebra::reduce(const Polynomial &P, unsigned Width) const {
  return P
      .substitute([&](AtomId Id) -> Replacement {
        const Atom &A = atom(Id);
        if (A.Kind != Atom::Wrapped || A.Width < Width)
          return std::nullopt;
        return budget().spend(1) ? reduce(A.Operand, Width)
                                 : Polynomial::tooLarge();
      })
      .residues(powerOfTwo(Width));
}

/// 2^k * (x / 2^k) is x less its low k bits, and those are the same for any y
/// that is congruent to x. Choosing one y lets signed and unsigned shifts meet.
Polynomial IndexAlgebra::alignShifts(const Polynomial &Expanded) {
  Polynomial Result = Expanded;
  for (const Term &T : Expanded.terms()) {
    for (AtomId Id : T.Atoms) {
      const Atom &A = atom(Id);
      if (A.Kind != Atom::Quotient || A.Mode != Rounding::Down)
        continue;
      std::optional<unsigned> Bits =
          exactLog2(A.Divisor.asConstant().value_or(0));
      if (!Bits || !*Bits)
        continue;
      std::optional<Term> Scale = T.dividedBy({powerOfTwo(*Bits), {Id}});
      if (!Scale)
        continue;
      Polynomial X = expand(A.Operand), Y = expand(reduce(X, *Bits));
      if (X != Y)
        Result += (X - Y +
                   A.Divisor * expand(divide(Y, A.Divisor, A.Mode).Quotient)) *
                      *Scale -
                  T;
      break;
    }
  }
  return Result;
}

Polynomial IndexAlgebra::normalize(const Polynomial &P, unsigned Width) {
  budget().spend(1);
  auto Unwrap = [&](const Polynomial &Expanded) {
    return Expanded
        .substitute([&](AtomId Id) -> Replacement {
          const Atom &A = atom(Id);
          if (A.Kind != Atom::Wrapped || A.Width < Width)
            return std::nullopt;
          return A.Width == Width ? A.Expansion
                                  : normalize(*A.Expansion, Width);
        })
        .residues(powerOfTwo(Width));
  };
  if (budget().isSpent())
    return Polynomial::tooLarge();
  Polynomial Normal = Unwrap(expand(P)), Aligned = alignShifts(Normal);
  return Aligned == Normal ? Normal : Unwrap(Aligned);
}

/// The digit that ends at the quotient \p High. It starts at the greatest of
/// \p Lower that divides the same number by a factor, if there is one.
Polynomial IndexAlgebra::findDigit(AtomId High, ArrayRef<AtomId> Lower) {
  const Atom &End = atom(High);
  for (AtomId Low : reverse(Lower)) {
    const Atom &Start = atom(Low);
    if (Start.Mode != End.Mode || Start.Operand != End.Operand)
      continue;
    if (auto [Ratio, Rest] = End.Divisor.divide(Start.Divisor); Rest.isZero())
      return divide(Polynomial::atom(Low), Ratio, End.Mode).Remainder;
  }
  return Polynomial::atom(High + 1);
}

/// The multiples of x, x/a, x/(a*b) and so on are those of the digits x % a,
/// x/a % b and so on in just one way, which is found from the lowest digit up.
Polynomial IndexAlgebra::recompose(Polynomial Expanded, unsigned Width) {
  SmallVector<AtomId, 8> Quotients = Expanded.atoms();
  erase_if(Quotients,
           [&](AtomId Id) { return atom(Id).Kind != Atom::Quotient; });
  auto Rank = [&](AtomId Id) {
    const Atom &A = atom(Id);
    const Term &Divisor = A.Divisor.terms()[0];
    int Newest = A.Operand.asConstant() ? -1 : A.Operand.terms()[0].Atoms[0];
    return std::tuple(-Newest, Divisor.Atoms.size(),
                      magnitude(Divisor.Coefficient));
  };
  stable_sort(Quotients, [&](AtomId A, AtomId B) { return Rank(A) < Rank(B); });

  for (size_t Index = 0; Index < Quotients.size(); ++Index) {
    AtomId High = Quotients[Index];
    if (Expanded.size() < 2 || !budget().spend(2))
      break;
    Polynomial Digit = findDigit(High, ArrayRef(Quotients).take_front(Index));
    Polynomial Pattern = Width ? reduce(expand(Digit), Width) : expand(Digit);
    auto Length = [](const Polynomial &P) {
      return std::pair(P.size(), P.countSubtracted());
    };
    std::optional<Polynomial> Best;
    // The digit's lower end has the first say.
    SmallVector<Term> Pivots(Pattern.terms());
    std::stable_partition(Pivots.begin(), Pivots.end(),
                          [&](const Term &T) { return !T.mentions(High); });
    for (const Term &Pivot : Pivots) {
      Polynomial Multiple = Expanded.divide(Pivot).first;
      if (Pivot.isConstant() || Multiple.isZero())
        continue;
      Polynomial Next = Expanded + Multiple * (Digit - Pattern);
      if (Width)
        Next = Next.residues(powerOfTwo(Width));
      if (!Next.isTooLarge() && Next.size() <= Expanded.size() &&
          (!Best || Length(Next) < Length(*Best)))
        Best = std::move(Next);
    }
    if (Best)
      Expanded = std::move(*Best);
  }
  return Expanded;
}

Polynomial IndexAlgebra::shorten(const Polynomial &P, unsigned Width) {
  Polynomial Written = Width ? reduce(P, Width) : P;
  if (Written.size() < 2 || none_of(Written.atoms(), [&](AtomId Id) {
        return atom(Id).isDivision();
      }))
    return Written;
  Polynomial Other = recompose(Width ? normalize(P, Width) : expand(P), Width);
  if (Other.isTooLarge() || Other.size() >= Written.size())
    return Written;
  // A sum of digits shows its range, which a shorter spelling may hide.
  auto DividesDifference = [&](AtomId Id) {
    return atom(Id).isDivision() && atom(Id).Operand.countSubtracted() &&
           !Written.mentions(Id);
  };
  bool HidesRange = Other.size() > 1 &&
                    (Other.countSubtracted() > Written.countSubtracted() ||
                     any_of(Other.atoms(), DividesDifference) ||
                     (!Width && !rangeOf(Written).contains(rangeOf(Other))));
  return HidesRange ? Written : Other;
}

Polynomial IndexAlgebra::wrap(const Polynomial &P, unsigned Width,
                              bool Signed) {
  Polynomial Short = shorten(P, Width);
  if (Short.isTooLarge())
    return Short;
  // Facts about unsigned values are facts about the wrapped variables.
  if (const Atom *Only = asAtom(Short);
      !Signed && !(Only && Only->Width == Width))
    Short = Short.substitute([&](AtomId Id) -> Replacement {
      const Atom &A = atom(Id);
      if (A.Kind != Atom::Variable || A.Width < Width ||
          rangeOf(Polynomial::atom(Id)).High < 0)
        return std::nullopt;
      return wrap(Polynomial::atom(Id), A.Width, false);
    });

  Interval Type = Interval::ofType(Width, Signed), Range = rangeOf(Short);
  Integer Modulus = powerOfTwo(Width);
  if (Range.Low != -Unbounded && Range.High != Unbounded) {
    Integer Shift = Modulus * floorQuotient(Range.Low - Type.Low, Modulus);
    if (Range.High - Shift <= Type.High)
      return Short - Shift;
  }
  if (fits(Short, Type))
    return Short;

  Polynomial Normal = normalize(Short, Width);
  if (Normal.isTooLarge())
    return Normal;
  for (AtomId Id = 0; Id < atomCount(); ++Id)
    if (const Atom &A = atom(Id); A.Kind == Atom::Wrapped && A.Width == Width &&
                                  A.Signed == Signed && *A.Expansion == Normal)
      return Polynomial::atom(Id);
  return Polynomial::atom(addAtom(
      {Atom::Wrapped, Short, 0, Rounding::Down, Width, Signed, Normal}, Type));
}

void IndexAlgebra::assume(const Condition &C) {
  if (C.Test == Condition::NonZero)
    return assumeNonZero(C.Subject);
  assumeNonNegative(C.Subject);
  if (C.Test == Condition::Zero)
    assumeNonNegative(-C.Subject);
}

std::optional<bool> IndexAlgebra::decide(const Condition &C) {
  if (C.Test == Condition::NonNegative) {
    if (isNonNegative(C.Subject))
      return true;
    return isPositive(-C.Subject) ? std::optional(false) : std::nullopt;
  }
  if (isPositive(C.Subject) || isPositive(-C.Subject))
    return C.Test == Condition::NonZero;
  if (isNonNegative(C.Subject) && isNonNegative(-C.Subject))
    return C.Test == Condition::Zero;
  return std::nullopt;
}

/// Where a truncating remainder is not zero, it has the sign of its dividend.
static std::optional<Condition> conjoinSign(IndexAlgebra &Algebra,
                                            const Condition &Inexact,
                                            const Condition &Sign) {
  if (Inexact.Test != Condition::NonZero || Sign.Test != Condition::NonNegative)
    return std::nullopt;
  Polynomial Rest =
      Inexact.Subject.asAtom() ? Inexact.Subject : -Inexact.Subject;
  const Atom *A = Algebra.asAtom(Rest);
  if (!A || A->Kind != Atom::Remainder)
    return std::nullopt;
  bool Truncates = A->Mode == Rounding::TowardZero;
  // LLVM tests x % 8 for zero with a mask, which hides the sign of x.
  unsigned Bits = exactLog2(A->Divisor.asConstant().value_or(0)).value_or(0);
  for (Integer Least : {1, 0})
    for (Integer Direction : {-1, 1}) {
      Polynomial Tested = Direction * (Sign.Subject + Least);
      if (Truncates && (Algebra.areEqual(Tested, Rest) ||
                        Algebra.areEqual(Tested, A->Operand)))
        return Condition{Condition::NonNegative, Direction * Rest - 1};
      if (!Truncates && Bits &&
          Algebra.normalize(Tested - A->Operand, Bits).isZero()) {
        Rest =
            Algebra.divide(Tested, A->Divisor, Rounding::TowardZero).Remainder;
        return Condition{Condition::NonNegative, Direction * Rest - 1};
      }
    }
  return std::nullopt;
}

/// Two numbers with equal quotients and equal remainders are equal.
std::optional<Condition> IndexAlgebra::conjoinDigits(const Condition &High,
                                                     const Condition &Low) {
  if (High.Test != Condition::Zero || Low.Test != Condition::Zero ||
      Low.Subject.size() != 2)
    return std::nullopt;
  const Atom *A = asAtom(Low.Subject.terms()[0]),
             *B = asAtom(-Polynomial(Low.Subject.terms()[1]));
  if (!A && !B) {
    A = asAtom(Low.Subject.terms()[1]);
    B = asAtom(-Polynomial(Low.Subject.terms()[0]));
  }
  if (!A || !B || A->Kind != Atom::Remainder || B->Kind != Atom::Remainder ||
      A->Mode != B->Mode || A->Divisor != B->Divisor)
    return std::nullopt;
  Polynomial Quotients = divide(A->Operand, A->Divisor, A->Mode).Quotient;
  Quotients += -divide(B->Operand, B->Divisor, B->Mode).Quotient;
  if (!areEqual(High.Subject, Quotients) && !areEqual(High.Subject, -Quotients))
    return std::nullopt;
  return Condition{Condition::Zero, A->Operand - B->Operand};
}

std::optional<Condition> IndexAlgebra::conjoin(const Condition &A,
                                               const Condition &B) {
  if (std::optional<bool> Holds = decide(A))
    return *Holds ? B : A;
  if (std::optional<bool> Holds = decide(B))
    return *Holds ? A : B;
  for (auto [First, Second] : {std::pair(&A, &B), std::pair(&B, &A)}) {
    if (std::optional<Condition> Both = conjoinSign(*this, *First, *Second))
      return Both;
    if (std::optional<Condition> Both = conjoinDigits(*First, *Second))
      return Both;
  }
  return std::nullopt;
}

/// A positive remainder is what makes rounding up differ from the quotient, and
/// a negative one does so for rounding down.
std::optional<Polynomial> IndexAlgebra::indicatePositive(const Polynomial &P) {
  bool Negated = !P.asAtom();
  const Atom *A = asAtom(Negated ? -P : P);
  if (!A || A->Kind != Atom::Remainder || !isPositive(A->Divisor))
    return std::nullopt;
  Polynomial Quotient = divide(A->Operand, A->Divisor, A->Mode).Quotient;
  if (Negated)
    return Quotient - divide(A->Operand, A->Divisor, Rounding::Down).Quotient;
  return divide(A->Operand - 1, A->Divisor, Rounding::Down).Quotient + 1 -
         Quotient;
}

std::optional<Polynomial> IndexAlgebra::indicate(const Condition &C) {
  if (C.Test == Condition::NonNegative) {
    if (Replacement Holds = indicatePositive(C.Subject + 1))
      return Holds;
    Replacement Fails = indicatePositive(-C.Subject);
    return Fails ? Replacement(1 - *Fails) : std::nullopt;
  }
  Replacement Above = indicatePositive(C.Subject);
  Replacement Below = indicatePositive(-C.Subject);
  if (!Above || !Below)
    return std::nullopt;
  return C.Test == Condition::NonZero ? *Above + *Below : 1 - *Above - *Below;
}

bool IndexAlgebra::vanishesWith(const Polynomial &P, const Polynomial &Rest) {
  const Atom *A = asAtom(Rest.asAtom() ? Rest : -Rest);
  if (!A || A->Kind != Atom::Remainder || !isPositive(A->Divisor))
    return false;
  Polynomial Expanded = expand(P);
  return any_of(
      ArrayRef<Polynomial>{
          Rest, divide(A->Operand, A->Divisor, Rounding::Down).Remainder},
      [&](const Polynomial &Zero) {
        return Expanded.divide(expand(Zero)).second.isZero();
      });
}

std::optional<Condition> IndexAlgebra::clearQuotient(const Condition &C) {
  if (C.Test != Condition::NonNegative)
    return std::nullopt;
  for (AtomId Id : C.Subject.atoms()) {
    const Atom &A = atom(Id);
    if (A.Kind != Atom::Quotient || A.Mode != Rounding::Down)
      continue;
    auto [Sign, Rest] = C.Subject.divide(Polynomial::atom(Id));
    if (Sign == 1)
      return Condition{C.Test, shorten(A.Operand + Rest * A.Divisor)};
    if (Sign == -1)
      return Condition{C.Test, shorten((Rest + 1) * A.Divisor - 1 - A.Operand)};
  }
  return std::nullopt;
}

Polynomial IndexAlgebra::adopt(const Polynomial &P, const IndexAlgebra &Case,
                               AtomId SharedAtoms) {
  return P.substitute([&](AtomId Id) -> Replacement {
    if (Id < SharedAtoms)
      return std::nullopt;
    const Atom &A = Case.atom(Id);
    if (A.Kind == Atom::Variable || !budget().spend(1))
      return Polynomial::tooLarge();
    Polynomial Operand = adopt(A.Operand, Case, SharedAtoms);
    if (A.Kind == Atom::Wrapped)
      return wrap(Operand, A.Width, A.Signed);
    Polynomial Divisor = adopt(A.Divisor, Case, SharedAtoms);
    if (!isPositive(Divisor))
      return Polynomial::tooLarge();
    Division Result = divide(Operand, Divisor, A.Mode);
    return A.Kind == Atom::Quotient ? Result.Quotient : Result.Remainder;
  });
}
