//===- Chains.cpp - Steps that can run as one -----------------------------===//
//
// In `T = A*B; ...; D = T*C` the first step can be put off, and T dropped, if
// nothing else reads T, and neither it nor A nor B changes in between. Whatever
// cannot be proved becomes a condition.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Link/Chains.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Link/Regions.h"
#include "chainfold/Matmul/Link/Unseen.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Of the earlier writers of a buffer that a read is compared with.
constexpr size_t MaxSources = 16;
/// In instructions, between a step and the last of its chain.
constexpr size_t MaxDistance = 4096;
/// After this many attempts at a chain, each failure halves it.
constexpr unsigned MaxPatientAttempts = 8;

static bool hasSum(const BoundStep &Step) {
  return any_of(Step.first().Does.Statements,
                [](const Statement &S) { return S.Value.contains(Op::Sum); });
}

/// The program needs the value of a dot product where the call stands.
static bool returnsSum(const BoundStep &Step) {
  return Step.At->getType()->isFloatingPointTy() && !Step.At->use_empty();
}

void ChainFinder::findSources(const BoundStep &Step,
                              ArrayRef<const BoundStep *> Writers, Read &Of) {
  for (const BoundStep *Writer : reverse(Writers.take_back(MaxSources))) {
    if (!mayPrecede(Writer->At, Step.At, Facts.DT))
      continue;
    for (const Statement &S : reverse(nodeOf(Writer).Statements)) {
      if (S.Output.Buffer != Of.Elements.Place.Buffer)
        continue;
      if (std::optional<Conditions> Gap = whenApart(Of.Elements, writtenBy(S));
          Gap && !whenCovered(Of.Elements, writtenBy(S)))
        continue;
      if (Of.Sources.empty() || Of.Sources.back() != Writer)
        Of.Sources.push_back(Writer);
      if ((Of.Covered = whenCovered(Of.Elements, writtenBy(S))))
        return;
    }
  }
}

ChainFinder::ChainFinder(Surroundings &Around)
    : Around(Around), Facts(Around.Facts), Nodes(Around.Steps.size()) {
  DenseMap<Value *, AtomId> FirstAtoms;
  auto Unify = [&](AtomId Atom) -> std::optional<Polynomial> {
    Value *Pointer = isIndex(Atom) ? nullptr : Around.Symbols.valueOf(Atom);
    if (!Pointer || !Pointer->getType()->isPointerTy())
      return std::nullopt;
    auto [Known, IsNew] = ObjectAtoms.try_emplace(Atom, Atom);
    if (IsNew && Facts.isStartOfLatest(Pointer))
      Known->second =
          FirstAtoms.try_emplace(soleObject(Pointer, Facts.TLI), Atom)
              .first->second;
    return Polynomial::atom(Known->second);
  };
  DenseMap<AtomId, SmallVector<const BoundStep *, 2>> Writers;
  StringMap<const BoundStep *> Computed;
  for (const BoundStep &Step : Around.Steps) {
    Node &New = nodeOf(&Step);
    for (const Statement &S : Step.first().Does.Statements)
      New.Statements.push_back(substitute(S, Unify));
    for (auto [Position, S] : enumerate(New.Statements))
      for (Region &Elements : readBy(S)) {
        auto Supplies = [&](const Statement &Earlier) {
          if (Earlier.Output.Buffer != Elements.Place.Buffer)
            return false;
          std::optional<Conditions> Tests =
              whenCovered(Elements, writtenBy(Earlier));
          return Tests &&
                 all_of(Tests->NotNegative,
                        [&](const Polynomial &P) {
                          return is_contained(stridingSymbols(Elements), P);
                        }) &&
                 Tests->Zero.empty();
        };
        if (!Around.pointerOf(Elements) ||
            any_of(ArrayRef(New.Statements).take_front(Position), Supplies))
          continue;
        Read &Next = New.Reads.emplace_back(Read{std::move(Elements), {}, {}});
        findSources(Step, Writers[Next.Elements.Place.Buffer], Next);
        for (const BoundStep *Source : Next.Sources)
          nodeOf(Source).Users.push_back(&Step);
      }
    for (const Statement &S : New.Statements)
      if (auto &Known = Writers[S.Output.Buffer];
          Known.empty() || Known.back() != &Step)
        Known.push_back(&Step);
    if (hasSum(Step)) {
      Statement Value = New.Statements.back();
      Value.Output = {};
      Value.Value = mapLoads(Value.Value, {}, [&](const Region &Each) {
        return Each.Place == New.Statements.back().Output
                   ? Expr::partial(Each.Place.Type)
                   : Expr::load(Each.Place);
      });
      New.Twin = std::exchange(Computed[fingerprint({{Value}})], &Step);
      // The same formula gives another value once an operand is rewritten.
      if (New.Twin && any_of(New.Reads, [&](const Read &Each) {
            return Each.Elements.Place != New.Statements.back().Output &&
                   !Each.Sources.empty() && Each.Sources.front() > New.Twin;
          }))
        New.Twin = nullptr;
    }
  }
}

