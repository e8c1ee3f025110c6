//===- SkipTemporaries.cpp - Leaving out old work -------------------------===//
//
// An allocation that is skipped gives a placeholder address. That passes the
// program's null checks, and the frees are taught to ignore it, so no control
// flow has to be understood or copied.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/SkipTemporaries.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

SmallVector<const Temporary *>
chainfold::findUnneeded(ArrayRef<const ChainPlan *> Plans,
                        const TargetLibraryInfo &TLI,
                        function_ref<bool(const Temporary &)> CanSkip) {
  SmallPtrSet<Value *, 8> Operands;
  SmallPtrSet<Instruction *, 8> Skipped;
  SmallSetVector<const Temporary *, 4> Temporaries;
  for (const ChainPlan *Plan : Plans) {
    for (const MatrixOperand &Factor : Plan->Factors)
      Operands.insert(soleObject(Factor.Base, TLI));
    Operands.insert(soleObject(Plan->last().Result.Base, TLI));
    if (Value *Addend = Plan->last().Addend.Base)
      Operands.insert(soleObject(Addend, TLI));
    if (Plan->Sum)
      Operands.insert(soleObject(Plan->Sum->addend().Base, TLI));
    for (const MemoryStep *Step : Plan->Steps) {
      Skipped.insert(Step->Call);
      // A handle may share its object with the temporary.
      for (Value *Other : Step->Others)
        if (Other->getType()->isPointerTy())
          Operands.insert(soleObject(Other, TLI));
    }
    for (const Scaling &Scales : Plan->Scalings)
      Skipped.insert(Scales.Read);
    Skipped.insert(Plan->IdleReaders.begin(), Plan->IdleReaders.end());
    Temporaries.set_union(Plan->Temporaries);
  }
  // A copy that no longer fills one temporary no longer reads the one before.
  SmallVector<const Temporary *> Unneeded;
  for (const Temporary *Temp : reverse(Temporaries))
    if (!Operands.contains(Temp->Object) &&
        set_is_subset(Temp->Accesses, Skipped) && CanSkip(*Temp)) {
      Unneeded.push_back(Temp);
      Skipped.insert(Temp->Fills.begin(), Temp->Fills.end());
    }
  return Unneeded;
}

Instruction *chainfold::costlyAllocation(const Temporary &Temp) {
  auto *Variable = dyn_cast<AllocaInst>(Temp.Object);
  return Temp.MustExist || (Variable && Variable->isStaticAlloca())
             ? nullptr
             : dyn_cast<Instruction>(Temp.Object);
}

bool chainfold::followsDecision(const Temporary &Temp, const ChainPlan &Plan,
                                const DominatorTree &DT) {
  Instruction *Point = Plan.DecisionPoint, *Last = Plan.last().Call;
  auto Follows = [&](Instruction *I) {
    return DT.findNearestCommonDominator(Point, I) == Point;
  };
  if (!all_of(Temp.Fills, Follows))
    return false;
  if (Temp.Birth && Follows(Temp.Birth))
    return true;
  // Else a later run of the fallback might read what this run did not fill.
  return (Temp.Birth && !canReach(Point, Point, Temp.Birth)) ||
         all_of(Temp.Fills,
                [&](Instruction *Fill) { return DT.dominates(Fill, Last); });
}

BasicBlock *chainfold::skipIf(Value *Skip, Instruction &I, Value *Instead) {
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
    I.replaceAllUsesWith(Result);
    Result->addIncoming(&I, Own);
    Result->addIncoming(Instead, Before);
  }
  return Own;
}

void chainfold::skipScaling(const Scaling &Scales, Value *Skip) {
  if (!Scales.Loop) {
    skipIf(Skip, *Scales.Write);
    return;
  }
  auto [Header, Latch] = *Scales.Loop;
  BasicBlock *Last = Latch->getParent();
  BasicBlock *Exit = Latch->getSuccessor(Latch->getSuccessor(0) == Header);
  auto Outside = to_vector(make_filter_range(
      predecessors(Header), [&](BasicBlock *Block) { return Block != Last; }));
  BasicBlock *Entry = SplitBlockPredecessors(Header, Outside, ".written");
  ReplaceInstWithInst(Entry->getTerminator(),
                      BranchInst::Create(Exit, Header, Skip));
  for (PHINode &Phi : Exit->phis())
    Phi.addIncoming(Phi.getIncomingValueForBlock(Last), Entry);
}

static Constant *placeholder(Module &M) {
  constexpr StringLiteral Name = "chainfold.unallocated";
  if (GlobalVariable *Known = M.getNamedGlobal(Name))
    return Known;
  Type *Byte = Type::getInt8Ty(M.getContext());
  auto *Variable = new GlobalVariable(
      M, Byte, /*isConstant=*/false, GlobalValue::PrivateLinkage,
      ConstantInt::get(Byte, 0), Name, nullptr, GlobalValue::NotThreadLocal, 0);
  Variable->setAlignment(Align(WorkspaceAlignment));
  return Variable;
}

static void skipHeapAllocation(const Temporary &Temp, Value *Skip,
                               SmallPtrSetImpl<BasicBlock *> &Skipped,
                               const TargetLibraryInfo &TLI) {
  auto &Allocation = *cast<CallBase>(Temp.Object);
  Constant *Nothing = placeholder(*Allocation.getModule());
  for (Instruction *Free : Temp.Frees) {
    Value *Freed = getFreedOperand(cast<CallBase>(Free), &TLI);
    skipIf(isa<Constant>(Skip) && soleObject(Freed, TLI)
               ? Skip
               : IRBuilder<>(Free).CreateICmpEQ(Freed, Nothing),
           *Free);
  }
  if (Allocation.getType()->isPointerTy()) {
    Skipped.insert(skipIf(Skip, Allocation, Nothing));
    return;
  }
  // posix_memalign, which may leave its variable alone when it fails.
  IRBuilder<> Builder(&Allocation);
  Value *Variable = Allocation.getArgOperand(0);
  Value *Old = Builder.CreateLoad(Nothing->getType(), Variable);
  Builder.CreateStore(Builder.CreateSelect(Skip, Nothing, Old), Variable);
  Skipped.insert(
      skipIf(Skip, Allocation, Constant::getNullValue(Allocation.getType())));
}

void chainfold::skipTemporary(const Temporary &Temp, bool Allocation,
                              Value *Skip,
                              SmallPtrSetImpl<BasicBlock *> &Skipped,
                              const TargetLibraryInfo &TLI) {
  for (Instruction *Fill : Temp.Fills)
    skipIf(Skip, *Fill);
  if (!Allocation)
    return;
  // What was known of the object's size and alignment no longer holds.
  for (Instruction *Assumption : Temp.Assumptions)
    skipIf(ConstantInt::getTrue(Skip->getContext()), *Assumption);
  for (Value *Pointer : Temp.Pointers)
    if (auto *I = dyn_cast<Instruction>(Pointer); I && I != Temp.Object) {
      I->dropPoisonGeneratingAnnotations();
      I->dropUBImplyingAttrsAndMetadata();
    }
  auto *Array = dyn_cast<AllocaInst>(Temp.Object);
  if (!Array) {
    skipHeapAllocation(Temp, Skip, Skipped, TLI);
    return;
  }
  Value *Count = Array->getArraySize();
  Array->setOperand(0,
                    IRBuilder<>(Array).CreateSelect(
                        Skip, Constant::getNullValue(Count->getType()), Count));
}
