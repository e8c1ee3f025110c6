//===- Normalize.cpp - The fewest ranges and choices ----------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// Ranges, with all that may mention their indices.
struct Nest {
  RangeList Ranges;
  std::vector<Expr> Inside;
  /// Whether the order of the instances is free.
  bool IsUnordered;

  void forEach(function_ref<void(const Polynomial &)> Visit) const {
    for (const Range &Each : Ranges) {
      Visit(Each.Begin);
      Visit(Each.End);
    }
    for (const Expr &Part : Inside)
      forEachPolynomial(Part, Visit);
  }
  void replace(AtomId Index, const Polynomial &By) {
    Replacing With{Index, By};
    for (Range &Each : Ranges)
      Each = {Each.Index, Each.Begin.substitute(With),
              Each.End.substitute(With)};
    for (Expr &Part : Inside)
      Part = substitute(Part, With);
  }
};
} // namespace

static Nest nestOf(const Assignment &A) {
  Nest Whole{A.Ranges, {A.Value, Expr::load(A.Output)}, true};
  for (const Polynomial &Need : A.Needs)
    Whole.Inside.push_back(Expr::position(Need, ElementType::integer(64)));
  return Whole;
}

static void update(Assignment &A, const Nest &Whole) {
  A.Ranges = Whole.Ranges;
  A.Value = Whole.Inside[0];
  A.Output = Whole.Inside[1]->Place;
  for (auto [Need, Part] : zip(A.Needs, drop_begin(Whole.Inside, 2)))
    Need = Part->Place.Address;
}

/// Whether the step only adds to the partial sum, or leaves it alone.
static bool onlyAdds(const Expr &Step) {
  auto Carries = [&](unsigned Position) {
    return onlyAdds(Step[Position]) &&
           count_if(Step->Operands, [](const Expr &Operand) {
             return Operand->UsesPartial;
           }) == 1;
  };
  switch (Step->Kind) {
  case Op::Partial:
    return true;
  case Op::Add:
    return Carries(0) || Carries(1);
  case Op::Subtract:
    return Carries(0);
  case Op::MultiplyAdd:
    return Carries(2);
  case Op::Sum:
  case Op::IfZero:
  case Op::IfNotNegative:
    return onlyAdds(Step[0]) && onlyAdds(Step[1]);
  default:
    return false;
  }
}

bool chainfold::onlyAccumulates(const Assignment &A) {
  auto IsOld = [&](const Expr &Part) { return isLoadOf(Part, A.Output); };
  return (A.Permits.Regroup || !A.Output.Type.IsFloat) &&
         !isInSum(A.Value, IsOld) &&
         onlyAdds(A.Value.transform([&](const Expr &Part) {
           return IsOld(Part) ? Expr::partial(Part->Type) : Part;
         }));
}

static Nest nestOf(const Expr &Sum, bool MayRegroup) {
  return {Sum->Ranges,
          {Sum[1]},
          (MayRegroup || !Sum->Type.IsFloat) && onlyAdds(Sum[1])};
}

/// Drops a range of one index, or merges a range into one whose every stride is
/// its extent times its own.
static bool mergeRanges(Nest &N, Assumptions &Assumed) {
  for (size_t Outer : seq(N.Ranges.size())) {
    if (const Range Only = N.Ranges[Outer]; Only.extent() == 1) {
      N.Ranges.erase(N.Ranges.begin() + Outer);
      N.replace(Only.Index, Only.Begin);
      return true;
    }
    for (size_t Inner : seq(N.Ranges.size())) {
      if (Inner == Outer || (!N.IsUnordered && Inner != Outer + 1))
        continue;
      Range High = N.Ranges[Outer], Low = N.Ranges[Inner];
      if (!High.isRectangular() || !Low.isRectangular())
        continue;
      bool InProportion = true, IsUsed = false;
      N.forEach([&](const Polynomial &P) {
        if (!InProportion ||
            (!P.mentions(High.Index) && !P.mentions(Low.Index)))
          return;
        IsUsed = true;
        InProportion =
            strideOf(P, High.Index) == strideOf(P, Low.Index) * Low.extent();
      });
      if (!InProportion || !IsUsed || !Assumed.proves(Low.extent()) ||
          !Assumed.proves(High.extent()))
        continue;
      N.replace(High.Index, 0);
      N.Ranges[std::min(Outer, Inner)] = {Low.Index,
                                          High.Begin * Low.extent() + Low.Begin,
                                          High.End * Low.extent() + Low.Begin};
      N.Ranges.erase(N.Ranges.begin() + std::max(Outer, Inner));
      return true;
    }
  }
  return false;
}

