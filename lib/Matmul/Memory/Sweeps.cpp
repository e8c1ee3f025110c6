//===- Sweeps.cpp - Loops that cover a range ------------------------------===//

#include "chainfold/Matmul/Memory/Sweeps.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

constexpr unsigned MaxFactorDepth = 6;

using ExitFilter = function_ref<bool(Instruction &, BasicBlock &)>;

/// Adds the tests under which control goes from \p From to \p To, and from
/// there into \p Entered if that is not null.
static bool leadsTo(Instruction &From, Instruction &To, const Loop *Entered,
                    ExitFilter Avoid, ConditionBuilder &Build,
                    Conjunction &Into) {
  auto Outcomes = branchesToward(&From, &To, Avoid);
  if (!Outcomes || (Entered && !isa<BranchInst, InvokeInst>(To)))
    return false;
  if (auto *Guard = dyn_cast<BranchInst>(&To); Guard && Guard->isConditional())
    Outcomes->push_back({Guard->getCondition(),
                         Guard->getSuccessor(0) == Entered->getHeader()});
  return all_of(*Outcomes, [&](BranchOutcome Each) {
    return Into.add(Each.IsTrue ? Each.Condition
                                : Build.negate(Each.Condition));
  });
}

std::optional<Sweep> Sweep::find(Instruction &Write, Instruction &Outside,
                                 ConditionBuilder &Build, MemoryFacts &Facts) {
  std::optional<MemoryRange> Once = Build.filledBy(Write);
  if (!Once)
    return std::nullopt;
  Sweep Found{*Once, {}, &Write};
  if (!canReach(&Write, &Write, &Outside))
    return Found;

  ScalarEvolution &SE = Facts.evolution();
  const SCEV *Address = SE.getSCEV(Once->View.Base);
  SmallVector<std::pair<Value *, Value *>> StepsAndCounts;
  for (Loop *Around = Facts.loops().getLoopFor(Write.getParent());
       Around && !Around->contains(&Outside);
       Around = Around->getParentLoop()) {
    const auto *Walk = dyn_cast<SCEVAddRecExpr>(Address);
    const SCEV *Trips = SE.getBackedgeTakenCount(Around);
    BasicBlock *Latch = Around->getLoopLatch();
    if (!Walk || Walk->getLoop() != Around || isa<SCEVCouldNotCompute>(Trips) ||
        !Latch || Around->getExitingBlock() != Latch ||
        !Around->getLoopPredecessor() ||
        !leadsTo(
            Around->getHeader()->front(), *Found.Start, Found.Outermost,
            [](Instruction &, BasicBlock &) { return true; }, Build,
            Found.Tests))
      return std::nullopt;
    Value *Step = Build.expand(Walk->getStepRecurrence(SE));
    Value *Count = Build.expand(Trips);
    IRBuilderBase &B = Build.builder();
    if (!Step || !Count)
      return std::nullopt;
    Count = B.CreateZExtOrTrunc(Count, B.getInt64Ty());
    StepsAndCounts.emplace_back(B.CreateSExtOrTrunc(Step, B.getInt64Ty()),
                                B.CreateAdd(Count, B.getInt64(1)));
    Address = Walk->getStart();
    Found.Start = Around->getLoopPredecessor()->getTerminator();
    Found.Outermost = Around;
  }

  // Each loop must step over what the finer ones cover.
  Value *Covered = Once->View.Rows, *Base = Build.expand(Address);
  std::stable_partition(StepsAndCounts.begin(), StepsAndCounts.end(),
                        [&](auto Level) { return Level.first == Covered; });
  for (auto [Step, Count] : StepsAndCounts) {
    if (!Found.Tests.add(Build.compare(CmpInst::ICMP_EQ, Step, Covered)))
      return std::nullopt;
    Covered = Build.builder().CreateMul(Covered, Count);
  }
  if (!Base)
    return std::nullopt;
  Found.Range = Build.bytes(Base, Covered);
  return Found;
}

bool chainfold::runsOnce(Instruction &Work, const Loop *Entered,
                         Instruction &Since, Instruction &Later,
                         ConditionBuilder &Build, Conjunction &Into) {
  auto Bypasses = [&](Instruction &, BasicBlock &Exit) {
    return &Exit.front() == &Later ||
           (&Exit.front() != &Since && canReach(&Exit.front(), &Later, &Since));
  };
  return (&Work == &Since || !canReach(&Work, &Work, &Since)) &&
         leadsTo(Since, Work, Entered, Bypasses, Build, Into);
}

/// Whether \p Write puts what \p Load read back in its place, after one
/// operation whose result goes nowhere else.
static bool updatesInPlace(LoadInst &Load, Instruction &Write) {
  auto *Store = dyn_cast<StoreInst>(&Write);
  return Store && Store->isSimple() && Load.isSimple() && Load.hasOneUse() &&
         Load.user_back() == Store->getValueOperand() &&
         Load.user_back()->hasOneUse() &&
         Store->getParent() == Load.getParent() &&
         Store->getPointerOperand() == Load.getPointerOperand() &&
         none_of(make_range(Load.getIterator(), Store->getIterator()),
                 [](Instruction &I) { return I.mayWriteToMemory(); });
}

