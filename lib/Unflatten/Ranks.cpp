//===- Ranks.cpp - Loops over a rank that is known at run time ------------===//
//
//   for (i = 0; i < total; ++i)
//     for (rest = i, d = rank - 1; d >= 0; rest /= extent[d--])
//       offset += rest % extent[d] * stride[d];
//
// In a copy where the rank is a constant the inner loop unrolls, and leaves the
// digits of a flat loop. The other inner loops, as over the operands of a
// broadcast, are guessed to have the same rank. An array of coordinates that
// passes between them then dissolves.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/Guesses.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace chainfold {

/// The ranks that get a copy start at 1.
constexpr unsigned MaxCopiedRank = 5;
/// Loops of one function that are copied for each rank, and their size.
constexpr unsigned MaxRankLoops = 4, MaxRankLoopSize = 150;
constexpr unsigned MaxDividendSize = 16;
/// Instructions between the rank and a use of it.
constexpr unsigned MaxDistance = 4;

/// Whether \p Dividend is computed from an induction variable of \p Outer.
static bool followsCounter(Value *Dividend, const Loop &Outer,
                           ScalarEvolution &SE) {
  SmallSetVector<Value *, MaxDividendSize> Seen;
  Seen.insert(Dividend);
  for (size_t Next = 0; Next < Seen.size() && Next < MaxDividendSize; ++Next) {
    auto *I = dyn_cast<Instruction>(Seen[Next]);
    if (!I || !Outer.contains(I) || !I->getType()->isIntegerTy())
      continue;
    if (isa<PHINode>(I) && I->getParent() == Outer.getHeader()) {
      if (isa<SCEVAddRecExpr>(SE.getSCEV(I)))
        return true;
    } else if (isa<PHINode, BinaryOperator, CastInst, FreezeInst>(I)) {
      Seen.insert(I->value_op_begin(), I->value_op_end());
    }
  }
  return false;
}

/// Whether \p Divisor comes from an array that \p Outer does not change,
/// unless by a store that can be tested for.
static bool isStoredExtent(Value *Divisor, const Loop &Outer, AAResults &AA) {
  LoadInst *Load = findLoad(Divisor);
  if (!Load || !Load->isSimple() || !Outer.contains(Load))
    return false;
  auto Extents = MemoryLocation::getBeforeOrAfter(Load->getPointerOperand(),
                                                  Load->getAAMetadata());
  return !anyInstruction(Outer, [&](const Instruction &I) {
    return I.mayWriteToMemory() && !isa<StoreInst>(I) &&
           isModSet(AA.getModRefInfo(&I, Extents));
  });
}

/// Looks through casts, and sums, minima and maxima with a constant.
static Value *findSource(Value *V) {
  for (unsigned Distance = 0; Distance < MaxDistance; ++Distance) {
    auto *I = dyn_cast<Instruction>(V);
    if (!I || !(isa<SExtInst, ZExtInst, TruncInst>(I) ||
                ((isa<AddOperator, MinMaxIntrinsic>(I) ||
                  I->getOpcode() == Instruction::And) &&
                 isa<Constant>(I->getOperand(1)))))
      break;
    V = I->getOperand(0);
  }
  return V;
}

/// The one value behind the start and the bound of \p Inner, if a constant
/// there would let it be unrolled completely.
static Value *findTripSource(const Loop &Inner) {
  if (!Inner.isInnermost() || !Inner.getLoopLatch() ||
      Inner.getExitingBlock() != Inner.getLoopLatch() ||
      (hasUnrollTransformation(&Inner) & TM_Disable) ||
      getOptionalIntLoopAttribute(&Inner, "llvm.loop.unroll.count"))
    return nullptr;
  ICmpInst *Test = Inner.getLatchCmpInst();
  if (!Test)
    return nullptr;
  SmallSetVector<Value *, 8> Seen(Test->value_op_begin(), Test->value_op_end());
  Value *Found = nullptr;
  for (size_t Next = 0; Next < Seen.size(); ++Next) {
    Value *V = findSource(Seen[Next]);
    if (isa<Constant>(V))
      continue;
    if (auto *Phi = dyn_cast<PHINode>(V); Phi && Inner.contains(Phi))
      Seen.insert(Phi->value_op_begin(), Phi->value_op_end());
    else if (!Inner.isLoopInvariant(V) || (Found && Found != V))
      return nullptr;
    else
      Found = V;
  }
  return Found && Found->getType()->isIntegerTy() &&
                 Found->getType()->getIntegerBitWidth() >= 8
             ? Found
             : nullptr;
}

