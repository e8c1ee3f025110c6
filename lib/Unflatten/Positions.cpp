//===- Positions.cpp - Remainders that only wrap a position ---------------===//
//
// In head = (head + 1) % n and in (head + n - lag) % n, the dividend is below
// 2n if head is below n. That is likely but not proved, so the division stays
// behind a branch:
//
//   r = min(x, x - n)      without a sign
//   if (r >= n) r = x % n
//
// This is right for any x and n, so the search for positions is only a guess.
// It needs no loop, and n may be loaded again each time.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/IndexExpression.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

constexpr unsigned MaxSumSize = 8, MaxCycleSize = 16;
constexpr unsigned SizeOfWrap = 6;

static Value *skipCasts(Value *V) {
  for (unsigned Seen = 0;
       Seen < 3 && isa<SExtInst, ZExtInst, TruncInst, FreezeInst>(V); ++Seen)
    V = cast<User>(V)->getOperand(0);
  return V;
}

/// Whether two values are computed in the same way, as loads of one field are.
static bool lookAlike(Value *A, Value *B, unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 4;
  A = skipCasts(A);
  B = skipCasts(B);
  auto *First = dyn_cast<Instruction>(A), *Second = dyn_cast<Instruction>(B);
  return A == B ||
         (Depth < MaxDepth && First && Second && !isa<PHINode>(First) &&
          First->getOpcode() == Second->getOpcode() &&
          equal(
              First->operands(), Second->operands(),
              [&](Value *X, Value *Y) { return lookAlike(X, Y, Depth + 1); }));
}

namespace {
class PositionFinder {
public:
  explicit PositionFinder(Function &F, const LoopInfo &LI);
  /// Whether the dividend of \p Remainder is one position and small offsets.
  bool wrapsPosition(Instruction &Remainder, const Loop *L) const;

private:
  bool isPosition(Value *V, Value *Extent) const;

  const LoopInfo &LI;
  /// The stores of a remainder.
  SmallVector<StoreInst *> Stores;
};
} // namespace

PositionFinder::PositionFinder(Function &F, const LoopInfo &LI) : LI(LI) {
  for (Instruction &I : instructions(F))
    if (auto *Store = dyn_cast<StoreInst>(&I);
        Store && Stores.size() < MaxCycleSize &&
        isRemainder(skipCasts(Store->getValueOperand())))
      Stores.push_back(Store);
}

/// The elements of an array are data, and their loop may be vectorised.
static bool walksArray(const LoadInst &Load, const LoopInfo &LI) {
  const Loop *L = LI.getLoopFor(Load.getParent());
  return L && L->isInnermost() && !L->isLoopInvariant(Load.getPointerOperand());
}

/// Whether \p V is a variable that gets remainders by \p Extent.
bool PositionFinder::isPosition(Value *V, Value *Extent) const {
  auto Wraps = [&](Value *Candidate) {
    return isRemainder(Candidate) &&
           lookAlike(cast<User>(Candidate)->getOperand(1), Extent);
  };
  SmallSetVector<Value *, MaxCycleSize> Sources;
  Sources.insert(V);
  for (size_t Next = 0; Next < Sources.size() && Next < MaxCycleSize; ++Next) {
    Value *Source = Sources[Next];
    if (auto *Load = dyn_cast<LoadInst>(Source);
        Load && !walksArray(*Load, LI) && any_of(Stores, [&](StoreInst *Store) {
          return lookAlike(Store->getPointerOperand(),
                           Load->getPointerOperand()) &&
                 Wraps(skipCasts(Store->getValueOperand()));
        }))
      return true;
    if (!isa<PHINode, SelectInst>(Source))
      continue;
    const Loop *L = LI.getLoopFor(cast<Instruction>(Source)->getParent());
    for (Value *Input : map_range(cast<User>(Source)->operands(), skipCasts)) {
      // One that only starts as a remainder may go anywhere from there.
      if (L && Wraps(Input) && !L->isLoopInvariant(Input))
        return true;
      Sources.insert(Input);
    }
  }
  return false;
}

