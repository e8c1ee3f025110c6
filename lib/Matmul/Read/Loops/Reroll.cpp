//===- Reroll.cpp - Loops for what is written out -------------------------===//
//
// An accumulation is a start and a chain of links, each of which takes the
// partial sum to the next. A link is a single step or a whole sum.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

Expr chainfold::extrapolate(const Expr &First, const Expr &Second,
                            const Polynomial &Steps) {
  if (First->Kind != Second->Kind || First->Size != Second->Size ||
      First->Type != Second->Type || First->Number != Second->Number ||
      First->Name != Second->Name || First->Ranges != Second->Ranges ||
      First->Place.Buffer != Second->Place.Buffer ||
      First->Place.Row.has_value() != Second->Place.Row.has_value() ||
      First->Operands.size() != Second->Operands.size())
    return {};
  ExprNode Moved = *First;
  auto Move = [&](Polynomial &From, const Polynomial &To) {
    Polynomial Distance = To - From;
    From += Steps * Distance;
    return indicesOf(Distance).none() && !From.isTooLarge();
  };
  if (!Move(Moved.Place.Address, Second->Place.Address) ||
      (Moved.Place.Row && !Move(*Moved.Place.Row, *Second->Place.Row)))
    return {};
  for (auto [Operand, Other] : zip(Moved.Operands, Second->Operands))
    if (!(Operand = extrapolate(Operand, Other, Steps)))
      return {};
  return Expr(std::move(Moved));
}

static Expr canonical(const Expr &Value) {
  return rebind(Value, [](AtomId) { return std::nullopt; }, FirstOtherIndex);
}

namespace {
struct Link {
  RangeList Ranges;
  Expr Step;
};

struct Chain {
  Expr Start;
  std::vector<Link> Links;
};
} // namespace

static bool isProduct(const Expr &Value) { return Value.is(Op::Multiply); }

/// The chain that ends in \p Value, with exactly its operations.
static Chain unwind(Expr Value) {
  Chain Found;
  Expr Partial = Expr::partial(Value->Type);
  auto IsAccumulated = [](const Expr &Operand) {
    return Operand->UsesPartial ||
           is_contained({Op::Add, Op::Subtract, Op::MultiplyAdd, Op::Sum},
                        Operand->Kind);
  };
  while (IsAccumulated(Value) && !Value.is(Op::Partial)) {
    std::vector<Expr> Operands = Value->Operands;
    if (Value.is(Op::Sum)) {
      Found.Links.push_back({Value->Ranges, Value[1]});
      Value = Operands[0];
      continue;
    }
    if (!is_contained({Op::Add, Op::Subtract, Op::MultiplyAdd}, Value->Kind))
      break;
    if (Value.is(Op::Add) && !IsAccumulated(Operands[0]) &&
        (IsAccumulated(Operands[1]) ||
         (isProduct(Operands[0]) && !isProduct(Operands[1]))))
      std::swap(Operands[0], Operands[1]);
    Expr &Carried = Operands[Value.is(Op::MultiplyAdd) ? 2 : 0];
    if (any_of(Operands, [&](const Expr &Operand) {
          return &Operand != &Carried && Operand->UsesPartial;
        }))
      break;
    Expr Earlier = std::exchange(Carried, Partial);
    Found.Links.push_back({{}, withOperands(Value, std::move(Operands))});
    Value = Earlier;
  }
  Found.Start = Value;
  std::reverse(Found.Links.begin(), Found.Links.end());
  return Found;
}

static bool addsTerm(const Expr &Step) {
  return (Step.is(Op::Add) || Step.is(Op::Subtract)) &&
         Step[0].is(Op::Partial) && !Step[1]->UsesPartial;
}

