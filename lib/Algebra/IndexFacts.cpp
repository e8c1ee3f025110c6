//===- IndexFacts.cpp - Atoms, and what is known about them ---------------===//
//
// Intervals settle most questions. For the rest, P >= 0 is proved by taking
// non-negative multiples of facts from P until intervals settle what is left:
//
//   m*n - 1 - (i*n + j)  less  n * (m - 1 - i)  less  (n - 1 - j)  is  0.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Algebra/IndexFacts.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxProofSteps = 16;
static constexpr unsigned MaxAlternatives = 3;
/// Work on long polynomials counts for more steps.
static constexpr unsigned TermsPerStep = 8;
static constexpr unsigned MaxUnproved = 64;
/// A bound from here up is more likely that of a type than of a tensor.
static constexpr Integer MaxConstantExtent = powerOfTwo(24);

static Interval addRanges(Interval A, Interval B) {
  bool NoLow = A.Low == -Unbounded || B.Low == -Unbounded;
  bool NoHigh = A.High == Unbounded || B.High == Unbounded;
  return {NoLow ? -Unbounded : std::clamp(A.Low + B.Low, -Unbounded, Unbounded),
          NoHigh ? Unbounded
                 : std::clamp(A.High + B.High, -Unbounded, Unbounded)};
}

/// The range of an operation that is monotonic in each operand.
template <typename OperationT>
static Interval spanCorners(Interval A, Interval B, OperationT Operation) {
  auto [Low, High] =
      std::minmax({Operation(A.Low, B.Low), Operation(A.Low, B.High),
                   Operation(A.High, B.Low), Operation(A.High, B.High)});
  return {Low, High};
}

static Integer largestMagnitude(Interval Range) {
  return std::max(magnitude(Range.Low), magnitude(Range.High));
}

static Interval quotientRange(Interval Dividend, Interval Divisor,
                              Rounding Mode) {
  if (Divisor.Low < 1 || Divisor.High < 1)
    return {-largestMagnitude(Dividend), largestMagnitude(Dividend)};
  Dividend = {std::min(Dividend.Low, Unbounded - 1),
              std::max(Dividend.High, 1 - Unbounded)};
  return spanCorners(Dividend, Divisor, [&](Integer N, Integer D) {
    if (magnitude(N) == Unbounded)
      return N;
    return Mode == Rounding::Down ? floorQuotient(N, D) : N / D;
  });
}

static Interval remainderRange(Interval Dividend, Interval Divisor,
                               Rounding Mode) {
  Integer Size = largestMagnitude(Divisor);
  Size -= Size != Unbounded;
  if (Mode == Rounding::Down && Dividend.Low < 0)
    return {0, Size};
  return {std::max(-Size, std::min<Integer>(Dividend.Low, 0)),
          std::min(Size, std::max<Integer>(Dividend.High, 0))};
}

const Atom *IndexFacts::asAtom(const Polynomial &P) const {
  std::optional<AtomId> Id = P.asAtom();
  return Id ? &Atoms[*Id] : nullptr;
}

AtomId IndexFacts::addAtom(Atom Definition, Interval Range) {
  Atoms.push_back(std::move(Definition));
  Known.push_back({Range, {}, false});
  return Atoms.size() - 1;
}

AtomId IndexFacts::addVariable(unsigned Width, Interval Range) {
  Atom Definition;
  Definition.Width = Width;
  return addAtom(std::move(Definition), Range);
}

void IndexFacts::narrow(AtomId Id, Interval Range) {
  Interval &Old = Known[Id].Range;
  Old = {std::max(Old.Low, Range.Low), std::min(Old.High, Range.High)};
}

Polynomial IndexFacts::boundFromAbove(const Polynomial &P,
                                      function_ref<bool(AtomId)> MayUse) {
  auto IsNonNegative = [&](AtomId Id) { return rangeOf(Id).Low >= 0; };
  Polynomial Result = P.isTooLarge() ? P : 0;
  for (const Term &T : P.terms()) {
    if (T.Coefficient < 0 || !all_of(T.Atoms, IsNonNegative)) {
      Result += T;
      continue;
    }
    Result +=
        Polynomial(T).substitute([&](AtomId Id) -> std::optional<Polynomial> {
          for (const Polynomial &Fact :
               concat<const Polynomial>(Known[Id].Consequences, Relations)) {
            if (Fact.constantTerm() >= 0 ||
                !is_contained(Fact.terms(), Term{-1, {Id}}))
              continue;
            Polynomial Last = Fact + Polynomial::atom(Id);
            if (!Last.countSubtracted() &&
                (!MayUse || all_of(Last.atoms(), MayUse)))
              return Last;
          }
          if ((Atoms[Id].isDivision() || (MayUse && !MayUse(Id))) &&
              rangeOf(Id).High < MaxConstantExtent)
            return Polynomial(rangeOf(Id).High);
          return std::nullopt;
        });
  }
  return Result;
}

