//===- Paths.cpp - What can run between two points ------------------------===//

#include "chainfold/Matmul/Analysis/Paths.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/CFG.h"

using namespace llvm;
using namespace chainfold;

InstructionSet chainfold::between(Instruction *From, Instruction *To) {
  InstructionSet Found;
  if (From == To)
    return Found;
  SmallVector<Instruction *> Work = {To};
  auto Visit = [&](Instruction *I) {
    if (I != From && Found.insert(I))
      Work.push_back(I);
  };
  while (!Work.empty()) {
    Instruction *I = Work.pop_back_val();
    if (Instruction *Previous = I->getPrevNode())
      Visit(Previous);
    else
      for (BasicBlock *Predecessor : predecessors(I->getParent()))
        Visit(Predecessor->getTerminator());
  }
  return Found;
}

bool chainfold::canReach(Instruction *From, Instruction *To,
                         ArrayRef<Instruction *> Stops) {
  SmallVector<Instruction *> Work;
  SmallPtrSet<BasicBlock *, 16> Entered;
  auto Leave = [&](BasicBlock *Block) {
    for (BasicBlock *Successor : successors(Block))
      if (Entered.insert(Successor).second)
        Work.push_back(&Successor->front());
  };
  if (From->isTerminator())
    Leave(From->getParent());
  else
    Work.push_back(From->getNextNode());

  while (!Work.empty()) {
    Instruction *Start = Work.pop_back_val();
    Instruction *First = nullptr;
    for (Instruction *I : concat<Instruction *const>(ArrayRef(To), Stops))
      if (I && I->getParent() == Start->getParent() && !I->comesBefore(Start) &&
          (!First || I->comesBefore(First)))
        First = I;
    if (First == To)
      return true;
    if (!First)
      Leave(Start->getParent());
  }
  return false;
}

bool chainfold::mayPrecede(Instruction *Earlier, Instruction *Later,
                           const DominatorTree &DT) {
  Instruction *Fork = DT.findNearestCommonDominator(Earlier, Later);
  return Fork != Later && (Fork == Earlier || canReach(Earlier, Later, Fork));
}

std::optional<SmallVector<BranchOutcome>> chainfold::branchesToward(
    Instruction *From, Instruction *To,
    function_ref<bool(Instruction &, BasicBlock &)> Avoid) {
  SmallVector<BranchOutcome> Outcomes;
  if (From == To)
    return Outcomes;
  InstructionSet Inside = between(From, To);
  SmallVector<Instruction *> Path = {From};
  append_range(Path, reverse(Inside));
  for (Instruction *I : Path) {
    if (!I->isTerminator() || I == To)
      continue;
    for (auto [Index, Successor] : enumerate(successors(I))) {
      Instruction *Next = &Successor->front();
      if (Next == To || Inside.contains(Next) || !Avoid(*I, *Successor))
        continue;
      auto *Branch = dyn_cast<BranchInst>(I);
      if (!Branch || !Branch->isConditional() ||
          (I != From && canReach(I, I, {From, To})))
        return std::nullopt;
      Outcomes.push_back({Branch->getCondition(), Index == 1});
    }
  }
  return Outcomes;
}
