//===- UncheckedNulls.cpp - Failures that nobody checks -------------------===//

#include "chainfold/Matmul/Prepare/UncheckedNulls.h"
#include "chainfold/Support/Compat.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;
using namespace chainfold;

/// Whether the block of \p Pointer is sure to load from or store to it.
static bool isDereferenced(PHINode &Pointer) {
  for (Instruction &I : *Pointer.getParent()) {
    const Value *Address = getLoadStorePointerOperand(&I);
    if (Address && !I.isVolatile() &&
        Address->stripInBoundsConstantOffsets() == &Pointer)
      return !NullPointerIsDefined(I.getFunction(),
                                   Pointer.getType()->getPointerAddressSpace());
    if (!isGuaranteedToTransferExecutionToSuccessor(&I))
      break;
  }
  return false;
}

bool chainfold::trapUncheckedNulls(Function &F, FunctionAnalysisManager &AM) {
  SmallSetVector<std::pair<BasicBlock *, BasicBlock *>, 4> Edges;
  for (BasicBlock &Block : F)
    for (PHINode &Phi : Block.phis())
      if (any_of(Phi.incoming_values(), IsaPred<ConstantPointerNull>) &&
          !Block.isEHPad() && isDereferenced(Phi))
        for (auto [Pointer, From] : zip(Phi.incoming_values(), Phi.blocks()))
          if (isa<ConstantPointerNull>(Pointer) &&
              isa<BranchInst>(From->getTerminator()) &&
              count(successors(From), &Block) == 1)
            Edges.insert({From, &Block});
  if (Edges.empty())
    return false;
  IRBuilder<> Builder(BasicBlock::Create(F.getContext(), "unchecked.null", &F));
  Builder.CreateLoad(Builder.getInt8Ty(),
                     ConstantPointerNull::get(Builder.getPtrTy()),
                     /*isVolatile=*/true);
  Builder.CreateCall(declareIntrinsic(*F.getParent(), Intrinsic::trap));
  Builder.CreateUnreachable();
  for (auto [From, To] : Edges) {
    To->removePredecessor(From);
    From->getTerminator()->replaceSuccessorWith(To, Builder.GetInsertBlock());
  }
  AM.invalidate(F, PreservedAnalyses::none());
  return true;
}