/// Appends links that add \p Value term by term.
static void addTerms(const Expr &Value, bool IsNegated, Chain &To) {
  Expr Partial = Expr::partial(Value->Type);
  auto Add = [&](const RangeList &Ranges, const Expr &Term, bool Subtracts) {
    To.Links.push_back({Ranges, Subtracts ? Partial - Term : Partial + Term});
  };
  if (Value.is(Op::Add) || Value.is(Op::Subtract)) {
    addTerms(Value[0], IsNegated, To);
    return addTerms(Value[1], IsNegated != Value.is(Op::Subtract), To);
  }
  if (Value.is(Op::MultiplyAdd)) {
    addTerms(Value[2], IsNegated, To);
    return Add({}, Value[0] * Value[1], IsNegated);
  }
  if (Value.is(Op::Sum)) {
    Chain Inside;
    addTerms(Value[1], false, Inside);
    if (Inside.Start && Inside.Start.is(Op::Partial) &&
        Inside.Links.size() == 1 && addsTerm(Inside.Links[0].Step)) {
      const auto &[Ranges, Step] = Inside.Links[0];
      addTerms(Value[0], IsNegated, To);
      return Add(join(Value->Ranges, Ranges), Step[1],
                 IsNegated != Step.is(Op::Subtract));
    }
  }
  // The start is the partial sum if there is one, and else the first term that
  // is no product.
  Expr Term = Value;
  if (!IsNegated && (Value->UsesPartial || (!To.Start && !isProduct(Value))))
    std::swap(Term, To.Start);
  if (Term && !Term.isWhole(0))
    Add({}, Term, IsNegated);
}

/// Rolls the links from \p First on that differ by a constant stride.
static bool rollRun(std::vector<Link> &Links, size_t First, AtomId Index,
                    bool IsUnordered) {
  const RangeList &Ranges = Links[First].Ranges;
  Expr Base = canonical(Links[First].Step), Second;
  SmallVector<size_t> Members;
  for (size_t Next : seq(First + 1, Links.size())) {
    Expr Step = canonical(Links[Next].Step);
    if (Links[Next].Ranges == Ranges && Step != Base &&
        extrapolate(Base, Second ? Second : Step, Members.size() + 1) == Step) {
      Second = Second ? Second : Step;
      Members.push_back(Next);
    } else if (!IsUnordered) {
      break;
    }
  }
  if (Members.empty())
    return false;
  Range Over{Index, 0, Members.size() + 1};
  Links[First] = {IsUnordered ? join(Ranges, Over) : join(Over, Ranges),
                  rebind(
                      extrapolate(Base, Second, Polynomial::atom(Index)),
                      [](AtomId) { return std::nullopt; }, Index + 1)};
  for (size_t Member : reverse(Members))
    Links.erase(Links.begin() + Member);
  return true;
}

/// Extends the sum \p Grown by \p Other, if that has its next or, with
/// \p IsEarlier, its previous steps.
static bool absorb(Link &Grown, const Link &Other, bool IsEarlier) {
  if (Grown.Ranges.size() != 1 || Other.Ranges.size() > 1)
    return false;
  Range &Over = Grown.Ranges[0];
  Polynomial Extent = 1, Position;
  if (!Other.Ranges.empty()) {
    Extent = Other.Ranges[0].extent();
    Position = Polynomial::atom(Other.Ranges[0].Index) - Other.Ranges[0].Begin;
  }
  // Only rectangular ranges are known to have no negative extent.
  if (indicesOf(Extent).any() || !Over.isRectangular() ||
      rebind(Grown.Step,
             Replacing{Over.Index,
                       Position + (IsEarlier ? Over.Begin - Extent : Over.End)},
             FirstOtherIndex) != canonical(Other.Step))
    return false;
  (IsEarlier ? Over.Begin : Over.End) += IsEarlier ? -Extent : Extent;
  return true;
}

