//===- Polynomial.h - Polynomials over the integers -------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_POLYNOMIAL_H
#define CHAINFOLD_ALGEBRA_POLYNOMIAL_H

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include <optional>
#include <string>

namespace chainfold {

/// Wide enough for every signed and unsigned 64-bit value and their sums.
using Integer = __int128_t;

/// Numbers of this magnitude or more stand for "too large" or "unbounded".
constexpr Integer Unbounded = Integer(1) << 125;

constexpr Integer powerOfTwo(unsigned Exponent) {
  return Integer(1) << Exponent;
}
constexpr Integer magnitude(Integer Value) {
  return Value < 0 ? -Value : Value;
}
/// The exponent, if \p Value is a power of two.
std::optional<unsigned> exactLog2(Integer Value);
/// The product, clamped to [-Unbounded, Unbounded].
Integer saturatingProduct(Integer Left, Integer Right);
Integer floorQuotient(Integer Dividend, Integer Divisor);
Integer greatestCommonDivisor(Integer Left, Integer Right);
/// \p Value must have at most 64 bits.
Integer toInteger(const llvm::APInt &Value, bool Signed);

/// An unknown. What it stands for is up to the user of the polynomial.
using AtomId = unsigned;

/// A coefficient times a product of atoms.
struct Term {
  Integer Coefficient = 1;
  llvm::SmallVector<AtomId, 4>
      Atoms; ///< Descending; a square repeats its atom.

  bool isConstant() const { return Atoms.empty(); }
  bool mentions(AtomId Atom) const;
  /// This term divided by \p Divisor, if that leaves nothing over.
  std::optional<Term> dividedBy(const Term &Divisor) const;
  /// The largest positive term that divides both.
  Term commonFactor(const Term &Other) const;
  bool operator==(const Term &Other) const {
    return Coefficient == Other.Coefficient && Atoms == Other.Atoms;
  }
};

/// A sum of terms in one canonical order, so that equal polynomials compare
/// equal. Arithmetic is exact. A result that would pass the limits below is
/// "too large", which like a NaN spreads through arithmetic and equals nothing.
class Polynomial {
public:
  static constexpr unsigned MaxTerms = 64;
  static constexpr unsigned MaxDegree = 24;

  Polynomial(Integer Constant = 0) : Polynomial(Term{Constant, {}}) {}
  Polynomial(Term Only);
  static Polynomial atom(AtomId Atom) { return Term{1, {Atom}}; }
  static Polynomial tooLarge();

  bool isTooLarge() const { return TooLarge; }
  bool isZero() const { return !TooLarge && Terms.empty(); }
  /// In descending lexicographic order: those with the highest atom come first
  /// and the constant last. Empty for zero, and for a too large polynomial.
  llvm::ArrayRef<Term> terms() const { return Terms; }
  size_t size() const { return Terms.size(); }
  Integer constantTerm() const;
  std::optional<Integer> asConstant() const;
  std::optional<AtomId> asAtom() const;
  bool mentions(AtomId Atom) const;
  /// The distinct atoms, descending.
  llvm::SmallVector<AtomId, 8> atoms() const;

  /// Returns {Q, R} with *this == Q * Divisor + R, where no term of R is a
  /// multiple of the divisor's first term. Dividing by atom(I) thus gives the
  /// stride of I and the part that does not depend on it.
  std::pair<Polynomial, Polynomial> divide(const Polynomial &Divisor) const;
  /// Replaces each atom for which \p Replacement returns a polynomial.
  Polynomial substitute(
      llvm::function_ref<std::optional<Polynomial>(AtomId)> Replacement) const;
  /// Takes each coefficient to its residue in (-Modulus/2, Modulus/2].
  Polynomial residues(Integer Modulus) const;

  std::string str(llvm::function_ref<std::string(AtomId)> NameOf) const;

  friend Polynomial operator+(const Polynomial &Left, const Polynomial &Right);
  friend Polynomial operator-(Polynomial Operand);
  friend Polynomial operator*(const Polynomial &Left, const Polynomial &Right);
  friend bool operator==(const Polynomial &Left, const Polynomial &Right);

private:
  /// Appends a term that comes after all present ones.
  void append(Term Next);

  llvm::SmallVector<Term, 2> Terms;
  bool TooLarge = false;
};

Polynomial operator+(const Polynomial &Left, const Polynomial &Right);
Polynomial operator-(Polynomial Operand);
Polynomial operator*(const Polynomial &Left, const Polynomial &Right);
bool operator==(const Polynomial &Left, const Polynomial &Right);

inline Polynomial operator-(const Polynomial &Left, const Polynomial &Right) {
  return Left + -Right;
}
inline bool operator!=(const Polynomial &Left, const Polynomial &Right) {
  return !(Left == Right);
}
inline Polynomial &operator+=(Polynomial &Left, const Polynomial &Right) {
  return Left = Left + Right;
}

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_POLYNOMIAL_H