void IndexFacts::deriveDivision(AtomId Id) {
  const Atom &A = Atoms[Id];
  Interval Dividend = rangeOf(A.Operand), Divisor = rangeOf(A.Divisor);
  bool RoundsDown = A.Mode == Rounding::Down;
  if (Dividend.Low < 0 && isNonNegative(A.Operand))
    Dividend.Low = 0;
  if (Divisor.Low < 1 && (RoundsDown || isPositive(A.Divisor)))
    Divisor.Low = 1;

  bool IsQuotient = A.Kind == Atom::Quotient;
  narrow(Id, IsQuotient ? quotientRange(Dividend, Divisor, A.Mode)
                        : remainderRange(Dividend, Divisor, A.Mode));

  Polynomial Self = Polynomial::atom(Id);
  SmallVector<Polynomial, 0> &Consequences = Known[Id].Consequences;
  // The top digit of x < k*d is below k.
  if (IsQuotient && Divisor.Low >= 1 && Dividend.Low >= 0)
    if (auto [Count, Rest] = (boundFromAbove(A.Operand) + 1).divide(A.Divisor);
        Rest.isZero() && !Count.mentions(Id)) {
      narrow(Id, {0, addRanges(rangeOf(Count), {-1, -1}).High});
      if (!Count.asConstant())
        Consequences.push_back(Count - 1 - Self);
    }
  if (Divisor.Low >= 1) {
    Polynomial Rest = IsQuotient ? A.Operand - A.Divisor * Self : Self;
    Polynomial Largest = A.Divisor - 1;
    Consequences.push_back(RoundsDown || Dividend.Low >= 0 ? Rest
                                                           : Largest + Rest);
    Consequences.push_back(RoundsDown || Dividend.High > 0 ? Largest - Rest
                                                           : -Rest);
  }
  if (Dividend.Low >= 0 && !A.Divisor.asConstant())
    Consequences.push_back(A.Operand - Self);
}

/// Wrapping only lowers what is not too low, and raises what is not too high.
void IndexFacts::deriveWrapped(AtomId Id) {
  const Atom &A = Atoms[Id];
  Interval Operand = rangeOf(A.Operand);
  Interval Type = Interval::ofType(A.Width, A.Signed);
  Polynomial Loss = A.Operand - Polynomial::atom(Id);
  if (Operand.Low >= Type.Low) {
    narrow(Id, {Type.Low, Operand.High});
    Known[Id].Consequences.push_back(Loss);
  }
  if (Operand.High <= Type.High) {
    narrow(Id, {Operand.Low, Type.High});
    Known[Id].Consequences.push_back(-Loss);
  }
}

Interval IndexFacts::rangeOf(AtomId Id) {
  // Marking the atom first ends cycles through facts that mention it.
  if (!std::exchange(Known[Id].IsCurrent, true)) {
    Known[Id].Consequences.clear();
    if (Atoms[Id].isDivision())
      deriveDivision(Id);
    else if (Atoms[Id].Kind == Atom::Wrapped)
      deriveWrapped(Id);
  }
  return Known[Id].Range;
}

Interval IndexFacts::rangeOf(const Term &T) {
  Interval Range{T.Coefficient, T.Coefficient};
  for (AtomId Id : T.Atoms)
    Range = spanCorners(Range, rangeOf(Id), saturatingProduct);
  return Range;
}

Interval IndexFacts::rangeOf(const Polynomial &P) {
  if (P.isTooLarge())
    return {};
  Interval Range{0, 0};
  for (const Term &T : P.terms())
    Range = addRanges(Range, rangeOf(T));
  return Range;
}

