//===- Statement.cpp - What a piece of code computes ----------------------===//

#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace chainfold;

IndexSet chainfold::indicesOf(const Polynomial &P) {
  IndexSet Found;
  for (const Term &Each : P.terms())
    for (AtomId Atom : Each.Atoms)
      if (isIndex(Atom))
        Found.set(Atom);
  return Found;
}

IndexSet chainfold::indicesOf(ArrayRef<Range> Ranges) {
  IndexSet Found;
  for (const Range &Each : Ranges)
    Found.set(Each.Index);
  return Found;
}

std::pair<size_t, Integer> chainfold::strideRank(const Polynomial &Stride) {
  std::pair<size_t, Integer> Largest;
  for (const Term &Each : Stride.terms())
    Largest = std::max(Largest, {Each.Atoms.size(), Each.Coefficient});
  return Largest;
}

Expr::Expr(ExprNode New) {
  New.Size = 1;
  New.FreeIndices = New.Place.indices();
  New.UsesPartial = New.Kind == Op::Partial;
  for (auto [Position, Operand] : enumerate(New.Operands)) {
    New.Size = std::min(New.Size + Operand->Size, MaxNodes + 1);
    New.FreeIndices |= Operand->FreeIndices;
    if (New.Kind != Op::Sum || Position == 0)
      New.UsesPartial |= Operand->UsesPartial;
  }
  for (const Range &Each : New.Ranges)
    New.FreeIndices |= indicesOf(Each.Begin) | indicesOf(Each.End);
  if (New.Kind == Op::Sum)
    New.FreeIndices = (New.FreeIndices & ~indicesOf(New.Ranges)) |
                      New.Operands[0]->FreeIndices;
  Node = std::make_shared<const ExprNode>(std::move(New));
}

Expr Expr::load(Access Place) {
  ElementType Type = Place.Type;
  return Expr({Op::Load, Type, {}, std::move(Place)});
}

Expr Expr::symbol(AtomId Atom, ElementType Type) {
  return Expr({Op::Symbol, Type, {}, {}, Atom});
}

Expr Expr::constant(uint64_t Bits, ElementType Type) {
  return Expr({Op::Constant,
               Type,
               {},
               {},
               Bits & maskTrailingOnes<uint64_t>(std::min(Type.Bits, 64U))});
}

Expr Expr::whole(int64_t Value, ElementType Type) {
  if (Type.IsComplex)
    return apply(Op::Complex,
                 {whole(Value, Type.part()), whole(0, Type.part())});
  if (!Type.IsFloat)
    return constant(Value, Type);
  return constant(Type.Bits == 32 ? bit_cast<uint32_t>(float(Value))
                                  : bit_cast<uint64_t>(double(Value)),
                  Type);
}

Expr Expr::position(Polynomial Value, ElementType Type) {
  return Expr({Op::Position, Type, {}, {0, std::move(Value), {}}});
}

Expr Expr::apply(Op Kind, std::vector<Expr> Operands) {
  ElementType Type = Operands.front()->Type;
  if (Kind == Op::Complex || Kind == Op::RealPart || Kind == Op::ImaginaryPart)
    Type.IsComplex = Kind == Op::Complex;
  return Expr({Kind, Type, std::move(Operands)});
}

Expr Expr::convert(Expr Operand, ElementType To, bool IsSigned) {
  if (Operand->Type == To)
    return Operand;
  // Signs mean nothing to the other conversions, which should compare equal.
  IsSigned &= Operand->Type.IsFloat != To.IsFloat ||
              (!To.IsFloat && To.Bits > Operand->Type.Bits);
  return Expr({Op::Convert, To, {std::move(Operand)}, {}, IsSigned});
}

Expr Expr::partial(ElementType Type) { return Expr({Op::Partial, Type}); }

Expr Expr::sum(RangeList Ranges, Expr Start, Expr Step) {
  ElementType Type = Start->Type;
  return Expr({Op::Sum,
               Type,
               {std::move(Start), std::move(Step)},
               {},
               0,
               std::move(Ranges)});
}

Expr Expr::sumOf(RangeList Ranges, Expr Start, Expr Term) {
  Expr Partial = partial(Start->Type);
  return sum(std::move(Ranges), std::move(Start), Partial + std::move(Term));
}

