//===- Unrolling.cpp - Small products without their zeros -----------------===//

#include "chainfold/Matmul/Plan/Unrolling.h"

#include "chainfold/Matmul/Plan/Cost.h"
#include "llvm/ADT/STLExtras.h"
#include <map>

using namespace llvm;
using namespace chainfold;

/// Beyond these, the vectors of a dense kernel make up for its zeros.
constexpr Integer MaxDenseTerms = 4096, MaxSparseElements = 256;
constexpr unsigned MaxTerms = 1024, MaxStatements = 16;
constexpr int MaxDenseStart = 20;

namespace {
struct Unroller {
  void forEach(ArrayRef<Range> Ranges, function_ref<void()> Body);
  Polynomial fix(const Polynomial &P) const {
    return P.substitute([&](AtomId Atom) -> std::optional<Polynomial> {
      return isIndex(Atom) ? std::optional(Polynomial(Indices.at(Atom)))
                           : std::nullopt;
    });
  }
  Access fix(Access Place) const {
    Place.Address = fix(Place.Address);
    return Place;
  }
  Expr multiply(const Expr &Left, const Expr &Right);
  Expr value(const Expr &Value, const Expr &Partial);

  KnownElements ElementAt;
  SmallDenseMap<AtomId, Integer> Indices = SmallDenseMap<AtomId, Integer>();
  Unrolled Result = {};
  unsigned Dropped = 0;
};
} // namespace

void Unroller::forEach(ArrayRef<Range> Ranges, function_ref<void()> Body) {
  if (Ranges.empty())
    return Body();
  const Range &Over = Ranges.front();
  for (Integer Index = fix(Over.Begin).constantTerm(),
               End = fix(Over.End).constantTerm();
       Index < End; ++Index) {
    Indices[Over.Index] = Index;
    forEach(Ranges.drop_front(), Body);
  }
}

Expr Unroller::multiply(const Expr &Left, const Expr &Right) {
  if (Left.isWhole(0) || Right.isWhole(1))
    return Left;
  if (Right.isWhole(0) || Left.isWhole(1))
    return Right;
  ++Result.Multiplications;
  return Left * Right;
}

static Expr add(const Expr &Left, const Expr &Right) {
  return Right.isWhole(0) ? Left : Left.isWhole(0) ? Right : Left + Right;
}

Expr Unroller::value(const Expr &Value, const Expr &Partial) {
  switch (Value->Kind) {
  case Op::Load:
    return ElementAt(fix(Value->Place));
  case Op::Position:
    return Expr::position(fix(Value->Place.Address), Value->Type);
  case Op::Partial:
    return Partial;
  case Op::IfZero:
  case Op::IfNotNegative:
    return value(Expr::choose(Value->Kind, fix(Value->Place.Address), Value[0],
                              Value[1]),
                 Partial);
  case Op::Sum: {
    Expr Total = value(Value[0], Partial);
    forEach(Value->Ranges, [&] {
      if (Total->Size > Expr::MaxNodes)
        return;
      Expr Next = value(Value[1], Total);
      ++(Next == Total ? Dropped : Result.Terms);
      Total = Next;
    });
    return Total;
  }
  default:
    break;
  }
  ExprNode Node = *Value;
  for (Expr &Operand : Node.Operands)
    Operand = value(Operand, Partial);
  ArrayRef<Expr> Operands = Node.Operands;
  if (Value.is(Op::Multiply))
    return multiply(Operands[0], Operands[1]);
  if (Value.is(Op::MultiplyAdd))
    return add(Operands[2], multiply(Operands[0], Operands[1]));
  if (Value.is(Op::Add))
    return add(Operands[0], Operands[1]);
  if (Value.is(Op::Subtract) && Operands[1].isWhole(0))
    return Operands[0];
  if ((Value.is(Op::Convert) || Value.is(Op::Negate)) && Operands[0].isWhole(0))
    return Expr::whole(0, Value->Type);
  return Expr(std::move(Node));
}

/// Whether all bounds and tests are constants once the indices are, and few.
static bool isSmall(const Statement &S) {
  auto IsFixed = [](const Polynomial &P) {
    return !P.isTooLarge() && all_of(P.atoms(), isIndex);
  };
  auto AreFixed = [&](const RangeList &Ranges) {
    return all_of(Ranges, [&](const Range &Each) {
      return IsFixed(Each.Begin) && IsFixed(Each.End);
    });
  };
  return AreFixed(S.Ranges) && !S.Value.contains([&](const Expr &Part) {
    return !AreFixed(Part->Ranges) ||
           (Part.is(Op::Sum) && Part[1].contains(Op::Sum)) ||
           ((Part.is(Op::IfZero) || Part.is(Op::IfNotNegative)) &&
            !IsFixed(Part->Place.Address));
  }) && all_of(reachedBy(S), [](const Region &Elements) {
           return !Elements.Place.Row && !Elements.Place.Type.IsComplex &&
                  countOf(Elements.Ranges).asConstant().value_or(Unbounded) <=
                      CostUnit * MaxDenseTerms;
         });
}

