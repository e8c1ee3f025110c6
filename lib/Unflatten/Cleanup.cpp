//===- Cleanup.cpp - Prepares rebuilt nests for the vectoriser ------------===//

#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Index/IndexPass.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/DeadStoreElimination.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/IndVarSimplify.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopDeletion.h"
#include "llvm/Transforms/Scalar/LoopIdiomRecognize.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/LoopUnrollPass.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimpleLoopUnswitch.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/Mem2Reg.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

/// More pointers than this would not stay in registers.
constexpr unsigned MaxSteppedPointers = 4;
constexpr unsigned MaxAddressSize = 32;
constexpr unsigned MaxScalarTrips = 8, MaxVectorLength = 63;

/// Computes before \p L what \p V is in the first iteration, or returns null.
/// ScalarEvolution would not: its form of \p V divides by extents.
static Value *writeFirstValue(Value *V, const Loop &L, unsigned &Budget) {
  if (L.isLoopInvariant(V))
    return V;
  auto *I = cast<Instruction>(V);
  if (isa<PHINode>(I) && I->getParent() == L.getHeader())
    return cast<PHINode>(I)->getIncomingValueForBlock(L.getLoopPreheader());
  if (!isa<BinaryOperator, CastInst, GetElementPtrInst>(I) ||
      I->isIntDivRem() || Budget == 0)
    return nullptr;
  --Budget;
  SmallVector<Value *> Operands;
  for (Value *Operand : I->operands())
    if (!Operands.emplace_back(writeFirstValue(Operand, L, Budget)))
      return nullptr;
  Instruction *Copy = I->clone();
  for (auto [Use, Operand] : zip(Copy->operands(), Operands))
    Use.set(Operand);
  Copy->dropPoisonGeneratingFlags();
  Copy->insertBefore(L.getLoopPreheader()->getTerminator()->getIterator());
  return Copy;
}

/// Whether the first iteration of \p L accesses memory through \p Address, if
/// there is a second. Otherwise the address may start as poison, and what
/// ScalarEvolution says of it need not hold there.
static bool isAlwaysAccessed(Instruction &Address, const Loop &L,
                             const DominatorTree &DT) {
  SmallSetVector<Instruction *, 8> Derived;
  Derived.insert(&Address);
  for (size_t Next = 0; Next < Derived.size() && Next < MaxAddressSize; ++Next)
    for (User *U : Derived[Next]->users()) {
      auto *I = cast<Instruction>(U);
      BasicBlock *Block = I->getParent();
      if (!L.contains(I) || !DT.dominates(Block, L.getLoopLatch()))
        continue;
      if (getLoadStorePointerOperand(I) == Derived[Next])
        return true;
      // An inner loop may start a pointer of its own from it.
      auto *Phi = dyn_cast<PHINode>(I);
      if (isa<GetElementPtrInst>(I) ||
          (Phi &&
           all_of(Phi->incoming_values(),
                  [&](const Use &Incoming) {
                    return Incoming == Derived[Next] ||
                           DT.dominates(Block, Phi->getIncomingBlock(Incoming));
                  }) &&
           Block != L.getHeader()))
        Derived.insert(I);
    }
  return false;
}