/// From c*a + Rest >= 0 follows c*a >= -max(Rest).
void IndexFacts::tightenWith(const Polynomial &Fact) {
  for (const Term &T : Fact.terms()) {
    if (T.Atoms.size() != 1)
      continue;
    Interval Rest{0, 0};
    for (const Term &Other : Fact.terms())
      if (&Other != &T)
        Rest = addRanges(Rest, rangeOf(Other));
    if (Rest.High == Unbounded)
      continue;
    Integer Bound = floorQuotient(Rest.High, magnitude(T.Coefficient));
    narrow(T.Atoms[0], T.Coefficient > 0 ? Interval{-Bound, Unbounded}
                                         : Interval{-Unbounded, Bound});
  }
}

void IndexFacts::assumeNonNegative(const Polynomial &P) {
  if (P.isTooLarge() || P.asConstant() || rangeOf(P).Low >= 0 ||
      is_contained(Relations, P))
    return;
  Unproved.clear();
  const Term &First = P.terms().front();
  bool IsOneTerm = P.size() == 1 + size_t(P.constantTerm() != 0);
  // A positive product has no zero factor.
  if (IsOneTerm && P.constantTerm() < 0)
    for (AtomId Id : First.Atoms)
      if (rangeOf(Id).Low == 0)
        narrow(Id, {1, Unbounded});
  tightenWith(P);
  for (const Polynomial &Relation : Relations)
    tightenWith(Relation);
  if (!IsOneTerm || First.Atoms.size() > 1)
    Relations.push_back(P);
  for (Knowledge &Later : drop_begin(Known, P.atoms().back() + 1))
    Later.IsCurrent = false;
}

void IndexFacts::assumeNonZero(const Polynomial &P) {
  if (isNonNegative(P))
    assumeNonNegative(P - 1);
  else if (isNonNegative(-P))
    assumeNonNegative(-P - 1);
}

void IndexFacts::assumeFits(const Polynomial &P, Interval Range) {
  if (P.isTooLarge())
    return;
  Interval Seen = rangeOf(P);
  auto AddLimit = [&](Polynomial Limit) {
    if (!is_contained(Limits, Limit))
      Limits.push_back(std::move(Limit));
  };
  if (Seen.High > Range.High)
    AddLimit(Range.High - P);
  if (Seen.Low < Range.Low && Range.Low == 0)
    assumeNonNegative(P);
  else if (Seen.Low < Range.Low)
    AddLimit(P - Range.Low);
}

bool IndexFacts::fits(const Polynomial &P, Interval Range) {
  return Range.contains(rangeOf(P)) ||
         (prove(P - Range.Low, Range.Low != 0) && prove(Range.High - P, true));
}

/// One attempt to prove that a polynomial is not negative.
struct IndexFacts::Search {
  IndexFacts &Facts;
  bool UseLimits;
  unsigned StepsLeft = MaxProofSteps;

  using GoalList = SmallVector<Polynomial, 4>;

  /// The terms of which a proof must remove one.
  SmallVector<const Term *> findPivots(const Polynomial &Goal) {
    const Term *Worst = find_if(Goal.terms(), [&](const Term &T) {
      return !T.isConstant() && Facts.rangeOf(T).Low < 0;
    });
    bool HasWorst = Worst != Goal.terms().end();
    SmallVector<const Term *> Pivots;
    for (const Term &T : Goal.terms())
      if (!T.isConstant() &&
          (!HasWorst || &T == Worst ||
           (Facts.rangeOf(T).Low >= 0 && !T.commonFactor(*Worst).isConstant())))
        Pivots.push_back(&T);
    return Pivots;
  }

  /// For a positive F, F*G >= 0 is G >= 0, and F*G >= 1 is G >= 1.
  Polynomial dropCommonFactor(const Polynomial &Goal) {
    if (Goal.asConstant())
      return Goal;
    Integer Constant = Goal.constantTerm();
    Term Common = Goal.terms()[0];
    for (const Term &T : Goal.terms())
      if (!T.isConstant())
        Common = Common.commonFactor(T);
    Term Factor{Common.Coefficient, {}};
    for (AtomId Id : Common.Atoms)
      if ((Constant == 0 || Constant == -1) && Facts.rangeOf(Id).Low >= 1)
        Factor.Atoms.push_back(Id);
    if (Factor == Term())
      return Goal;
    return (Goal - Constant).divide(Factor).first +
           floorQuotient(Constant, Factor.Coefficient);
  }