/// Returns whether that leaves fewer links.
static bool shorten(Chain &Steps, AtomId Index, bool IsUnordered,
                    bool MayRollSteps) {
  std::vector<Link> &Links = Steps.Links;
  size_t Before = Links.size();
  // Sums that take turns become one before it gets a tail.
  for (size_t At = 0; At < Links.size(); ++At)
    if (!Links[At].Ranges.empty())
      rollRun(Links, At, Index, IsUnordered);
  if (Links.size() < Before)
    return true;
  for (size_t At = 0; At < Links.size(); ++At) {
    for (size_t Other = 0; Other < Links.size(); ++Other) {
      if (Other == At || (!IsUnordered && Other != At + 1 && Other + 1 != At))
        continue;
      if (((IsUnordered || Other > At) &&
           absorb(Links[At], Links[Other], false)) ||
          ((IsUnordered || Other < At) &&
           absorb(Links[At], Links[Other], true))) {
        Links.erase(Links.begin() + Other);
        At -= Other < At;
        Other = -1;
      }
    }
  }
  for (size_t At = 0; At < Links.size(); ++At)
    if (MayRollSteps || Links[At].Step.contains([](const Expr &Part) {
          return isProduct(Part) || Part.is(Op::MultiplyAdd);
        }))
      rollRun(Links, At, Index, IsUnordered);
  return Links.size() < Before;
}

Expr chainfold::rollSums(const Expr &Value, AtomId Next, bool MayRegroup) {
  if (Value->Operands.empty() || Next >= FirstOtherIndex - MaxNestDepth)
    return Value;
  Chain Steps = unwind(Value);
  bool Changed = false;
  if (!Steps.Links.empty() && (MayRegroup || !Value->Type.IsFloat)) {
    Chain Terms;
    addTerms(Value, false, Terms);
    Changed = all_of(Terms.Links,
                     [](const Link &Each) { return addsTerm(Each.Step); }) &&
              shorten(Terms, Next, true, Value->UsesPartial);
    if (Changed)
      Steps = {Terms.Start ? Terms.Start : Expr::whole(0, Value->Type),
               Terms.Links};
  }
  if (!Changed && !shorten(Steps, Next, false, Value->UsesPartial)) {
    std::vector<Expr> Operands;
    for (const Expr &Operand : Value->Operands)
      Operands.push_back(rollSums(Operand, Next, MayRegroup));
    return withOperands(Value, std::move(Operands));
  }
  Expr Result = Steps.Start;
  for (const auto &[Ranges, Step] : Steps.Links)
    Result = Ranges.empty() ? replacePartial(Step, Result)
                            : Expr::sum(Ranges, Result, Step);
  return Result;
}

/// An assignment as one expression, to compare and move.
static Expr pack(const Assignment &A, ArrayRef<Range> Ranges) {
  Expr Both = Expr::opaque("", A.Output.Type, {Expr::load(A.Output), A.Value});
  return Expr::sum(Ranges, Expr::whole(0, A.Output.Type), Both);
}

bool chainfold::concatenate(Assignment &First, const Assignment &Second) {
  if (First.Ranges.empty() || Second.Ranges.empty() || !First.Needs.empty() ||
      !Second.Needs.empty() || First.IsConditional || Second.IsConditional)
    return false;
  auto LinkOf = [](const Assignment &A) {
    return Link{{A.Ranges[0]}, pack(A, ArrayRef(A.Ranges).drop_front())};
  };
  Link Grown = LinkOf(First);
  if (!absorb(Grown, LinkOf(Second), false))
    return false;
  First.Ranges[0] = Grown.Ranges[0];
  append_range(First.ReadsLater, Second.ReadsLater);
  return true;
}

std::optional<Assignment> chainfold::extrapolate(const Assignment &First,
                                                 const Assignment &Second,
                                                 const Polynomial &Steps) {
  if (First.Output.Buffer != Second.Output.Buffer ||
      First.Needs != Second.Needs || First.IsConditional ||
      Second.IsConditional)
    return std::nullopt;
  Expr Moved = extrapolate(pack(First, First.Ranges),
                           pack(Second, Second.Ranges), Steps);
  if (!Moved)
    return std::nullopt;
  Assignment New = First;
  New.Output = Moved[1][0]->Place;
  New.Value = Moved[1][1];
  return New;
}