bool PositionFinder::wrapsPosition(Instruction &Remainder,
                                   const Loop *L) const {
  Value *Extent = Remainder.getOperand(1);
  SmallVector<std::pair<Value *, bool>> Terms = {
      {Remainder.getOperand(0), true}};
  unsigned Positions = 0;
  for (size_t Next = 0; Next < Terms.size(); ++Next) {
    auto [Term, IsAdded] = Terms[Next];
    Term = skipCasts(Term);
    Value *Left, *Right;
    bool IsSum = match(Term, m_AddLike(m_Value(Left), m_Value(Right)));
    if (Terms.size() > MaxSumSize)
      return false;
    if (lookAlike(Term, Extent))
      continue;
    if (IsSum || match(Term, m_Sub(m_Value(Left), m_Value(Right)))) {
      Terms.append({{Left, IsAdded}, {Right, IsAdded == IsSum}});
    } else if (isRemainder(Term) &&
               lookAlike(cast<User>(Term)->getOperand(1), Extent)) {
      // A position that has just moved is still one.
      Terms.push_back({cast<User>(Term)->getOperand(0), IsAdded});
    } else if (isPosition(Term, Extent)) {
      Positions += IsAdded;
    } else if (IsAdded && L && !L->isLoopInvariant(Term) &&
               !(isa<LoadInst>(Term) &&
                 L->hasLoopInvariantOperands(cast<LoadInst>(Term)))) {
      // Data may be of any size, as in a checksum.
      return false;
    }
  }
  return Positions == 1 && !isa<PHINode>(Remainder.getOperand(0));
}

static void guard(Instruction &Remainder) {
  // If every iteration steps by one, the wraps are foreseen, and may divide.
  Value *Old;
  bool Steps =
      match(skipCasts(Remainder.getOperand(0)), m_Add(m_Value(Old), m_One()));
  auto *Phi = Steps ? dyn_cast<PHINode>(skipCasts(Old)) : nullptr;
  bool IsRegular =
      Phi && Phi->getParent() == Remainder.getParent() &&
      is_contained(map_range(Phi->incoming_values(), skipCasts), &Remainder);
  IRBuilder<> Builder(&Remainder);
  for (Use &Operand : Remainder.operands())
    if (!isGuaranteedNotToBeUndefOrPoison(Operand))
      Operand.set(Builder.CreateFreeze(Operand));
  Value *X = Remainder.getOperand(0), *Extent = Remainder.getOperand(1);
  Value *Guess;
  if (IsRegular)
    Guess = X;
  else if (Steps)
    Guess = Builder.CreateSelect(Builder.CreateICmpEQ(X, Extent),
                                 Constant::getNullValue(X->getType()), X);
  else
    Guess = Builder.CreateBinaryIntrinsic(Intrinsic::umin, X,
                                          Builder.CreateSub(X, Extent));
  Value *Bound = Extent;
  if (isSignedDivision(&Remainder)) {
    // Below a quarter of the range, no negative x can pass.
    unsigned Width = widthOf(X);
    Value *Quarter = Builder.getInt(APInt::getOneBitSet(Width, Width - 2));
    Bound = Builder.CreateSelect(Builder.CreateICmpULE(Extent, Quarter), Extent,
                                 Constant::getNullValue(X->getType()));
  }
  BasicBlock *Before = Remainder.getParent();
  Instruction *Rare = SplitBlockAndInsertIfThen(
      Builder.CreateICmpUGE(Guess, Bound), Remainder.getIterator(),
      /*Unreachable=*/false,
      MDBuilder(X->getContext()).createUnlikelyBranchWeights());
  Builder.SetInsertPoint(&Remainder);
  PHINode *Result = Builder.CreatePHI(X->getType(), 2, "wrapped");
  Remainder.replaceAllUsesWith(Result);
  Remainder.moveBefore(*Rare->getParent(), Rare->getIterator());
  Result->addIncoming(Guess, Before);
  Result->addIncoming(&Remainder, Rare->getParent());
}

bool chainfold::wrapPositions(Rewriter &R) {
  if (R.Policy.Surroundings.savesSize() || R.F.hasFnAttribute(Attribute::Cold))
    return false;
  std::optional<PositionFinder> Finder;
  SmallVector<Instruction *> Found;
  for (Instruction &I : instructions(R.F)) {
    if (!isRemainder(&I) || !isRealDivision(I) || !isDivisionLike(I))
      continue;
    if (!Finder)
      Finder.emplace(R.F, R.get<LoopAnalysis>());
    Loop *L = R.get<LoopAnalysis>().getLoopFor(I.getParent());
    if (!Finder->wrapsPosition(I, L) ||
        (L && (getEffort(*L) == Effort::Cold ||
               !R.Policy.findGrowthObstacle(*L).empty() ||
               hasVectorizeTransformation(L) == TM_ForcedByUser)) ||
        !R.Policy.spend(SizeOfWrap) || !R.mayRewrite())
      continue;
    StringRef Text =
        "wrapped a position by a comparison, in place of a division";
    if (L && L->isInnermost())
      R.Log.report(*L, "Position", Text);
    else
      R.Log.report(I, "Position", Text);
    Found.push_back(&I);
  }
  // From the last, so that each is still in its old block.
  for (Instruction *Remainder : reverse(Found))
    guard(*Remainder);
  if (!Found.empty())
    R.forgetAnalyses();
  return !Found.empty();
}
