//===- Preview.cpp - Computing values ahead of time -----------------------===//

#include "chainfold/Matmul/Memory/Preview.h"
#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/Sweeps.h"
#include "chainfold/Matmul/Memory/Temporary.h"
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

/// A scale such as 1/sqrt(d) is a call only because it may set errno.
static bool isSquareRoot(Instruction &I, const TargetLibraryInfo &TLI) {
  auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Function;
  return Call && TLI.getLibFunc(*Call, Function) &&
         (Function == LibFunc_sqrt || Function == LibFunc_sqrtf);
}

/// Whether \p I leaves the value of \p Load alone, given what it adds to \p
/// Tests.
bool PreviewPlanner::spares(Instruction &I, LoadInst &Load,
                            Conjunction &Tests) {
  if (!Facts.mayChange(I, Load))
    return true;
  ConditionBuilder Build(Facts, &Load);
  std::optional<MemoryRange> Read = Build.readBy(Load);
  return Read && Tests.Terms.size() < MaxTestsPerLoad &&
         Build.writesApart(I, *Point, *Read, Steps, Tests);
}

/// An earlier value that \p I repeats, given what it adds to \p Tests; else I.
Value *PreviewPlanner::sourceOf(Instruction &I, Conjunction &Tests) {
  Value *Source = Facts.forward(&I);
  auto *Load = dyn_cast<LoadInst>(&I);
  if (Source != &I || !Load || !Load->isSimple() || Load == Point ||
      Load->getType()->isScalableTy() || !Facts.DT.dominates(Point, Load))
    return Source;
  return Facts.findSource(*Load, [&](Instruction &Earlier, LoadInst &Sought) {
    return &Earlier == Point || !spares(Earlier, Sought, Tests);
  });
}

/// Requires that control comes to \p Phi from a block that leads only there.
bool PreviewPlanner::requireEdge(BasicBlock &From, PHINode &Phi,
                                 unsigned Depth) {
  // A failed allocation or an exception must not lead to Phi another way.
  Instruction &Branch = *From.getTerminator();
  ConditionBuilder Build(Facts, &Branch);
  Conjunction Taken;
  return requireReaching(Branch, Depth) &&
         runsOnce(Branch, nullptr, *Point, Phi, Build, Taken) &&
         requireAll(Taken.Terms, Depth);
}

/// Where \p Phi joins the path through a step with paths around it, this
/// requires the former and returns the value that it brings. Otherwise it
/// returns Phi.
Value *PreviewPlanner::followSteps(PHINode &Phi, unsigned Depth) {
  BasicBlock *Join = Phi.getParent();
  for (BasicBlock *From : Phi.blocks()) {
    auto *Branch = dyn_cast<BranchInst>(From->getTerminator());
    auto IsOnlyOnThatPath = [&](auto &Step) {
      return Facts.DT.dominates(Step.first, Branch) &&
             !Facts.DT.dominates(Step.first, Join);
    };
    if (!Branch || !Branch->isUnconditional() ||
        none_of(Steps, IsOnlyOnThatPath) || canReach(&Phi, &Phi, Point))
      continue;
    return requireEdge(*From, Phi, Depth) ? Phi.getIncomingValueForBlock(From)
                                          : &Phi;
  }
  return &Phi;
}

/// The predecessor from which \p Phi brings the most telling pointer: not a
/// null one, nor the end of a single element. Null if that is not clear.
static BasicBlock *usualEdge(PHINode &Phi) {
  auto Rank = [](Value *Pointer) {
    if (isa<ConstantPointerNull>(getUnderlyingObject(Pointer)))
      return 0;
    return 1 + isa<GEPOperator>(Pointer->stripInBoundsConstantOffsets());
  };
  auto Ranks = to_vector(map_range(Phi.incoming_values(), Rank));
  const int *Best = std::max_element(Ranks.begin(), Ranks.end());
  return Best != Ranks.end() && count(Ranks, *Best) == 1
             ? Phi.getIncomingBlock(Best - Ranks.begin())
             : nullptr;
}

