//===- Owned.cpp - What new code must give back ---------------------------===//

#include "chainfold/Matmul/Read/Eigen/Replace/Owned.h"

using namespace llvm;
using namespace chainfold::eigen;

CallBase *Owned::call(Function &Callee, ArrayRef<Value *> Arguments) {
  Function *F = Builder.GetInsertBlock()->getParent();
  if (Alive.empty() || Callee.doesNotThrow() || !F->hasPersonalityFn())
    return Builder.CreateCall(&Callee, Arguments);
  auto *Normal = BasicBlock::Create(F->getContext(), "", F);
  auto *Cleanup = BasicBlock::Create(F->getContext(), "", F);
  CallBase *Call = Builder.CreateInvoke(&Callee, Normal, Cleanup, Arguments);
  Builder.SetInsertPoint(Cleanup);
  LandingPadInst *Pad = Builder.CreateLandingPad(
      StructType::get(Builder.getPtrTy(), Builder.getInt32Ty()), 0);
  Pad->setCleanup(true);
  release();
  Builder.CreateResume(Pad);
  Builder.SetInsertPoint(Normal);
  return Call;
}

void Owned::release() {
  for (auto [Object, Release] : reverse(Alive))
    Builder.CreateCall(Release, Object)->setDoesNotThrow();
}
