//===- ModelTest.cpp - Statements as text ---------------------------------===//

#include "RandomStatements.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace chainfold;

namespace {
enum : AtomId { I, J, K, A = FirstSymbol, B, C, N, Alpha };
} // namespace
constexpr ElementType Double{true, 64};

static Polynomial atom(AtomId Atom) { return Polynomial::atom(Atom); }
static Range upToN(AtomId Index) { return {Index, 0, atom(N)}; }
static Access element(AtomId Matrix, AtomId Row, AtomId Column) {
  return {Matrix, (atom(Row) * atom(N) + atom(Column)) * 8, Double};
}
static Expr load(AtomId Matrix, AtomId Row, AtomId Column) {
  return Expr::load(element(Matrix, Row, Column));
}
static Statement assignToC(Expr Value) {
  return {{upToN(I), upToN(J)}, element(C, I, J), std::move(Value)};
}
static Expr product(Expr Start) {
  return Expr::sumOf({upToN(K)}, std::move(Start),
                     load(A, I, K) * load(B, K, J));
}
static std::string show(const Statement &S, bool ShowRanges = false) {
  auto NameOf = [](AtomId Atom) -> std::string {
    return std::array{"A", "B", "C", "n", "alpha"}[Atom - A];
  };
  return print(S, NameOf, ShowRanges);
}

TEST(Printer, ShowsProducts) {
  Expr Zero = Expr::whole(0, Double);
  EXPECT_EQ(show(assignToC(product(load(C, I, J)))),
            "C[i,j] += A[i,k] * B[k,j]");
  EXPECT_EQ(show(assignToC(product(Zero)), true),
            "C[i,j] = A[i,k] * B[k,j] for i < n, j < n, k < n");
  EXPECT_EQ(show(assignToC(Expr::symbol(Alpha, Double) * product(Zero) +
                           load(A, I, J))),
            "C[i,j] = alpha * sum(A[i,k] * B[k,j]) + A[i,j]");
  EXPECT_EQ(
      show({{}, {C, 0, Double}, Expr::sumOf({upToN(I)}, Zero, load(A, I, I))}),
      "C[0] = A[i,i]");
}

TEST(Printer, ShowsMapsAndRanges) {
  EXPECT_EQ(show(assignToC(load(A, J, I))), "C[i,j] = A[j,i]");
  EXPECT_EQ(show(assignToC(load(A, I, J) - (load(B, I, J) - load(A, J, I)))),
            "C[i,j] = A[i,j] - (B[i,j] - A[j,i])");
  Statement Triangle = assignToC(Expr::whole(2, Double));
  Triangle.Ranges[1].Begin = atom(I);
  EXPECT_EQ(show(Triangle, true), "C[i,j] = 2 for i < n, i <= j < n");
  Statement Shifted = assignToC(load(A, I, J));
  Shifted.Output.Address += atom(N) * 8 + 16;
  EXPECT_EQ(show(Shifted), "C[i + 1,j + 2] = A[i,j]");
}

static Description describe(const std::vector<Statement> &Statements) {
  Program Does{Statements, {{Alpha, atom(N) * 8}}};
  Conditions Holds = impliedConditions(Does);
  Holds.Zero.push_back(atom(N) - 4);
  Holds.NotZero.push_back({{upToN(I)}, load(A, I, I)});
  Holds.DistinctRows.push_back({{A, 0, Double, atom(I) * 8}, {upToN(I)}});
  return {{{Holds, Does}, {}}, Origin::Library, true, 96, -1};
}

TEST(Serialize, RoundTrips) {
  for (unsigned Seed : seq(60U)) {
    RandomStatements List(Seed, Seed % 2 ? Double : ElementType::complex(64),
                          false);
    std::string Text = serialize(describe(List.Statements)).value_or("");
    Description Read = parseDescription(Text).value_or(Description());
    ASSERT_EQ(Read.Versions.size(), 2U);
    EXPECT_EQ(serialize(Read), Text);
    EXPECT_TRUE(Read.From == Origin::Library && Read.Allocates &&
                Read.StackBytes == 96 && Read.Result == -1);
    EXPECT_EQ(Read.Versions[0].Holds.DistinctRows.at(0).Place.Row, atom(I) * 8);
    for (auto [Old, New] :
         zip_equal(List.Statements, Read.Versions[0].Does.Statements))
      EXPECT_TRUE(Old.Ranges == New.Ranges && Old.Output == New.Output &&
                  Old.Value == New.Value &&
                  Old.Permits.Regroup == New.Permits.Regroup);
  }
}

TEST(Serialize, RejectsMalformedText) {
  std::string Text =
      serialize(describe({assignToC(product(load(C, I, J)))})).value_or("");
  ASSERT_TRUE(parseDescription(Text));
  for (size_t Length : seq(Text.size()))
    EXPECT_FALSE(parseDescription(Text.substr(0, Length))) << Length;
  for (const char *Other :
       {"x", "-1 ", "99999999999 ", "99999999999999999999 "})
    EXPECT_FALSE(parseDescription(Other)) << Other;
  EXPECT_FALSE(parseDescription(Text + "0 "));
}

TEST(Serialize, RejectsMalformedExpressions) {
  auto Survives = [](Op Kind, std::vector<Expr> Operands, ElementType Type) {
    Expr Value(ExprNode{Kind, Type, std::move(Operands)});
    return parseDescription(
               serialize({{{{}, {{assignToC(Value)}}}}}).value_or(""))
        .has_value();
  };
  Expr One = Expr::whole(1, Double);
  EXPECT_TRUE(Survives(Op::Add, {One, One}, Double));
  EXPECT_FALSE(Survives(Op::Add, {One}, Double));
  EXPECT_FALSE(Survives(Op::Negate, {}, Double));
  EXPECT_FALSE(Survives(Op::IfZero, {One}, Double));
  EXPECT_FALSE(Survives(Op::Constant, {}, ElementType::integer(0)));
  EXPECT_FALSE(Survives(Op::Constant, {}, ElementType::real(7)));
}

TEST(Serialize, DeclinesWhatIsTooLarge) {
  Statement S = assignToC(load(A, I, J));
  S.Output.Address = Polynomial::tooLarge();
  EXPECT_FALSE(serialize({{{{}, {{S}}}}}));
}
