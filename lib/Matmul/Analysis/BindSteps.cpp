//===- BindSteps.cpp - Steps in the symbols of their function -------------===//

#include "chainfold/Matmul/Analysis/Symbols.h"
#include "chainfold/Matmul/Model/Graph.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// Puts one version of a step in the symbols of its function.
struct Binder {
  Polynomial polynomial(const Polynomial &P) {
    return P.substitute([&](AtomId Atom) -> std::optional<Polynomial> {
      if (isIndex(Atom))
        return std::nullopt;
      Value *V = Symbols[Atom - FirstSymbol];
      return V && V->getType()->isIntegerTy() ? Table.integer(V, Needed)
                                              : Polynomial::tooLarge();
    });
  }
  RangeList ranges(ArrayRef<Range> Old) {
    RangeList New;
    for (const Range &Each : Old)
      New.push_back({Each.Index, polynomial(Each.Begin), polynomial(Each.End)});
    return New;
  }
  AtomId scratch(AtomId Own) {
    auto [Known, IsNew] = Scratches.try_emplace(Own);
    return IsNew ? Known->second = AtomOf(nullptr) : Known->second;
  }
  Access access(const Access &Old) {
    Value *Pointer = Symbols[Old.Buffer - FirstSymbol];
    Access New = Pointer ? Table.element(Pointer, Old.Type, Needed)
                         : Access{scratch(Old.Buffer), 0, Old.Type};
    if (Old.Row)
      New.Row = std::exchange(New.Address, 0) + polynomial(*Old.Row);
    New.Address += polynomial(Old.Address);
    return New;
  }
  Region region(const Region &Old) {
    return {access(Old.Place), ranges(Old.Ranges), Old.IsPartial};
  }
  Expr node(const Expr &Old);
  Expr expression(const Expr &Old) {
    return Old.transform([&](const Expr &Part) { return node(Part); });
  }
  Version version(Version Old);

  SymbolTable &Table;
  MemoryFacts &Facts;
  ArrayRef<Value *> Symbols;
  function_ref<AtomId(Value *)> AtomOf;
  Conditions Needed = {};
  SmallDenseMap<AtomId, AtomId> Scratches = SmallDenseMap<AtomId, AtomId>();
};
} // namespace

Expr Binder::node(const Expr &Old) {
  switch (Old->Kind) {
  case Op::Load:
    return Expr::load(access(Old->Place));
  case Op::Symbol:
    return Table.scalar(Symbols[Old->Number - FirstSymbol], Old->Type);
  case Op::Position:
    return Expr::position(polynomial(Old->Place.Address), Old->Type);
  case Op::Sum:
    return Expr::sum(ranges(Old->Ranges), Old[0], Old[1]);
  case Op::IfZero:
  case Op::IfNotNegative:
    return Expr::choose(Old->Kind, polynomial(Old->Place.Address), Old[0],
                        Old[1]);
  default:
    return Old;
  }
}

Version Binder::version(Version Old) {
  Conditions &Holds = Old.Holds;
  // Two buffers may become one, and two symbols a negative number. The rest of
  // what is implied is better judged once the constants are known.
  append_range(Holds.Apart, impliedConditions(Old.Does).Apart);
  for (const Statement &S : Old.Does.Statements)
    for (const Region &Elements : reachedBy(S))
      append_range(Holds.NotNegative, stridingSymbols(Elements));
  for (Polynomial &P : concat<Polynomial>(Holds.NotNegative, Holds.Zero))
    P = polynomial(P);
  for (Scan &Test : Holds.NotZero)
    Test = {ranges(Test.Ranges), expression(Test.Value)};
  for (Separation &Pair : Holds.Apart)
    Pair = {region(Pair.First), region(Pair.Second), Pair.MayCoincide};
  for (Region &Elements : Holds.DistinctRows)
    Elements = region(Elements);
  for (Statement &S : Old.Does.Statements)
    S = normalize(
        {ranges(S.Ranges), access(S.Output), expression(S.Value), S.Permits});
  for (Scratch &Own : Old.Does.Temporaries)
    Own = {scratch(Own.Buffer), polynomial(Own.Bytes)};
  Holds.append(Needed);
  Conditions Implied = impliedConditions(Old.Does);
  Implied.Apart.clear();
  Holds.append(Implied);
  return Old;
}

std::optional<BoundStep> SymbolTable::bind(const Step &Read) {
  BoundStep Bound{Read.Call, Read.Does};
  Bound.Does.Versions.clear();
  auto AtomOf = [&](Value *V) { return atomOf(V); };
  for (const Version &Each : Read.Does.Versions) {
    Version New = Binder{*this, Facts, Read.Symbols, AtomOf}.version(Each);
    if (isFull() || !fold(New.Holds) || !serialize({{New}}))
      continue;
    Bound.Does.Versions.push_back(std::move(New));
    if (Bound.Does.Versions.back().Holds.empty())
      break;
  }
  return Bound.Does.Versions.empty() ? std::nullopt
                                     : std::optional(std::move(Bound));
}

std::optional<bool> SymbolTable::areApart(const Separation &Pair) {
  const Access &First = Pair.First.Place, &Second = Pair.Second.Place;
  if (First.Row || Second.Row)
    return std::nullopt;
  if (First.Buffer != Second.Buffer) {
    Value *A = valueOf(First.Buffer), *B = valueOf(Second.Buffer);
    return !A || !B || !Facts.mayOverlap(A, B) ? std::optional(true)
                                               : std::nullopt;
  }
  if (Pair.MayCoincide && First.Address == Second.Address)
    return true;
  auto [Begin, Last] = boundsOf(First.Address, Pair.First.Ranges);
  auto [OtherBegin, OtherLast] = boundsOf(Second.Address, Pair.Second.Ranges);
  auto Gap = rangeOf(OtherBegin - Last - First.Type.bytes()),
       OtherGap = rangeOf(Begin - OtherLast - Second.Type.bytes());
  if (Gap.first >= 0 || OtherGap.first >= 0)
    return true;
  auto Columns = columnGaps(Pair);
  if (Columns && rangeOf((*Columns)[0]).first >= 0 &&
      rangeOf((*Columns)[1]).first >= 0)
    return true;
  bool Meet = Begin == OtherBegin ||
              (Gap.second < 0 && OtherGap.second < 0 && !Columns);
  return Meet && !(Pair.MayCoincide &&
                   (Begin - OtherBegin).asConstant().value_or(0) == 0)
             ? std::optional(false)
             : std::nullopt;
}

bool SymbolTable::fold(Conditions &Tests) {
  if (!Tests.simplify())
    return false;
  bool MayHold = true;
  erase_if(Tests.Apart, [&](const Separation &Pair) {
    std::optional<bool> Known = areApart(Pair);
    if (!Known || Pair.First.Place.Buffer == Pair.Second.Place.Buffer)
      for (const Region *Elements : {&Pair.First, &Pair.Second})
        append_range(Tests.NotNegative, stridingSymbols(*Elements));
    MayHold &= Known.value_or(true);
    return Known.has_value();
  });
  erase_if(Tests.NotNegative, [&](const Polynomial &P) {
    auto [Least, Greatest] = rangeOf(P);
    MayHold &= Greatest >= 0;
    return Least >= 0;
  });
  return MayHold && Tests.simplify();
}