  /// Adds the goals that remain once \p Fact cancels \p Pivot in \p Goal.
  /// Among integers, G >= 0 follows from S*G + S - 1 >= 0 for any positive S.
  void cancel(const Polynomial &Goal, const Term &Pivot, const Polynomial &Fact,
              GoalList &Remaining) {
    for (const Term &T : Fact.terms()) {
      if ((T.Coefficient < 0) != (Pivot.Coefficient < 0) ||
          none_of(T.Atoms, [&](AtomId Id) { return Pivot.mentions(Id); }))
        continue;
      Term Common = T.commonFactor(Pivot);
      if (T.Coefficient < 0)
        Common.Coefficient = -Common.Coefficient;
      Term Scale = *T.dividedBy(Common), Multiple = *Pivot.dividedBy(Common);
      if (Facts.rangeOf(Scale).Low < 1 || Facts.rangeOf(Multiple).Low < 0)
        continue;
      Facts.Budget->spend(1 + (Goal.size() + Fact.size()) / TermsPerStep);
      Multiple.Coefficient = -Multiple.Coefficient;
      Polynomial Next =
          Scale == Term()
              ? Polynomial::addMultiple(Goal, Multiple, Fact)
              : Polynomial::addMultiple((Goal + 1) * Scale - 1, Multiple, Fact);
      if (Next.isTooLarge())
        continue;
      Next = dropCommonFactor(Next);
      if (!is_contained(Remaining, Next))
        Remaining.push_back(std::move(Next));
    }
  }

  GoalList reduce(const Polynomial &Goal) {
    GoalList Remaining;
    for (const Term *Pivot : findPivots(Goal)) {
      for (const Polynomial &Fact : Facts.Relations)
        cancel(Goal, *Pivot, Fact, Remaining);
      if (UseLimits)
        for (const Polynomial &Fact : reverse(Facts.Limits))
          cancel(Goal, *Pivot, Fact, Remaining);
      for (AtomId Id : Pivot->Atoms) {
        Interval Range = Facts.rangeOf(Id);
        for (size_t I = 0; I < Facts.Known[Id].Consequences.size(); ++I)
          cancel(Goal, *Pivot, Facts.Known[Id].Consequences[I], Remaining);
        Polynomial Self = Polynomial::atom(Id);
        cancel(Goal, *Pivot,
               Pivot->Coefficient < 0 ? Range.High - Self : Self - Range.Low,
               Remaining);
      }
    }
    return Remaining;
  }

  /// Intervals leave \p Goal open.
  bool prove(const Polynomial &Goal) {
    if (!StepsLeft || !Facts.Budget->spend(1))
      return false;
    --StepsLeft;
    GoalList Remaining = reduce(Goal);
    // Try first the goals that lost no huge constant, then the short ones.
    SmallVector<std::tuple<bool, size_t, size_t>> Order;
    for (auto [I, Next] : enumerate(Remaining)) {
      Interval Range = Facts.rangeOf(Next);
      if (Range.Low >= 0)
        return true;
      if (Range.High >= 0)
        Order.emplace_back(Next.constantTerm() < -MaxConstantExtent,
                           Next.size(), I);
    }
    sort(Order);
    Order.truncate(std::min<size_t>(Order.size(), MaxAlternatives));
    return any_of(Order, [&](const auto &Entry) {
      return prove(Remaining[std::get<2>(Entry)]);
    });
  }
};

bool IndexFacts::prove(const Polynomial &Goal, bool UseLimits) {
  Interval Range = rangeOf(Goal);
  if (Range.Low >= 0 || Range.High < 0 || Goal.isTooLarge())
    return Range.Low >= 0;
  if (!UseLimits && is_contained(Unproved, Goal))
    return false;
  // Most goals say that a sum of coordinates stays below an extent.
  Polynomial AtWorst = -boundFromAbove(-Goal);
  if (rangeOf(AtWorst).Low >= 0 || proveByWholes(Goal) ||
      (UseLimits && AtWorst != Goal && Search{*this, true}.prove(AtWorst)) ||
      Search{*this, UseLimits}.prove(Goal))
    return true;
  if (Unproved.size() == MaxUnproved)
    Unproved.clear();
  Unproved.push_back(Goal);
  return false;
}
