//===- LoopVersions.cpp - Copies of a loop, behind tests ------------------===//

#include "chainfold/Support/LoopVersions.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace chainfold {

LoopVersions::LoopVersions(Loop &L)
    : L(L), Builder(L.getHeader()->getContext()) {
  BasicBlock *Preheader = L.getLoopPreheader();
  Fallback = Preheader->splitBasicBlock(Preheader->getTerminator(), "fallback");
  Preheader->getTerminator()->eraseFromParent();
  Builder.SetInsertPoint(Preheader);
  Builder.SetCurrentDebugLocation(L.getStartLoc());
}

BasicBlock *LoopVersions::addBlock(const Twine &Name) {
  return BasicBlock::Create(Fallback->getContext(), Name, Fallback->getParent(),
                            Fallback);
}

void LoopVersions::require(Value *Condition, BasicBlock *Otherwise,
                           const Twine &Name) {
  BasicBlock *Next = addBlock(Name);
  Builder.CreateCondBr(Condition, Next, Otherwise);
  Builder.SetInsertPoint(Next);
}

/// A loop's ID is its own.
static MDNode *copyLoopID(MDNode *ID) {
  if (!ID)
    return nullptr;
  MDNode *Copy = MDNode::replaceWithDistinct(ID->clone());
  Copy->replaceOperandWith(0, Copy);
  return Copy;
}

LoopCopy::LoopCopy(LoopVersions &Versions, const Twine &Suffix)
    : Preheader(Versions.Builder.GetInsertBlock()) {
  Loop &L = Versions.L;
  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock *Block : L.blocks()) {
    Blocks.push_back(
        CloneBasicBlock(Block, Copies, Suffix, Preheader->getParent()));
    Blocks.back()->moveBefore(Versions.Fallback);
    Copies[Block] = Blocks.back();
  }
  Copies[Versions.Fallback] = Preheader;
  remapInstructionsInBlocks(Blocks, Copies);
  // Copies may run after each other, and a scope holds for one iteration only.
  SmallVector<MDNode *> Scopes;
  identifyNoAliasScopesToClone(L.getBlocks(), Scopes);
  cloneAndAdaptNoAliasScopes(Scopes, Blocks, Preheader->getContext(), "copy");
  Header = of(L.getHeader());
  Latch = of(L.getLoopLatch());
  Latch->getTerminator()->setMetadata(LLVMContext::MD_loop,
                                      copyLoopID(L.getLoopID()));
  Versions.Builder.CreateBr(Header);

  SmallVector<Loop::Edge> Exits;
  L.getExitEdges(Exits);
  for (auto [From, To] : Exits)
    for (PHINode &Phi : To->phis())
      Phi.addIncoming(of(Phi.getIncomingValueForBlock(From)), of(From));
}

} // namespace chainfold
