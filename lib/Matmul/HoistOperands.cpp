//===- HoistOperands.cpp - Take matrix loads out of loops -----------------===//

#include "chainfold/Matmul/HoistOperands.h"
#include "chainfold/Matmul/MatmulOptions.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/LoopVersions.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/MustExecute.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;
using namespace llvm::PatternMatch;

static constexpr StringLiteral FallbackMark = "chainfold.overlapping";
static constexpr unsigned MaxLoopSize = 300, MaxOverlapTests = 32,
                          MaxLoopsPerFunction = 16;

namespace {
/// A store that moves by a constant number of bytes in each iteration.
struct StoreSweep {
  const SCEV *Start;
  int64_t Step;
  uint64_t Size;
};

class OperandHoister {
public:
  OperandHoister(Loop &L, FunctionAnalysisManager &AM)
      : L(L), F(*L.getHeader()->getParent()),
        DT(AM.getResult<DominatorTreeAnalysis>(F)),
        LI(AM.getResult<LoopAnalysis>(F)),
        SE(AM.getResult<ScalarEvolutionAnalysis>(F)),
        AA(AM.getResult<AAManager>(F)) {}

  bool isCandidate();
  /// Leaves the function as it was if the stores cannot be described.
  bool version();

private:
  bool wouldBeInvariant(Instruction &I, const LoopSafetyInfo &Safety);
  bool hasHoistableProduct() const;
  Value *emitTest();
  std::optional<StoreSweep> sweepOf(StoreInst &Store);

  Loop &L;
  Function &F;
  DominatorTree &DT;
  LoopInfo &LI;
  ScalarEvolution &SE;
  AAResults &AA;
  SmallVector<Instruction *> Writers;
  /// What is invariant if no store hits a load, with its copy before the loop.
  MapVector<Instruction *, Instruction *> Invariant;
  SmallVector<std::pair<LoadInst *, StoreInst *>> Conflicts;
  /// Those whose copy may hold a value that a store replaces before the loop
  /// first reads it. The copies run before the test, so such a value must be
  /// harmless.
  SmallPtrSet<const Value *, 8> MayBeStale;
};
} // namespace

/// Also notes the stores that must be tested for that to hold.
bool OperandHoister::wouldBeInvariant(Instruction &I,
                                      const LoopSafetyInfo &Safety) {
  // GVN turns a load at the top of the loop into a phi of two loads.
  if (auto *Phi = dyn_cast<PHINode>(&I);
      Phi && I.getParent() == L.getHeader()) {
    BasicBlock *Entry = nullptr, *Latch = nullptr;
    if (!L.getIncomingAndBackEdge(Entry, Latch))
      return false;
    auto *First = dyn_cast<LoadInst>(Phi->getIncomingValueForBlock(Entry));
    auto *Later = dyn_cast<LoadInst>(Phi->getIncomingValueForBlock(Latch));
    return First && Invariant.contains(Later) &&
           Phi->getType()->isIntOrPtrTy() &&
           First->getPointerOperand() == Later->getPointerOperand();
  }
  if (!all_of(I.operands(), [&](Value *Operand) {
        return L.isLoopInvariant(Operand) ||
               Invariant.contains(cast<Instruction>(Operand));
      }))
    return false;
  if (any_of(I.operands(), [&](Value *V) { return MayBeStale.contains(V); }))
    MayBeStale.insert(&I);
  auto *Load = dyn_cast<LoadInst>(&I);
  if (!Load)
    return !I.mayReadOrWriteMemory() && !isa<CallBase, PHINode>(I) &&
           isSafeToSpeculativelyExecute(&I);
  if (MayBeStale.contains(Load->getPointerOperand()) || !Load->isSimple() ||
      Load->getType()->isScalableTy() ||
      !Safety.isGuaranteedToExecute(I, &DT, &L))
    return false;

  SmallVector<std::pair<LoadInst *, StoreInst *>> Found;
  for (Instruction *Writer : Writers) {
    if (!isModSet(AA.getModRefInfo(Writer, MemoryLocation::get(Load))))
      continue;
    auto *Store = dyn_cast<StoreInst>(Writer);
    if (!Store || !Store->isSimple() || Store->getPointerAddressSpace() ||
        Load->getPointerAddressSpace())
      return false;
    Found.push_back({Load, Store});
    if (!DT.dominates(Load, Store))
      MayBeStale.insert(Load);
  }
  Conflicts.append(Found);
  return true;
}

