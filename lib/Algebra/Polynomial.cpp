//===- Polynomial.cpp - Polynomials over the integers ---------------------===//

#include "chainfold/Algebra/Polynomial.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/bit.h"

using namespace llvm;
using namespace chainfold;

static unsigned countSignificantBits(Integer Value) {
  Integer Size = magnitude(Value);
  auto High = uint64_t(Size >> 64);
  return High ? 64 + llvm::bit_width(High) : llvm::bit_width(uint64_t(Size));
}

std::optional<unsigned> chainfold::exactLog2(Integer Value) {
  if (Value <= 0 || (Value & (Value - 1)))
    return std::nullopt;
  return countSignificantBits(Value) - 1;
}

Integer chainfold::saturatingProduct(Integer Left, Integer Right) {
  if (Left == int64_t(Left) && Right == int32_t(Right))
    return Left * Right;
  if (countSignificantBits(Left) + countSignificantBits(Right) > 127)
    return (Left < 0) == (Right < 0) ? Unbounded : -Unbounded;
  return std::clamp(Left * Right, -Unbounded, Unbounded);
}

Integer chainfold::floorQuotient(Integer Dividend, Integer Divisor) {
  Integer Quotient = Dividend / Divisor;
  bool Inexact = Quotient * Divisor != Dividend;
  return Quotient - (Inexact && (Dividend < 0) != (Divisor < 0));
}

Integer chainfold::greatestCommonDivisor(Integer Left, Integer Right) {
  if (magnitude(Left) == 1 || magnitude(Right) == 1)
    return 1;
  while (Right)
    Left = std::exchange(Right, Left % Right);
  return magnitude(Left);
}

Integer chainfold::toInteger(const APInt &Value, bool Signed) {
  return Signed ? Integer(Value.getSExtValue()) : Integer(Value.getZExtValue());
}

bool Term::mentions(AtomId Atom) const { return is_contained(Atoms, Atom); }

std::optional<Term> Term::dividedBy(const Term &Divisor) const {
  if (!std::includes(Atoms.begin(), Atoms.end(), Divisor.Atoms.begin(),
                     Divisor.Atoms.end(), std::greater<>()) ||
      (Divisor.Coefficient != 1 && Coefficient % Divisor.Coefficient))
    return std::nullopt;
  Term Quotient{Divisor.Coefficient == 1 ? Coefficient
                                         : Coefficient / Divisor.Coefficient,
                {}};
  std::set_difference(Atoms.begin(), Atoms.end(), Divisor.Atoms.begin(),
                      Divisor.Atoms.end(), std::back_inserter(Quotient.Atoms),
                      std::greater<>());
  return Quotient;
}

Term Term::commonFactor(const Term &Other) const {
  Term Factor{greatestCommonDivisor(Coefficient, Other.Coefficient), {}};
  std::set_intersection(Atoms.begin(), Atoms.end(), Other.Atoms.begin(),
                        Other.Atoms.end(), std::back_inserter(Factor.Atoms),
                        std::greater<>());
  return Factor;
}

static Term multiply(const Term &Left, const Term &Right) {
  if (Left.Atoms.size() + Right.Atoms.size() > Monomial::MaxDegree)
    return {Unbounded, {}};
  Term Product{saturatingProduct(Right.Coefficient, Left.Coefficient), {}};
  if (Left.isConstant()) {
    Product.Atoms = Right.Atoms;
    return Product;
  }
  std::merge(Left.Atoms.begin(), Left.Atoms.end(), Right.Atoms.begin(),
             Right.Atoms.end(), std::back_inserter(Product.Atoms),
             std::greater<>());
  return Product;
}

Polynomial Polynomial::tooLarge() {
  Polynomial Result;
  Result.TooLarge = true;
  return Result;
}

void Polynomial::append(const Term &Next) {
  if (TooLarge || !Next.Coefficient)
    return;
  if (magnitude(Next.Coefficient) >= Unbounded || Terms.size() == MaxTerms)
    *this = tooLarge();
  else
    Terms.push_back(Next);
}

size_t Polynomial::countSubtracted() const {
  return count_if(Terms, [](const Term &T) {
    return T.Coefficient < 0 && !T.isConstant();
  });
}

Integer Polynomial::constantTerm() const {
  return !Terms.empty() && Terms.back().isConstant() ? Terms.back().Coefficient
                                                     : 0;
}

std::optional<Integer> Polynomial::asConstant() const {
  if (TooLarge || (!Terms.empty() && !Terms.front().isConstant()))
    return std::nullopt;
  return constantTerm();
}

std::optional<AtomId> Polynomial::asAtom() const {
  if (size() != 1 || Terms[0].Coefficient != 1 || Terms[0].Atoms.size() != 1)
    return std::nullopt;
  return Terms[0].Atoms[0];
}

bool Polynomial::mentions(AtomId Atom) const {
  return any_of(Terms, [&](const Term &T) { return T.mentions(Atom); });
}

SmallVector<AtomId, 8> Polynomial::atoms() const {
  SmallVector<AtomId, 8> Atoms;
  for (const Term &T : Terms)
    append_range(Atoms, T.Atoms);
  sort(Atoms, std::greater<>());
  Atoms.erase(llvm::unique(Atoms), Atoms.end());
  return Atoms;
}

