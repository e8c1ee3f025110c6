//===- SharedStrides.cpp - One pointer for strided accesses ---------------===//
//
// Without gathers, x[i*s] is vectorised as eight loads, and loop strength
// reduction gives each a pointer of its own to set up and to step. This writes
// them as p, p + s, p + 2s, p + 3s, and likewise from p + 4s. A freeze hides
// that p is an induction variable, and costs no machine instruction.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/SharedStrides.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Unflatten/LoopMarks.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// Accesses that are addressed from one pointer.
static constexpr unsigned GroupSize = 4;

static bool isRunLoop(BasicBlock &Block) {
  MDNode *Attributes = Block.getTerminator()->getMetadata(LLVMContext::MD_loop);
  return Attributes && is_contained(successors(&Block), &Block) &&
         findOptionMDForLoopID(Attributes, DoneAttribute);
}

static Use &addressOf(Instruction &Access) {
  return Access.getOperandUse(isa<StoreInst>(Access));
}

/// The distance between neighbours, if \p Accesses are evenly spaced.
static const SCEV *findSpacing(ArrayRef<Instruction *> Accesses,
                               ScalarEvolution &SE) {
  const SCEV *Spacing = nullptr;
  for (auto [Earlier, Later] : zip(Accesses, drop_begin(Accesses))) {
    const SCEV *Distance = SE.getMinusSCEV(SE.getSCEV(addressOf(*Later)),
                                           SE.getSCEV(addressOf(*Earlier)));
    if (Spacing && Distance != Spacing)
      return nullptr;
    Spacing = Distance;
  }
  return isa<SCEVConstant, SCEVCouldNotCompute>(Spacing) ? nullptr : Spacing;
}

static bool shareStrides(Loop &L, ScalarEvolution &SE,
                         SmallVectorImpl<WeakTrackingVH> &OldAddresses) {
  BasicBlock *Before = L.getLoopPredecessor();
  if (!Before || L.getNumBlocks() > 1)
    return false;
  MapVector<std::pair<const SCEV *, const SCEV *>, SmallVector<Instruction *>>
      ByBaseAndStep;
  for (Instruction &I : *L.getHeader())
    if (Value *Address = getLoadStorePointerOperand(&I))
      if (const auto *Moving = dyn_cast<SCEVAddRecExpr>(SE.getSCEV(Address));
          Moving && Moving->getLoop() == &L && Moving->isAffine())
        ByBaseAndStep[{SE.getPointerBase(Moving), Moving->getOperand(1)}]
            .push_back(&I);

  bool Changed = false;
  SCEVExpander Expander = makeExpander(SE, "stride");
  Instruction *Setup = Before->getTerminator();
  for (auto &[Key, Accesses] : ByBaseAndStep) {
    const SCEV *Spacing =
        Accesses.size() < GroupSize ? nullptr : findSpacing(Accesses, SE);
    if (!Spacing || !Expander.isSafeToExpandAt(Spacing, Setup))
      continue;
    // The first address is not poison, since it has been accessed.
    IRBuilder<> Builder(Accesses.front());
    Value *Anchor = Builder.CreateFreeze(addressOf(*Accesses.front()));
    for (auto [Index, Access] : enumerate(Accesses)) {
      Builder.SetInsertPoint(Access);
      Value *Address = Anchor;
      if (Index > 0) {
        const SCEV *Steps =
            SE.getConstant(Spacing->getType(), (Index - 1) % GroupSize + 1);
        Address = Builder.CreatePtrAdd(
            Anchor, Expander.expandCodeFor(SE.getMulExpr(Steps, Spacing),
                                           nullptr, Setup));
      }
      if (Index % GroupSize == 0)
        Anchor = Address;
      OldAddresses.emplace_back(addressOf(*Access).get());
      addressOf(*Access).set(Address);
    }
    Changed = true;
  }
  return Changed;
}

bool chainfold::shareStrides(Function &F, FunctionAnalysisManager &AM) {
  bool Changed = false;
  SmallVector<WeakTrackingVH> OldAddresses;
  for (BasicBlock &Block : make_filter_range(F, isRunLoop))
    if (Loop *L = AM.getResult<LoopAnalysis>(F).getLoopFor(&Block))
      Changed |= ::shareStrides(*L, AM.getResult<ScalarEvolutionAnalysis>(F),
                                OldAddresses);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(OldAddresses);
  return Changed;
}
