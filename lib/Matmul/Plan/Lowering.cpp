//===- Lowering.cpp - Sums of products as pairwise products ---------------===//

#include "chainfold/Matmul/Plan/Lowering.h"
#include "chainfold/Matmul/Plan/Layout.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

/// Lets a range end where a factor that is masked with zeros does.
static void applyMasks(Summand &S, const RangeList &Around) {
  RangeList All = concatenate(Around, S.Summed);
  for (Expr &Factor : S.Factors)
    while (Factor.is(Op::IfNotNegative) && Factor[1].isWhole(0) &&
           !S.Summed.empty()) {
      Range &Over = S.Summed.back();
      auto [Sign, Rest] =
          Factor->Place.Address.divide(Polynomial::atom(Over.Index));
      Polynomial &Bound = Sign == 1 ? Over.Begin : Over.End;
      Polynomial New = Sign == 1 ? -Rest : Rest + 1;
      if (magnitude(Sign.asConstant().value_or(0)) != 1 ||
          boundsOf((New - Bound) * Sign, All).first.asConstant().value_or(-1) <
              0)
        break;
      Bound = New;
      Factor = Expr(Factor[0]);
    }
}

/// The sum of the product, as it stands.
static Expr spell(Summand S, const RangeList &Around, ElementType Type,
                  bool MayMask) {
  if (MayMask)
    applyMasks(S, Around);
  Expr Product;
  for (const Expr &Factor : S.Factors)
    Product = Product ? Product * Factor : Factor;
  if (!Product)
    Product = Expr::whole(1, Type);
  return S.Summed.empty()
             ? Product
             : Expr::sumOf(S.Summed, Expr::whole(0, Type), Product);
}

Lowering::Lowering(Graph &Into, const Settings &How, uint64_t &Effort)
    : Into(Into), How(How), Effort(Effort),
      Limit(std::min(MaxEffort, Effort + MaxEffort / 8)) {
  if (How.When)
    Earliest = How.When->Earliest;
}

Expr Lowering::find(const Summand &S, const RangeList &Around) {
  Effort += 1500 * S.Factors.size();
  std::optional<RangeList> Ranges = project(Around, S.freeIndices());
  return Ranges ? Shared.find(S, *Ranges) : Expr();
}

void Lowering::remember(const Summand &S, const RangeList &Around,
                        const Expr &Element) {
  std::optional<RangeList> Ranges = project(Around, S.freeIndices());
  if (!Ranges || Element->FreeIndices != S.freeIndices())
    return;
  double Elements = 1;
  for (const Range &Each : *Ranges)
    Elements *= How.Sizes.extentOf(Each.Index, *Ranges);
  Shared.remember(S, *Ranges, Element, Elements, runsOf(Element));
}

void Lowering::keep(const Statement &S) {
  Effort += 30000 + (How.Weights.Matrices ? 0 : 1000 * Into.Statements.size());
  Into.Statements.push_back(S);
  if (!isTensor(S.Output.Buffer))
    Shared.forget(S.Output.Buffer);
}

/// A tensor for \p S, which needs no ordering; or else \p S itself.
Expr Lowering::tensorFor(const Summand &S, const RangeList &Around,
                         ElementType Type) {
  std::optional<RangeList> Ranges = project(Around, S.freeIndices());
  if (!Ranges || Ranges->size() > MaxRank)
    return spell(S, Around, Type, How.Permits.AssumeFinite);
  if (Expr Known = find(S, *Ranges))
    return Known;
  sortForLayout(*Ranges, S, How.Sizes);
  if (How.Transposes && Ranges->size() == 2 && Ranges->back().isRectangular())
    std::swap(Ranges->front(), Ranges->back());
  Expr Element = Into.define(
      *Ranges, spell(S, *Ranges, Type, How.Permits.AssumeFinite), How.Permits);
  Statement Plain = std::move(Into.Statements.back());
  Into.Statements.pop_back();
  if (!writeSymmetric(*Ranges, Plain.Output, {S}, Type))
    Into.Statements.push_back(std::move(Plain));
  remember(S, *Ranges, Element);
  return Element;
}

/// The value of \p S but for its sign, with at most one sum in it.
Expr Lowering::lower(Summand S, const RangeList &Ranges, ElementType Type) {
  Summand Scalars;
  if (S.Count != 1 && S.Count != -1)
    Scalars.Factors.push_back(
        Expr::whole(S.Count < 0 ? int64_t(-uint64_t(S.Count)) : S.Count, Type));
  copy_if(S.Factors, std::back_inserter(Scalars.Factors),
          [](const Expr &Factor) { return Factor->FreeIndices.none(); });
  S = withoutScalars(std::move(S));
  S.Count = 1;
  std::vector<Polynomial> Diagonals;
  for (const Polynomial &P : std::exchange(S.Diagonals, {}))
    if ((indicesOf(P) & indicesOf(S.Summed)).any())
      S.Factors.push_back(Expr::choose(Op::IfZero, P, Expr::whole(1, Type),
                                       Expr::whole(0, Type)));
    else
      Diagonals.push_back(P);

  // An index of one factor alone is summed at once.
  RangeList All = concatenate(Ranges, S.Summed);
  for (size_t Position : seq(S.Factors.size() > 1 ? S.Factors.size() : 0)) {
    Summand Alone = partOf(S, SmallBitVector(S.Factors.size()).set(Position));
    if (Alone.Summed.empty())
      continue;
    S.Factors[Position] =
        tensorFor(Alone, rangesOf(All, ~indicesOf(Alone.Summed)), Type);
    S.Summed = rangesOf(S.Summed, ~indicesOf(Alone.Summed));
  }
  if (S.Factors.size() > (S.Summed.empty() ? 2 : 1))
    S = contract(S, Ranges, Type, Scalars.Factors);

  // A sum that does not need all the indices is not repeated for them.
  Expr Value = S.Summed.empty() ? Expr() : find(S, Ranges);
  if (!Value && !S.Summed.empty() &&
      (!Diagonals.empty() || (indicesOf(Ranges) & ~S.freeIndices()).any()))
    Value = tensorFor(S, Ranges, Type);
  if (!Value && (!S.Factors.empty() || !S.Summed.empty()))
    Value = spell(S, Ranges, Type, How.Permits.AssumeFinite);
  if (Value)
    Scalars.Factors.push_back(Value);
  Value = spell(Scalars, Ranges, Type, false);
  for (const Polynomial &P : Diagonals)
    Value = Expr::choose(Op::IfZero, P, Value, Expr::whole(0, Type));
  return Value;
}

