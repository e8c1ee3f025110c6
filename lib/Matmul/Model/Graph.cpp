//===- Graph.cpp - Statements linked by their values ----------------------===//

#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static Polynomial markOf(unsigned Dimension) {
  return Polynomial::atom(Monomial::MaxAtom - Dimension);
}

Access chainfold::tensorAccess(AtomId Tensor, ArrayRef<Polynomial> Subscripts,
                               ElementType Type) {
  Access Place{Tensor, Subscripts.size() > MaxRank ? Polynomial::tooLarge() : 0,
               Type};
  for (auto [Dimension, Subscript] : enumerate(Subscripts))
    Place.Address += markOf(Dimension) * Subscript;
  return Place;
}

Polynomial chainfold::subscriptOf(const Access &Place, unsigned Dimension) {
  return Place.Address.isTooLarge()
             ? Place.Address
             : Place.Address.divide(markOf(Dimension)).first;
}

Expr Graph::define(RangeList Ranges, Expr Value, Permission Permits) {
  SmallVector<Polynomial, 4> Subscripts;
  for (const Range &Each : Ranges)
    Subscripts.push_back(Polynomial::atom(Each.Index));
  Access Element = tensorAccess(NextTensor++, Subscripts, Value->Type);
  Statements.push_back({std::move(Ranges), Element, std::move(Value), Permits});
  return Expr::load(std::move(Element));
}

void Graph::prune() {
  DenseSet<AtomId> Read;
  for (Statement &S : reverse(Statements)) {
    if (isTensor(S.Output.Buffer) && !Read.contains(S.Output.Buffer)) {
      S.Value = {};
      continue;
    }
    S.Value.contains([&](const Expr &Part) {
      Read.insert(Part->Place.Buffer);
      return false;
    });
  }
  erase_if(Statements, [](const Statement &S) { return !S.Value; });
}

IndexSupply::IndexSupply(const Statement &S) : Used(indicesOf(S.Ranges)) {
  reserveBound(S.Value);
}

void IndexSupply::reserveBound(const Expr &Value) {
  Value.contains([&](const Expr &Part) {
    Used |= indicesOf(Part->Ranges);
    return false;
  });
}

AtomId IndexSupply::take() {
  AtomId Index = 0;
  while (Index < FirstSymbol - 1 && Used[Index])
    ++Index;
  Used.set(Index);
  return Index;
}

Expr chainfold::valueAt(const Statement &Definition, const Access &Read,
                        IndexSupply &Fresh) {
  SmallDenseMap<AtomId, Polynomial, 8> New;
  for (auto [Dimension, Each] : enumerate(Definition.Ranges))
    New[Each.Index] = subscriptOf(Read, Dimension);
  return substitute(Definition.Value,
                    [&](AtomId Atom) -> std::optional<Polynomial> {
                      if (!isIndex(Atom))
                        return std::nullopt;
                      auto [Known, IsNew] = New.try_emplace(Atom);
                      if (IsNew)
                        Known->second = Polynomial::atom(Fresh.take());
                      return Known->second;
                    });
}

Expr chainfold::substitute(const Expr &Value, AtomId Index,
                           const Polynomial &With) {
  if (!Value->FreeIndices[Index])
    return Value;
  // A sum beside the use may have an index of the same name.
  ExprNode Copy = *Value;
  auto Replace = [&](AtomId Atom) {
    return Atom == Index ? std::optional(With) : std::nullopt;
  };
  bool Binds = indicesOf(Copy.Ranges)[Index];
  for (Expr &Operand : MutableArrayRef(Copy.Operands).drop_back(Binds))
    Operand = substitute(Operand, Index, With);
  Copy.Place = substitute(Copy.Place, Replace);
  if (!Binds)
    Copy.Ranges = substitute(Copy.Ranges, Replace);
  if (Value.is(Op::IfZero) || Value.is(Op::IfNotNegative))
    return Expr::choose(Copy.Kind, Copy.Place.Address, Copy.Operands[0],
                        Copy.Operands[1]);
  return Expr(std::move(Copy));
}

