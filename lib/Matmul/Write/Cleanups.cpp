//===- Cleanups.cpp - Code for every way out ------------------------------===//

#include "chainfold/Matmul/Write/Cleanups.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// flang marks no call nounwind, though Fortran has no exceptions.
static bool isFortran(const Module &M) {
  const NamedMDNode *Producers = M.getNamedMetadata("llvm.ident");
  return Producers && all_of(Producers->operands(), [](const MDNode *Node) {
           return cast<MDString>(Node->getOperand(0))
               ->getString()
               .contains("flang");
         });
}

/// A block that passes an exception on to the caller of \p F.
static BasicBlock *addCleanupPad(Function &F) {
  Module &M = *F.getParent();
  IRBuilder<> Builder(BasicBlock::Create(F.getContext(), "chain.unwind", &F));
  if (!F.hasPersonalityFn()) {
    auto Other = find_if(M, [](Function &G) { return G.hasPersonalityFn(); });
    StringRef Default = getEHPersonalityName(
        getDefaultEHPersonality(Triple(M.getTargetTriple())));
    F.setPersonalityFn(
        Other != M.end()
            ? Other->getPersonalityFn()
            : cast<Constant>(
                  M.getOrInsertFunction(
                       Default, FunctionType::get(Builder.getInt32Ty(), true))
                      .getCallee()));
  }
  Type *Exception = StructType::get(Builder.getPtrTy(), Builder.getInt32Ty());
  LandingPadInst *Pad = Builder.CreateLandingPad(Exception, 0);
  Pad->setCleanup(true);
  Builder.CreateResume(Pad);
  return Builder.GetInsertBlock();
}

void chainfold::cleanUpOnEveryPath(Instruction &Start, Instruction &End,
                                   const SmallPtrSetImpl<BasicBlock *> &Idle,
                                   function_ref<void(Instruction *)> CleanUp) {
  Function &F = *Start.getFunction();
  InstructionSet Holding = between(&Start, &End);
  Holding.insert(&End);
  SmallSetVector<BasicBlock *, 4> Exits;
  SmallVector<CallInst *> Throwing;
  for (Instruction *I : drop_end(Holding)) {
    if (Idle.contains(I->getParent()))
      continue;
    if (auto *Call = dyn_cast<CallInst>(I); Call && !Call->doesNotThrow())
      Throwing.push_back(Call);
    // An exception enters a pad that does not catch it only for a cleanup.
    if (auto *Invoke = dyn_cast<InvokeInst>(I))
      Invoke->getLandingPadInst()->setCleanup(true);
    if (I->isTerminator())
      for (BasicBlock *Next : successors(I))
        if (!Holding.contains(&Next->front()) && !Idle.contains(Next))
          Exits.insert(Next);
  }
  if (!Throwing.empty() && !F.doesNotThrow() && !isFortran(*F.getParent())) {
    Exits.insert(addCleanupPad(F));
    for (CallInst *Call : Throwing)
      changeToInvokeAndSplitBasicBlock(Call, Exits.back());
  }
  for (BasicBlock *Exit : Exits)
    CleanUp(&*Exit->getFirstInsertionPt());
  CleanUp(&End);
}
