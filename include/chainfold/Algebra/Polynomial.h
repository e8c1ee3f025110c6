//===- Polynomial.h - Polynomials over the integers -------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_POLYNOMIAL_H
#define CHAINFOLD_ALGEBRA_POLYNOMIAL_H

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include <cstring>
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

/// A product of atoms, in descending order; a square repeats its atom. It is
/// plain bytes because polynomials are copied all the time.
class Monomial {
public:
  using value_type = uint16_t;
  static constexpr unsigned MaxDegree = 15;
  static constexpr AtomId MaxAtom = UINT16_MAX;

  Monomial() = default;
  Monomial(std::initializer_list<AtomId> Atoms) {
    for (AtomId Atom : Atoms)
      push_back(Atom);
  }
  void push_back(AtomId Atom) { // NOLINT(readability-identifier-naming)
    assert(Degree < MaxDegree && Atom <= MaxAtom && "past a limit");
    Ids[Degree++] = Atom;
  }
  const value_type *begin() const { return Ids; }
  const value_type *end() const { return Ids + Degree; }
  size_t size() const { return Degree; }
  bool empty() const { return !Degree; }
  AtomId operator[](size_t Index) const { return Ids[Index]; }
  bool operator==(const Monomial &Other) const {
    return !std::memcmp(this, &Other, sizeof(Monomial));
  }
  bool operator<(const Monomial &Other) const {
    return std::lexicographical_compare(begin(), end(), Other.begin(),
                                        Other.end());
  }

private:
  value_type Degree = 0, Ids[MaxDegree] = {};
};

/// A coefficient times a product of atoms.
struct Term {
  Integer Coefficient = 1;
  Monomial Atoms;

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

  Polynomial() = default;
  Polynomial(Integer Constant) { append({Constant, {}}); }
  Polynomial(const Term &Only) { append(Only); }
  static Polynomial atom(AtomId Atom) {
    return Atom <= Monomial::MaxAtom ? Term{1, {Atom}} : tooLarge();
  }
  static Polynomial tooLarge();

  bool isTooLarge() const { return TooLarge; }
  bool isZero() const { return !TooLarge && Terms.empty(); }
  /// In descending lexicographic order: those with the highest atom come first
  /// and the constant last. Empty for zero, and for a too large polynomial.
  llvm::ArrayRef<Term> terms() const { return Terms; }
  size_t size() const { return Terms.size(); }
  /// The terms with a negative coefficient, apart from the constant.
  size_t countSubtracted() const;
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
  /// Left + Factor * Right.
  static Polynomial addMultiple(const Polynomial &Left, const Term &Factor,
                                const Polynomial &Right);
  /// Replaces each atom for which \p Replacement returns a polynomial.
  Polynomial substitute(
      llvm::function_ref<std::optional<Polynomial>(AtomId)> Replacement) const;
  /// Takes each coefficient to its residue in (-Modulus/2, Modulus/2].
  Polynomial residues(Integer Modulus) const;
  /// Divides by the common divisor of the coefficients, and rounds the constant
  /// down. For integers, P >= 0 stays the same claim.
  Polynomial tightened() const;

  std::string str(llvm::function_ref<std::string(AtomId)> NameOf) const;

  friend Polynomial operator+(const Polynomial &Left, const Polynomial &Right);
  friend Polynomial operator-(const Polynomial &Left, const Polynomial &Right);
  friend Polynomial operator-(Polynomial Operand);
  friend Polynomial operator*(const Polynomial &Left, const Polynomial &Right);
  friend bool operator==(const Polynomial &Left, const Polynomial &Right);

private:
  /// Appends a term that comes after all present ones.
  void append(const Term &Next);

  llvm::SmallVector<Term, 4> Terms;
  bool TooLarge = false;
};

Polynomial operator+(const Polynomial &Left, const Polynomial &Right);
Polynomial operator-(const Polynomial &Left, const Polynomial &Right);
Polynomial operator-(Polynomial Operand);
Polynomial operator*(const Polynomial &Left, const Polynomial &Right);
bool operator==(const Polynomial &Left, const Polynomial &Right);

inline bool operator!=(const Polynomial &Left, const Polynomial &Right) {
  return !(Left == Right);
}
inline Polynomial &operator+=(Polynomial &Left, const Polynomial &Right) {
  return Left = Left + Right;
}

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_POLYNOMIAL_H
