//===- IndexFacts.h - Atoms, and what is known about them -------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_INDEXFACTS_H
#define CHAINFOLD_ALGEBRA_INDEXFACTS_H

#include "chainfold/Algebra/Polynomial.h"
#include <deque>

namespace chainfold {

/// The integers from Low to High. An end at Unbounded is no end.
struct Interval {
  Integer Low = -Unbounded, High = Unbounded;

  static Interval ofType(unsigned Width, bool Signed) {
    Integer Low = Signed ? -powerOfTwo(Width - 1) : 0;
    return {Low, Low + powerOfTwo(Width) - 1};
  }
  bool contains(Interval Inner) const {
    return Low <= Inner.Low && Inner.High <= High;
  }
};

enum class Rounding {
  Down,       ///< For positive divisors only.
  TowardZero, ///< For any divisor but zero.
};

/// What an atom of an index polynomial stands for.
struct Atom {
  enum AtomKind {
    Variable,  ///< Any signed value of Width bits.
    Quotient,  ///< Operand / Divisor.
    Remainder, ///< Operand % Divisor.
    Wrapped,   ///< The value of Width bits that Operand is congruent to.
  } Kind = Variable;
  Polynomial Operand, Divisor;
  Rounding Mode = Rounding::Down;
  unsigned Width = 0;
  bool Signed = true;
  /// A division's value over canonical quotients; absent for those themselves.
  /// For a wrapped value, the normal form of its operand.
  std::optional<Polynomial> Expansion;

  bool isDivision() const { return Kind == Quotient || Kind == Remainder; }
};

/// A number of steps that several computations share.
class WorkBudget {
public:
  explicit WorkBudget(int64_t Steps) : Left(Steps) {}
  /// Returns whether there were enough.
  bool spend(int64_t Steps) { return (Left -= Steps) >= 0; }
  bool isSpent() const { return Left < 0; }
  int64_t left() const { return Left; }

private:
  int64_t Left;
};

/// Proves polynomial inequalities from the atoms' definitions and from given
/// ones. "False" always means "not proved". Copy it to reason by cases.
class IndexFacts {
public:
  explicit IndexFacts(WorkBudget &Budget) : Budget(&Budget) {}

  /// The result is only valid until this object is destroyed.
  const Atom &atom(AtomId Id) const { return Atoms[Id]; }
  /// The atom that \p P consists of, if any.
  const Atom *asAtom(const Polynomial &P) const;
  AtomId atomCount() const { return Atoms.size(); }
  AtomId addVariable(unsigned Width, Interval Range);

  void assumeNonNegative(const Polynomial &P);
  void assumeNonZero(const Polynomial &P);
  /// Records that \p P does not overflow. Only fits() makes use of it.
  void assumeFits(const Polynomial &P, Interval Range);

  Interval rangeOf(const Polynomial &P);
  bool isNonNegative(const Polynomial &P) { return prove(P, false); }
  bool isPositive(const Polynomial &P) { return isNonNegative(P - 1); }
  bool fits(const Polynomial &P, Interval Range);
  /// Replaces each coordinate by its last value: i*n + j becomes m*n - 1. The
  /// result is at least \p P. Only atoms that \p MayUse accepts are brought in.
  Polynomial boundFromAbove(const Polynomial &P,
                            llvm::function_ref<bool(AtomId)> MayUse = nullptr);

  WorkBudget &budget() const { return *Budget; }

protected:
  AtomId addAtom(Atom Definition, Interval Range = {});

private:
  struct Knowledge {
    Interval Range;
    /// Non-negative polynomials that follow from the atom's definition.
    llvm::SmallVector<Polynomial, 0> Consequences;
    bool IsCurrent = false;
  };
  struct Search;

  bool prove(const Polynomial &Goal, bool UseLimits);
  bool proveByWholes(const Polynomial &Goal);
  std::optional<Polynomial> raiseDigits(const Polynomial &P, AtomId Quotient);
  Interval rangeOf(const Term &T);
  Interval rangeOf(AtomId Id);
  void deriveDivision(AtomId Id);
  void deriveWrapped(AtomId Id);
  void tightenWith(const Polynomial &Fact);
  void narrow(AtomId Id, Interval Range);

  std::deque<Atom> Atoms;
  llvm::SmallVector<Knowledge, 0> Known;
  llvm::SmallVector<Polynomial, 0> Relations, Limits;
  /// Goals that failed since the last new fact.
  llvm::SmallVector<Polynomial, 0> Unproved;
  WorkBudget *Budget;
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_INDEXFACTS_H