Expr Expr::choose(Op Test, Polynomial Tested, Expr Then, Expr Else) {
  if (std::optional<Integer> Known = Tested.asConstant())
    return (Test == Op::IfZero ? *Known == 0 : *Known >= 0) ? Then : Else;
  ElementType Type = Then->Type;
  return Expr({Test,
               Type,
               {std::move(Then), std::move(Else)},
               {0, std::move(Tested), {}}});
}

Expr Expr::opaque(std::string Name, ElementType Type,
                  std::vector<Expr> Operands) {
  return Expr(
      {Op::Opaque, Type, std::move(Operands), {}, 0, {}, std::move(Name)});
}

Expr chainfold::operator+(Expr Left, Expr Right) {
  return Expr::apply(Op::Add, {std::move(Left), std::move(Right)});
}
Expr chainfold::operator-(Expr Left, Expr Right) {
  return Expr::apply(Op::Subtract, {std::move(Left), std::move(Right)});
}
Expr chainfold::operator*(Expr Left, Expr Right) {
  return Expr::apply(Op::Multiply, {std::move(Left), std::move(Right)});
}

bool Expr::isWhole(int64_t Value) const {
  if (is(Op::Complex))
    return (*this)[0].isWhole(Value) && (*this)[1].isWhole(0);
  if (!is(Op::Constant))
    return false;
  if (Node->Type.IsFloat && Value == 0)
    return Node->Number << (65 - Node->Type.Bits) == 0;
  return Node->Number == whole(Value, Node->Type)->Number;
}

bool Expr::operator==(const Expr &Other) const {
  if (Node == Other.Node || !Node || !Other.Node)
    return Node == Other.Node;
  auto Fields = [](const ExprNode &N) {
    return std::tie(N.Kind, N.Size, N.Type, N.Number, N.Place, N.Name, N.Ranges,
                    N.Operands);
  };
  return Fields(*Node) == Fields(*Other);
}

bool Expr::contains(function_ref<bool(const Expr &)> Test) const {
  return Test(*this) || any_of(Node->Operands, [&](const Expr &Operand) {
           return Operand.contains(Test);
         });
}

bool Expr::contains(Op Kind) const {
  return contains([&](const Expr &Part) { return Part.is(Kind); });
}

bool Expr::reads(AtomId Buffer) const {
  return contains(
      [&](const Expr &Part) { return Part->Place.Buffer == Buffer; });
}

Expr Expr::transform(function_ref<Expr(const Expr &)> Change) const {
  std::vector<Expr> Operands;
  bool Changed = false;
  for (const Expr &Operand : Node->Operands) {
    Operands.push_back(Operand.transform(Change));
    Changed |= Operands.back().Node != Operand.Node;
  }
  if (!Changed)
    return Change(*this);
  ExprNode Copy = *Node;
  Copy.Operands = std::move(Operands);
  return Change(Expr(std::move(Copy)));
}

Permission Permission::operator&(Permission Other) const {
  return {Regroup && Other.Regroup, Fuse && Other.Fuse,
          IgnoreZeroSign && Other.IgnoreZeroSign,
          AssumeFinite && Other.AssumeFinite, Approximate && Other.Approximate};
}

Permission Permission::operator|(Permission Other) const {
  return {Regroup || Other.Regroup, Fuse || Other.Fuse,
          IgnoreZeroSign || Other.IgnoreZeroSign,
          AssumeFinite || Other.AssumeFinite, Approximate || Other.Approximate};
}

static void collectReads(const Expr &Value, const RangeList &Around,
                         bool IsPartial, std::vector<Region> &Found) {
  if (Value.is(Op::Load))
    return Found.push_back({Value->Place, Around, IsPartial});
  if (Value.is(Op::Sum)) {
    collectReads(Value[0], Around, IsPartial, Found);
    RangeList Inside = Around;
    append_range(Inside, Value->Ranges);
    return collectReads(Value[1], Inside, IsPartial, Found);
  }
  IsPartial |= Value.is(Op::IfZero) || Value.is(Op::IfNotNegative);
  for (const Expr &Operand : Value->Operands)
    collectReads(Operand, Around, IsPartial, Found);
}