/// Gives each address that moves by an unknown stride in \p L a pointer of its
/// own, which saves the multiplications.
static bool stepAddresses(Loop &L, const LoopInfo &LI, const DominatorTree &DT,
                          ScalarEvolution &SE) {
  if (!L.isLoopSimplifyForm())
    return false;
  SCEVExpander Expander = makeExpander(SE, "stride");
  SmallVector<std::pair<Instruction *, const SCEVAddRecExpr *>> Strided;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block) {
      if (!isa<GetElementPtrInst>(I) || !I.getType()->isPointerTy() ||
          LI.getLoopFor(Block) != &L)
        continue;
      const auto *Address = dyn_cast<SCEVAddRecExpr>(SE.getSCEV(&I));
      if (Address && Address->getLoop() == &L && Address->isAffine() &&
          !isa<SCEVConstant>(Address->getOperand(1)) &&
          Expander.isSafeToExpand(Address->getOperand(1)) &&
          isAlwaysAccessed(I, L, DT))
        Strided.emplace_back(&I, Address);
    }
  if (Strided.size() > MaxSteppedPointers)
    return false;

  BasicBlock *Preheader = L.getLoopPreheader();
  for (auto &[Old, Address] : Strided) {
    IRBuilder<> Builder(L.getHeader(), L.getHeader()->begin());
    unsigned Budget = MaxAddressSize;
    Value *Start = writeFirstValue(Old, L, Budget);
    if (!Start)
      continue;
    Value *Step = Expander.expandCodeFor(Address->getOperand(1), nullptr,
                                         Preheader->getTerminator());
    PHINode *Pointer = Builder.CreatePHI(Start->getType(), 2, "stepped");
    Pointer->addIncoming(Start, Preheader);
    Builder.SetInsertPoint(L.getLoopLatch()->getTerminator());
    Pointer->addIncoming(Builder.CreatePtrAdd(Pointer, Step), L.getLoopLatch());
    SE.forgetValue(Old);
    Old->replaceAllUsesWith(Pointer);
  }
  return !Strided.empty();
}

/// Whether \p L computes nothing from what it loads.
static bool onlyMovesData(const Loop &L) {
  return !anyInstruction(L, [](const Instruction &I) {
    return isa<LoadInst>(I) && !all_of(I.users(), IsaPred<StoreInst>);
  });
}

/// Whether the vectoriser would use gather instructions in \p L.
static bool wouldGather(const Loop &L, const TargetTransformInfo &TTI) {
  return anyInstruction(L, [&](const Instruction &I) {
    const auto *Load = dyn_cast<LoadInst>(&I);
    return Load && VectorType::isValidElementType(I.getType()) &&
           TTI.isLegalMaskedGather(FixedVectorType::get(I.getType(), 8),
                                   Load->getAlign());
  });
}

/// LLVM's strength reduction only looks at innermost loops. In those a stepped
/// pointer keeps the vectoriser away, which a plain copy is better for if it
/// would otherwise gather.
static void stepRunAddresses(Function &F, FunctionAnalysisManager &AM) {
  LoopInfo &LI = AM.getResult<LoopAnalysis>(F);
  ScalarEvolution &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  DominatorTree &DT = AM.getResult<DominatorTreeAnalysis>(F);
  bool Changed = false;
  for (Loop *L : LI.getLoopsInPreorder()) {
    if (!L->getParentLoop() || !getBooleanLoopAttribute(L, WholeRunAttribute))
      continue;
    if (onlyMovesData(*L) && hasVectorizeTransformation(L) == TM_Unspecified &&
        wouldGather(*L, AM.getResult<TargetIRAnalysis>(F)))
      Changed |= stepAddresses(*L, LI, DT, SE);
    Changed |= stepAddresses(*L->getParentLoop(), LI, DT, SE);
  }
  if (Changed)
    AM.invalidate(F, PreservedAnalyses::allInSet<CFGAnalyses>());
}

/// A loop that is left with only the short cases would get masked vector code,
/// which is slower than the scalar code that those cases had before. If it has
/// a pragma, the vectoriser may also give up with a warning.
static void keepShortLoopsScalar(Function &F, FunctionAnalysisManager &AM) {
  ScalarEvolution &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  for (Loop *L : AM.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
    unsigned MostTrips = getEffort(*L) ? SE.getSmallConstantMaxTripCount(L) : 0;
    if (MostTrips == 0 || MostTrips > MaxVectorLength || !L->getLoopLatch())
      continue;
    if (hasVectorizeTransformation(L) == TM_ForcedByUser)
      dropVectorRequest(*L->getLoopLatch()->getTerminator());
    if (MostTrips <= MaxScalarTrips &&
        getBooleanLoopAttribute(L, DoneAttribute) &&
        !getBooleanLoopAttribute(L, WholeRunAttribute))
      setEffort(*L, Effort::Cold);
  }
}