static Expr mapLoadsWithin(const Expr &Value, const RangeList &Around,
                           bool IsPartial,
                           function_ref<Expr(const Region &)> Change) {
  if (Value.is(Op::Load))
    return Change({Value->Place, Around, IsPartial});
  if (Value->Operands.empty())
    return Value;
  IsPartial |= Value.is(Op::IfZero) || Value.is(Op::IfNotNegative);
  ExprNode Copy = *Value;
  for (auto [Position, Operand] : enumerate(Copy.Operands)) {
    if (!Value.is(Op::Sum) || Position == 0) {
      Operand = mapLoadsWithin(Operand, Around, IsPartial, Change);
      continue;
    }
    RangeList Inside = Around;
    append_range(Inside, Value->Ranges);
    Operand = mapLoadsWithin(Operand, Inside, IsPartial, Change);
  }
  return Expr(std::move(Copy));
}

Expr chainfold::mapLoads(const Expr &Value, const RangeList &Around,
                         function_ref<Expr(const Region &)> Change) {
  return mapLoadsWithin(Value, Around, false, Change);
}

static Expr replacePartial(const Expr &Step, const Expr &With) {
  if (!Step->UsesPartial)
    return Step;
  if (Step.is(Op::Partial))
    return With;
  ExprNode Copy = *Step;
  for (Expr &Operand :
       MutableArrayRef(Copy.Operands).drop_back(Step.is(Op::Sum)))
    Operand = replacePartial(Operand, With);
  return Expr(std::move(Copy));
}

/// Shifts \p Ranges, and tells \p Replace what each old index has become.
static void shift(RangeList &Ranges,
                  function_ref<void(AtomId, const Polynomial &)> Replace) {
  for (size_t Next = 0; Next < Ranges.size();) {
    Range Old = Ranges[Next];
    bool IsSingle = Old.extent() == 1;
    if (!IsSingle && (!Old.isRectangular() || Old.Begin.isZero())) {
      ++Next;
      continue;
    }
    Polynomial New =
        IsSingle ? Old.Begin : Old.Begin + Polynomial::atom(Old.Index);
    auto With = [&](AtomId Atom) {
      return Atom == Old.Index ? std::optional(New) : std::nullopt;
    };
    Ranges[Next] = {Old.Index, 0, Old.extent()};
    for (Range &Inner : drop_begin(Ranges, Next + 1))
      Inner = {Inner.Index, Inner.Begin.substitute(With),
               Inner.End.substitute(With)};
    if (IsSingle)
      Ranges.erase(Ranges.begin() + long(Next));
    Replace(Old.Index, New);
  }
}

static Expr normalizeNode(const Expr &Value) {
  if (Value.is(Op::Multiply) || Value.is(Op::MultiplyAdd))
    for (unsigned Side : {0, 1})
      if (Value[Side].isWhole(1) && !Value->Type.IsComplex)
        return Value.is(Op::Multiply) ? Value[1 - Side]
                                      : Value[2] + Value[1 - Side];
  if (!Value.is(Op::Sum))
    return Value;
  RangeList Ranges = Value->Ranges;
  Expr Step = Value[1];
  shift(Ranges, [&](AtomId Index, const Polynomial &With) {
    Step = substitute(Step, Index, With);
  });
  return Ranges.empty() ? replacePartial(Step, Value[0])
                        : Expr::sum(std::move(Ranges), Value[0], Step);
}

Statement chainfold::normalize(const Statement &S) {
  Statement New = S;
  shift(New.Ranges, [&](AtomId Index, const Polynomial &With) {
    New.Value = substitute(New.Value, Index, With);
    New.Output = substitute(New.Output, [&](AtomId Atom) {
      return Atom == Index ? std::optional(With) : std::nullopt;
    });
  });
  New.Value = New.Value.transform(normalizeNode);
  return New;
}