std::vector<Region> chainfold::readBy(const Statement &S) {
  std::vector<Region> Found;
  collectReads(S.Value, S.Ranges, false, Found);
  return Found;
}

std::pair<Polynomial, Polynomial> chainfold::boundsOf(const Polynomial &P,
                                                      ArrayRef<Range> Ranges) {
  auto Extreme = [&](bool IsUpper) {
    Polynomial Bound = P;
    for (const Range &Each : reverse(Ranges)) {
      if (!Bound.mentions(Each.Index))
        continue;
      auto [Stride, Rest] = Bound.divide(Polynomial::atom(Each.Index));
      for (const Term &Part : Stride.terms())
        Rest = Polynomial::addMultiple(
            Rest, Part,
            (Part.Coefficient > 0) == IsUpper ? Each.End - 1 : Each.Begin);
      Bound = Rest;
    }
    return Bound;
  };
  return {Extreme(false), Extreme(true)};
}

Polynomial chainfold::extentOf(AtomId Index, ArrayRef<Range> Ranges) {
  auto [Least, Greatest] = boundsOf(Polynomial::atom(Index), Ranges);
  return Greatest - Least + 1;
}

static AtomId rename(AtomId Atom, Substitution With) {
  std::optional<Polynomial> New = With(Atom);
  return New ? New->asAtom().value_or(Atom) : Atom;
}

RangeList chainfold::substitute(ArrayRef<Range> Ranges, Substitution With) {
  RangeList New;
  for (const Range &Each : Ranges)
    New.push_back({rename(Each.Index, With), Each.Begin.substitute(With),
                   Each.End.substitute(With)});
  return New;
}

Access chainfold::substitute(const Access &Place, Substitution With) {
  Access New{Place.Buffer ? rename(Place.Buffer, With) : 0,
             Place.Address.substitute(With), Place.Type};
  if (Place.Row)
    New.Row = Place.Row->substitute(With);
  return New;
}

Expr chainfold::substitute(const Expr &Value, Substitution With) {
  return Value.transform([&](const Expr &Part) {
    if (Part.is(Op::Symbol))
      return Expr::symbol(rename(Part->Number, With), Part->Type);
    if (Part.is(Op::IfZero) || Part.is(Op::IfNotNegative))
      return Expr::choose(Part->Kind, Part->Place.Address.substitute(With),
                          Part[0], Part[1]);
    if (!Part.is(Op::Load) && !Part.is(Op::Position) && !Part.is(Op::Sum))
      return Part;
    ExprNode Copy = *Part;
    Copy.Place = substitute(Copy.Place, With);
    Copy.Ranges = substitute(Copy.Ranges, With);
    return Expr(std::move(Copy));
  });
}

Statement chainfold::substitute(const Statement &S, Substitution With) {
  return {substitute(S.Ranges, With), substitute(S.Output, With),
          substitute(S.Value, With), S.Permits};
}

static void visitAtoms(const Access &Place, ArrayRef<Range> Ranges,
                       function_ref<void(AtomId)> Visit) {
  auto VisitAll = [&](const Polynomial &P) {
    for (const Term &Each : P.terms())
      for_each(Each.Atoms, Visit);
  };
  for (const Range &Each : Ranges) {
    Visit(Each.Index);
    VisitAll(Each.Begin);
    VisitAll(Each.End);
  }
  if (Place.Buffer)
    Visit(Place.Buffer);
  VisitAll(Place.Address);
  if (Place.Row)
    VisitAll(*Place.Row);
}

void chainfold::forEachAtom(const Expr &Value,
                            function_ref<void(AtomId)> Visit) {
  if (Value.is(Op::Symbol))
    Visit(Value->Number);
  visitAtoms(Value->Place, Value->Ranges, Visit);
  for (const Expr &Operand : Value->Operands)
    forEachAtom(Operand, Visit);
}

void chainfold::forEachAtom(const Statement &S,
                            function_ref<void(AtomId)> Visit) {
  visitAtoms(S.Output, S.Ranges, Visit);
  forEachAtom(S.Value, Visit);
}
