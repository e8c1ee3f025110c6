//===- Symbolic.cpp - A value in one iteration ----------------------------===//

#include "chainfold/Matmul/Read/Loops/Symbolic.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

Symbolic Symbolic::integer(Polynomial P, bool IsSigned, bool IsUnsigned) {
  return {Integer, std::move(P), {}, IsSigned, IsUnsigned};
}

Symbolic Symbolic::pointer(AtomId Buffer, Polynomial Offset) {
  return {Pointer, std::move(Offset), {}, true, false, Buffer};
}

Symbolic Symbolic::test(std::vector<Polynomial> Margins) {
  Symbolic New{Test};
  New.Margins = std::move(Margins);
  return New;
}

Symbolic Symbolic::truth(bool Holds) { return test({Holds ? 0 : -1}); }

Symbolic Symbolic::number(ArrayRef<Expr> Parts) {
  Symbolic New{Number};
  New.Parts.assign(Parts.begin(), Parts.end());
  return New;
}

std::optional<bool> Symbolic::asTruth() const {
  if (Kind != Test)
    return std::nullopt;
  bool IsKnown = true;
  for (const Polynomial &Margin : Margins) {
    std::optional<chainfold::Integer> Value = Margin.asConstant();
    if (Value && (*Value < 0 || (IsEquality && *Value > 0)))
      return IsNegated;
    IsKnown &= Value.has_value();
  }
  return IsKnown ? std::optional(!IsNegated) : std::nullopt;
}

Symbolic Symbolic::negated() const {
  Symbolic New = *this;
  if (Kind == Test && Margins.size() == 1 && !IsEquality)
    New.Margins[0] = -Margins[0] - 1;
  else
    New.IsNegated = !IsNegated;
  return New;
}

Symbolic Symbolic::substituted(Substitution With) const {
  Symbolic New = *this;
  New.P = P.substitute(With);
  for (std::optional<Polynomial> *Optional : {&New.Cap, &New.Row})
    if (*Optional)
      **Optional = (*Optional)->substitute(With);
  for (Polynomial &Margin : New.Margins)
    Margin = Margin.substitute(With);
  for (Expr &Part : New.Parts)
    Part = Part ? substitute(Part, With) : Part;
  return New;
}

Symbolic Symbolic::combine(const Symbolic &First, const Symbolic &Second,
                           bool IsOr) {
  if (First.Kind != Test || Second.Kind != Test)
    return {};
  if (First.asTruth() == IsOr || Second.asTruth() == !IsOr)
    return First;
  if (Second.asTruth() == IsOr || First.asTruth() == !IsOr)
    return Second;
  Symbolic All = test({});
  for (const Symbolic &Operand : {First, Second}) {
    Symbolic Part = IsOr ? Operand.negated() : Operand;
    if (Part.IsNegated)
      return {};
    append_range(All.Margins, Part.Margins);
    if (Part.IsEquality)
      All.Margins.push_back(-Part.Margins[0]);
  }
  return IsOr ? All.negated() : All;
}

Symbolic Symbolic::lesser(const Symbolic &Then, const Symbolic &Else) const {
  if (Kind != Test || IsEquality || IsNegated || Margins.size() != 1 ||
      Then.Kind != Integer || Else.Kind != Integer || Then.Cap || Else.Cap)
    return {};
  Polynomial Slack = Else.P - Then.P - Margins[0];
  if (Slack != 0 && Slack != 1)
    return {};
  Symbolic Result = integer(Then.P, Then.IsSigned && Else.IsSigned,
                            Then.IsUnsigned && Else.IsUnsigned);
  Result.Cap = Else.P;
  return Result;
}
