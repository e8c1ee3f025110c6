//===- DividingLoops.cpp - Which loops divide a counter -------------------===//

#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/Digits.h"
#include "chainfold/Unflatten/LoopMarks.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"

using namespace llvm;
using namespace chainfold;

/// Instructions between an induction variable and a shift or mask of it.
constexpr unsigned MaxInductionDistance = 4;

bool chainfold::mayFollowInduction(const Value *V, unsigned Depth) {
  if (const auto *Phi = dyn_cast<PHINode>(V))
    return any_of(Phi->incoming_values(), [&](const Value *Next) {
      return isa<AddOperator, GEPOperator>(Next) &&
             is_contained(cast<User>(Next)->operand_values(), Phi);
    });
  if (Depth == MaxInductionDistance || !isa<CastInst, BinaryOperator>(V))
    return false;
  const auto *I = cast<Instruction>(V);
  return mayFollowInduction(I->getOperand(0), Depth + 1) ||
         (isa<AddOperator, SubOperator>(I) &&
          mayFollowInduction(I->getOperand(1), Depth + 1));
}

bool chainfold::mayDivideInduction(const Instruction &I) {
  if (I.isIntDivRem())
    return I.getType()->isIntegerTy();
  // Shifts and masks are common, so look at what they apply to.
  return isDivisionLike(I) && mayFollowInduction(I.getOperand(0));
}

const Instruction *chainfold::findDivision(const Loop &L) {
  for (const BasicBlock *Block : L.blocks())
    for (const Instruction &I : *Block)
      if (isRealDivision(I) && !L.hasLoopInvariantOperands(&I))
        return &I;
  return nullptr;
}

SmallVector<Loop *> chainfold::findDividingLoops(Function &F, LoopInfo &LI) {
  SmallPtrSet<const Loop *, 8> Dividing;
  for (Instruction &I : instructions(F))
    if (mayDivideInduction(I))
      if (Loop *L = LI.getLoopFor(I.getParent());
          L && (L->isInnermost() || isRealDivision(I)))
        Dividing.insert(L);

  SmallVector<Loop *> Found;
  SmallPtrSet<const Loop *, 8> Enclosing;
  SmallVector<Loop *, 4> Loops = LI.getLoopsInPreorder();
  for (Loop *L : reverse(Loops)) {
    bool Done = getBooleanLoopAttribute(L, DoneAttribute);
    if (Done || Dividing.contains(L) || Enclosing.contains(L))
      Enclosing.insert(L->getParentLoop());
    if (!Done && Dividing.contains(L) && !Enclosing.contains(L))
      Found.push_back(L);
  }
  std::reverse(Found.begin(), Found.end());
  return Found;
}

SmallVector<BasicBlock *> chainfold::findDividingHeaders(Function &F,
                                                         LoopInfo &LI) {
  return to_vector(map_range(findDividingLoops(F, LI),
                             [](Loop *L) { return L->getHeader(); }));
}