bool chainfold::narrow(RangeList &Ranges, const Polynomial &Test,
                       ArrayRef<Range> Around, Assumptions &Assumed,
                       bool MayAssume) {
  for (size_t Depth : reverse(seq(Ranges.size()))) {
    Range New = Ranges[Depth];
    if (!Test.mentions(New.Index))
      continue;
    auto [Stride, Rest] = Test.divide(Polynomial::atom(New.Index));
    RangeList Outside = join(Around, ArrayRef(Ranges).take_front(Depth));
    auto Holds = [&](const Polynomial &P) {
      return MayAssume ? Assumed.guess(P, Outside) : Assumed.proves(P, Outside);
    };
    if (Stride == 1 && Holds(-Rest - New.Begin))
      New.Begin = -Rest;
    else if (Stride == -1 && Holds(New.End - Rest - 1))
      New.End = Rest + 1;
    else
      return false;
    if (New.isRectangular() && !Assumed.require(New.extent()))
      return false;
    Ranges[Depth] = New;
    return true;
  }
  return false;
}

static Expr normalize(const Expr &Value, const RangeList &Around,
                      Assumptions &Assumed, bool MayRegroup);

static Expr normalizeSum(const Expr &Sum, const RangeList &Around,
                         Assumptions &Assumed, bool MayRegroup) {
  Expr Start = normalize(Sum[0], Around, Assumed, MayRegroup);
  Nest N = nestOf(Sum, MayRegroup);
  Expr &Step = N.Inside[0];
  for (bool Changed = true; Changed;) {
    Step = normalize(Step, join(Around, N.Ranges), Assumed, MayRegroup);
    Changed = Step.is(Op::Sum) && Step[0].is(Op::Partial);
    if (Changed) {
      append_range(N.Ranges, Step->Ranges);
      Step = Expr(Step[1]);
    }
    Changed |= mergeRanges(N, Assumed);
    if (!Step.is(Op::IfNotNegative))
      continue;
    const Polynomial &Test = Step->Place.Address;
    Changed |=
        Step[1].is(Op::Partial)
            ? narrow(N.Ranges, Test, Around, Assumed) && (Step = Expr(Step[0]))
            : Step[0].is(Op::Partial) &&
                  narrow(N.Ranges, -Test - 1, Around, Assumed) &&
                  (Step = Expr(Step[1]));
  }
  return N.Ranges.empty() || Step.is(Op::Partial)
             ? replacePartial(Step, Start)
             : Expr::sum(N.Ranges, Start, Step);
}

static Expr normalize(const Expr &Value, const RangeList &Around,
                      Assumptions &Assumed, bool MayRegroup) {
  if (Value->Operands.empty())
    return Value;
  auto Operand = [&](unsigned Position) {
    return normalize(Value[Position], Around, Assumed, MayRegroup);
  };
  if (Value.is(Op::IfZero) || Value.is(Op::IfNotNegative)) {
    const Polynomial &Test = Value->Place.Address;
    if (Value[0] == Value[1] ||
        (Assumed.proves(Test, Around) &&
         (Value.is(Op::IfNotNegative) || Assumed.proves(-Test, Around))))
      return Operand(0);
    if (Assumed.proves(-Test - 1, Around) ||
        (Value.is(Op::IfZero) && Assumed.proves(Test - 1, Around)))
      return Operand(1);
  }
  if (Value.is(Op::Sum))
    return normalizeSum(Value, Around, Assumed, MayRegroup);
  std::vector<Expr> Operands;
  for (unsigned Position : seq(Value->Operands.size()))
    Operands.push_back(Operand(Position));
  return withOperands(Value, std::move(Operands));
}