void normalizeLoops(Function &F, FunctionAnalysisManager &AM) {
  FunctionPassManager Passes;
  Passes.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
  Passes.run(F, AM);
}

namespace {
/// Runs a pass on the nests that hold some kind of copy, and not on the
/// function's other loops, which it could only grow.
template <typename PassT> struct OnCopies : PassInfoMixin<OnCopies<PassT>> {
  using LoopTest = std::function<bool(const Loop *)>;
  OnCopies(PassT Pass, LoopTest IsWanted)
      : Pass(std::move(Pass)), IsWanted(std::move(IsWanted)) {}
  PreservedAnalyses run(Loop &L, LoopAnalysisManager &AM,
                        LoopStandardAnalysisResults &Results,
                        LPMUpdater &Updater) {
    return any_of(L.getLoopsInPreorder(), IsWanted)
               ? Pass.run(L, AM, Results, Updater)
               : PreservedAnalyses::all();
  }
  PassT Pass;
  LoopTest IsWanted;
};
} // namespace

/// Unswitches copies for as long as the function's budget pays for it.
static auto unswitchCopies(CopyPolicy &Policy) {
  return OnCopies(
      SimpleLoopUnswitchPass(/*NonTrivial=*/true), [&Policy](const Loop *L) {
        Effort Level = getEffort(*L).value_or(Effort::Cold);
        bool HasChoice = anyInstruction(*L, [&](const Instruction &I) {
          return (isa<SwitchInst>(I) && L->isLoopInvariant(I.getOperand(0))) ||
                 any_of(I.operands(), [&](const Value *V) {
                   return V->getType()->isIntegerTy(1) && !isa<Constant>(V) &&
                          L->isLoopInvariant(V);
                 });
        });
        unsigned Size =
            estimateFinalSize(countInstructions(*L), Effort::Compact);
        return Level != Effort::Cold && HasChoice &&
               Size <= Policy.getShare(2) && Policy.spend(Size);
      });
}

/// An operand that is broadcast has (n == 1 ? 0 : digit) * stride. Choosing the
/// stride instead saves a copy of the loop for each such test.
static void chooseStrides(Function &F, FunctionAnalysisManager &AM) {
  for (Loop *L : AM.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
    if (getEffort(*L) != Effort::Hot || !L->getLoopPreheader())
      continue;
    IRBuilder<> Before(L->getLoopPreheader()->getTerminator());
    for (BasicBlock *Block : L->blocks())
      for (Instruction &I : *Block) {
        Value *Test, *Digit, *Stride;
        Instruction *Choice;
        auto OrZero = [&](auto Other) {
          return m_CombineAnd(
              m_Instruction(Choice),
              m_CombineOr(m_Select(m_Value(Test), m_Zero(), Other),
                          m_Select(m_Value(Test), Other, m_Zero())));
        };
        if (!I.getType()->isIntegerTy() ||
            !(match(&I, m_c_Mul(OrZero(m_Value(Digit)), m_Value(Stride))) ||
              match(&I, OrZero(m_Mul(m_Value(Digit), m_Value(Stride))))))
          continue;
        if (&I == Choice && L->isLoopInvariant(Digit))
          std::swap(Digit, Stride);
        if (!L->isLoopInvariant(Test) || !L->isLoopInvariant(Stride) ||
            L->isLoopInvariant(Digit))
          continue;
        Value *Zero = Constant::getNullValue(I.getType());
        Value *Chosen = match(Choice->getOperand(1), m_Zero())
                            ? Before.CreateSelect(Test, Zero, Stride)
                            : Before.CreateSelect(Test, Stride, Zero);
        IRBuilder<> Builder(&I);
        if (!isGuaranteedNotToBePoison(Digit))
          Digit = Builder.CreateFreeze(Digit);
        I.replaceAllUsesWith(Builder.CreateMul(Digit, Chosen));
      }
  }
  AM.invalidate(F, PreservedAnalyses::allInSet<CFGAnalyses>());
}