/// If each trip of \p Inner takes a digit off the counter of the loop around
/// it, the value that sets the number of trips. Else null.
static Value *findRank(Rewriter &R, Loop &Inner) {
  Loop *Outer = Inner.getParentLoop();
  Value *Rank = Outer ? findTripSource(Inner) : nullptr;
  auto TakesDigit = [&](const Instruction &I) {
    return I.isIntDivRem() &&
           isStoredExtent(I.getOperand(1), *Outer, R.get<AAManager>()) &&
           followsCounter(I.getOperand(0), *Outer,
                          R.get<ScalarEvolutionAnalysis>());
  };
  return Rank && anyInstruction(Inner, TakesDigit) ? Rank : nullptr;
}

/// A flat loop whose digits an inner loop takes, and the rank; or two nulls.
static std::pair<Loop *, Value *> findLoopOverRank(Rewriter &R) {
  for (Loop *Inner : findDividingLoops(R.F, R.get<LoopAnalysis>()))
    if (Value *Rank = findRank(R, *Inner))
      if (Loop *L = Inner->getParentLoop();
          !getBooleanLoopAttribute(L, RankAttribute) &&
          countInstructions(*L) <= MaxRankLoopSize && R.mayCopy(*L) &&
          (L->isLoopInvariant(Rank) ||
           findReloads(R, *L, [&](Value *V) { return V == Rank; })))
        return {L, Rank};
  return {};
}

/// \p Rank, and the ranks of the inner loops that read a local array.
static SmallSetVector<Value *, 4> findRanks(const Loop &L, Value *Rank) {
  auto ReadsLocal = [](const Instruction &I) {
    return isa<LoadInst>(I) &&
           isa<AllocaInst>(getUnderlyingObject(I.getOperand(0)));
  };
  SmallSetVector<Value *, 4> Ranks;
  Ranks.insert(Rank);
  for (const Loop *Inner : L)
    if (Value *Other = findTripSource(*Inner);
        Other && L.isLoopInvariant(Other) && anyInstruction(*Inner, ReadsLocal))
      Ranks.insert(Other);
  return Ranks;
}

static void copyForRanks(Rewriter &R, Loop &L, Value *Rank) {
  ConstantRange Possible = R.get<LazyValueAnalysis>().getConstantRange(
      Rank, L.getLoopPreheader()->getTerminator(), /*UndefAllowed=*/false);
  SmallVector<Guess> Guesses;
  for (unsigned Number = 1; Number <= MaxCopiedRank; ++Number) {
    if (!Possible.contains(APInt(Possible.getBitWidth(), Number)))
      continue;
    Guesses.emplace_back();
    for (Value *Each : findRanks(L, Rank))
      Guesses.back().push_back({Each, Number});
  }
  R.Log.report(L, "Ranks",
               "copied the loop for each rank up to " + Twine(MaxCopiedRank) +
                   ", so that its divisions can go");
  copyForGuesses(L, Guesses);
  retire(L);
}

bool fixRanks(Rewriter &R) {
  if (!findLoopOverRank(R).first)
    return false;
  for (unsigned Copied = 0; Copied < MaxRankLoops;) {
    normalizeLoops(R.F, R.AM);
    auto [L, Rank] = findLoopOverRank(R);
    if (!L || !R.isNormal(*L))
      break;
    if (!L->isLoopInvariant(Rank) &&
        hoistReloads(R, *L, [Rank = Rank](Value *V) { return V == Rank; })) {
      foldGuesses(R.F, R.AM);
      continue;
    }
    ++Copied;
    addStringMetadataToLoop(L, RankAttribute, 1);
    if (L->isLoopInvariant(Rank) &&
        R.payFor(countInstructions(*L) * MaxCopiedRank))
      copyForRanks(R, *L, Rank);
    R.forgetAnalyses();
  }
  unrollRanks(R);
  return true;
}

} // namespace chainfold