namespace {
/// An address that moves by Step bytes up to Steps times, as long as that is
/// less than 2^31 bytes in all.
struct AddressWalk {
  const Loop *Around;
  Value *Start, *Step, *Steps;
};
} // namespace

static std::optional<AddressWalk>
findWalk(LoadInst &Load, ConditionBuilder &Build, MemoryFacts &Facts) {
  ScalarEvolution &SE = Facts.evolution();
  // LLVM turns i*n + i into i*(n + 1), and forgets that it does not wrap.
  auto *Element = dyn_cast<GetElementPtrInst>(Load.getPointerOperand());
  Value *Index = nullptr;
  bool IsNarrow = Element && Element->getNumIndices() == 1 &&
                  Element->getSourceElementType() == Load.getType() &&
                  match(Element->getOperand(1), m_ZExtOrSExt(m_Value(Index))) &&
                  Index->getType()->isIntegerTy(32);
  const auto *Moves = dyn_cast<SCEVAddRecExpr>(
      SE.getSCEV(IsNarrow ? Index : Load.getPointerOperand()));
  if (!Moves || !Moves->isAffine() || !Moves->getLoop()->contains(&Load) ||
      (IsNarrow &&
       (!Moves->getStart()->isZero() ||
        !Moves->getLoop()->isLoopInvariant(Element->getOperand(0)))))
    return std::nullopt;
  const SCEV *Count = SE.getSymbolicMaxBackedgeTakenCount(Moves->getLoop());
  if (isa<SCEVCouldNotCompute>(Count) ||
      SE.getTypeSizeInBits(Count->getType()) > 64)
    return std::nullopt;
  Value *Start =
      IsNarrow ? Element->getOperand(0) : Build.expand(Moves->getStart());
  Value *Step = Build.expand(Moves->getStepRecurrence(SE));
  Value *Steps = Build.expand(Count);
  if (!Start || !Step || !Steps)
    return std::nullopt;
  IRBuilderBase &B = Build.builder();
  uint64_t Bytes = IsNarrow ? Facts.F.getDataLayout()
                                  .getTypeAllocSize(Load.getType())
                                  .getFixedValue()
                            : 1;
  return {{Moves->getLoop(), Start,
           B.CreateMul(B.CreateSExt(Step, B.getInt64Ty()), B.getInt64(Bytes)),
           B.CreateZExt(Steps, B.getInt64Ty())}};
}

LoadInst *chainfold::addsToDiagonal(Instruction &Write,
                                    const MatrixView &Square,
                                    const MemoryStep &Step,
                                    ConditionBuilder &Build, MemoryFacts &Facts,
                                    Conjunction &Into) {
  auto *Sum = dyn_cast<BinaryOperator>(Write.getOperand(0));
  bool Subtracts = Sum && Sum->getOpcode() == Instruction::FSub;
  if (!Sum || Sum->getType() != Step.Element ||
      (!Subtracts && Sum->getOpcode() != Instruction::FAdd) ||
      !Sum->hasAllowReassoc())
    return nullptr;
  LoadInst *Old = nullptr;
  for (Value *Term : drop_end(Sum->operands(), Subtracts))
    if (auto *Load = dyn_cast<LoadInst>(Term);
        Load && updatesInPlace(*Load, Write))
      Old = Load;
  if (!Old)
    return nullptr;

  IRBuilderBase &B = Build.builder();
  Value *Pace = B.CreateMul(B.CreateAdd(Square.RowStride, Square.ColumnStride),
                            B.getInt64(Step.elementBytes()));
  Value *Last = B.CreateMul(Pace, B.CreateSub(Square.Rows, B.getInt64(1)));
  Conjunction Tests;
  if (!canReach(&Write, &Write, Step.Call)) {
    Value *Offset = Build.distance(Square.Base, Old->getPointerOperand());
    if (!isa_and_nonnull<ConstantInt>(Offset) || !isa<ConstantInt>(Pace) ||
        !Tests.add({B.CreateIsNull(B.CreateURem(Offset, Pace)),
                    B.CreateICmpULE(Offset, Last)}))
      return nullptr;
  } else if (std::optional<AddressWalk> Along = findWalk(*Old, Build, Facts);
             !Along || Along->Around->contains(Step.Call) ||
             !Build.isSameAddress(Square.Base, Along->Start) ||
             !Tests.add(
                 {Build.compare(CmpInst::ICMP_EQ, Along->Step, Pace),
                  Build.compare(CmpInst::ICMP_ULT, Along->Steps, Square.Rows),
                  Build.compare(CmpInst::ICMP_ULE, Last,
                                B.getInt64(INT32_MAX))})) {
    return nullptr;
  }
  Into.add(Tests);
  return Old;
}