static bool isWarmCopy(const Loop *L) {
  return getEffort(*L).value_or(Effort::Cold) != Effort::Cold;
}

static void addHoisting(FunctionPassManager &Passes, CopyPolicy &Policy) {
  LoopPassManager Hoisting;
  Hoisting.addPass(LICMPass(LICMOptions()));
  Hoisting.addPass(unswitchCopies(Policy));
  Passes.addPass(createFunctionToLoopPassAdaptor(std::move(Hoisting),
                                                 /*UseMemorySSA=*/true));
  Passes.addPass(SimplifyCFGPass());
}

void unrollRanks(Rewriter &R) {
  Function &F = R.F;
  FunctionAnalysisManager &AM = R.AM;
  FunctionPassManager Unrolling;
  Unrolling.addPass(InstCombinePass());
  Unrolling.addPass(SimplifyCFGPass());
  Unrolling.addPass(createFunctionToLoopPassAdaptor(LoopFullUnrollPass(3)));
  Unrolling.addPass(SROAPass(SROAOptions::PreserveCFG));
  Unrolling.addPass(SimplifyCFGPass());
  Unrolling.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()),
                                                    /*UseMemorySSA=*/true));
  Unrolling.run(F, AM);
  chooseStrides(F, AM);

  FunctionPassManager Passes;
  Passes.addPass(InstCombinePass());
  // A test for rank 0, such as begin == end, may still guard the extents.
  addHoisting(Passes, R.Policy);
  Passes.addPass(InstCombinePass());
  Passes.addPass(EarlyCSEPass(/*UseMemorySSA=*/true));
  Passes.addPass(DSEPass());
  Passes.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()),
                                                 /*UseMemorySSA=*/true));
  Passes.addPass(IndexPass({Stage::Peephole}));
  Passes.addPass(InstCombinePass());
  Passes.run(F, AM);
}

void foldGuesses(Function &F, FunctionAnalysisManager &AM) {
  FunctionPassManager Passes;
  Passes.addPass(InstCombinePass());
  Passes.run(F, AM);
  normalizeLoops(F, AM);
}

void cleanUpNests(Rewriter &R) {
  Function &F = R.F;
  FunctionAnalysisManager &AM = R.AM;
  LoopPassManager Inductions;
  // An idiom is a call of memset or memcpy.
  if (R.Policy.Surroundings.isHosted())
    Inductions.addPass(OnCopies(LoopIdiomRecognizePass(), isWarmCopy));
  Inductions.addPass(IndVarSimplifyPass());
  Inductions.addPass(LoopDeletionPass());
  Inductions.addPass(LoopFullUnrollPass(2, /*OnlyWhenForced=*/true));

  FunctionPassManager Passes;
  Passes.addPass(PromotePass());
  Passes.addPass(EarlyCSEPass());
  Passes.addPass(InstCombinePass());
  addHoisting(Passes, R.Policy);
  Passes.addPass(InstCombinePass());
  Passes.addPass(createFunctionToLoopPassAdaptor(std::move(Inductions)));
  Passes.addPass(SimplifyCFGPass());
  Passes.addPass(EarlyCSEPass());
  Passes.addPass(InstCombinePass());
  Passes.addPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()),
                                                 /*UseMemorySSA=*/true));
  Passes.run(F, AM);
  keepShortLoopsScalar(F, AM);
  stepRunAddresses(F, AM);

  FunctionPassManager Last;
  Last.addPass(ADCEPass());
  Last.run(F, AM);
}

} // namespace chainfold
