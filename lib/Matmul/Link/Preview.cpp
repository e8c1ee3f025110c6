//===- Preview.cpp - Computing values ahead of time -----------------------===//

#include "chainfold/Matmul/Link/Preview.h"
#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Support/Compat.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;
using Kind = PreviewAction::Kind;

constexpr unsigned MaxPreviewDepth = 96;
constexpr size_t MaxTestsPerLoad = 48;

/// It is poison only where nothing depends on it, so two freezes of it are as
/// good as one.
static bool isGuardedLoad(Value *V) {
  return isa<LoadInst>(V) && guardedPointer(*cast<LoadInst>(V));
}

/// A scale such as 1/sqrt(d) is a call only because it may set errno.
static bool isSquareRoot(Instruction &I, const TargetLibraryInfo &TLI) {
  auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Function;
  return Call && TLI.getLibFunc(*Call, Function) &&
         (Function == LibFunc_sqrt || Function == LibFunc_sqrtf);
}

/// Whether this outcome of \p Condition means that an allocation succeeded.
static bool meansAllocated(Value *Condition, bool IsTrue,
                           const TargetLibraryInfo &TLI) {
  MatchedPredicate Predicate;
  Value *Tested = nullptr;
  if (!match(Condition, m_ICmp(Predicate, m_Value(Tested), m_Zero())) ||
      !ICmpInst::isEquality(Predicate) || !isHeapAllocation(Tested, TLI))
    return false;
  bool IsZero = (Predicate == CmpInst::ICMP_EQ) == IsTrue;
  return IsZero == Tested->getType()->isIntegerTy();
}

/// Whether \p Terminator closes a cycle after \p Point that is not known to
/// end.
static bool mayLoopForever(Instruction &Terminator, Instruction &Point,
                           MemoryFacts &Facts) {
  BasicBlock *Block = Terminator.getParent();
  Loop *Innermost = Facts.loops().getLoopFor(Block);
  for (Loop *Around = Innermost; Around && !Around->contains(&Point);
       Around = Around->getParentLoop())
    if (isa<SCEVCouldNotCompute>(
            Facts.evolution().getSymbolicMaxBackedgeTakenCount(Around)))
      return true;
  // A cycle with two entries is no Loop.
  return canReach(&Terminator, &Terminator,
                  Innermost ? &Innermost->getHeader()->front() : nullptr);
}

/// Whether \p I leaves the value of \p Load alone, given what it adds to
/// \p Tests.
bool PreviewPlanner::spares(Instruction &I, LoadInst &Load, Conditions &Tests) {
  if (!Facts.mayChange(I, Load))
    return true;
  std::optional<Region> Read =
      Around.Symbols.reachOf(Load, /*Writes=*/false, Load, Tests);
  return Read && Tests.Apart.size() < MaxTestsPerLoad &&
         Around.spares(I, *Point, *Read, Tests);
}

/// An earlier value that \p I repeats, given what it adds to \p Tests; else I.
Value *PreviewPlanner::sourceOf(Instruction &I, Conditions &Tests) {
  if (const BoundStep *Step = Around.stepAt(&I);
      Step && !Step->IsPlain && I.getType()->isIntegerTy() &&
      isDescribedCall(cast<CallBase>(I))) {
    Tests = Step->first().Holds;
    return ConstantInt::getSigned(
        I.getType(),
        SignExtend64(Step->Does.Result,
                     std::min(I.getType()->getIntegerBitWidth(), 64U)));
  }
  Value *Source = Facts.forward(&I);
  auto *Load = dyn_cast<LoadInst>(&I);
  if (Source != &I || !Load || !Load->isSimple() || Load == Point ||
      Load->getType()->isScalableTy() || !Facts.DT.dominates(Point, Load))
    return Source;
  return Facts.findSource(*Load, [&](Instruction &Earlier, LoadInst &Sought) {
    return &Earlier == Point || !spares(Earlier, Sought, Tests);
  });
}

bool PreviewPlanner::requireRunning(Instruction &Work, Instruction &Later,
                                    unsigned Depth) {
  if (&Work == Point)
    return true;
  if (!Facts.DT.dominates(Point, &Work) || canReach(&Work, &Work, Point))
    return false;
  // A failed allocation or an exception must not lead to Later another way.
  auto Outcomes =
      branchesToward(Point, &Work, [&](Instruction &, BasicBlock &Exit) {
        return &Exit.front() == &Later ||
               (&Exit.front() != Point &&
                canReach(&Exit.front(), &Later, Point));
      });
  return Outcomes && all_of(*Outcomes, [&](BranchOutcome Each) {
           return requireOutcome(Each.Condition, Each.IsTrue, /*MayFail=*/false,
                                 Depth + 1);
         });
}

