//===- PolynomialTest.cpp - Polynomials against plain evaluation ----------===//

#include "chainfold/Algebra/Polynomial.h"
#include "gtest/gtest.h"
#include <random>

using namespace chainfold;

static const Polynomial X = Polynomial::atom(0), Y = Polynomial::atom(1),
                        Z = Polynomial::atom(2);

static std::string print(const Polynomial &P) {
  return P.str([](AtomId Atom) { return std::string(1, "xyz"[Atom]); });
}

static Polynomial drawPolynomial(std::mt19937 &Random) {
  Polynomial Sum;
  for (unsigned Terms = Random() % 4; Terms--;) {
    Polynomial Product = Integer(Random() % 13) - 6;
    for (unsigned Degree = Random() % 3; Degree--;)
      Product = Product * Polynomial::atom(Random() % 3);
    Sum += Product;
  }
  return Sum;
}

static int64_t evaluate(const Polynomial &P) {
  return *P.substitute([](AtomId Atom) {
             return Polynomial(Integer(Atom) * 18 - 11);
           }).asConstant();
}

TEST(Polynomial, EqualPolynomialsHaveOneSpelling) {
  EXPECT_EQ(print(X + 3 * Y + X - 2 * Y - X), "y + x");
  EXPECT_EQ(print((X + Y) * (X - Y) - 1), "-y*y + x*x - 1");
  EXPECT_TRUE((X * Y + Z) * X == X * Z + Y * X * X);
  EXPECT_TRUE((X - X).isZero());
}

TEST(Polynomial, ArithmeticAgreesWithEvaluation) {
  std::mt19937 Random(1);
  for (int Round = 0; Round < 2000; ++Round) {
    Polynomial A = drawPolynomial(Random), B = drawPolynomial(Random);
    EXPECT_EQ(evaluate(A - B), evaluate(A) - evaluate(B));
    EXPECT_EQ(evaluate(A * B), evaluate(A) * evaluate(B));
    EXPECT_EQ((evaluate(A.residues(4)) - evaluate(A)) % 4, 0);
    auto [Quotient, Rest] = A.divide(B);
    EXPECT_TRUE(Quotient * B + Rest == A);
    EXPECT_TRUE(B.isZero() || (A * B).divide(B).first == A);
  }
}

TEST(Polynomial, DividingByAnAtomGivesItsStride) {
  auto [Stride, Rest] = (4 * X * Y + X + Z + 8).divide(X);
  EXPECT_EQ(print(Stride), "4*y + 1");
  EXPECT_EQ(print(Rest), "z + 8");
}

TEST(Polynomial, OverflowSpreadsAndEqualsNothing) {
  Polynomial Huge = X * powerOfTwo(64) * powerOfTwo(64);
  EXPECT_TRUE(Huge.isTooLarge());
  EXPECT_TRUE((Huge - Huge).isTooLarge());
  EXPECT_TRUE((Huge * 0).isTooLarge());
  EXPECT_FALSE(Huge == Polynomial::tooLarge());
  EXPECT_FALSE(Huge.isZero());

  Polynomial Long = 1;
  for (AtomId Atom = 0; Atom < 7; ++Atom)
    Long = Long * (Polynomial::atom(Atom) + 1);
  EXPECT_TRUE(Long.isTooLarge());
}
