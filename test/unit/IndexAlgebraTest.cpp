//===- IndexAlgebraTest.cpp - The index form against brute force ----------===//

#include "chainfold/Algebra/IndexAlgebra.h"
#include "gtest/gtest.h"
#include <random>

using namespace chainfold;

namespace {
class IndexForm : public testing::Test {
protected:
  Polynomial variable(Integer Low, Integer High) {
    return Polynomial::atom(Algebra.addVariable(32, {Low, High}));
  }
  Division floor(const Polynomial &X, const Polynomial &D) {
    return Algebra.divide(X, D, Rounding::Down);
  }
  Division truncate(const Polynomial &X, const Polynomial &D) {
    return Algebra.divide(X, D, Rounding::TowardZero);
  }

  WorkBudget Budget{1000000};
  IndexAlgebra Algebra{Budget};
};
} // namespace

static Integer quotientOf(Integer X, Integer D, Rounding Mode) {
  return Mode == Rounding::Down ? floorQuotient(X, D) : X / D;
}

/// The variables are the first atoms.
static int64_t evaluate(const IndexAlgebra &Algebra, const Polynomial &P,
                        llvm::ArrayRef<Integer> Variables) {
  auto ValueOf = [&](AtomId Id) -> Polynomial {
    const Atom &A = Algebra.atom(Id);
    if (A.Kind == Atom::Variable)
      return Variables[Id];
    Integer X = evaluate(Algebra, A.Operand, Variables);
    Integer D = evaluate(Algebra, A.Divisor, Variables);
    Integer Quotient = quotientOf(X, D, A.Mode);
    return A.Kind == Atom::Quotient ? Quotient : X - D * Quotient;
  };
  return *P.substitute(ValueOf).asConstant();
}

TEST_F(IndexForm, RoundTripsCancelForAnySign) {
  Polynomial X = variable(-999, 999), B = variable(-9, 9), C = variable(-9, 9);
  Division Low = truncate(X, C);
  Polynomial Top = truncate(X, B * C).Quotient;
  Polynomial Middle = truncate(Low.Quotient, B).Remainder;
  EXPECT_TRUE(Algebra.shorten((Top * B + Middle) * C + Low.Remainder) == X);
}

TEST_F(IndexForm, ACoordinateNeedsItsBound) {
  Polynomial I = variable(0, 99), J = variable(0, 99), N = variable(1, 99);
  EXPECT_FALSE(floor(I * N + J, N).Quotient == I);
  Algebra.assumeNonNegative(N - 1 - J);
  EXPECT_TRUE(floor(I * N + J, N).Quotient == I);
  EXPECT_TRUE(floor(I * N + N - 1 - J, N).Remainder == N - 1 - J);
}

TEST_F(IndexForm, TruncationNeedsSigns) {
  Polynomial I = variable(-9, 9), J = variable(0, 3);
  EXPECT_TRUE(floor(4 * I + J, 4).Quotient == I);
  EXPECT_FALSE(Algebra.areEqual(truncate(4 * I + J, 4).Quotient, I));
}

TEST_F(IndexForm, WrappingIsKeptOnlyWhereItMayHappen) {
  Polynomial X = variable(0, 99);
  EXPECT_TRUE(Algebra.wrap(2 * X, 8, false) == 2 * X);
  EXPECT_TRUE(Algebra.wrap(X - 100, 8, false) == X + 156);
  Polynomial Wrapped = Algebra.wrap(2 * X, 8, true);
  EXPECT_FALSE(Wrapped == 2 * X);
  EXPECT_TRUE(Algebra.normalize(Wrapped, 8) == 2 * X);
}

TEST_F(IndexForm, ASpentBudgetProvesNothing) {
  Polynomial X = variable(0, 99);
  Budget.spend(Budget.left() + 1);
  EXPECT_TRUE(floor(X, 7).Quotient.isTooLarge());
}

TEST(IndexFormProperty, EverySpellingAndProofAgreesWithEvaluation) {
  std::mt19937 Random(1);
  for (int Round = 0; Round < 400; ++Round) {
    WorkBudget Budget(1000000);
    IndexAlgebra Algebra(Budget);
    Integer Lowest = Random() % 2 ? 0 : -7;
    Polynomial X = Polynomial::atom(Algebra.addVariable(8, {Lowest, 12}));
    Polynomial J = Polynomial::atom(Algebra.addVariable(8, {0, 3}));
    Polynomial N = Polynomial::atom(Algebra.addVariable(8, {1, 4}));
    Algebra.assumeNonNegative(N - 1 - J);
    std::vector<Polynomial> Pool{X, J, 1},
        Extents{N, N, 2, 3, 4, 6, 2 * N, N + 1};
    auto Pick = [&](auto &From) { return From[Random() % From.size()]; };

    for (int Step = 0; Step < 4; ++Step) {
      Polynomial Dividend = Pick(Pool);
      Dividend = Dividend * Pick(Extents);
      Dividend += Random() % 4 ? Pick(Pool) : -Pick(Pool);
      Polynomial Divisor = Pick(Extents), Short = Algebra.shorten(Dividend);
      Rounding Mode = Random() % 2 ? Rounding::Down : Rounding::TowardZero;
      auto [Quotient, Remainder] = Algebra.divide(Short, Divisor, Mode);
      Polynomial Expanded = Algebra.expand(Quotient),
                 Goal = Pick(Pool) - Quotient;
      bool IsProved = Algebra.isNonNegative(Goal);
      Pool.insert(Pool.end(), {Quotient, Remainder});

      for (Integer XValue = Lowest; XValue <= 12; ++XValue)
        for (Integer NValue = 1; NValue <= 4; ++NValue)
          for (Integer JValue = 0; JValue < NValue; ++JValue) {
            auto At = [&](const Polynomial &P) {
              return evaluate(Algebra, P, {XValue, JValue, NValue});
            };
            int64_t Expected = quotientOf(At(Dividend), At(Divisor), Mode);
            ASSERT_EQ(At(Quotient), Expected);
            ASSERT_EQ(At(Expanded), Expected);
            ASSERT_EQ(At(Remainder), At(Dividend) - Expected * At(Divisor));
            ASSERT_TRUE(!IsProved || At(Goal) >= 0);
          }
    }
  }
}
