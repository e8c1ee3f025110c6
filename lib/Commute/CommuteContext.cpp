//===- CommuteContext.cpp - What the steps of the pass share --------------===//

#include "chainfold/Commute/Rewrites.h"
#include "chainfold/Support/Compat.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Support/DebugCounter.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

#define DEBUG_TYPE "chainfold-commute"

DEBUG_COUNTER(RewriteCounter, DEBUG_TYPE,
              "Controls which rewrites chainfold-commute makes");

bool commute::mayRewrite() { return counterAllows(RewriteCounter); }

CommuteContext::CommuteContext(Function &F, FunctionAnalysisManager &AM,
                               bool IsCanonical, bool SavesSize)
    : F(F), AM(AM), IsCanonical(IsCanonical), SavesSize(SavesSize) {
  append_range(Blocks, ReversePostOrderTraversal(&F));
}

const DominatorTree &CommuteContext::getDominators() {
  if (!Dominators)
    Dominators = &AM.getResult<DominatorTreeAnalysis>(F);
  return *Dominators;
}

const LoopInfo &CommuteContext::getLoops() {
  if (!Loops)
    Loops = &AM.getResult<LoopAnalysis>(F);
  return *Loops;
}

template <typename RemarkT>
static void remark(CommuteContext &Context, const Instruction &At,
                   StringRef Name, const Twine &Message) {
  Context.AM.getResult<OptimizationRemarkEmitterAnalysis>(Context.F).emit(
      RemarkT(DEBUG_TYPE, Name, &At) << Message.str());
}

bool CommuteContext::wantsRemarks() const {
  return OptimizationRemarkEmitter::allowExtraAnalysis(F, DEBUG_TYPE);
}

bool CommuteContext::beginRewrite() {
  bool IsAllowed = mayRewrite();
  HasChanged |= IsAllowed;
  return IsAllowed;
}

bool CommuteContext::beginRewrite(const Instruction &At, StringRef Name,
                                  const Twine &Message) {
  if (!beginRewrite())
    return false;
  if (wantsRemarks())
    remark<OptimizationRemark>(*this, At, Name, Message);
  return true;
}

void CommuteContext::decline(const Instruction &At, StringRef Name,
                             const Twine &Message) {
  if (wantsRemarks() && Declined.insert(&At).second)
    remark<OptimizationRemarkMissed>(*this, At, Name, Message);
}

/// Whether an address computed from \p I is still a sum of scaled indices.
static bool isAddressArithmetic(const Instruction &I) {
  switch (I.getOpcode()) {
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::Mul:
  case Instruction::Shl:
  case Instruction::SExt:
  case Instruction::ZExt:
  case Instruction::Trunc:
  case Instruction::PHI:
    return true;
  case Instruction::Or:
    return cast<PossiblyDisjointInst>(I).isDisjoint();
  default:
    return false;
  }
}

PinnedTrees::PinnedTrees(const CommuteContext &Context) {
  if (Context.IsCanonical)
    return;
  SmallVector<const Value *, 16> Work;
  for (const BasicBlock *Block : Context.Blocks)
    for (const Instruction &I : *Block) {
      if (isa<GetElementPtrInst, IntToPtrInst>(I))
        append_range(Work, drop_begin(I.operands(), isa<GetElementPtrInst>(I)));
      else if (I.isBitwiseLogicOp() && I.getType()->isIntegerTy(1) &&
               I.hasOneUse() && isa<BranchInst, SelectInst>(I.user_back()))
        Pinned.insert(&I);
      while (!Work.empty())
        if (const auto *Part = dyn_cast<Instruction>(Work.pop_back_val()))
          if (isAddressArithmetic(*Part) && Pinned.insert(Part).second)
            append_range(Work, Part->operands());
    }
}
