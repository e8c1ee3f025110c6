//===- CommuteContext.cpp - What the steps of the pass share --------------===//

#include "chainfold/Commute/Rewrites.h"
#include "chainfold/Support/Compat.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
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
                               PipelineSlot Slot, Remarks &Said)
    : F(F), AM(AM), IsCanonical(Slot.At == Stage::Explicit),
      IsEarly(Slot.At == Stage::VectorizerStart), Surroundings(F, AM, Slot),
      Said(Said) {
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

const PinnedTrees &CommuteContext::getPinned() {
  if (!Pinned)
    Pinned.emplace(
        ArrayRef(Blocks).take_front(IsCanonical ? 0 : Blocks.size()));
  return *Pinned;
}

void CommuteContext::beginStep() {
  if (IsPinnedStale)
    Pinned.reset();
  IsPinnedStale = false;
}

bool CommuteContext::beginRewrite() {
  if (!mayRewrite())
    return false;
  HasChanged = IsPinnedStale = true;
  return true;
}

bool CommuteContext::beginRewrite(const Instruction &At, StringRef Name,
                                  const Twine &Message, Remarks::Kind Kind) {
  if (!beginRewrite())
    return false;
  Said.emit(Kind, Name, At, Message, AM);
  return true;
}

SmallVector<Instruction *>
commute::findIntegerRoots(CommuteContext &Context,
                          function_ref<bool(const Instruction &)> IsWanted) {
  Context.beginStep();
  SmallVector<Instruction *> Roots;
  for (BasicBlock *Block : Context.Blocks)
    for (Instruction &I : *Block)
      if (std::optional<TreeOperation> Op = TreeOperation::of(&I);
          Op && Op->Ty->isIntOrIntVectorTy() && IsWanted(I) &&
          !isInnerNode(I, *Op))
        Roots.push_back(&I);
  return Roots;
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

PinnedTrees::PinnedTrees(ArrayRef<BasicBlock *> Blocks) {
  SmallVector<const Value *, 16> Work;
  for (const BasicBlock *Block : Blocks)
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