/// Whether two factors of the loop's products would be invariant, and are not
/// so yet.
bool OperandHoister::hasHoistableProduct() const {
  unsigned Products = 0, Fixed = 0, Freed = 0;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : make_filter_range(*Block, isMatrixProduct)) {
      ++Products;
      for (Value *Factor : {I.getOperand(0), I.getOperand(1)}) {
        match(Factor,
              m_Intrinsic<Intrinsic::matrix_transpose>(m_Value(Factor)));
        Fixed += L.isLoopInvariant(Factor);
        Freed += Invariant.contains(dyn_cast<Instruction>(Factor));
      }
    }
  return Products > 1 && Freed > 0 && Fixed + Freed > 1;
}

bool OperandHoister::isCandidate() {
  unsigned Size = 0;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : Block->instructionsWithoutDebug()) {
      auto *Call = dyn_cast<CallBase>(&I);
      if (++Size > MaxLoopSize || (Call && Call->isConvergent()) ||
          I.getType()->isTokenTy())
        return false;
      if (I.mayWriteToMemory())
        Writers.push_back(&I);
    }
  if (!L.isSafeToClone())
    return false;

  SimpleLoopSafetyInfo Safety;
  Safety.computeLoopSafetyInfo(&L);
  LoopBlocksRPO Blocks(&L);
  Blocks.perform(&LI);
  // The second pass reaches the header's phis and what depends on them.
  for (int Pass = 0; Pass < 2; ++Pass)
    for (BasicBlock *Block : Blocks)
      for (Instruction &I : *Block)
        if (!Invariant.contains(&I) && wouldBeInvariant(I, Safety))
          Invariant[&I] = nullptr;
  return !Conflicts.empty() && Conflicts.size() <= MaxOverlapTests &&
         hasHoistableProduct();
}

std::optional<StoreSweep> OperandHoister::sweepOf(StoreInst &Store) {
  TypeSize Size =
      F.getDataLayout().getTypeStoreSize(Store.getValueOperand()->getType());
  const SCEV *Address = SE.getSCEV(Store.getPointerOperand());
  if (Size.isScalable())
    return std::nullopt;
  if (SE.isLoopInvariant(Address, &L))
    return StoreSweep{Address, 0, Size};
  const auto *Moving = dyn_cast<SCEVAddRecExpr>(Address);
  if (!Moving || Moving->getLoop() != &L)
    return std::nullopt;
  const auto *Step = dyn_cast<SCEVConstant>(Moving->getStepRecurrence(SE));
  if (!Step || !Step->getAPInt().isSignedIntN(31))
    return std::nullopt;
  return StoreSweep{Moving->getStart(), Step->getAPInt().getSExtValue(), Size};
}

/// Returns whether all that was taken as invariant is so, or null.
Value *OperandHoister::emitTest() {
  Instruction *Before = L.getLoopPreheader()->getTerminator();
  const DataLayout &Layout = F.getDataLayout();
  IntegerType *Word = Layout.getIntPtrType(F.getContext());
  SCEVExpander Expander = makeExpander(SE, "overlap");
  const SCEV *Backedges = SE.getSymbolicMaxBackedgeTakenCount(&L);
  if (isa<SCEVCouldNotCompute>(Backedges) ||
      SE.getTypeSizeInBits(Backedges->getType()) > Word->getBitWidth() ||
      !Expander.isSafeToExpandAt(Backedges, Before))
    return nullptr;
  SmallVector<StoreSweep> Sweeps;
  for (StoreInst *Store : make_second_range(Conflicts)) {
    std::optional<StoreSweep> Sweep = sweepOf(*Store);
    if (!Sweep || !Expander.isSafeToExpandAt(Sweep->Start, Before))
      return nullptr;
    Sweeps.push_back(*Sweep);
  }

  IRBuilder<> Builder(Before);
  Value *Count = Expander.expandCodeFor(SE.getNoopOrZeroExtend(Backedges, Word),
                                        Word, Before);
  Value *Apart = Builder.getTrue();
  for (auto [Load, Sweep] : zip(make_first_range(Conflicts), Sweeps)) {
    // Modulo the address space, the stores start Gap bytes short of touching
    // the load, and come Step bytes closer in each iteration.
    Value *From = Builder.CreatePtrToInt(
        Expander.expandCodeFor(Sweep.Start, nullptr, Before), Word);
    Value *To = Builder.CreatePtrToInt(Invariant[Load]->getOperand(0), Word);
    uint64_t FromSize = Sweep.Size,
             ToSize = Layout.getTypeStoreSize(Load->getType());
    if (Sweep.Step < 0) {
      std::swap(From, To);
      std::swap(FromSize, ToSize);
    }
    Value *Gap = Builder.CreateSub(Builder.CreateSub(To, From),
                                   ConstantInt::get(Word, FromSize));
    Value *StartsApart = Builder.CreateICmpULE(
        Gap, ConstantInt::getSigned(Word, -int64_t(FromSize + ToSize)));
    Apart = Builder.CreateAnd(StartsApart, Apart);
    if (Sweep.Step)
      Apart = Builder.CreateAnd(
          Builder.CreateICmpULE(
              Count, Builder.CreateUDiv(
                         Gap, ConstantInt::get(Word, std::abs(Sweep.Step)))),
          Apart);
  }
  for (auto [Original, Copy] : Invariant)
    if (auto *Phi = dyn_cast<PHINode>(Original))
      Apart = Builder.CreateAnd(
          Builder.CreateICmpEQ(Phi->getIncomingValueForBlock(L.getLoopLatch()),
                               Copy),
          Apart);
  return Builder.CreateFreeze(Apart, "apart");
}