std::optional<RangeList> chainfold::project(ArrayRef<Range> Ranges,
                                            IndexSet Indices) {
  RangeList Kept;
  for (const Range &Each : Ranges) {
    IndexSet Outer = indicesOf(Each.Begin) | indicesOf(Each.End);
    if (!Indices[Each.Index]) {
      if ((Outer & Indices).any() &&
          boundsOf(Each.extent(), Ranges).first.asConstant().value_or(0) < 1)
        return std::nullopt;
    } else if ((Outer & ~Indices).none()) {
      Kept.push_back(Each);
    } else {
      // An index that moves by one with another passes all values between.
      auto IsUnit = [](const Term &Part) {
        return none_of(Part.Atoms, isIndex) ||
               (Part.Atoms.size() == 1 && magnitude(Part.Coefficient) == 1);
      };
      if (Outer.count() > 1 || !all_of(Each.Begin.terms(), IsUnit) ||
          !all_of(Each.End.terms(), IsUnit))
        return std::nullopt;
      auto [Least, Greatest] = boundsOf(Polynomial::atom(Each.Index), Ranges);
      Kept.push_back({Each.Index, Least, Greatest + 1});
    }
  }
  return Kept;
}

bool chainfold::hasProduct(const Statement &S) {
  return S.Value.contains([](const Expr &Part) {
    return Part.is(Op::Sum) && (Part[1].contains(Op::Multiply) ||
                                Part[1].contains(Op::MultiplyAdd));
  });
}

Permission chainfold::permissionOf(const Statement &S) {
  bool Rounds = S.Value.contains([](const Expr &Part) {
    return is_contained({Op::Add, Op::Subtract, Op::Multiply, Op::MultiplyAdd,
                         Op::Divide, Op::Opaque},
                        Part->Kind) &&
           (Part->Type.IsFloat ||
            (!Part->Operands.empty() && Part[0]->Type.IsFloat));
  });
  return Rounds ? S.Permits : Permission{true, true, true, true, true};
}

bool chainfold::isPlausible(Conditions Tests) {
  // A sum of sizes is not zero.
  auto MayBeZero = [](const Polynomial &P) {
    return any_of(P.terms(),
                  [](const Term &Each) { return Each.Coefficient < 0; });
  };
  return Tests.simplify() && all_of(Tests.Zero, MayBeZero) &&
         all_of(Tests.NotNegative, [](const Polynomial &P) {
           return any_of(ArrayRef<Integer>{4, 100}, [&](Integer Size) {
             return P.substitute([&](AtomId) {
                       return Polynomial(Size);
                     }).constantTerm() >= 0;
           });
         });
}

std::optional<std::array<Polynomial, 2>>
chainfold::columnGaps(const Separation &Pair) {
  auto Pitch = [](const Region &Elements) {
    Polynomial Largest;
    for (const Range &Each : Elements.Ranges)
      Largest = std::max(
          Largest, Elements.Place.stride(Each.Index),
          [](auto &A, auto &B) { return strideRank(A) < strideRank(B); });
    return Largest;
  };
  Polynomial Bytes =
      std::max(Pitch(Pair.First), Pitch(Pair.Second),
               [](auto &A, auto &B) { return strideRank(A) < strideRank(B); });
  if (Bytes.terms().empty())
    return std::nullopt;
  auto Columns = [&](const Region &Elements) {
    auto [Begin, Last] =
        boundsOf(Elements.Place.Address.divide(Bytes).second, Elements.Ranges);
    return std::pair(Begin, Last + Elements.Place.Type.bytes());
  };
  auto [Begin, End] = Columns(Pair.First);
  auto [OtherBegin, OtherEnd] = Columns(Pair.Second);
  // Modulo the pitch, the second starts after the first and ends before it.
  for (const Polynomial &Turn : {Polynomial(), Bytes})
    if (std::array<Polynomial, 2> Gaps = {OtherBegin + Turn - End,
                                          Begin + Bytes - OtherEnd - Turn};
        isPlausible({{Gaps[0], Gaps[1]}, {}, {}, {}, {}}))
      return Gaps;
  return std::nullopt;
}
