//===- Expander.cpp - Multiplying an expression out -----------------------===//

#include "chainfold/Matmul/Plan/Summands.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

/// The value of \p Over's index that makes \p P zero, if it can be told to lie
/// in its range by what this adds to \p Holds.
static std::optional<Polynomial> solve(const Polynomial &P, const Range &Over,
                                       ArrayRef<Range> Ranges,
                                       Conditions &Holds) {
  auto [Factor, Rest] = P.divide(Polynomial::atom(Over.Index));
  if (magnitude(Factor.asConstant().value_or(0)) != 1)
    return std::nullopt;
  Polynomial Root = -Factor * Rest;
  Conditions Inside;
  Inside.NotNegative = stridingSymbols({{0, Root, {}}, Ranges});
  Inside.NotNegative.push_back(boundsOf(Root - Over.Begin, Ranges).first);
  Inside.NotNegative.push_back(boundsOf(Over.End - 1 - Root, Ranges).first);
  if (!isPlausible(Inside))
    return std::nullopt;
  Holds.append(Inside);
  return Root;
}

bool chainfold::resolveDiagonals(Summand &S, ArrayRef<Range> Around,
                                 Conditions &Holds) {
  for (size_t Next = 0; Next < S.Diagonals.size(); ++Next) {
    RangeList All = Around;
    append_range(All, S.Summed);
    for (auto [Position, Over] : enumerate(S.Summed)) {
      std::optional<Polynomial> Root =
          solve(S.Diagonals[Next], Over, All, Holds);
      if (!Root)
        continue;
      AtomId Index = Over.Index;
      S.Summed.erase(S.Summed.begin() + long(Position));
      S = substitute(
          S, [&](AtomId Atom) { return Atom == Index ? Root : std::nullopt; });
      break;
    }
  }
  erase_if(S.Diagonals, [](const Polynomial &P) { return P.isZero(); });
  return none_of(S.Diagonals, [](const Polynomial &P) {
    return P.asConstant().has_value();
  });
}

static void negate(Summands &Terms) {
  for (Summand &Each : Terms)
    Each.Count = int64_t(-uint64_t(Each.Count));
}

static Summands whole(Expr Factor) { return {{1, {std::move(Factor)}}}; }

Expr Expander::extractSums(const Expr &Value, const RangeList &Around) {
  if (!Extract || Value.is(Op::Sum) || Value.is(Op::IfZero) ||
      Value.is(Op::IfNotNegative))
    return Value;
  ExprNode Copy = *Value;
  for (Expr &Operand : Copy.Operands)
    if (!Operand->UsesPartial && Operand.contains(Op::Sum))
      Operand = Extract(Operand, Around);
  return Expr(std::move(Copy));
}

Summands Expander::product(const Expr &Left, const Expr &Right,
                           const RangeList &Around) {
  const Expr *Operands[] = {&Left, &Right};
  Summands Sides[] = {terms(Left, Around), terms(Right, Around)};
  for (unsigned Side : {0, 1}) {
    const Expr &Operand = *Operands[Side];
    bool IsScaled = (*Operands[1 - Side])->FreeIndices.none() &&
                    Sides[1 - Side].size() == 1 &&
                    Sides[1 - Side][0].Summed.empty();
    if (Sides[Side].empty() && !Permits.AssumeFinite)
      Sides[Side] = whole(Operand);
    else if (Sides[Side].size() > 1 && !IsScaled)
      Sides[Side] =
          whole(Extract && !Operand->UsesPartial ? Extract(Operand, Around)
                                                 : Operand);
  }
  Summands Products;
  for (const Summand &A : Sides[0])
    for (const Summand &B : Sides[1])
      Products.push_back(A * B);
  return Products;
}

/// \p Each summed over \p Over as well. A bound that moves becomes a mask on
/// the factors that see it move.
static bool addRange(Summand &Each, const Range &Over, ArrayRef<Range> Inside,
                     bool MayMask) {
  auto [Least, Greatest] = boundsOf(Polynomial::atom(Over.Index), Inside);
  Each.Summed.insert(Each.Summed.begin(), {Over.Index, Least, Greatest + 1});
  if (Over.isRectangular())
    return true;
  IndexSet Outer = indicesOf(Over.Begin) | indicesOf(Over.End);
  bool IsMasked = false;
  for (Expr &Factor : Each.Factors) {
    if (!Factor->FreeIndices[Over.Index] ||
        (Factor->FreeIndices & Outer).none()) {
      MayMask &= project(Inside, Factor->FreeIndices).has_value();
      continue;
    }
    Polynomial Index = Polynomial::atom(Over.Index);
    for (const Polynomial &Margin : {Index - Over.Begin, Over.End - 1 - Index})
      if ((indicesOf(Margin) & Outer).any())
        Factor = Expr::choose(Op::IfNotNegative, Margin, Factor,
                              Expr::whole(0, Factor->Type));
    IsMasked = true;
  }
  return MayMask && IsMasked && Each.Diagonals.empty();
}

