//===- Iterations.cpp - The loop around a chain ---------------------------===//

#include "chainfold/Matmul/Link/Iterations.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include <map>

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Clear of those of any statement, and of slices.
constexpr AtomId Iteration = FirstSymbol - 8;
/// In instructions.
constexpr size_t MaxLoopSize = 1024;

/// Those of the innermost loop around \p At, if it is entered by one branch.
static std::optional<SmallVector<Instruction *>>
instructionsOf(const Loop *Around) {
  BasicBlock *Entry = Around ? Around->getLoopPredecessor() : nullptr;
  if (!Entry || !isa<BranchInst>(Entry->getTerminator()))
    return std::nullopt;
  SmallVector<Instruction *> All;
  for (BasicBlock *Block : Around->blocks())
    for (Instruction &I : *Block) {
      if (All.size() == MaxLoopSize)
        return std::nullopt;
      All.push_back(&I);
    }
  return All;
}

/// Whether the loop has no effect and no result but those of \p Body.
static bool holdsOnly(const Loop &Around, ArrayRef<Instruction *> All,
                      const Chain &Body, Surroundings &Steps) {
  auto IsOwn = [&](Instruction *I) {
    return is_contained(Body.Steps, Steps.stepAt(I)) ||
           any_of(Body.Through, [&](const Temporary *Temp) {
             bool IsInside = Temp->Birth && Around.contains(Temp->Birth) &&
                             !Temp->MustExist;
             auto IsFreedInside = [&] {
               return all_of(Temp->Frees, [&](Instruction *Free) {
                 return Around.contains(Free);
               });
             };
             return IsInside && IsFreedInside() &&
                    (I == Temp->Object || Temp->LifetimeMarkers.contains(I) ||
                     (Temp->Frees.contains(I) && !Temp->Frees.empty()) ||
                     Temp->Fills.contains(I));
           });
  };
  return Around.isInnermost() &&
         Around.getExitingBlock() == Around.getLoopLatch() &&
         Around.getLoopLatch() && Around.getExitBlock() &&
         !Steps.Facts.loops().isLoopHeader(Around.getExitBlock()) &&
         Body.Releases.empty() && Body.IdleReaders.empty() &&
         all_of(Body.Steps,
                [&](const BoundStep *Step) {
                  return Steps.Facts.DT.dominates(Step->At->getParent(),
                                                  Around.getLoopLatch());
                }) &&
         all_of(All, [&](Instruction *I) {
           bool IsStack = match(I, m_Intrinsic<Intrinsic::stacksave>()) ||
                          match(I, m_Intrinsic<Intrinsic::stackrestore>());
           return (!I->mayHaveSideEffects() || IsOwn(I) || IsStack ||
                   isa<NoAliasScopeDeclInst, AssumeInst>(I)) &&
                  all_of(I->users(), [&](User *U) {
                    return Around.contains(cast<Instruction>(U));
                  });
         });
}

/// Whether \p Body still needs memory that lives for one iteration, such as an
/// element of its temporary that a plain store has set.
static bool needsLocalMemory(const Loop &Around, const Chain &Body,
                             Surroundings &Steps) {
  return any_of(Body.Linked.Statements, [&](const Statement &S) {
    return any_of(reachedBy(S), [&](const Region &Each) {
      Value *Pointer =
          isTensor(Each.Place.Buffer) ? nullptr : Steps.pointerOf(Each);
      const Temporary *Temp =
          Pointer ? Steps.Facts.temporaryAt(Pointer) : nullptr;
      return Temp && Temp->Birth && Around.contains(Temp->Birth);
    });
  });
}

namespace {
/// Rewrites what moves with the loop in terms of the index Iteration.
struct Lifter {
  const Region *movementOf(AtomId Atom);
  std::optional<Polynomial> number(AtomId Atom);
  Access access(Access Place);
  Expr expression(const Expr &Value);
  RangeList ranges(const RangeList &Own);
  bool conditions(const Conditions &Tests);

  const Loop &Around;
  SymbolTable &Symbols;
  Range All = {Iteration, 0, 0};
  Conditions Holds = {};
  std::map<AtomId, Region> Moving = {};
  /// The tensors that differ between iterations, with their old ranks.
  SmallDenseMap<AtomId, unsigned> Ranks = SmallDenseMap<AtomId, unsigned>();
  bool Failed = false;
};
} // namespace

