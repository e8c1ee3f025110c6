//===- Sums.cpp - The sums in an expression -------------------------------===//

#include "chainfold/Matmul/Kernels/Sums.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static void collect(const Expr &Value, Op Kind, bool Everywhere,
                    ExprList &Found) {
  if (Value.is(Kind) && !is_contained(Found, Value))
    Found.push_back(Value);
  if (Everywhere || !(isChoice(Value) || Value.is(Op::Sum)))
    for (const Expr &Operand : Value->Operands)
      collect(Operand, Kind, Everywhere, Found);
}

ExprList chainfold::findAll(const Expr &Value, Op Kind) {
  ExprList Found;
  collect(Value, Kind, /*Everywhere=*/true, Found);
  return Found;
}

ExprList chainfold::findUnconditional(const Expr &Value, Op Kind) {
  ExprList Found;
  collect(Value, Kind, /*Everywhere=*/false, Found);
  return Found;
}

bool chainfold::alwaysEvaluates(const Expr &Value, const Expr &Part) {
  auto Does = [&](const Expr &Operand) {
    return alwaysEvaluates(Operand, Part);
  };
  return Value == Part || (isChoice(Value) ? all_of(Value->Operands, Does)
                                           : !Value.is(Op::Sum) &&
                                                 any_of(Value->Operands, Does));
}

bool chainfold::readsOutput(const Expr &Value, const Access &Output) {
  return Value.contains([&](const Expr &Part) {
    return Part.is(Op::Load) && (Part->Place.Buffer == Output.Buffer ||
                                 Part->Place.indices() == Output.indices());
  });
}

Expr chainfold::replacePart(const Expr &Value, const Expr &Old,
                            const Expr &New) {
  if (Value == Old)
    return New;
  if (Value->Size <= Old->Size)
    return Value;
  ExprNode Copy = *Value;
  for (Expr &Operand : Copy.Operands)
    Operand = replacePart(Operand, Old, New);
  return Expr(std::move(Copy));
}

bool chainfold::addsToPartial(const Expr &Step) {
  if (Step.is(Op::Partial))
    return true;
  auto UsesPartial = [](const Expr &Operand) { return Operand->UsesPartial; };
  if (count_if(Step->Operands, UsesPartial) != 1)
    return false;
  size_t Side = find_if(Step->Operands, UsesPartial) - Step->Operands.begin();
  return (Step.is(Op::Add) || (Step.is(Op::Subtract) && Side == 0) ||
          (Step.is(Op::MultiplyAdd) && Side == 2)) &&
         addsToPartial(Step[Side]);
}

std::optional<std::array<Expr, 2>> chainfold::factorsOf(const Expr &Step) {
  if (Step.is(Op::Partial) || !addsToPartial(Step) ||
      none_of(Step->Operands,
              [](const Expr &Operand) { return Operand.is(Op::Partial); }))
    return std::nullopt;
  if (Step.is(Op::MultiplyAdd))
    return std::array{Step[0], Step[1]};
  const Expr &Term = Step[Step[0].is(Op::Partial)];
  if (!Term.is(Op::Multiply))
    return std::nullopt;
  return std::array{Term[0], Term[1]};
}

bool chainfold::mayRegroup(const Expr &Sum, Permission Permits) {
  return (Permits.Regroup || !Sum->Type.IsFloat) && addsToPartial(Sum[1]);
}

Expr chainfold::neutralZero(ElementType Type, Permission Permits) {
  if (!Type.IsFloat || Permits.IgnoreZeroSign)
    return Expr::whole(0, Type);
  Expr Part = Expr::constant(uint64_t(1) << (Type.Bits - 1), Type.part());
  return Type.IsComplex ? Expr::apply(Op::Complex, {Part, Part}) : Part;
}

bool chainfold::hasDiagonal(const Statement &S) {
  auto Slants = [](const Range &Each) { return !Each.isRectangular(); };
  return any_of(S.Ranges, Slants) || S.Value.contains([&](const Expr &Part) {
    return any_of(Part->Ranges, Slants);
  });
}

std::optional<uint64_t> chainfold::fixedExtent(const Range &Over) {
  if (std::optional<Integer> Extent = Over.extent().asConstant())
    return uint64_t(std::clamp<Integer>(*Extent, 0, INT64_MAX));
  return std::nullopt;
}
