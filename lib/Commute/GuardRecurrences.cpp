//===- GuardRecurrences.cpp - Keeping a carried value last ----------------===//
//
// The machine combiner takes a phi to be ready at the start of its block, and
// so turns acc * (x * y) into (acc * x) * y, which doubles the recurrence. It
// does not look through a freeze, and a freeze costs no machine instruction.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/CommutePass.h"
#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// The operands that join a part of a tree to the rest. One-cycle operations
/// and sums of products are left out: the code generator merges those in useful
/// ways.
static SmallVector<Use *> findJoinedParts(Function &F) {
  SmallVector<Use *> Parts;
  for (Instruction &I : instructions(F)) {
    std::optional<TreeOperation> Op = TreeOperation::of(&I);
    if (Op && isInnerNode(I, *Op) && getLatency(I) > 1 &&
        !Op->canFuse(I.getOperand(0)) && !Op->canFuse(I.getOperand(1)))
      Parts.push_back(&*I.use_begin());
  }
  return Parts;
}

static void guardFunction(Function &F) {
  SmallVector<Use *> Parts = findJoinedParts(F);
  if (Parts.empty())
    return;
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  Timing Times(Loops);
  erase_if(Parts, [&](Use *Part) {
    auto &Node = *cast<Instruction>(Part->getUser());
    return !Times.isCarried(Node.getOperand(1 - Part->getOperandNo()), Node) ||
           Times.isCarried(*Part, Node) || !Times.mayLimitLoop(Node);
  });
  for (Use *Part : Parts) {
    if (!mayRewrite())
      continue;
    auto &Node = *cast<Instruction>(Part->getUser());
    auto *Guard = new FreezeInst(*Part, "", Node.getIterator());
    Guard->setDebugLoc(Node.getDebugLoc());
    Part->set(Guard);
  }
}

void chainfold::guardRecurrences(Module &M) {
  for (Function &F : M)
    if (!F.hasOptNone() && !F.hasOptSize() &&
        !F.hasFnAttribute(Attribute::StrictFP))
      guardFunction(F);
}