/// Each statement adds one product to what is there.
Expr Lowering::lower(Summands Terms, const RangeList &Ranges,
                     ElementType Type) {
  while (Terms.size() > 1 && factorOnce(Terms, Ranges, Type))
    continue;
  struct Addend {
    Expr Value;
    bool IsNegative;
    double Runs;
  };
  SmallVector<Addend> Parts;
  for (const Summand &Each : Terms) {
    Expr Value = lower(Each, Ranges, Type);
    Parts.push_back({Value, Each.Count < 0, runsOf(Value)});
  }
  // What a loop does not change comes first, so that its sum can be hoisted.
  auto Rank = [&](const Addend &Each) {
    return std::tuple(Each.Runs,
                      !How.Weights.Matrices && Each.Value.contains(Op::Sum),
                      Each.IsNegative);
  };
  stable_sort(Parts, [&](const Addend &A, const Addend &B) {
    return Rank(A) < Rank(B);
  });
  Expr Total;
  for (const auto &[Value, IsNegative, Runs] : Parts) {
    if (Total && Total.contains(Op::Sum) && Ranges.size() <= MaxRank)
      Total = Into.define(Ranges, Total, How.Permits);
    if (!Total)
      Total = IsNegative ? Expr::apply(Op::Negate, {Value}) : Value;
    else if (!IsNegative && Value.is(Op::Sum) && Value[0].isWhole(0))
      Total = Expr::sum(Value->Ranges, Total, Value[1]);
    else
      Total = IsNegative ? Total - Value : Total + Value;
  }
  return Total ? Total : Expr::whole(0, Type);
}

/// If swapping two indices changes nothing, computes a triangle and mirrors it.
bool Lowering::writeSymmetric(const RangeList &Ranges, const Access &Output,
                              const Summands &Terms, ElementType Type) {
  if (!How.UsesSymmetry || Ranges.size() < 2 || !areRectangular(Ranges) ||
      any_of(Terms,
             [&](const Summand &Each) { return Each.reads(Output.Buffer); }))
    return false;
  const Range &Rows = Ranges.end()[-2], &Columns = Ranges.back();
  double Depth = 0, Side = How.Sizes.extentOf(Rows.Index, Ranges);
  for (const Summand &Each : Terms)
    if (Each.Factors.size() > 1 && !Each.Summed.empty())
      Depth += How.Sizes.extentOf(Each.Summed.back().Index, Each.Summed);
  if (Rows.Begin != Columns.Begin || Rows.End != Columns.End ||
      Depth * Side * (Side - How.Weights.Tile) / 2 <=
          2 * (How.Weights.Element * Side * Side + How.Weights.Statement))
    return false;
  auto Swap = [&](AtomId Atom) -> std::optional<Polynomial> {
    if (Atom != Rows.Index && Atom != Columns.Index)
      return std::nullopt;
    return Polynomial::atom(Atom ^ Rows.Index ^ Columns.Index);
  };
  Summands Difference = Terms;
  for (const Summand &Each : Terms)
    Difference.push_back(substitute(Each, Swap) * Summand{-1});
  combine(Difference);
  if (!Difference.empty())
    return false;
  RangeList Triangle = Ranges;
  Triangle.back().End = Polynomial::atom(Rows.Index) + 1;
  Expr Value = Expr::convert(lower(Terms, Triangle, Type), Output.Type, false);
  keep({Triangle, Output, Value, How.Permits});
  Triangle.back().End = Polynomial::atom(Rows.Index);
  Into.Mirrors.push_back(substitute(Output, Swap));
  keep({Triangle, Into.Mirrors.back(), Expr::load(Output), How.Permits});
  return true;
}

void Lowering::write(const RangeList &Ranges, const Access &Output,
                     Summands Terms, ElementType Type) {
  if (How.When)
    Needed = How.When->Needed.lookup(Output.Buffer);
  combine(Terms,
          /*MayCancel=*/How.Permits.AssumeFinite && !How.Weights.Matrices);
  bool IsShared = isTensor(Output.Buffer) && Type == Output.Type &&
                  Terms.size() == 1 && Terms[0].Count == 1 &&
                  !Terms[0].Summed.empty() &&
                  Terms[0].freeIndices() == indicesOf(Ranges);
  if (Expr Known = IsShared ? find(Terms[0], Ranges) : Expr())
    return keep({Ranges, Output, Known, How.Permits});
  if (!writeSymmetric(Ranges, Output, Terms, Type))
    keep({Ranges, Output,
          Expr::convert(lower(Terms, Ranges, Type), Output.Type, false),
          How.Permits});
  if (IsShared)
    remember(Terms[0], Ranges, Expr::load(Output));
}