/// Requires that control comes to \p Phi from a block that leads only there.
bool PreviewPlanner::requireEdge(BasicBlock &From, PHINode &Phi,
                                 unsigned Depth) {
  return requireReaching(*From.getTerminator(), Depth) &&
         requireRunning(*From.getTerminator(), Phi, Depth);
}

/// Where \p Phi joins the path through a step with paths around it, this
/// requires the former and returns the value that it brings. Otherwise it
/// returns Phi.
Value *PreviewPlanner::followSteps(PHINode &Phi, unsigned Depth) {
  BasicBlock *Join = Phi.getParent();
  for (BasicBlock *From : Phi.blocks()) {
    auto *Branch = dyn_cast<BranchInst>(From->getTerminator());
    auto IsOnlyOnThatPath = [&](const BoundStep &Step) {
      return !Step.IsPlain && Facts.DT.dominates(Step.At, Branch) &&
             !Facts.DT.dominates(Step.At, Join);
    };
    if (!Branch || !Branch->isUnconditional() ||
        none_of(Around.Steps, IsOnlyOnThatPath) || canReach(&Phi, &Phi, Point))
      continue;
    return requireEdge(*From, Phi, Depth) ? Phi.getIncomingValueForBlock(From)
                                          : &Phi;
  }
  return &Phi;
}

/// `End - Begin` and `End == Begin` are known before their buffer is allocated,
/// unless it is tiny. Returns such a value of \p I; else I.
Value *PreviewPlanner::measureBuffer(Instruction &I, unsigned Depth) {
  Value *End = nullptr, *Begin = nullptr;
  auto *Compare = dyn_cast<ICmpInst>(&I);
  if (Compare && Compare->isEquality() &&
      I.getOperand(0)->getType()->isPointerTy()) {
    End = I.getOperand(0);
    Begin = I.getOperand(1);
  } else if (!I.getType()->isIntegerTy(64) ||
             !match(&I, m_Sub(m_PtrToInt(m_Value(End)),
                              m_PtrToInt(m_Value(Begin))))) {
    return &I;
  }
  Conditions Tests;
  Polynomial Bytes = Around.Symbols.distance(Begin, End, Tests);
  if (Bytes.isTooLarge() || !require(Tests, Depth))
    return &I;
  IRBuilderBase &Builder = Facts.scratchBefore(&I);
  Value *Total = Builder.getInt64(0);
  for (const Term &Each : Bytes.terms()) {
    Value *Product = Builder.getInt64(uint64_t(Each.Coefficient));
    for (AtomId Atom : Each.Atoms)
      Product = Builder.CreateMul(
          Product,
          Builder.CreateSExt(Around.Symbols.valueOf(Atom), Product->getType()));
    Total = Builder.CreateAdd(Total, Product);
  }
  return Compare ? Builder.CreateICmp(Compare->getPredicate(), Total,
                                      Builder.getInt64(0))
                 : Total;
}

bool PreviewPlanner::compute(Value *V, unsigned Depth) {
  auto *I = dyn_cast_or_null<Instruction>(V);
  if (!I || Computed.contains(I) || Facts.DT.dominates(I, Point))
    return true;
  if (Depth >= MaxPreviewDepth)
    return false;
  Conditions Tests;
  Value *Source = sourceOf(*I, Tests);
  if (auto *Phi = dyn_cast<PHINode>(I); Phi && Source == I)
    Source = followSteps(*Phi, Depth);
  else if (Source == I)
    Source = measureBuffer(*I, Depth);
  if (Source != I) {
    if (!require(Tests, Depth) || !compute(Source, Depth + 1))
      return false;
    Actions.push_back({Kind::Reuse, I, Source});
  } else {
    auto *Load = dyn_cast<LoadInst>(I);
    bool IsPure = !isa<PHINode>(I) &&
                  (!isa<FreezeInst>(I) || isGuardedLoad(I->getOperand(0))) &&
                  !I->mayReadFromMemory() &&
                  (isSafeToSpeculativelyExecute(I) || I->isIntDivRem());
    if (!Load && !IsPure && !isSquareRoot(*I, Facts.TLI)) {
      Obstacle = I;
      return false;
    }
    if (!all_of(I->operands(),
                [&](Value *Operand) { return compute(Operand, Depth + 1); }))
      return false;
    bool MayTrap = I->isIntDivRem() && !isSafeToSpeculativelyExecute(I);
    if ((Load && !computeLoad(*Load, Depth)) ||
        (MayTrap && !requireReaching(*I, Depth))) {
      Obstacle = I;
      return false;
    }
    Actions.push_back({Kind::Copy, I});
  }
  Computed.insert(I);
  return true;
}

