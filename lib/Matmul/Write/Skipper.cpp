//===- Skipper.cpp - Leaving out old work ---------------------------------===//
//
// An allocation that is skipped gives a placeholder address. That passes the
// program's null checks, and the frees are taught to ignore it, so no control
// flow has to be understood or copied.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Write/Skipper.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

constexpr uint64_t PlaceholderAlignment = 64;

BasicBlock *Skipper::skipIf(Value *Skip, Instruction &I, Value *Instead) {
  BasicBlock *Before = I.getParent();
  BasicBlock *Own = Before->splitBasicBlock(&I, "chain.written");
  BasicBlock *After = nullptr;
  if (auto *Invoke = dyn_cast<InvokeInst>(&I)) {
    BasicBlock *Next = Invoke->getNormalDest();
    After = BasicBlock::Create(I.getContext(), "", Own->getParent(), Next);
    BranchInst::Create(Next, After)->setDebugLoc(I.getDebugLoc());
    Next->replacePhiUsesWith(Own, After);
    Invoke->setNormalDest(After);
  } else {
    After = Own->splitBasicBlock(I.getNextNode());
  }
  ReplaceInstWithInst(Before->getTerminator(),
                      BranchInst::Create(After, Own, Skip));
  if (Instead) {
    PHINode *Result = PHINode::Create(I.getType(), 2, "", After->begin());
    Result->addIncoming(&I, Own);
    Result->addIncoming(Instead, Before);
    Results.push_back({&I, Result});
  }
  return Own;
}

/// An instruction that was skipped twice is inside the later skip.
void Skipper::finish() {
  SmallPtrSet<User *, 8> Pending;
  for (auto [I, Result] : Results)
    Pending.insert(Result);
  for (auto [I, Result] : Results) {
    I->replaceUsesWithIf(
        Result, [&](Use &U) { return !Pending.contains(U.getUser()); });
    Pending.erase(Result);
  }
  Results.clear();
}

static Constant *placeholder(Module &M) {
  constexpr StringLiteral Name = "chainfold.unallocated";
  if (GlobalVariable *Known = M.getNamedGlobal(Name))
    return Known;
  Type *Byte = Type::getInt8Ty(M.getContext());
  auto *Variable = new GlobalVariable(
      M, Byte, /*isConstant=*/false, GlobalValue::PrivateLinkage,
      ConstantInt::get(Byte, 0), Name, nullptr, GlobalValue::NotThreadLocal, 0);
  Variable->setAlignment(Align(PlaceholderAlignment));
  return Variable;
}

BasicBlock *Skipper::skipAllocation(Value *Skip, const Temporary &Temp,
                                    const TargetLibraryInfo &TLI) {
  // What was known of the object's size and alignment no longer holds.
  for (Instruction *Assumption : Temp.Assumptions)
    skipIf(ConstantInt::getTrue(Skip->getContext()), *Assumption);
  for (Value *Pointer : Temp.Pointers)
    if (auto *I = dyn_cast<Instruction>(Pointer); I && I != Temp.Object) {
      I->dropPoisonGeneratingAnnotations();
      I->dropUBImplyingAttrsAndMetadata();
    }
  auto &Allocation = *cast<CallBase>(Temp.Object);
  Constant *Nothing = placeholder(*Allocation.getModule());
  for (Instruction *Free : Temp.Frees) {
    Value *Freed = getFreedOperand(cast<CallBase>(Free), &TLI);
    skipIf(isa<Constant>(Skip) && soleObject(Freed, TLI)
               ? Skip
               : IRBuilder<>(Free).CreateICmpEQ(Freed, Nothing),
           *Free);
  }
  if (Allocation.getType()->isPointerTy())
    return skipIf(Skip, Allocation, Nothing);
  // posix_memalign, which may leave its variable alone when it fails.
  IRBuilder<> Builder(&Allocation);
  Value *Variable = Allocation.getArgOperand(0);
  Value *Old = Builder.CreateLoad(Nothing->getType(), Variable);
  Builder.CreateStore(Builder.CreateSelect(Skip, Nothing, Old), Variable);
  return skipIf(Skip, Allocation, Constant::getNullValue(Allocation.getType()));
}