bool OperandHoister::version() {
  // Scalar evolution must see the loop as it will be, for the bounds and the
  // addresses may come from loads that are hoisted too.
  SmallVector<std::pair<Use *, Instruction *>> Redirected;
  IRBuilder<> Builder(L.getLoopPreheader()->getTerminator());
  for (auto &[Original, Copy] : Invariant) {
    if (auto *Phi = dyn_cast<PHINode>(Original)) {
      // Only the first value is sure to be used, and so safe to load through.
      Copy = cast<Instruction>(
          Phi->getIncomingValueForBlock(L.getLoopPreheader()));
    } else {
      Copy = Builder.Insert(Original->clone());
      Copy->updateLocationAfterHoist();
      if (MayBeStale.contains(Original)) {
        Copy->dropUBImplyingAttrsAndMetadata();
        Copy->dropPoisonGeneratingAnnotations();
      }
    }
    for (Use &U : make_early_inc_range(Original->uses())) {
      Redirected.push_back({&U, Original});
      U.set(Copy);
    }
  }
  SE.forgetTopmostLoop(&L);
  Value *Apart = emitTest();
  for (auto [U, Original] : Redirected)
    U->set(Original);
  SE.forgetTopmostLoop(&L);
  if (!Apart) {
    for (auto [Original, Copy] : reverse(Invariant))
      if (!isa<PHINode>(Original))
        Copy->eraseFromParent();
    return false;
  }

  LoopVersions Versions(L);
  Versions.require(Apart, Versions.Fallback, "hoisted");
  LoopCopy Fast(Versions, ".hoisted");
  for (auto [Original, Copy] : Invariant) {
    Instruction *InLoop = Fast.of(Original);
    InLoop->replaceAllUsesWith(Copy);
    InLoop->eraseFromParent();
  }
  return true;
}

bool chainfold::hoistOperands(Function &F, FunctionAnalysisManager &AM) {
  SmallSetVector<BasicBlock *, 4> Headers;
  for (Instruction &I : make_filter_range(instructions(F), isMatrixProduct))
    if (Loop *L = AM.getResult<LoopAnalysis>(F).getLoopFor(I.getParent());
        L && !getBooleanLoopAttribute(L, FallbackMark))
      Headers.insert(L->getHeader());

  if (Headers.size() > MaxLoopsPerFunction)
    AM.getResult<OptimizationRemarkEmitterAnalysis>(F).emit([&] {
      return OptimizationRemarkMissed(MatmulPassName, "TooManyLoops",
                                      &Headers[MaxLoopsPerFunction]->back())
             << "factors are taken out of only the first "
             << ore::NV("Limit", MaxLoopsPerFunction) << " loops of a function";
    });

  bool Changed = false;
  for (BasicBlock *Header :
       Headers.getArrayRef().take_front(MaxLoopsPerFunction)) {
    auto &LI = AM.getResult<LoopAnalysis>(F);
    auto &DT = AM.getResult<DominatorTreeAnalysis>(F);
    Loop &L = *LI.getLoopFor(Header);
    if (!L.isInnermost() || !OperandHoister(L, AM).isCandidate() ||
        !mayRewriteChain())
      continue;
    Changed = true;
    auto &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
    simplifyLoop(&L, &DT, &LI, &SE, nullptr, nullptr, /*PreserveLCSSA=*/false);
    formLCSSA(L, DT, &LI, &SE);
    OperandHoister Hoister(L, AM);
    if (!L.isLoopSimplifyForm() || !Hoister.isCandidate())
      continue;
    auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
    if (Hoister.version()) {
      addStringMetadataToLoop(&L, FallbackMark.data(), 1);
      ORE.emit([&] {
        return OptimizationRemark(MatmulPassName, "HoistedOperands",
                                  L.getStartLoc(), Header)
               << "took invariant factors out of the loop, behind a test that "
                  "its stores do not overlap them";
      });
    } else {
      ORE.emit([&] {
        return OptimizationRemarkMissed(MatmulPassName, "MayOverlap",
                                        L.getStartLoc(), Header)
               << "invariant factors stay in the loop: a store may change "
                  "them, and its range is unknown";
      });
    }
    AM.invalidate(F, PreservedAnalyses::none());
  }
  return Changed;
}