std::optional<Scaling> Scaling::from(Instruction &Read,
                                     const MemoryFacts &Facts) {
  if (Facts.describedFactor(Read))
    return {{&Read, &Read, {}}};
  auto *Load = dyn_cast<LoadInst>(&Read);
  if (!Load || !Load->isSimple() || !Load->hasOneUse())
    return std::nullopt;
  Instruction *Scaled = Load->user_back();
  if (!Scaled->hasOneUse() ||
      !match(Scaled, m_CombineOr(m_FMul(m_Value(), m_Value()),
                                 m_FDiv(m_Specific(Load), m_Value()))))
    return std::nullopt;
  if (!updatesInPlace(*Load, *Scaled->user_back()))
    return std::nullopt;
  return {{Load, Scaled->user_back(), {}}};
}

/// \p V at \p Point, though LLVM may have put it behind a loop's guard, or
/// null.
static Value *valueAt(Value *V, Instruction &Point, MemoryFacts &Facts,
                      unsigned Depth = 0) {
  V = Facts.forward(V);
  auto *I = dyn_cast<Instruction>(V);
  if (!I || Facts.DT.dominates(I, &Point))
    return V;
  if (Depth == MaxFactorDepth || isa<FreezeInst>(I) ||
      I->mayReadOrWriteMemory() || !isSafeToSpeculativelyExecute(I))
    return nullptr;
  SmallVector<Value *> Operands;
  for (Value *Operand : I->operands())
    if (!Operands.emplace_back(valueAt(Operand, Point, Facts, Depth + 1)))
      return nullptr;
  Instruction *Copy = I->clone();
  for (auto [Operand, Early] : zip(Copy->operands(), Operands))
    Operand = Early;
  Copy->dropUBImplyingAttrsAndMetadata();
  Copy->dropPoisonGeneratingAnnotations();
  return Facts.scratchBefore(&Point).Insert(Copy);
}

/// \p Around, if \p Write is all that it does.
static std::optional<SkippableLoop> asSkippable(Loop *Around,
                                                Instruction &Write) {
  if (!Around || !findDefsUsedOutsideOfLoop(Around).empty())
    return std::nullopt;
  for (BasicBlock *Block : Around->blocks())
    for (Instruction &I : *Block)
      if (&I != &Write && I.mayHaveSideEffects())
        return std::nullopt;
  auto *Latch = dyn_cast<BranchInst>(Around->getLoopLatch()->getTerminator());
  if (!Latch)
    return std::nullopt;
  return {{Around->getHeader(), Latch}};
}

Expected<Value *> Scaling::factor(const MemoryStep &Producer,
                                  Instruction &Consumer, MemoryFacts &Facts,
                                  Conjunction &Into) {
  ConditionBuilder Build(Facts, &Consumer);
  auto Partly = [&] { return refuse("the temporary is changed", Write); };
  Value *Factor = Facts.describedFactor(*Read);
  std::optional<Sweep> Pass;
  Instruction *Operation = nullptr;
  if (Factor) {
    MemoryRange Range = *Facts.describedRange(*Read);
    if (match(Range.View.RowStride, m_One()))
      Pass = {Range, {}, Read};
  } else if ((Pass = Sweep::find(*Write, Consumer, Build, Facts))) {
    Operation = Read->user_back();
    Factor = Operation->getOperand(Operation->getOperand(0) == Read);
    Loop = asSkippable(Pass->Outermost, *Write);
    if (!Loop || !Pass->Outermost->isLoopInvariant(Factor))
      return Partly();
  }
  if (!Pass || Producer.IsComplex || Factor->getType() != Producer.Element ||
      !Facts.DT.dominates(Producer.Call, &Consumer) ||
      !runsOnce(*Pass->Start, Pass->Outermost, *Producer.Call, Consumer, Build,
                Into))
    return Partly();

  // A range that holds the product and has as many bytes is the product.
  IRBuilderBase &B = Build.builder();
  auto BytesOf = [&](const MemoryRange &Range) {
    return B.CreateMul(B.CreateMul(Range.View.Rows, Range.View.Columns),
                       B.getInt64(Range.ElementBytes));
  };
  MemoryRange Product{Producer.Result, Producer.elementBytes()};
  Value *Wanted = BytesOf(Product), *Swept = BytesOf(Pass->Range);
  if (!Into.add(Build.compare(CmpInst::ICMP_EQ, Swept, Wanted)) ||
      !Into.add(Build.isWithin(Product, Pass->Range)))
    return Partly();
  Into.add(Pass->Tests);

  bool Divides = Operation && Operation->getOpcode() == Instruction::FDiv;
  if (Operation && (!Operation->hasAllowReassoc() ||
                    (Divides && !Operation->hasAllowReciprocal())))
    return refuse("the temporary is scaled", Write,
                  "; allow reassociation, as with -ffast-math");
  Factor = valueAt(Factor, Consumer, Facts);
  if (!Factor)
    return refuse("the temporary is scaled", Write,
                  " by a factor that is not computed on every path");
  return Divides ? Build.builder().CreateFDiv(
                       ConstantFP::get(Producer.Element, 1), Factor)
                 : Factor;
}
