//===- Printer.cpp - Statements in index notation -------------------------===//

#include "chainfold/Matmul/Model/Printer.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/FormatVariadic.h"
#include <map>

using namespace llvm;
using namespace chainfold;

namespace {
class Printer {
public:
  Printer(const Statement &S, SymbolNamer NameOf)
      : NameOf(NameOf), Ranges(S.Ranges) {
    for (const Range &Each : Ranges)
      name(Each.Index);
  }
  std::string statement(const Statement &S);
  std::string ranges();

private:
  std::string name(AtomId Atom, StringRef Prefix = "n");
  std::string polynomial(const Polynomial &P) {
    return P.str([&](AtomId Atom) { return name(Atom); });
  }
  std::string access(const Access &Place);
  std::string expression(const Expr &Value, unsigned Binds = 0);
  std::string call(StringRef Callee, ArrayRef<Expr> Operands);
  Expr termOf(const Expr &Sum);

  SymbolNamer NameOf;
  RangeList Ranges;
  std::map<AtomId, std::string> Names;
  unsigned IndicesNamed = 0;
};
} // namespace

std::string Printer::name(AtomId Atom, StringRef Prefix) {
  static constexpr StringLiteral Letters = "ijklpqrstuvw";
  std::string &Name = Names[Atom];
  if (Name.empty() && isIndex(Atom)) {
    unsigned Next = IndicesNamed++;
    Name = Next < Letters.size() ? Letters.substr(Next, 1).str()
                                 : "i" + utostr(Next);
  }
  if (Name.empty() && NameOf)
    Name = NameOf(Atom);
  if (Name.empty())
    Name = Prefix.str() +
           utostr(Atom - (isTensor(Atom) ? FirstTensor : FirstSymbol));
  return Name;
}

/// Subscripts go from the largest stride to the smallest.
std::string Printer::access(const Access &Place) {
  if (isTensor(Place.Buffer)) {
    SmallVector<std::string, 4> Texts;
    for (unsigned Dimension = 0; Dimension < MaxRank; ++Dimension)
      Texts.push_back(polynomial(subscriptOf(Place, Dimension)));
    while (Texts.size() > 1 && Texts.back() == "0")
      Texts.pop_back();
    return name(Place.Buffer, "T") + "[" + join(Texts, ",") + "]";
  }
  SmallVector<std::pair<Polynomial, Polynomial>, 4> Subscripts;
  Polynomial Offset = Place.Address;
  for (const Range &Each : Ranges) {
    Polynomial Index = Polynomial::atom(Each.Index), Stride;
    std::tie(Stride, Offset) = Offset.divide(Index);
    for (Term Part : Stride.terms()) {
      Polynomial Signed = Part.Coefficient < 0 ? -Index : Index;
      Part.Coefficient = magnitude(Part.Coefficient);
      auto *Same =
          find_if(Subscripts, [&](auto &Known) { return Known.first == Part; });
      if (Same == Subscripts.end())
        Subscripts.push_back({Part, Signed});
      else
        Same->second += Signed;
    }
  }
  stable_sort(Subscripts, [&](auto &A, auto &B) {
    return strideRank(A.first) > strideRank(B.first);
  });
  SmallVector<std::string, 4> Texts;
  for (auto &[Stride, Subscript] : Subscripts) {
    auto [Steps, Rest] = Offset.divide(Stride);
    Offset = Rest;
    Texts.push_back(polynomial(Subscript + Steps));
  }
  if (!Offset.isZero() || Texts.empty())
    Texts.push_back(polynomial(Offset.divide(Place.Type.bytes()).first));
  std::string Text = name(Place.Buffer, "T");
  if (Place.Row)
    Text = access({Place.Buffer, *Place.Row, ElementType::integer(64)});
  return Text + "[" + join(Texts, ",") + "]";
}

/// What \p Sum adds in each step, if that is all that it does.
Expr Printer::termOf(const Expr &Sum) {
  for (const Range &Each : Sum->Ranges) {
    name(Each.Index);
    if (!is_contained(Ranges, Each))
      Ranges.push_back(Each);
  }
  const Expr &Step = Sum[1];
  if (Step.is(Op::MultiplyAdd) && Step[2].is(Op::Partial))
    return Step[0] * Step[1];
  if (Step.is(Op::Subtract) && Step[0].is(Op::Partial))
    return Expr::apply(Op::Negate, {Step[1]});
  if (Step.is(Op::Add))
    for (unsigned Side : {0, 1})
      if (Step[Side].is(Op::Partial))
        return Step[1 - Side];
  return {};
}

