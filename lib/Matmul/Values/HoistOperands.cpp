//===- HoistOperands.cpp - Take matrix loads out of loops -----------------===//

#include "chainfold/Matmul/Values/HoistOperands.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Support/LoopVersions.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;
using namespace llvm::PatternMatch;

static constexpr StringLiteral FallbackMark = "chainfold.overlapping";
static constexpr unsigned MaxLoopSize = 300, MaxLoopsPerFunction = 16;

/// Whether two factors of the loop's products would be invariant, and are not
/// so yet.
static bool hasHoistableProduct(const Loop &L, const InvariantLoads &Loads) {
  unsigned Products = 0, Fixed = 0, Freed = 0;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : make_filter_range(*Block, isMatrixProduct)) {
      ++Products;
      for (Value *Factor : {I.getOperand(0), I.getOperand(1)}) {
        match(Factor,
              m_Intrinsic<Intrinsic::matrix_transpose>(m_Value(Factor)));
        Fixed += L.isLoopInvariant(Factor);
        Freed += Loads.contains(Factor);
      }
    }
  return Products > 1 && Freed > 0 && Fixed + Freed > 1;
}

static std::optional<InvariantLoads> findOperands(Loop &L,
                                                  FunctionAnalysisManager &AM) {
  unsigned Size = 0;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : Block->instructionsWithoutDebug()) {
      auto *Call = dyn_cast<CallBase>(&I);
      if (++Size > MaxLoopSize || (Call && Call->isConvergent()) ||
          I.getType()->isTokenTy())
        return std::nullopt;
    }
  if (!L.isSafeToClone())
    return std::nullopt;
  InvariantLoads Loads(L, AM);
  if (!Loads.needsFewTests() || !hasHoistableProduct(L, Loads))
    return std::nullopt;
  return Loads;
}

/// The first address of a store that moves by a constant, and that constant.
static std::optional<std::pair<const SCEV *, int64_t>>
findSweep(StoreInst &Store, const Loop &L, ScalarEvolution &SE) {
  const SCEV *Address = SE.getSCEV(Store.getPointerOperand());
  if (SE.isLoopInvariant(Address, &L))
    return {{Address, 0}};
  const auto *Moving = dyn_cast<SCEVAddRecExpr>(Address);
  if (!Moving || Moving->getLoop() != &L)
    return std::nullopt;
  const auto *Step = dyn_cast<SCEVConstant>(Moving->getStepRecurrence(SE));
  if (!Step || !Step->getAPInt().isSignedIntN(31))
    return std::nullopt;
  return {{Moving->getStart(), Step->getAPInt().getSExtValue()}};
}

/// How the operands of its comparison relate when \p Exit leaves \p L.
static CmpInst::Predicate getExitPredicate(const BranchInst &Exit,
                                           const Loop &L) {
  auto *Test = cast<ICmpInst>(Exit.getCondition());
  return L.contains(Exit.getSuccessor(0)) ? Test->getInversePredicate()
                                          : Test->getPredicate();
}

/// The exits whose trip count may rest on the loop being finite. With its bound
/// fixed, `i != *end` need not be: it can run on until a store changes that.
static SmallVector<BranchInst *> findDoubtfulExits(const InvariantLoads &Loads,
                                                   const Loop &L) {
  SmallVector<BasicBlock *> Exiting;
  L.getExitingBlocks(Exiting);
  SmallVector<BranchInst *> Doubtful;
  for (BasicBlock *Block : Exiting) {
    auto *Branch = dyn_cast<BranchInst>(Block->getTerminator());
    auto *Test = Branch ? dyn_cast<ICmpInst>(Branch->getCondition()) : nullptr;
    if (Test && !CmpInst::isNonStrictPredicate(getExitPredicate(*Branch, L)) &&
        any_of(Test->operands(),
               [&](Value *Side) { return Loads.contains(Side); }))
      Doubtful.push_back(Branch);
  }
  return Doubtful;
}

/// Whether \p Exit is taken after \p Backedges, or null if that is not known.
static Value *testExit(BranchInst &Exit, const SCEV *Backedges, const Loop &L,
                       SCEVExpander &Expander, IRBuilder<> &Builder) {
  ScalarEvolution &SE = *Expander.getSE();
  Instruction *Before = &*Builder.GetInsertPoint();
  SmallVector<Value *, 2> Sides;
  for (Value *Side : cast<ICmpInst>(Exit.getCondition())->operands()) {
    const SCEV *Last = SE.getSCEV(Side);
    if (const auto *Moving = dyn_cast<SCEVAddRecExpr>(Last);
        Moving && Moving->getLoop() == &L)
      Last = Moving->evaluateAtIteration(Backedges, SE);
    if (isa<SCEVCouldNotCompute>(Last) ||
        !Expander.isSafeToExpandAt(Last, Before))
      return nullptr;
    Sides.push_back(Expander.expandCodeFor(Last, Side->getType(), Before));
  }
  return Builder.CreateFreeze(
      Builder.CreateICmp(getExitPredicate(Exit, L), Sides[0], Sides[1]));
}