/// Follows the values that go through local objects or are added to.
ChainFinder::Members
ChainFinder::connect(const BoundStep &Last,
                     const SmallPtrSetImpl<const BoundStep *> &Excluded) {
  Members Found;
  Found.insert(&Last);
  Loop *Home = Facts.loops().getLoopFor(Last.At->getParent());
  auto Add = [&](const BoundStep *Step) {
    if (Step && Step < &Last && Found.size() < MaxStepsPerChain &&
        !Excluded.contains(Step) && !Taken.contains(Step) &&
        !readsMemory(Step->first().Holds) && !returnsSum(*Step) &&
        Facts.loops().getLoopFor(Step->At->getParent()) == Home &&
        mayPrecede(Step->At, Last.At, Facts.DT))
      Found.insert(Step);
  };
  for (size_t Next = 0; Next < Found.size() && !readsMemory(Last.first().Holds);
       ++Next) {
    const Node &Member = nodeOf(Found[Next]);
    for (const Read &Each : Member.Reads) {
      bool IsLocal = Facts.temporaryAt(Around.pointerOf(Each.Elements));
      bool IsUpdated = any_of(Member.Statements, [&](const Statement &S) {
        return S.Output == Each.Elements.Place;
      });
      for (const BoundStep *Source : Each.Sources) {
        if (IsLocal || IsUpdated)
          Add(Source);
        else if (hasSum(*Source) && hasSum(*Found[Next]))
          Misses.insert({Found[Next], "the product is stored in memory that "
                                      "this function does not own"});
        if (IsLocal && hasSum(*Source) &&
            Facts.loops().getLoopFor(Source->At->getParent()) != Home)
          Misses.insert(
              {Found[Next], "a loop uses the product more than once"});
      }
    }
    if (Facts.temporaryAt(
            Around.pointerOf(writtenBy(Member.Statements.back()))))
      for (const BoundStep *User : Member.Users)
        // Work is not put off into a branch that an option may leave out.
        if (!Last.IsPlain || Last.At->getParent() == User->At->getParent())
          Add(User);
    Add(Member.Twin);
  }
  return Found;
}

/// One attempt at a chain.
class ChainFinder::Proof {
public:
  Proof(ChainFinder &Finder, const Members &Found)
      : Finder(Finder), Around(Finder.Around), Facts(Finder.Facts) {
    append_range(New.Steps, Found);
    sort(New.Steps);
  }
  /// Returns a step that must stay where it is, with the reason.
  std::optional<std::pair<const BoundStep *, std::string>> run();

  Chain New;

private:
  bool isMember(const BoundStep *Step) const {
    return is_contained(New.Steps, Step);
  }
  Error proveDead(const BoundStep &Step, const Region &Written);
  bool isOverwritten(const BoundStep &Step, const Region &Written);
  bool canWait(Instruction &I) const;
  Error putOff(const BoundStep &Step, ArrayRef<bool> IsDead);

  ChainFinder &Finder;
  Surroundings &Around;
  MemoryFacts &Facts;
  SmallDenseSet<AtomId> ReadFromMemory;
};