std::string Printer::call(StringRef Callee, ArrayRef<Expr> Operands) {
  SmallVector<std::string, 3> Texts;
  for (const Expr &Operand : Operands)
    Texts.push_back(expression(Operand));
  return (Callee + "(" + join(Texts, ", ") + ")").str();
}

/// \p Binds is 1 right of a minus or in a product, and 2 in a divisor.
std::string Printer::expression(const Expr &Value, unsigned Binds) {
  auto Infix = [&](StringRef Sign, unsigned Level, unsigned RightBinds) {
    std::string Text = expression(Value[0], Level);
    Text += Sign.str() + expression(Value[1], RightBinds);
    return Binds > Level ? "(" + Text + ")" : Text;
  };
  switch (Value->Kind) {
  case Op::Load:
    return access(Value->Place);
  case Op::Symbol:
    return name(Value->Number, "x");
  case Op::Constant: {
    if (!Value->Type.IsFloat)
      return itostr(
          SignExtend64(Value->Number, std::min(Value->Type.Bits, 64U)));
    std::string Text;
    raw_string_ostream(Text) << format(
        "%g", Value->Type.Bits == 32 ? bit_cast<float>(uint32_t(Value->Number))
                                     : bit_cast<double>(Value->Number));
    return Text;
  }
  case Op::Position:
    return "(" + polynomial(Value->Place.Address) + ")";
  case Op::Add:
    return Infix(" + ", 0, 0);
  case Op::Subtract:
    return Infix(" - ", 0, 1);
  case Op::Multiply:
    return Infix(" * ", 1, 1);
  case Op::Divide:
    return Infix(" / ", 1, 2);
  case Op::MultiplyAdd:
    return expression(Value[0] * Value[1] + Value[2], Binds);
  case Op::Negate:
    return "-" + expression(Value[0], 1);
  case Op::Conjugate:
    return call("conj", Value->Operands);
  case Op::Complex:
    return Value[1].isWhole(0) ? expression(Value[0], Binds)
                               : call("complex", Value->Operands);
  case Op::RealPart:
    return call("re", Value->Operands);
  case Op::ImaginaryPart:
    return call("im", Value->Operands);
  case Op::Convert:
    return call((Value->Type.IsFloat ? "f" : "i") + utostr(Value->Type.Bits),
                Value->Operands);
  case Op::Sum: {
    Expr Term = termOf(Value);
    if (!Term)
      return call("fold", Value->Operands);
    if (Value[0].isWhole(0))
      return call("sum", Term);
    return expression(Value[0] + Expr::opaque("sum", Value->Type, {Term}),
                      Binds);
  }
  case Op::Partial:
    return "partial";
  case Op::IfZero:
  case Op::IfNotNegative: {
    std::string Text = polynomial(Value->Place.Address) +
                       (Value.is(Op::IfZero) ? " == 0 ? " : " >= 0 ? ");
    Text += expression(Value[0]);
    return "(" + Text + " : " + expression(Value[1]) + ")";
  }
  case Op::Opaque:
    return call(Value->Name, Value->Operands);
  }
  llvm_unreachable("every operation is listed");
}

std::string Printer::statement(const Statement &S) {
  std::string Output = access(S.Output);
  Expr Old = Expr::load(S.Output);
  if (S.Value.is(Op::Sum) && (S.Value[0] == Old || S.Value[0].isWhole(0)))
    if (Expr Term = termOf(S.Value))
      return Output + (S.Value[0] == Old ? " += " : " = ") + expression(Term);
  if (S.Value.is(Op::Add) && S.Value[0] == Old)
    return Output + " += " + expression(S.Value[1]);
  return Output + " = " + expression(S.Value);
}

std::string Printer::ranges() {
  SmallVector<std::string, 4> Texts;
  for (const Range &Each : Ranges)
    Texts.push_back(
        (Each.Begin.isZero() ? "" : polynomial(Each.Begin) + " <= ") +
        name(Each.Index) + " < " + polynomial(Each.End));
  return Texts.empty() ? "" : " for " + join(Texts, ", ");
}

std::string chainfold::print(const Statement &S, SymbolNamer NameOf,
                             bool ShowRanges) {
  Printer Out(S, NameOf);
  std::string Text = Out.statement(S);
  return ShowRanges ? Text + Out.ranges() : Text;
}