std::optional<Summands> Expander::sum(const Expr &Value,
                                      const RangeList &Around) {
  // Two sums that meet in a product need indices of their own.
  SmallDenseMap<AtomId, AtomId> Names;
  for (const Range &Each : Value->Ranges)
    Names[Each.Index] = Fresh.take();
  auto Rename = [&](AtomId Atom) {
    return Names.contains(Atom) ? std::optional(Polynomial::atom(Names[Atom]))
                                : std::nullopt;
  };
  RangeList Own = substitute(Value->Ranges, Rename), Inside = Around;
  append_range(Inside, Own);
  Summands Added = terms(substitute(Value[1], Rename), Inside);
  auto Carries = [](const Summand &Each) {
    return any_of(Each.Factors,
                  [](const Expr &Factor) { return Factor->UsesPartial; });
  };
  auto Carried = find_if(Added, Carries);
  if (count_if(Added, Carries) != 1 || Carried->Count != 1 ||
      !Carried->isLike({1, {Expr::partial(Value->Type)}}))
    return std::nullopt;
  Added.erase(Carried);
  Summands All = terms(Value[0], Around);
  for (Summand &Each : Added) {
    for (const Range &Over : reverse(Own))
      if (!addRange(Each, Over, Inside, Permits.AssumeFinite))
        return std::nullopt;
    All.push_back(std::move(Each));
  }
  return All;
}

/// (p == 0 ? X : Y) is Y plus, on that diagonal, what X has more.
std::optional<Summands> Expander::diagonal(const Expr &Value,
                                           const RangeList &Around) {
  const Polynomial &Tested = Value->Place.Address;
  if (!Permits.AssumeFinite || Value->UsesPartial)
    return std::nullopt;
  for (const Range &Over : reverse(Around)) {
    Conditions Inside;
    std::optional<Polynomial> Root = solve(Tested, Over, Around, Inside);
    if (!Root)
      continue;
    // What only one side reads must stay under the test.
    Expander Plain{Permits, Fresh};
    Summands More =
        Plain.terms(substitute(Value[0], Over.Index, *Root), Around);
    Summands Less =
        Plain.terms(substitute(Value[1], Over.Index, *Root), Around);
    Fresh = Plain.Fresh;
    combine(More);
    combine(Less);
    size_t Expected = More.size() - Less.size();
    negate(Less);
    append_range(More, Less);
    combine(More);
    if (More.size() != Expected)
      return std::nullopt;
    Holds.append(Inside);
    Holds.append(Plain.Holds);
    Summands All = terms(Value[1], Around);
    for (Summand &Each : More) {
      Each.Diagonals.push_back(Tested);
      All.push_back(std::move(Each));
    }
    return All;
  }
  return std::nullopt;
}

Summands Expander::terms(const Expr &Value, const RangeList &Around) {
  Summands Terms;
  for (int64_t Count : {0, 1, -1})
    if (Value.isWhole(Count))
      return Count ? Summands{{Count}} : Terms;
  switch (Value->Kind) {
  case Op::Add:
  case Op::Subtract: {
    Terms = terms(Value[0], Around);
    Summands Right = terms(Value[1], Around);
    if (Value.is(Op::Subtract))
      negate(Right);
    append_range(Terms, Right);
    return Terms;
  }
  case Op::Negate:
    Terms = terms(Value[0], Around);
    negate(Terms);
    return Terms;
  case Op::Multiply:
    return product(Value[0], Value[1], Around);
  case Op::MultiplyAdd:
    Terms = terms(Value[2], Around);
    append_range(Terms, product(Value[0], Value[1], Around));
    return Terms;
  case Op::Divide:
    if (Permits.Approximate && Value[1]->FreeIndices.none() &&
        !Value[0].isWhole(1))
      return product(
          Value[0],
          Expr::apply(Op::Divide, {Expr::whole(1, Value->Type), Value[1]}),
          Around);
    break;
  case Op::Conjugate:
    for (const Summand &Each : terms(Value[0], Around))
      Terms.push_back(conjugate(Each));
    return Terms;
  case Op::Convert:
    if (!Value->Type.IsFloat || !Value[0]->Type.IsFloat ||
        Value[0]->Type.Bits > Value->Type.Bits)
      break;
    for (const Summand &Each : terms(Value[0], Around))
      Terms.push_back(convert(Each, Value->Type));
    return Terms;
  case Op::Sum:
  case Op::IfZero:
    if (std::optional<Summands> Expanded =
            Value.is(Op::Sum) ? sum(Value, Around) : diagonal(Value, Around))
      return *Expanded;
    break;
  default:
    break;
  }
  return whole(extractSums(Value, Around));
}

std::optional<Summands> Expander::expand(const Expr &Value,
                                         const RangeList &Around) {
  Summands Terms = terms(Value, Around);
  if (Fresh.isExhausted() || Terms.size() > MaxSummands ||
      any_of(Terms, [](const Summand &Each) {
        return Each.Factors.size() > MaxFactors;
      }))
    return std::nullopt;
  return Terms;
}