Error ChainFinder::Proof::proveDead(const BoundStep &Step,
                                    const Region &Written) {
  Value *Pointer = Around.pointerOf(Written);
  if (!Pointer)
    return Error::success();
  const Temporary *Temp =
      Written.Place.Row ? nullptr : Facts.temporaryAt(Pointer);
  if (!Temp)
    return refuse(
        "the product is stored in memory that this function does not own");
  auto ReadingsOf = [&](const BoundStep &Reader) {
    std::vector<Reading> Found;
    for (const Read &Each : Finder.nodeOf(&Reader).Reads) {
      // A local table may hold pointers to the temporary's rows.
      if (Each.Elements.Place.Row && Temp->IsHeld) {
        Found.push_back({Each.Elements});
        continue;
      }
      if (Facts.temporaryAt(Around.pointerOf(Each.Elements)) != Temp &&
          !Facts.mayOverlap(Around.pointerOf(Each.Elements), Pointer))
        continue;
      Found.push_back({Each.Elements});
      if (Each.Elements.Place.Buffer != Written.Place.Buffer)
        Found.back().Elements.Place.Address = Polynomial::tooLarge();
      if (Each.Covered &&
          Facts.DT.dominates(Each.Sources.back()->At, Reader.At))
        Found.back() = {Found.back().Elements, Each.Sources.back(),
                        *Each.Covered};
    }
    return Found;
  };
  Chain Needs;
  Needs.Steps = New.Steps;
  if (Error Why = proveUnseen(Step, Written, *Temp, Needs, Around, ReadingsOf))
    return Why;
  New.Holds.append(Needs.Holds);
  append_range(New.IdleReaders, Needs.IdleReaders);
  New.Through.insert(Temp);
  return Error::success();
}

/// Whether a later step of the chain writes there too.
bool ChainFinder::Proof::isOverwritten(const BoundStep &Step,
                                       const Region &Written) {
  return any_of(New.Steps, [&](const BoundStep *Later) {
    return Later > &Step &&
           any_of(Finder.nodeOf(Later).Statements, [&](const Statement &S) {
             return S.Output.Buffer == Written.Place.Buffer &&
                    whenCovered(Written, writtenBy(S));
           });
  });
}

/// Whether \p I only ends the life of an object, which may as well end later.
bool ChainFinder::Proof::canWait(Instruction &I) const {
  auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Known;
  return match(&I, m_Intrinsic<Intrinsic::lifetime_end>()) ||
         (Call && Call->doesNotThrow() && Facts.TLI.getLibFunc(*Call, Known) &&
          isLibFreeFunction(Call->getCalledFunction(), Known) &&
          getFreedOperand(Call, &Facts.TLI) && Call->getType()->isVoidTy() &&
          !Finder.HeldBack.contains(&I));
}

/// An exception of a new call goes where that of the last step would.
static bool unwindsAlike(const BoundStep &Step, Instruction &Last) {
  auto MayUnwind = [](Instruction &I) {
    auto *Call = dyn_cast<CallBase>(&I);
    return Call && !Call->doesNotThrow() && !isDescribedCall(*Call);
  };
  // A step that cannot throw does not show which destructors are due there.
  if (Step.Does.Throws && !MayUnwind(Last) &&
      Last.getFunction()->hasPersonalityFn())
    return false;
  auto ClausesOf = [](Instruction &I) {
    auto *Invoke = dyn_cast<InvokeInst>(&I);
    return Invoke ? to_vector(Invoke->getLandingPadInst()->operand_values())
                  : SmallVector<Value *>();
  };
  return !MayUnwind(*Step.At) || ClausesOf(*Step.At) == ClausesOf(Last);
}