/// `End - Begin` and `End == Begin` are known before their buffer is allocated,
/// given the path that allocates it. Returns such a value of \p I; else I.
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
  SmallMapVector<BasicBlock *, BasicBlock *, 2> Edges;
  for (Value **Pointer : {&End, &Begin}) {
    for (PHINode *Phi = nullptr; (Phi = dyn_cast<PHINode>(*Pointer)) &&
                                 !Facts.DT.dominates(Phi, Point);) {
      BasicBlock *&From = Edges[Phi->getParent()];
      From = From ? From : usualEdge(*Phi);
      if (!From || !From->getSingleSuccessor() || canReach(Phi, Phi, Point) ||
          canReach(&I, Phi, Point))
        return &I;
      *Pointer = Phi->getIncomingValueForBlock(From);
    }
  }
  Value *Object = getUnderlyingObject(Begin);
  if (!isHeapAllocation(Object, Facts.TLI) ||
      Object != getUnderlyingObject(End) ||
      Facts.F.getDataLayout().getPointerTypeSize(End->getType()) != 8)
    return &I;
  ConditionBuilder Build(Facts, &I);
  Value *Bytes = Build.distance(Begin, End);
  if (!Bytes || !all_of(Edges, [&](auto Edge) {
        return requireEdge(*Edge.second, cast<PHINode>(Edge.first->front()),
                           Depth);
      }))
    return &I;
  return Compare ? Build.compare(Compare->getPredicate(), Bytes,
                                 Build.builder().getInt64(0))
                 : Bytes;
}

