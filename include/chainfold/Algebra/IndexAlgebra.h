//===- IndexAlgebra.h - The normal form of index arithmetic -----*- C++ -*-===//
//
// An index is a polynomial whose atoms are variables, quotients, remainders and
// wrapped values. It has two spellings. The short one keeps divisions as they
// were written, so that each remainder keeps its range. The expanded one has
// only canonical quotients: x % d is x - d*(x/d), and (x/a)/b is x/(a*b). Equal
// indices meet in that one, and round trips cancel there.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_ALGEBRA_INDEXALGEBRA_H
#define CHAINFOLD_ALGEBRA_INDEXALGEBRA_H

#include "chainfold/Algebra/IndexFacts.h"

namespace chainfold {

struct Division {
  Polynomial Quotient, Remainder;
};

/// A test of one polynomial.
struct Condition {
  enum TestKind { NonNegative, Zero, NonZero } Test;
  Polynomial Subject;

  static Condition constant(bool Holds) { return {NonNegative, Holds - 1}; }
  Condition operator!() const {
    if (Test == NonNegative)
      return {NonNegative, -Subject - 1};
    return {Test == Zero ? NonZero : Zero, Subject};
  }
};

class IndexAlgebra : public IndexFacts {
public:
  using IndexFacts::IndexFacts;

  /// The caller vouches that \p Divisor is one that \p Mode allows.
  Division divide(const Polynomial &Dividend, const Polynomial &Divisor,
                  Rounding Mode);
  /// The value of \p Width bits that is congruent to \p P.
  Polynomial wrap(const Polynomial &P, unsigned Width, bool Signed);

  Polynomial expand(const Polynomial &P) const;
  bool areEqual(const Polynomial &A, const Polynomial &B) const {
    return expand(A - B).isZero();
  }
  /// A polynomial that is congruent to \p P modulo 2^Width, without the
  /// wrapping that makes no difference there.
  Polynomial reduce(const Polynomial &P, unsigned Width) const;
  /// Like reduce(), in the expanded spelling.
  Polynomial normalize(const Polynomial &P, unsigned Width);
  /// Finds the divisions again in an expanded polynomial. With a \p Width, here
  /// and in shorten(), the result is only congruent.
  Polynomial recompose(Polynomial Expanded, unsigned Width = 0);
  /// \p P, or a spelling of it with fewer terms.
  Polynomial shorten(const Polynomial &P, unsigned Width = 0);

  void assume(const Condition &C);
  std::optional<bool> decide(const Condition &C);
  /// One condition that holds when both do.
  std::optional<Condition> conjoin(const Condition &A, const Condition &B);
  /// A polynomial that is 1 where \p C holds and 0 elsewhere. One exists when
  /// \p C tests a remainder: that is how rounding up or down is programmed.
  std::optional<Polynomial> indicate(const Condition &C);
  /// Whether \p P is zero wherever the remainder \p Rest is.
  bool vanishesWith(const Polynomial &P, const Polynomial &Rest);
  /// An equivalent of \p C without its quotient: x/d < k is x < k*d.
  std::optional<Condition> clearQuotient(const Condition &C);
  /// Restates a polynomial of \p Case, a copy of this algebra that was made at
  /// \p SharedAtoms atoms and then given more facts. Too large if it cannot.
  Polynomial adopt(const Polynomial &P, const IndexAlgebra &Case,
                   AtomId SharedAtoms);

private:
  /// Dividend / Divisor is Whole + Rest / Divisor.
  struct Split {
    Polynomial Whole, Rest;
    bool IsSettled = false; ///< Rest / Divisor is zero.
  };

  Split split(const Polynomial &Dividend, const Polynomial &Divisor,
              Rounding Mode);
  void settle(Split &Parts, const Polynomial &Divisor, Rounding Mode);
  bool haveSameSign(const Polynomial &A, const Polynomial &B);
  std::optional<Division> divideRemainder(const Polynomial &Dividend,
                                          const Polynomial &Divisor,
                                          Rounding Mode);
  std::optional<Division> divideByFactors(const Polynomial &Dividend,
                                          const Polynomial &Divisor,
                                          Rounding Mode);
  Division divideAsWritten(const Polynomial &Dividend,
                           const Polynomial &Divisor, Rounding Mode);
  bool mergeInnerQuotient(Polynomial &Dividend, Polynomial &Divisor) const;
  Polynomial canonicalFloor(const Polynomial &Dividend,
                            const Polynomial &Divisor);
  Polynomial canonicalTruncation(const Polynomial &Dividend,
                                 const Polynomial &Divisor);
  std::optional<AtomId> findDivision(const Polynomial &Dividend,
                                     const Polynomial &Divisor,
                                     Rounding Mode) const;
  AtomId addDivision(const Polynomial &Dividend, const Polynomial &Divisor,
                     Rounding Mode, std::optional<Polynomial> Expansion);
  Polynomial canonicalAtom(const Polynomial &Dividend,
                           const Polynomial &Divisor, Rounding Mode);
  Polynomial findDigit(AtomId High, llvm::ArrayRef<AtomId> Lower);
  std::optional<Condition> conjoinDigits(const Condition &High,
                                         const Condition &Low);
  Polynomial alignShifts(const Polynomial &Expanded);
  std::optional<Polynomial> indicatePositive(const Polynomial &P);
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_INDEXALGEBRA_H