/// Returns whether all that was taken as invariant is so, or null.
static Value *emitTest(const InvariantLoads &Loads,
                       ArrayRef<BranchInst *> Doubtful, const Loop &L,
                       ScalarEvolution &SE) {
  Instruction *Before = L.getLoopPreheader()->getTerminator();
  IntegerType *Word = SE.getDataLayout().getIntPtrType(SE.getContext());
  SCEVExpander Expander = makeExpander(SE, "overlap");
  const SCEV *Backedges = SE.getSymbolicMaxBackedgeTakenCount(&L);
  if (isa<SCEVCouldNotCompute>(Backedges) ||
      SE.getTypeSizeInBits(Backedges->getType()) > Word->getBitWidth() ||
      !Expander.isSafeToExpandAt(Backedges, Before))
    return nullptr;
  SmallVector<std::pair<const SCEV *, int64_t>> Sweeps;
  for (StoreInst *Store : Loads.stores()) {
    auto Sweep = findSweep(*Store, L, SE);
    if (!Sweep || !Expander.isSafeToExpandAt(Sweep->first, Before))
      return nullptr;
    Sweeps.push_back(*Sweep);
  }

  IRBuilder<> Builder(Before);
  SCEVExpanderCleaner Cleaner(Expander);
  Value *Ends = Doubtful.empty() ? Builder.getTrue()
                : Doubtful.size() == 1
                    ? testExit(*Doubtful[0], Backedges, L, Expander, Builder)
                    : nullptr;
  if (!Ends)
    return nullptr;
  Cleaner.markResultUsed();
  Value *Count = Expander.expandCodeFor(SE.getNoopOrZeroExtend(Backedges, Word),
                                        Word, Before);
  SmallVector<InvariantLoads::Span> Spans;
  for (auto [Start, Step] : Sweeps) {
    Value *First = Builder.CreatePtrToInt(
        Expander.expandCodeFor(Start, nullptr, Before), Word);
    Value *Product =
        Builder.CreateBinaryIntrinsic(Intrinsic::umul_with_overflow, Count,
                                      ConstantInt::get(Word, std::abs(Step)));
    Value *Overflows = Builder.CreateExtractValue(Product, 1);
    Value *Reach =
        Builder.CreateSelect(Overflows, Constant::getAllOnesValue(Word),
                             Builder.CreateExtractValue(Product, 0));
    Spans.push_back(
        {Step < 0 ? Builder.CreateSub(First, Reach) : First, Reach});
  }
  return Builder.CreateAnd(Loads.emitTest(Spans, Builder), Ends);
}

/// Leaves the function as it was if the stores cannot be described.
static bool addHoistedCopy(InvariantLoads &Loads, Loop &L,
                           ScalarEvolution &SE) {
  SmallVector<BranchInst *> Doubtful = findDoubtfulExits(Loads, L);
  Loads.assume();
  Value *Apart = emitTest(Loads, Doubtful, L, SE);
  Loads.restore();
  if (!Apart) {
    Loads.discard();
    return false;
  }

  LoopVersions Versions(L);
  Versions.require(Apart, Versions.Fallback, "hoisted");
  LoopCopy Fast(Versions, ".hoisted");
  for (auto [Original, Copy] : Loads.copies()) {
    Instruction *InLoop = Fast.of(Original);
    InLoop->replaceAllUsesWith(Copy);
    InLoop->eraseFromParent();
  }
  return true;
}

bool chainfold::hoistOperands(Function &F, FunctionAnalysisManager &AM,
                              const MatmulOptions &Options) {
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
    if (!L.isInnermost() || !findOperands(L, AM) || !mayRewriteChain())
      continue;
    Changed = true;
    auto &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
    simplifyLoop(&L, &DT, &LI, &SE, nullptr, nullptr, /*PreserveLCSSA=*/false);
    formLCSSA(L, DT, &LI, &SE);
    std::optional<InvariantLoads> Loads = findOperands(L, AM);
    if (!L.isLoopSimplifyForm() || !Loads)
      continue;
    auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
    if (addHoistedCopy(*Loads, L, SE)) {
      addStringMetadataToLoop(&L, FallbackMark.data(), 1);
      Options.remark(ORE, [&] {
        return OptimizationRemark(MatmulPassName, "HoistedOperands",
                                  L.getStartLoc(), Header)
               << "took invariant factors out of the loop, behind a test that "
                  "its stores do not overlap them";
      });
    } else {
      Options.remark(ORE, [&] {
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