void chainfold::normalize(Assignment &A, ArrayRef<Range> Around,
                          Assumptions &Assumed, bool MayRoll) {
  A = renumber(A);
  for (bool Changed = !A.Ranges.empty(); Changed;) {
    Nest Whole = nestOf(A);
    Changed = mergeRanges(Whole, Assumed);
    update(A, Whole);
    erase_if(A.Needs, [&](const Polynomial &Need) {
      if (Assumed.proves(Need, join(Around, A.Ranges)))
        return true;
      bool IsBound = narrow(A.Ranges, Need, Around, Assumed);
      Changed |= IsBound;
      return IsBound;
    });
  }
  auto Simplify = [&] {
    A.Value = ::normalize(A.Value, join(Around, A.Ranges), Assumed,
                          A.Permits.Regroup);
    A = renumber(A);
  };
  // A sum that is rolled up may merge with the one around it, which may then
  // be continued by its tail.
  Simplify();
  for (unsigned Round = 0; MayRoll && Round < 6; ++Round) {
    Expr Rolled = rollSums(A.Value, FirstSpareIndex, A.Permits.Regroup);
    if (Rolled == A.Value)
      break;
    A.Value = Rolled;
    Simplify();
  }
}

Polynomial chainfold::simplestShift(const Range &Over,
                                    ArrayRef<Polynomial> Uses) {
  Polynomial Best;
  if (indicesOf(Over.extent()).none())
    return Best;
  // The fewest terms, and then the smallest strides.
  auto Measure = [&](const Polynomial &Shift) {
    Replacing Shifted{Over.Index, Polynomial::atom(Over.Index) - Shift};
    std::pair<size_t, Integer> Size{
        (Over.Begin + Shift).size() + (Over.End + Shift).size(), 0};
    for (const Polynomial &Use : Uses) {
      Polynomial P = Use.substitute(Shifted);
      Size.first += 2 * P.size();
      for (const Term &Each : P.terms())
        Size.second += std::min(magnitude(Each.Coefficient), powerOfTwo(64));
    }
    return Size;
  };
  for (const Polynomial &Slope :
       {Polynomial(), withoutIndices(Over.End) - Over.End})
    for (Integer Offset : {0, 1, -1, 2})
      if (Measure(Slope + Offset) < Measure(Best))
        Best = Slope + Offset;
  return Best;
}

static void orient(Nest &N) {
  for (size_t Depth : seq(N.Ranges.size())) {
    const Range Old = N.Ranges[Depth];
    Polynomial Index = Polynomial::atom(Old.Index);
    bool Ascends = false, Descends = false;
    for (const Expr &Part : N.Inside)
      Part.contains([&](const Expr &Leaf) {
        if (Leaf.is(Op::Load))
          for (const Polynomial &P :
               {Leaf->Place.Address, Leaf->Place.Row.value_or(0)})
            for (const Term &Each : P.terms())
              if (Each.mentions(Old.Index))
                (Each.Coefficient > 0 ? Ascends : Descends) = true;
        return false;
      });
    if (N.IsUnordered && Descends && !Ascends)
      N.replace(Old.Index, Old.Begin + Old.End - 1 - Index);
    std::vector<Polynomial> Uses;
    N.forEach([&](const Polynomial &P) { Uses.push_back(P); });
    bool IsBound = false;
    auto Mentions = [&](const Range &Each) {
      return Each.extent().mentions(Old.Index);
    };
    for (const Expr &Part : N.Inside)
      IsBound |= Part.contains(
          [&](const Expr &Sum) { return any_of(Sum->Ranges, Mentions); });
    Polynomial Shift =
        Old.isRectangular() && !IsBound && none_of(N.Ranges, Mentions)
            ? -Old.Begin
            : simplestShift(Old, Uses);
    N.replace(Old.Index, Index - Shift);
    N.Ranges[Depth].Begin += Shift;
    N.Ranges[Depth].End += Shift;
  }
}

void chainfold::orient(Assignment &A) {
  Nest Whole = nestOf(A);
  ::orient(Whole);
  update(A, Whole);
  A.Value = A.Value.transform([&](const Expr &Part) {
    if (!Part.is(Op::Sum))
      return Part;
    Nest N = nestOf(Part, A.Permits.Regroup);
    ::orient(N);
    return Expr::sum(N.Ranges, Part[0], N.Inside[0]);
  });
}
