//===- Cost.cpp - What statements cost ------------------------------------===//

#include "chainfold/Matmul/Plan/Cost.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

Polynomial chainfold::countOf(ArrayRef<Range> Ranges, IndexSet Only,
                              unsigned Tile) {
  Polynomial Count = 1;
  Integer Share = CostUnit;
  for (const Range &Each : Ranges) {
    if (!Only[Each.Index])
      continue;
    Polynomial Extent = Each.extent();
    IndexSet Outer = indicesOf(Extent);
    if (!Each.isRectangular() &&
        (Outer.any() || ((indicesOf(Each.Begin) & ~Only).any())))
      Extent = extentOf(Each.Index, Ranges);
    if (Outer.any() && (Outer & ~Only).none() && Share > 1) {
      Extent += Tile;
      Share /= 2;
    }
    Count = Count * Extent;
  }
  return Count * Share;
}

Polynomial chainfold::iterationsOf(const Statement &S) {
  Polynomial Most;
  for (const Region &Elements : reachedBy(S))
    Most = std::max(Most, countOf(Elements.Ranges), [](auto &A, auto &B) {
      return strideRank(A) < strideRank(B);
    });
  return Most;
}

static Polynomial workOf(const Expr &Value, const RangeList &Around,
                         CostWeights Weights, SmallVectorImpl<Expr> &Sums) {
  // An activation may use one sum several times.
  if (Value.is(Op::Sum) && !Value->UsesPartial) {
    if (is_contained(Sums, Value))
      return 0;
    Sums.push_back(Value);
  }
  // What does not change in the inner loops is computed outside them.
  ArrayRef<Range> Loops = Around;
  while (!Loops.empty() && !Value->UsesPartial &&
         !Value->FreeIndices[Loops.back().Index])
    Loops = Loops.drop_back();
  Polynomial Work;
  if (Value.is(Op::Multiply) || Value.is(Op::MultiplyAdd) ||
      Value.is(Op::Divide))
    Work = countOf(Loops, IndexSet().set(), Weights.Tile);
  for (const Expr &Operand :
       ArrayRef(Value->Operands).drop_back(Value.is(Op::Sum)))
    Work += workOf(Operand, Around, Weights, Sums);
  if (!Value.is(Op::Sum))
    return Work;
  RangeList Inside = Around;
  append_range(Inside, Value->Ranges);
  Polynomial Step = workOf(Value[1], Inside, Weights, Sums);
  // An addition is free only beside a multiplication.
  return Work + (Step.isZero() && Weights.Element ? countOf(Inside) : Step);
}

Polynomial chainfold::costOf(const Statement &S, CostWeights Weights) {
  SmallVector<Expr> Sums;
  Polynomial Cost =
      workOf(S.Value, S.Ranges, Weights, Sums) + Weights.Statement * CostUnit;
  if (!Weights.Element)
    return Cost;
  // A run of bytes is copied or filled a word at a time.
  bool IsRun = S.Output.Type == ElementType::integer(8) &&
               S.Ranges.size() == 1 &&
               (S.Value.is(Op::Load) || S.Value.is(Op::Constant));
  SmallVector<Access, 4> Seen;
  for (const Region &Elements : reachedBy(S)) {
    if (is_contained(Seen, Elements.Place))
      continue;
    Seen.push_back(Elements.Place);
    Polynomial Count = countOf(Elements.Ranges, Elements.Place.indices());
    Cost += Count.divide(IsRun ? CostUnit : 1).first * Weights.Element;
  }
  return Cost;
}

Polynomial chainfold::costOf(ArrayRef<Statement> Statements,
                             CostWeights Weights) {
  Polynomial Cost;
  for (const Statement &S : Statements)
    Cost += costOf(S, Weights);
  return Cost;
}

double Sample::operator()(const Polynomial &P) const {
  double Total = P.isTooLarge() ? HUGE_VAL : 0;
  for (const Term &Each : P.terms()) {
    auto Product = double(Each.Coefficient);
    for (AtomId Atom : Each.Atoms) {
      auto Known = Sizes.find(Atom);
      Product *= Known == Sizes.end() ? Default : Known->second;
    }
    Total += Product;
  }
  return Total;
}

double Sample::extentOf(AtomId Index, ArrayRef<Range> Ranges) const {
  return std::max((*this)(chainfold::extentOf(Index, Ranges)), 1.0);
}

double chainfold::costOfLanes(LaneWork Kind, ArrayRef<Range> Ranges,
                              const Sample &Sizes, CostWeights Weights) {
  if (!Weights.Matrices || Ranges.size() != 2)
    return 0;
  return Weights.Matrices->laneWise(Kind, uint32_t(Sizes(Ranges[0].extent())),
                                    uint32_t(Sizes(Ranges[1].extent())));
}

bool chainfold::isCertain(const Polynomial &Gain) {
  Polynomial FromOne =
      Gain.substitute([](AtomId Size) { return Polynomial::atom(Size) + 1; });
  return !FromOne.isTooLarge() && all_of(FromOne.terms(), [](const Term &Each) {
    return Each.Coefficient > 0;
  });
}