std::optional<Expr> chainfold::valueWrittenAt(const Statement &S,
                                              const Access &Place) {
  if (!isSmall(S) || S.Value.contains(Op::Sum))
    return std::nullopt;
  Unroller Walk{Expr::load};
  std::optional<Expr> Written = Expr();
  Walk.forEach(S.Ranges, [&] {
    Access Element = Walk.fix(S.Output);
    std::optional<Integer> Offset =
        (Element.Address - Place.Address).asConstant();
    if (Written && Element == Place)
      Written = Walk.value(S.Value, {});
    else if (!Offset ||
             (*Offset < Place.Type.bytes() && -*Offset < Element.Type.bytes()))
      Written.reset();
  });
  return Written;
}

/// Whether \p G fills a tensor with constants, or half of an operand of a sum
/// is zero.
static bool mayBeSparse(const Graph &G, KnownElements ElementAt) {
  return any_of(G.Statements, [&](const Statement &S) {
    if (!S.Value.contains(Op::Sum))
      return isTensor(S.Output.Buffer) &&
             S.Value.contains([](const Expr &Part) { return Part.isWhole(0); });
    return any_of(readBy(S), [&](const Region &Read) {
      std::optional<RangeList> Ranges =
          project(Read.Ranges, Read.Place.indices());
      if (!Ranges || Read.Ranges.size() == S.Ranges.size() ||
          countOf(*Ranges).constantTerm() > CostUnit * MaxSparseElements ||
          isTensor(Read.Place.Buffer))
        return false;
      Unroller Walk{ElementAt};
      int Lead = 0;
      Walk.forEach(*Ranges, [&] {
        // A dense start is not worth following.
        if (Lead > -MaxDenseStart)
          Lead += ElementAt(Walk.fix(Read.Place)).isWhole(0) ? 1 : -1;
      });
      return Lead >= 0;
    });
  });
}

std::optional<Unrolled> chainfold::unrollWithoutZeros(const Graph &Written,
                                                      KnownElements ElementAt) {
  auto InMemory = [&](Access Place) {
    if (Place.Buffer >= FirstPart)
      Place.Buffer = Written.Parts[Place.Buffer - FirstPart];
    return Place;
  };
  std::map<AtomId, std::map<std::vector<Integer>, Expr>> Tensors;
  auto SubscriptsOf = [](const Access &Place) {
    std::vector<Integer> Key;
    for (const Term &Each : Place.Address.terms())
      Key.insert(Key.end(),
                 {Each.Atoms[0],
                  Each.Atoms.size() > 1 ? Unbounded : Each.Coefficient});
    return Key;
  };
  bool Fits = true;
  auto Read = [&](const Access &Place) {
    if (isTensor(Place.Buffer)) {
      Expr Element = Tensors[Place.Buffer][SubscriptsOf(Place)];
      Fits &= bool(Element);
      return Element ? Element : Expr::whole(0, Place.Type);
    }
    // What a statement writes is no longer what was known of it.
    return any_of(Written.Statements,
                  [&](const Statement &S) {
                    return S.Output.Buffer == Place.Buffer;
                  })
               ? Expr::load(InMemory(Place))
               : ElementAt(InMemory(Place));
  };
  auto IsFit = [](const Statement &S) {
    Permission Permits = permissionOf(S);
    return Permits.Regroup && Permits.AssumeFinite && Permits.IgnoreZeroSign &&
           isSmall(S);
  };
  if (Written.Statements.size() > MaxStatements ||
      none_of(Written.Statements, hasProduct) ||
      !all_of(Written.Statements, IsFit) || !mayBeSparse(Written, Read))
    return std::nullopt;

  Unroller Walk{Read};
  std::vector<Statement> &Code = Walk.Result.Statements;
  for (const Statement &S : Written.Statements) {
    // All loads of a statement come before its stores.
    std::vector<Statement> Stores;
    Walk.forEach(S.Ranges, [&] {
      Expr Value = Walk.value(S.Value, {});
      Fits &= Value->Size <= Expr::MaxNodes &&
              Code.size() + Stores.size() < 2 * MaxTerms;
      if (!Value.is(Op::Constant) && !Value.is(Op::Symbol)) {
        Code.push_back({{},
                        {AtomId(FirstTensor + Code.size()), 0, Value->Type},
                        Value,
                        S.Permits});
        Value = Expr::symbol(Code.back().Output.Buffer, Value->Type);
      }
      if (isTensor(S.Output.Buffer))
        Tensors[S.Output.Buffer][SubscriptsOf(Walk.fix(S.Output))] = Value;
      else
        Stores.push_back({{}, InMemory(Walk.fix(S.Output)), Value});
    });
    append_range(Code, Stores);
    if (!Fits || Walk.Result.Terms > MaxTerms)
      return std::nullopt;
  }
  return Walk.Result.Terms > Walk.Dropped
             ? std::nullopt
             : std::optional(std::move(Walk.Result));
}