bool PreviewPlanner::compute(Value *V, unsigned Depth) {
  auto *I = dyn_cast<Instruction>(V);
  if (!I || Computed.contains(I) || Facts.DT.dominates(I, Point))
    return true;
  if (Depth >= MaxPreviewDepth)
    return false;
  Conjunction Tests;
  Value *Source = sourceOf(*I, Tests);
  if (auto *Phi = dyn_cast<PHINode>(I); Phi && Source == I)
    Source = followSteps(*Phi, Depth);
  else if (Source == I)
    Source = measureBuffer(*I, Depth);
  if (Source != I) {
    if (!requireAll(Tests.Terms, Depth) || !compute(Source, Depth + 1))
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

bool PreviewPlanner::require(Value *Condition, unsigned Depth) {
  if (auto *Known = dyn_cast<Constant>(Condition))
    return Known->isOneValue();
  if (!compute(Condition, Depth + 1))
    return false;
  Actions.push_back({Kind::Require, Condition});
  return true;
}

bool PreviewPlanner::requireAll(ArrayRef<Value *> Conditions, unsigned Depth) {
  return all_of(Conditions,
                [&](Value *Each) { return require(Each, Depth + 1); });
}

bool PreviewPlanner::computeLoad(LoadInst &Load, unsigned Depth) {
  Conjunction Tests;
  auto Spares = [&](Instruction *I) { return spares(*I, Load, Tests); };
  if (Point != &Load && (!Facts.DT.dominates(Point, &Load) || !Spares(Point) ||
                         !all_of(between(Point, &Load), Spares) ||
                         !requireAll(Tests.Terms, Depth)))
    return false;
  return Load.isSimple() && (isDereferenceableAndAlignedPointer(
                                 Load.getPointerOperand(), Load.getType(),
                                 Load.getAlign(), Load.getDataLayout()) ||
                             requireReaching(Load, Depth));
}

bool PreviewPlanner::computeContents(const MemoryRange &Range,
                                     Instruction &Reader) {
  const MatrixView &View = Range.View;
  Conjunction Tests;
  return requireReaching(Reader, 0) &&
         ConditionBuilder(Facts, &Reader)
             .lasts(Range, *Point, Reader, Steps, Tests) &&
         requireAll(Tests.Terms) &&
         all_of(ArrayRef{View.Base, View.Rows, View.Columns, View.RowStride,
                         View.ColumnStride},
                [&](Value *Part) { return compute(Part); });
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

/// Any allocation might succeed, so what follows its check can be done early.
bool PreviewPlanner::requireOutcome(Value *Condition, bool IsTrue,
                                    Instruction &Target, unsigned Depth) {
  auto *I = dyn_cast<Instruction>(Condition);
  if (I && meansAllocated(I, IsTrue, Facts.TLI) &&
      !Facts.DT.dominates(I->getOperand(0), Point))
    return true;
  Value *A = nullptr, *B = nullptr;
  if (Depth < MaxPreviewDepth &&
      (IsTrue ? match(Condition, m_LogicalAnd(m_Value(A), m_Value(B)))
              : match(Condition, m_LogicalOr(m_Value(A), m_Value(B)))))
    return requireOutcome(A, IsTrue, Target, Depth + 1) &&
           requireOutcome(B, IsTrue, Target, Depth + 1);
  return require(IsTrue ? Condition
                        : ConditionBuilder(Facts, &Target).negate(Condition),
                 Depth);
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

/// Requires that the program, as written, would go on to \p Target.
bool PreviewPlanner::requireReaching(Instruction &Target, unsigned Depth) {
  if (Point == &Target)
    return true;
  if (!Facts.DT.dominates(Point, &Target))
    return false;
  auto Outcomes =
      branchesToward(Point, &Target, [](Instruction &Last, BasicBlock &) {
        return !isa<InvokeInst>(Last);
      });
  if (!Outcomes)
    return false;
  for (auto [Condition, IsTrue] : *Outcomes)
    if (!requireOutcome(Condition, IsTrue, Target, Depth + 1))
      return false;

  InstructionSet Path = between(Point, &Target);
  Path.insert(Point);
  return all_of(reverse(Path), [&](Instruction *I) {
    if (I->isTerminator() && mayLoopForever(*I, *Point, Facts))
      return false;
    if (Facts.goesOn(*I) || !Passed.insert(I).second)
      return true;
    // A library may end the program over an invalid call.
    const MemoryStep *Step = Steps.lookup(I);
    return Step &&
           requireAll(ConditionBuilder(Facts, I).isWellFormed(*Step), Depth);
  });
}

Value *PreviewWriter::lookup(Value *V) const {
  Value *Known = Early.lookup(V);
  return Known ? Known : V;
}

Value *PreviewWriter::get(Value *V) {
  V = lookup(V);
  Value *&Safe = Frozen[V];
  if (!Safe)
    Safe = isGuaranteedNotToBeUndefOrPoison(V) ? V : Builder.CreateFreeze(V);
  return Safe;
}

Value *PreviewWriter::copy(Instruction &Original) {
  if (isa<CallInst>(Original) && !isa<IntrinsicInst>(Original) &&
      Original.mayWriteToMemory())
    return Builder.CreateUnaryIntrinsic(Intrinsic::sqrt,
                                        lookup(Original.getOperand(0)));
  if (isa<LoadInst>(Original) || Original.isIntDivRem())
    continueIf(Builder.getTrue());
  Instruction *Copy = Original.clone();
  Copy->dropPoisonGeneratingAnnotations();
  Copy->dropUBImplyingAttrsAndMetadata();
  for (Use &Operand : Copy->operands())
    Operand = lookup(Operand);
  auto &Earlier = CopiesByOperand[Copy->getOperand(0)];
  for (Instruction *Twin : Earlier)
    if (Twin->isIdenticalTo(Copy)) {
      Copy->deleteValue();
      return Twin;
    }
  Earlier.push_back(Copy);
  return Builder.Insert(Copy);
}

void PreviewWriter::write(const Preview &Actions) {
  for (auto [What, Subject, Source] : Actions) {
    if (What == Kind::Require) {
      Required.insert(get(Subject));
      continue;
    }
    Value *Result = What == Kind::Reuse ? lookup(Source)
                                        : copy(*cast<Instruction>(Subject));
    Early[Subject] = Result;
  }
}

void PreviewWriter::continueIf(Value *Condition) {
  for (; Tested < Required.size(); ++Tested)
    Condition = match(Condition, m_One())
                    ? Required[Tested]
                    : Builder.CreateAnd(Condition, Required[Tested]);
  if (match(Condition, m_One()))
    return;
  BasicBlock *Next = BasicBlock::Create(Builder.getContext(), "chain.test",
                                        GiveUp->getParent(), GiveUp);
  Builder.CreateCondBr(Condition, Next, GiveUp);
  Builder.SetInsertPoint(Next);
}
