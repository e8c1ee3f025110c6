//===- Enclose.cpp - A loop around each assignment ------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static constexpr Refusal Recurrence =
    "an iteration uses what an earlier one has stored";

Refusal chainfold::order(Assignments &List, ArrayRef<Range> Around,
                         Assumptions &Assumed) {
  auto Precedes = [&](size_t A, size_t B) {
    // Additions to the same elements commute.
    auto Adds = [&](const Assignment &Each) {
      return onlyAccumulates(Each) &&
             all_of(readBy(Each), [&](const Region &Read) {
               return Read.Place.Buffer != Each.Output.Buffer ||
                      Read.Place == Each.Output;
             });
    };
    const Access &First = List[A].Output, &Second = List[B].Output;
    if (First.Buffer == Second.Buffer && First.Type == Second.Type &&
        !First.Row && !Second.Row &&
        (First.Address - Second.Address)
            .divide(Integer(First.Type.bytes()))
            .second.isZero() &&
        Adds(List[A]) && Adds(List[B]))
      return false;
    return conflicts(List[A], List[B], Around, Iterations::Successive,
                     Assumed) ||
           (A < B &&
            conflicts(List[A], List[B], Around, Iterations::Same, Assumed));
  };
  auto Waiting = to_vector(seq(List.size()));
  Assignments Sorted;
  while (!Waiting.empty()) {
    auto *Ready = find_if(Waiting, [&](size_t B) {
      return none_of(Waiting,
                     [&](size_t A) { return A != B && Precedes(A, B); });
    });
    if (Ready == Waiting.end())
      return Recurrence;
    Sorted.push_back(List[*Ready]);
    Waiting.erase(Ready);
  }
  List = std::move(Sorted);
  return nullptr;
}

/// Whether \p A reads, other than as its old value, what it has written in an
/// earlier iteration.
static bool feedsItself(const Assignment &A, ArrayRef<Range> Around,
                        Assumptions &Assumed) {
  return A.Value.reads(A.Output.Buffer) &&
         any_of(readBy(A), [&](const Region &Read) {
           return Read.Place.Buffer == A.Output.Buffer &&
                  !(Read.Place == A.Output) &&
                  mayMeet(writtenBy(A), Read, Around, Iterations::Successive,
                          Assumed);
         });
}

/// Moves the innermost loop, which does not move the output, into the value.
static Refusal reduce(Assignment &A, ArrayRef<Range> Around,
                      Assumptions &Assumed) {
  const Range &Loop = Around.back();
  auto IsOld = [&](const Expr &Part) { return isLoadOf(Part, A.Output); };
  if (isInSum(A.Value, IsOld))
    return Recurrence;
  for (const Region &Read : readBy(A))
    A.ReadsLater.push_back(Read.Place.Buffer);
  Expr Partial = Expr::partial(A.Output.Type);
  Expr Step = A.Value.transform(
      [&](const Expr &Part) { return IsOld(Part) ? Partial : Part; });

  // A bound that depends on the loop becomes a test of its widest value.
  auto Widest = [&](const Polynomial &P) {
    SmallVector<Polynomial, 2> Least = Assumed.leastOver(-P, Loop);
    return Least.size() == 1 ? -Least[0] : Polynomial::tooLarge();
  };
  std::vector<Polynomial> Tests;
  for (Range &Each : A.Ranges) {
    Polynomial Index = Polynomial::atom(Each.Index);
    if (Each.Begin.mentions(Loop.Index))
      Tests.push_back(Index - std::exchange(Each.Begin, -Widest(-Each.Begin)));
    if (Each.End.mentions(Loop.Index))
      Tests.push_back(std::exchange(Each.End, Widest(Each.End)) - 1 - Index);
    if (Each.isRectangular() && !Assumed.require(Each.extent()))
      return "its bounds are not linear in its counters";
  }
  for (const Polynomial &Test : Tests)
    Step = Expr::choose(Op::IfNotNegative, Test, Step, Partial);
  // Some iteration passes all tests if one end of the loop is best for all.
  bool AtFirst = false, AtLast = false;
  for (Polynomial &Test : concat<Polynomial>(Tests, A.Needs)) {
    if (!Test.mentions(Loop.Index))
      continue;
    std::optional<Integer> Slope = strideOf(Test, Loop.Index).asConstant();
    Polynomial Best = Widest(Test);
    if (Best.isTooLarge())
      return "its bounds are not linear in its counters";
    (Slope ? *Slope < 0 : Assumed.proves(-strideOf(Test, Loop.Index)))
        ? AtFirst = true
        : AtLast = true;
    Test = Best;
  }
  if (AtFirst && AtLast)
    return "it updates a band whose both ends move";
  if (!Assumed.proves(Loop.extent() - 1, Around.drop_back()))
    A.Needs.push_back(Loop.extent() - 1);

  if (Step->UsesPartial) {
    A.Value = Expr::sum({Loop}, Expr::load(A.Output), Step);
    return nullptr;
  }
  // Only the last iteration counts.
  if (!Assumed.require(Loop.extent() - 1, Around.drop_back()))
    return "it overwrites its result in a loop that may not run";
  A.Value = substitute(Step, Replacing{Loop.Index, Loop.End - 1});
  return nullptr;
}

Refusal chainfold::enclose(Assignment &A, ArrayRef<Range> Around,
                           Assumptions &Assumed) {
  if (feedsItself(A, Around, Assumed))
    return Recurrence;
  if (A.Output.indices().test(Around.back().Index))
    A.Ranges.insert(A.Ranges.begin(), Around.back());
  else if (Refusal Why = reduce(A, Around, Assumed))
    return Why;
  A = renumber(A);
  return nullptr;
}
