//===- Preview.cpp - Computing values ahead of time -----------------------===//

#include "chainfold/Matmul/Memory/Preview.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;
using Kind = PreviewAction::Kind;

constexpr unsigned MaxPreviewDepth = 96;

/// A scale such as 1/sqrt(d) is a call only because it may set errno.
static bool isSquareRoot(Instruction &I, const TargetLibraryInfo &TLI) {
  auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Function;
  return Call && TLI.getLibFunc(*Call, Function) &&
         (Function == LibFunc_sqrt || Function == LibFunc_sqrtf);
}

bool PreviewPlanner::compute(Value *V, unsigned Depth) {
  auto *I = dyn_cast<Instruction>(V);
  if (!I || Computed.contains(I) || Facts.DT.dominates(I, Point))
    return true;
  if (Depth >= MaxPreviewDepth)
    return false;
  if (Value *Source = Facts.forward(I); Source != I) {
    if (!compute(Source, Depth + 1))
      return false;
    Actions.push_back({Kind::Reuse, I, Source});
  } else {
    auto *Load = dyn_cast<LoadInst>(I);
    bool IsPure = !isa<PHINode, FreezeInst>(I) && !I->mayReadFromMemory() &&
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

bool PreviewPlanner::computeLoad(LoadInst &Load, unsigned Depth) {
  if (Point != &Load && (!Facts.DT.dominates(Point, &Load) ||
                         !Facts.isUnchangedSince(Point, Load)))
    return false;
  return Load.isSimple() && (isDereferenceableAndAlignedPointer(
                                 Load.getPointerOperand(), Load.getType(),
                                 Load.getAlign(), Load.getDataLayout()) ||
                             requireReaching(Load, Depth));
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
    if (isGuaranteedToTransferExecutionToSuccessor(I) ||
        isHeapAllocation(I, Facts.TLI) || !Passed.insert(I).second)
      return true;
    // A library may end the program over an invalid call.
    const MemoryStep *Step = Steps.lookup(I);
    return Step &&
           all_of(ConditionBuilder(Facts, I).isWellFormed(*Step),
                  [&](Value *Term) { return require(Term, Depth + 1); });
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