/// Null if \p Atom stays the same.
const Region *Lifter::movementOf(AtomId Atom) {
  Value *V =
      isIndex(Atom) || Atom >= FirstPart ? nullptr : Symbols.valueOf(Atom);
  if (!V || Around.isLoopInvariant(V))
    return nullptr;
  auto [Known, IsNew] = Moving.try_emplace(Atom);
  if (!IsNew)
    return &Known->second;
  std::optional<Region> Values = Symbols.along(
      Atom, Around, *Around.getLoopPredecessor()->getTerminator(), Holds);
  Failed |= !Values;
  if (Values) {
    All.End = Values->Ranges[0].End;
    Known->second.Place = substitute(Values->Place, [](AtomId Old) {
      return isIndex(Old) ? std::optional(Polynomial::atom(Iteration))
                          : std::nullopt;
    });
  }
  return &Known->second;
}

std::optional<Polynomial> Lifter::number(AtomId Atom) {
  const Region *Values = movementOf(Atom);
  return Values ? std::optional(Values->Place.Address) : std::nullopt;
}

Access Lifter::access(Access Place) {
  Place.Address =
      Place.Address.substitute([&](AtomId Atom) { return number(Atom); });
  if (const Region *Values = movementOf(Place.Buffer)) {
    Place.Buffer = Values->Place.Buffer;
    Place.Address += Values->Place.Address;
  }
  if (Ranks.contains(Place.Buffer)) {
    SmallVector<Polynomial, 4> Subscripts = {Polynomial::atom(Iteration)};
    for (unsigned Dimension : seq(Ranks[Place.Buffer]))
      Subscripts.push_back(subscriptOf(Place, Dimension));
    Place = tensorAccess(Place.Buffer, Subscripts, Place.Type);
  }
  Failed |= Place.Row.has_value() || Place.Address.isTooLarge() ||
            indicesOf(Place.stride(Iteration)).any();
  return Place;
}

RangeList Lifter::ranges(const RangeList &Own) {
  for (const Range &Each : Own)
    for (const Polynomial *Bound : {&Each.Begin, &Each.End})
      Failed |=
          any_of(Bound->atoms(), [&](AtomId Atom) { return movementOf(Atom); });
  return Own;
}

Expr Lifter::expression(const Expr &Value) {
  return Value.transform([&](const Expr &Part) {
    if (Part.is(Op::Load))
      return Expr::load(access(Part->Place));
    ranges(Part->Ranges);
    Failed |= (Part.is(Op::Symbol) && movementOf(Part->Number)) ||
              any_of(Part->Place.Address.atoms(),
                     [&](AtomId Atom) { return movementOf(Atom); });
    return Part;
  });
}

bool Lifter::conditions(const Conditions &Tests) {
  auto Lift = [&](const Polynomial &P) {
    return P.substitute([&](AtomId Atom) { return number(Atom); });
  };
  for (const Polynomial &P : Tests.NotNegative) {
    Polynomial Lifted = Lift(P);
    Failed |= indicesOf(Lifted.divide(Polynomial::atom(Iteration)).first).any();
    // It is linear, so both ends speak for the rest.
    for (const Polynomial &End : {Polynomial(), All.End - 1})
      Holds.NotNegative.push_back(Lifted.substitute([&](AtomId Atom) {
        return Atom == Iteration ? std::optional(End) : std::nullopt;
      }));
  }
  for (const Polynomial &P : Tests.Zero) {
    Holds.Zero.push_back(Lift(P));
    Failed |= indicesOf(Holds.Zero.back()).any();
  }
  for (const Scan &Test : Tests.NotZero)
    Holds.NotZero.push_back({Test.Ranges, expression(Test.Value)});
  for (Separation Pair : Tests.Apart) {
    for (Region *Each : {&Pair.First, &Pair.Second}) {
      Each->Place = access(Each->Place);
      Each->Ranges = ranges(Each->Ranges);
      Each->Ranges.insert(Each->Ranges.begin(), All);
    }
    Holds.Apart.push_back(std::move(Pair));
  }
  return !Failed && !readsMemory(Tests);
}