std::pair<Polynomial, Polynomial>
Polynomial::divide(const Polynomial &Divisor) const {
  if (TooLarge || Divisor.Terms.empty())
    return {0, *this};
  Polynomial Quotient, Rest = *this;
  // Each step replaces a term by later ones, so the earlier ones are final.
  for (size_t I = 0; I < Rest.size() && !Quotient.TooLarge;) {
    if (std::optional<Term> Step = Rest.Terms[I].dividedBy(Divisor.Terms[0])) {
      Quotient.append(*Step);
      Step->Coefficient = -Step->Coefficient;
      Rest = addMultiple(Rest, *Step, Divisor);
    } else {
      ++I;
    }
  }
  if (Quotient.TooLarge || Rest.TooLarge)
    return {0, *this};
  return {std::move(Quotient), std::move(Rest)};
}

Polynomial Polynomial::substitute(
    function_ref<std::optional<Polynomial>(AtomId)> Replacement) const {
  Polynomial Untouched = TooLarge ? tooLarge() : 0, Replaced;
  for (const Term &T : Terms) {
    Term Kept{T.Coefficient, {}};
    std::optional<Polynomial> Factor;
    for (AtomId Atom : T.Atoms) {
      if (std::optional<Polynomial> Value = Replacement(Atom))
        Factor = Factor ? *Factor * *Value : std::move(*Value);
      else
        Kept.Atoms.push_back(Atom);
    }
    if (Factor)
      Replaced = addMultiple(Replaced, Kept, *Factor);
    else
      Untouched.append(Kept);
  }
  return Replaced.isZero() ? Untouched : Untouched + Replaced;
}

Polynomial Polynomial::residues(Integer Modulus) const {
  Polynomial Result = TooLarge ? tooLarge() : 0;
  for (Term T : Terms) {
    if (2 * magnitude(T.Coefficient) >= Modulus)
      T.Coefficient -=
          Modulus * floorQuotient(T.Coefficient + (Modulus - 1) / 2, Modulus);
    Result.append(T);
  }
  return Result;
}

static std::string printMagnitude(Integer Value) {
  Integer Size = magnitude(Value);
  return toString(APInt(128, {uint64_t(Size), uint64_t(Size >> 64)}), 10,
                  /*Signed=*/false);
}

std::string Polynomial::str(function_ref<std::string(AtomId)> NameOf) const {
  if (Terms.empty())
    return TooLarge ? "..." : "0";
  std::string Text;
  for (const Term &T : Terms) {
    if (!Text.empty())
      Text += T.Coefficient < 0 ? " - " : " + ";
    else if (T.Coefficient < 0)
      Text += "-";
    SmallVector<std::string> Factors;
    if (T.isConstant() || magnitude(T.Coefficient) != 1)
      Factors.push_back(printMagnitude(T.Coefficient));
    append_range(Factors, map_range(reverse(T.Atoms), NameOf));
    Text += join(Factors, "*");
  }
  return Text;
}

Polynomial Polynomial::addMultiple(const Polynomial &Left, const Term &Factor,
                                   const Polynomial &Right) {
  // Multiplying by one term keeps the order, so this is a merge.
  Polynomial Sum;
  Sum.TooLarge = Left.TooLarge || Right.TooLarge;
  const Term *Pending = Left.Terms.begin(), *End = Left.Terms.end();
  for (const Term &T : Right.Terms) {
    Term Next = multiply(Factor, T);
    for (; Pending != End && Next.Atoms < Pending->Atoms; ++Pending)
      Sum.append(*Pending);
    if (Pending != End && Pending->Atoms == Next.Atoms &&
        magnitude(Next.Coefficient) < Unbounded)
      Next.Coefficient += Pending++->Coefficient;
    Sum.append(Next);
  }
  for (; Pending != End; ++Pending)
    Sum.append(*Pending);
  return Sum;
}

Polynomial chainfold::operator+(const Polynomial &Left,
                                const Polynomial &Right) {
  return Polynomial::addMultiple(Left, {1, {}}, Right);
}

Polynomial chainfold::operator-(const Polynomial &Left,
                                const Polynomial &Right) {
  return Polynomial::addMultiple(Left, {-1, {}}, Right);
}

Polynomial chainfold::operator-(Polynomial Operand) {
  for (Term &T : Operand.Terms)
    T.Coefficient = -T.Coefficient;
  return Operand;
}

Polynomial chainfold::operator*(const Polynomial &Left,
                                const Polynomial &Right) {
  if (Left.TooLarge || Right.TooLarge)
    return Polynomial::tooLarge();
  if (Left.size() > Right.size())
    return Right * Left;
  Polynomial Product;
  for (const Term &Factor : Left.Terms)
    Product = Polynomial::addMultiple(Product, Factor, Right);
  return Product;
}

bool chainfold::operator==(const Polynomial &Left, const Polynomial &Right) {
  return !Left.TooLarge && !Right.TooLarge && Left.Terms == Right.Terms;
}

Polynomial Polynomial::tightened() const {
  Integer Divisor = 0;
  for (const Term &Each : Terms)
    if (!Each.isConstant())
      Divisor = greatestCommonDivisor(Divisor, Each.Coefficient);
  if (Divisor <= 1)
    return *this;
  return (*this - constantTerm()).divide(Divisor).first +
         floorQuotient(constantTerm(), Divisor);
}