Error ChainFinder::Proof::putOff(const BoundStep &Step, ArrayRef<bool> IsDead) {
  Instruction &Last = New.last(),
              *Fork = Facts.DT.findNearestCommonDominator(Step.At, &Last);
  InstructionSet Interval = between(Fork, &Last);
  if (Interval.contains(&Last) ||
      (Fork != Step.At && canReach(Step.At, Step.At, Fork)))
    return refuse("a loop uses the product more than once");
  if (Interval.size() > MaxDistance)
    return refuse("there is too much code between the steps");
  if (!Step.IsPlain && !unwindsAlike(Step, Last))
    return refuse("the call", Step.At,
                  " is under other exception handlers than the last");
  if (Fork != Step.At)
    Interval.remove_if(
        [&](Instruction *I) { return !canReach(Step.At, I, Fork); });

  const Node &Own = Finder.nodeOf(&Step);
  SmallVector<const Region *> Inputs;
  for (const Read &Each : Own.Reads)
    if (ReadFromMemory.contains(Each.Elements.Place.Buffer) &&
        !(Each.Covered && all_of(Each.Sources, [&](const BoundStep *Source) {
            return isMember(Source);
          })))
      Inputs.push_back(&Each.Elements);
  // An allocation that clears its memory does so in any case.
  bool IsVisible =
      is_contained(IsDead, false) && !isHeapAllocation(Step.At, Facts.TLI);
  if (IsVisible && !New.FirstVisible)
    New.FirstVisible = Step.At;
  for (Instruction *I : reverse(Interval)) {
    if (IsVisible && Finder.Points.contains(I))
      return refuse("another chain is decided between the steps");
    const BoundStep *Other = Around.stepAt(I);
    if (isMember(Other) || match(I, m_Intrinsic<Intrinsic::stacksave>()))
      continue;
    if (Facts.isBarrier(*I) && !(Other && !Other->IsPlain))
      return refuse(describeCulprit(*I), I,
                    " stands between the steps, and no work moves across it");
    if (Other && Facts.isBarrier(*I))
      New.Holds.append(Other->first().Holds);
    for (const Region *Input : Inputs) {
      if (Around.spares(*I, *Fork, *Input, New.Holds))
        continue;
      if (!canWait(*I))
        return refuse(describeCulprit(*I), I,
                      " may change an input between the steps");
      New.Releases.insert(I);
    }
    for (auto [S, IsUnseen] : zip(Own.Statements, IsDead)) {
      Region Written = writtenBy(S);
      bool IsNeeded =
          !IsUnseen || (I->mayWriteToMemory() &&
                        any_of(New.Steps, [&](const BoundStep *Later) {
                          return Later > &Step &&
                                 any_of(Finder.nodeOf(Later).Reads,
                                        [&](const Read &Each) {
                                          return Each.Elements.Place.Buffer ==
                                                 Written.Place.Buffer;
                                        }) &&
                                 canReach(I, Later->At, Fork);
                        }));
      if (IsNeeded && !(IsUnseen && canWait(*I)) &&
          !Around.spares(*I, *Fork, Written, New.Holds))
        return refuse("the temporary is changed", I);
      if (!IsUnseen && !Around.ignores(*I, *Fork, Written, New.Holds))
        return refuse("the temporary is read", I);
    }
  }
  return Error::success();
}