std::optional<Chain> chainfold::liftOverLoop(const Chain &Body,
                                             Surroundings &Around) {
  MemoryFacts &Facts = Around.Facts;
  Loop *Over = Facts.loops().getLoopFor(Body.last().getParent());
  std::optional<SmallVector<Instruction *>> All = instructionsOf(Over);
  if (!All || !holdsOnly(*Over, *All, Body, Around) ||
      !Body.Linked.Parts.empty() || needsLocalMemory(*Over, Body, Around) ||
      !isa<BranchInst>(Over->getLoopLatch()->getTerminator()) ||
      count_if(Body.Linked.Statements, [](const Statement &S) {
        return !isTensor(S.Output.Buffer);
      }) != 1)
    return std::nullopt;

  Lifter Lift{*Over, Around.Symbols};
  Chain New{Body.Steps, Body.Linked, {}, Body.Through, {}, {}, nullptr};
  bool Reuses = false;
  for (Statement &S : New.Linked.Statements) {
    S.Value = Lift.expression(S.Value);
    Reuses |=
        S.Value.contains(Op::Sum) && any_of(readBy(S), [&](const Region &Read) {
          return Read.Ranges.size() > S.Ranges.size() &&
                 Read.Place.indices().count() > 1 &&
                 !Read.Place.indices()[Iteration];
        });
    if (isTensor(S.Output.Buffer) && S.Value->FreeIndices[Iteration])
      Lift.Ranks[S.Output.Buffer] = S.Ranges.size();
    S.Output = Lift.access(S.Output);
    Lift.ranges(S.Ranges);
    if (S.Output.indices()[Iteration])
      S.Ranges.insert(S.Ranges.begin(), Lift.All);
  }
  if (Lift.Failed || Lift.Moving.empty())
    return std::nullopt;

  // No iteration may read what another writes, unless all add to one result.
  Statement &Last = New.Linked.Statements.back();
  Expr Old = Expr::load(Last.Output);
  if (!Last.Output.indices()[Iteration]) {
    if (!Last.Value.is(Op::Add) || Last.Value[0] != Old ||
        !permissionOf(Last).Regroup ||
        Last.Value[1].contains([&](const Expr &Part) {
          return Part->Place.Buffer == Last.Output.Buffer;
        }))
      return std::nullopt;
    Last.Value = Expr::sumOf({Lift.All}, Old, Last.Value[1]);
    Reuses = Last.Ranges.size() > 1;
  }
  for (const Statement &S : New.Linked.Statements)
    for (const Region &Read : readBy(S))
      if (Read.Place.Buffer == Last.Output.Buffer &&
          (&S != &Last || Read.Place != Last.Output ||
           Read.Ranges != Last.Ranges))
        return std::nullopt;
  if (!Reuses || isTensor(Last.Output.Buffer) || !Lift.conditions(Body.Holds))
    return std::nullopt;
  New.Holds = std::move(Lift.Holds);
  New.Holds.append(whenDistinct(writtenBy(Last)));
  append_range(New.Holds.NotNegative, stridingSymbols(writtenBy(Last)));
  for (const Statement &S : New.Linked.Statements)
    for (const Region &Read : readBy(S))
      if (!isTensor(Read.Place.Buffer) &&
          Read.Place.Buffer != Last.Output.Buffer) {
        append_range(New.Holds.NotNegative, stridingSymbols(Read));
        New.Holds.Apart.push_back({writtenBy(Last), Read});
      }
  if (!Around.Symbols.fold(New.Holds))
    return std::nullopt;
  New.Over = {Over->getLoopPredecessor(),
              Over->getHeader(),
              Over->getExitBlock(),
              false,
              {}};
  for (PHINode &Phi : New.Over->Exit->phis())
    New.Over->Results.push_back(
        Phi.getIncomingValueForBlock(Over->getLoopLatch()));
  New.Runs = Lift.All.End;
  return New;
}

std::optional<Chain> chainfold::findRepeats(const BoundStep &Step,
                                            Surroundings &Around) {
  Loop *Over = Around.Facts.loops().getLoopFor(Step.At->getParent());
  const auto &[Holds, Does] = Step.first();
  bool IsInvariant =
      Over && !Step.At->getType()->isFloatingPointTy() && !readsMemory(Holds);
  auto Check = [&](AtomId Atom) {
    Value *V = isIndex(Atom) ? nullptr : Around.Symbols.valueOf(Atom);
    IsInvariant = IsInvariant && (!V || Over->isLoopInvariant(V));
  };
  std::vector<Region> Reached;
  for (const Statement &S : Does.Statements) {
    forEachAtom(S, Check);
    append_range(Reached, reachedBy(S));
  }
  Chain New{{&Step}, {}, Holds, {}, {}, {}, nullptr};
  for (const Statement &Writer : Does.Statements)
    for (const Statement &S : Does.Statements)
      for (const Region &Read : readBy(S))
        if (Around.pointerOf(Read) && Around.pointerOf(writtenBy(Writer)))
          New.Holds.Apart.push_back({writtenBy(Writer), Read});
  std::optional<SmallVector<Instruction *>> All =
      IsInvariant ? instructionsOf(Over) : std::nullopt;
  if (!All)
    return std::nullopt;
  Instruction &Entry = *Over->getLoopPredecessor()->getTerminator();
  for (Instruction *I : *All)
    if (I != Step.At && (Around.Facts.isBarrier(*I) ||
                         !all_of(Reached, [&](const Region &Each) {
                           return Around.spares(*I, Entry, Each, New.Holds);
                         })))
      return std::nullopt;
  // One test must speak for all iterations.
  if (!Around.Symbols.fold(New.Holds))
    return std::nullopt;
  forEachAtom(New.Holds, Check);
  New.Over = {Entry.getParent(), Over->getHeader(), nullptr, true, {}};
  return IsInvariant ? std::optional(std::move(New)) : std::nullopt;
}
