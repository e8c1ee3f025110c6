//===- UnrollChains.cpp - Chains that a loop multiplies up ----------------===//
//
// LLVM keeps `for (i...) T = T * A[i]` as a loop, because a product is large.
// Unrolled, it is a chain. That pays if it is a power, or if its only use is a
// product with a narrow matrix, which can then be carried through instead.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Values/UnrollChains.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxBodySize = 24, MaxFactors = 16, MaxExponent = 128;

static bool isFreeProduct(const Value *V) {
  const auto *I = dyn_cast<Instruction>(V);
  return I && isMatrixProduct(*I) && mayRegroup(*I);
}

/// How many iterations are worth unrolling, if \p Product ends each of them.
static unsigned getMostTrips(Instruction &Product, const Loop &L) {
  BasicBlock *Body = L.getHeader();
  if (L.getNumBlocks() > 1 || Body->sizeWithoutDebug() > MaxBodySize ||
      any_of(*Body, [](Instruction &I) { return I.mayHaveSideEffects(); }) ||
      hasUnrollTransformation(&L) == TM_SuppressedByUser)
    return 0;
  for (unsigned Side : {0, 1}) {
    auto *Carried = dyn_cast<PHINode>(Product.getOperand(Side));
    if (!Carried || Carried->getParent() != Body || !Carried->hasOneUse() ||
        Carried->getIncomingValueForBlock(Body) != &Product)
      continue;
    Value *Factor = Product.getOperand(1 - Side);
    if (countLanes(Factor) != countLanes(&Product) ||
        count_if(Product.users(),
                 [&](User *U) { return L.contains(cast<Instruction>(U)); }) > 1)
      return 0;
    // Squaring shortens only the products. Other vector work would be copied.
    auto IsOtherWork = [](Instruction &I) {
      return I.getType()->isVectorTy() && !isa<PHINode>(I) &&
             !isMatrixProduct(I);
    };
    if (L.isLoopInvariant(Factor))
      return any_of(*Body, IsOtherWork) ? 0 : MaxExponent;
    if (!Product.hasNUses(2))
      return 0;
    User *After =
        *find_if(Product.users(), [&](User *U) { return U != Carried; });
    if (isa<PHINode>(After) && After->getNumOperands() == 1 &&
        After->hasOneUse())
      After = After->user_back();
    if (isFreeProduct(After) && 2 * countLanes(After) <= countLanes(&Product))
      return MaxFactors;
  }
  return 0;
}

bool chainfold::unrollChains(Function &F, FunctionAnalysisManager &AM,
                             const MatmulOptions &Options) {
  auto &LI = AM.getResult<LoopAnalysis>(F);
  SmallMapVector<Loop *, unsigned, 2> MostTrips;
  for (Instruction &I : instructions(F))
    if (Loop *L = isMatrixProduct(I) ? LI.getLoopFor(I.getParent()) : nullptr) {
      // Every product of the loop must gain.
      unsigned &Most = MostTrips.insert({L, MaxExponent}).first->second;
      if (Most)
        Most = isFreeProduct(&I) ? std::min(Most, getMostTrips(I, *L)) : 0;
    }
  MostTrips.remove_if([](auto &Entry) { return !Entry.second; });

  bool Changed = false;
  for (auto [L, Most] : MostTrips) {
    auto &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
    auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
    UnrollLoopOptions Unroll{};
    Unroll.Count = SE.getSmallConstantTripCount(L);
    if (!Unroll.Count || Unroll.Count > Most) {
      Options.remark(ORE, [&, L = L, Most = Most] {
        return OptimizationRemarkMissed(MatmulPassName, "LongLoop",
                                        L->getStartLoc(), L->getHeader())
               << "the chain that this loop multiplies keeps its order: that "
                  "needs a constant trip count of at most "
               << ore::NV("Limit", Most);
      });
      continue;
    }
    if (!mayRewriteChain())
      continue;
    Changed = true;
    auto &DT = AM.getResult<DominatorTreeAnalysis>(F);
    auto &AC = AM.getResult<AssumptionAnalysis>(F);
    simplifyLoop(L, &DT, &LI, &SE, &AC, nullptr, /*PreserveLCSSA=*/false);
    Loop *Nest = L->getOutermostLoop();
    formLCSSARecursively(*Nest, DT, &LI, &SE);
    UnrollLoop(L, Unroll, &LI, &SE, &DT, &AC,
               &AM.getResult<TargetIRAnalysis>(F), &ORE,
               /*PreserveLCSSA=*/true);
  }
  if (!Changed)
    return false;
  // The phis that closed the loops would end the chains.
  for (BasicBlock &Block : F)
    if (Block.getSinglePredecessor())
      FoldSingleEntryPHINodes(&Block);
  AM.invalidate(F, PreservedAnalyses::none());
  return true;
}