bool PreviewPlanner::compute(const Polynomial &P, unsigned Depth) {
  return all_of(P.atoms(), [&](AtomId Atom) {
    return isIndex(Atom) || compute(Around.Symbols.valueOf(Atom), Depth + 1);
  });
}

bool PreviewPlanner::require(Conditions Tests, unsigned Depth) {
  if (!Around.Symbols.fold(Tests) ||
      (readsMemory(Tests) && !Around.stepAt(Point)))
    return false;
  bool IsKnown = true;
  forEachAtom(Tests, [&](AtomId Atom) {
    IsKnown = IsKnown && compute(Polynomial::atom(Atom), Depth);
  });
  if (IsKnown && !Tests.empty())
    Actions.push_back({Kind::Test, nullptr, nullptr, std::move(Tests)});
  return IsKnown;
}

bool PreviewPlanner::computeLoad(LoadInst &Load, unsigned Depth) {
  Conditions Tests;
  auto Spares = [&](Instruction *I) { return spares(*I, Load, Tests); };
  if (Point != &Load &&
      (!Facts.DT.dominates(Point, &Load) || !Spares(Point) ||
       !all_of(between(Point, &Load), Spares) || !require(Tests, Depth)))
    return false;
  return Load.isSimple() && (isDereferenceableAndAlignedPointer(
                                 Load.getPointerOperand(), Load.getType(),
                                 Load.getAlign(), Load.getDataLayout()) ||
                             requireReaching(Load, Depth));
}

/// Any allocation might succeed, so what follows its check can be done early.
bool PreviewPlanner::requireOutcome(Value *Condition, bool IsTrue, bool MayFail,
                                    unsigned Depth) {
  auto *I = dyn_cast<Instruction>(Condition);
  if (MayFail && I && meansAllocated(I, IsTrue, Facts.TLI) &&
      !Facts.DT.dominates(I->getOperand(0), Point))
    return true;
  Value *A = nullptr, *B = nullptr;
  if (Depth < MaxPreviewDepth &&
      (IsTrue ? match(Condition, m_LogicalAnd(m_Value(A), m_Value(B)))
              : match(Condition, m_LogicalOr(m_Value(A), m_Value(B)))))
    return requireOutcome(A, IsTrue, MayFail, Depth + 1) &&
           requireOutcome(B, IsTrue, MayFail, Depth + 1);
  if (!compute(Condition, Depth + 1))
    return false;
  Actions.push_back({Kind::Require, Condition,
                     ConstantInt::getBool(Condition->getContext(), IsTrue)});
  return true;
}

bool PreviewPlanner::requirePath(Instruction &From, Instruction &Target,
                                 Instruction *Since, unsigned Depth) {
  if (&From == &Target)
    return true;
  if (!Facts.DT.dominates(&From, &Target))
    return false;

  bool MayFail = !Since;
  auto Counts = [&](Instruction &I) {
    return MayFail || canReach(Since, &I, &From);
  };
  auto Outcomes =
      branchesToward(&From, &Target, [&](Instruction &Last, BasicBlock &) {
        if (!Counts(Last))
          return false;
        // A step leaves by its usual exit where its conditions hold.
        auto *Switch = dyn_cast<SwitchInst>(&Last);
        auto *Status =
            Switch ? dyn_cast<Instruction>(Switch->getCondition()) : nullptr;
        if (const BoundStep *Step = Around.stepAt(Status);
            Step && isDescribedCall(*cast<CallBase>(Status))) {
          Conditions Unused;
          Instruction *Next =
              &Switch
                   ->findCaseValue(cast<ConstantInt>(sourceOf(*Status, Unused)))
                   ->getCaseSuccessor()
                   ->front();
          return (Next != &Target && !canReach(Next, &Target, Point)) ||
                 !compute(Status, Depth + 1);
        }
        return !isa<InvokeInst>(Last) || (!MayFail && !Around.stepAt(&Last));
      });
  if (!Outcomes || !all_of(*Outcomes, [&](BranchOutcome Each) {
        return requireOutcome(Each.Condition, Each.IsTrue, MayFail, Depth + 1);
      }))
    return false;

  InstructionSet Path = between(&From, &Target);
  Path.insert(&From);
  return all_of(reverse(Path), [&](Instruction *I) {
    if (!Counts(*I))
      return true;
    if (I->isTerminator() && mayLoopForever(*I, *Point, Facts))
      return false;
    if (MayFail ? Facts.goesOn(*I)
                : isGuaranteedToTransferExecutionToSuccessor(I))
      return true;
    // A library may end the program over an invalid call.
    const BoundStep *Step = Around.stepAt(I);
    return Step && (!Passed.insert(I).second ||
                    ((I == Point || !readsMemory(Step->first().Holds)) &&
                     require(Step->first().Holds, Depth + 1)));
  });
}