std::optional<std::pair<const BoundStep *, std::string>>
ChainFinder::Proof::run() {
  std::vector<Statement> Statements;
  SmallVector<bool> IsDead;
  SmallVector<const BoundStep *> Owners;

  for (const BoundStep *Step : New.Steps) {
    const Node &Own = Finder.nodeOf(Step);
    bool IsLast = Step == New.Steps.back();
    for (const Statement &S : Own.Statements) {
      Region Written = writtenBy(S);
      bool IsUsed = !Around.pointerOf(Written) ||
                    any_of(Own.Users, [&](const BoundStep *User) {
                      return isMember(User);
                    });
      Error Why = IsUsed ? proveDead(*Step, Written) : refuse("");
      IsDead.push_back(!Why);
      std::string Reason = toString(std::move(Why));
      // A result that must be stored anyway is better computed where it is.
      if (!IsDead.back() && IsUsed && !IsLast && &S == &Own.Statements.back() &&
          !isOverwritten(*Step, Written))
        return {{Step, Reason}};
      Statements.push_back(S);
      Owners.push_back(Step);
    }
    New.Holds.append(Step->first().Holds);
  }

  Dataflow Flow = link(Statements, IsDead);
  if (Flow.Needed)
    return {{Owners[*Flow.Needed],
             "the temporary is read with another shape than it is written"}};
  New.Holds.append(Flow.Holds);
  for (const Statement &S : Flow.Linked.Statements)
    for (const Region &Elements : readBy(S))
      if (AtomId Buffer = Elements.Place.Buffer; !isTensor(Buffer))
        ReadFromMemory.insert(Buffer < FirstPart
                                  ? Buffer
                                  : Flow.Linked.Parts[Buffer - FirstPart]);
  for (const BoundStep *Step : drop_end(New.Steps))
    if (Error Why = putOff(*Step, ArrayRef(IsDead).slice(
                                      llvm::find(Owners, Step) - Owners.begin(),
                                      count(Owners, Step))))
      return {{Step, toString(std::move(Why))}};
  // What the statements write may not be what a later one reads by another
  // name.
  for (auto [S, IsUnseen] : zip(Statements, IsDead))
    if (IsUnseen && Around.pointerOf(writtenBy(S)))
      for (const Statement &Other : Statements)
        for (const Region &Elements : reachedBy(Other))
          if (Elements.Place.Buffer != S.Output.Buffer &&
              Around.pointerOf(Elements) &&
              Facts.mayOverlap(Around.pointerOf(Elements),
                               Around.pointerOf(writtenBy(S))))
            return {{Owners[&S - Statements.data()],
                     "the temporary is reached through two pointers"}};
  if (New.Steps.size() > 1)
    append_range(New.Holds.Apart, impliedConditions({Statements}).Apart);

  // Each object is reached by the pointer of the last step that has one.
  SmallDenseMap<AtomId, AtomId> Latest;
  for (const BoundStep *Step : New.Steps)
    for (const Statement &S : Step->first().Does.Statements)
      for (const Region &Elements : reachedBy(S))
        if (Finder.ObjectAtoms.contains(Elements.Place.Buffer))
          Latest[Finder.ObjectAtoms[Elements.Place.Buffer]] =
              Elements.Place.Buffer;
  auto Restore = [&](AtomId Atom) -> std::optional<Polynomial> {
    AtomId Pointer = Latest.lookup(Finder.ObjectAtoms.lookup(Atom));
    return Pointer ? std::optional(Polynomial::atom(Pointer)) : std::nullopt;
  };
  New.Linked = std::move(Flow.Linked);
  for (Statement &S : New.Linked.Statements)
    S = substitute(S, Restore);
  for (AtomId &Buffer : New.Linked.Parts)
    Buffer = Latest.lookup(Buffer) ? Latest[Buffer] : Buffer;
  New.Holds = substitute(New.Holds, Restore);
  if (!Around.Symbols.fold(New.Holds) ||
      (New.Steps.size() > 1 && readsMemory(New.Holds)))
    return {{New.Steps.front(),
             "the result overwrites an input of an earlier step"}};
  return std::nullopt;
}

Chain ChainFinder::find(const BoundStep &Last,
                        SmallPtrSetImpl<const BoundStep *> &Excluded) {
  for (unsigned Attempts = 1;; ++Attempts) {
    Proof Attempt(*this, connect(Last, Excluded));
    auto Failure = Attempt.run();
    if (!Failure)
      return std::move(Attempt.New);
    auto &[Step, Why] = *Failure;
    if (Step == &Last) {
      if (Attempt.New.Steps.size() == 1)
        return {{&Last}, {}, {}, {}, {}, {}, nullptr};
      Step = Attempt.New.Steps.front();
    }
    Excluded.insert(Step);
    if (ArrayRef Tried(Attempt.New.Steps); Attempts >= MaxPatientAttempts)
      Excluded.insert(Tried.begin(), Tried.begin() + Tried.size() / 2);
    for (const BoundStep *User : nodeOf(Step).Users)
      if (hasSum(*Step) && hasSum(*User) &&
          is_contained(Attempt.New.Steps, User))
        Misses.insert({User, Why});
  }
}

void ChainFinder::take(const Chain &Found, Instruction *Point) {
  Taken.insert(Found.Steps.begin(), Found.Steps.end());
  Points.insert(Point);
  HeldBack.insert(Found.Releases.begin(), Found.Releases.end());
}
