//===- OfferSums.cpp - Sums before their epilogue -------------------------===//
//
// The sums may come first only where their conditions hold, which is tested
// when they get a kernel. So their call is an offer. As written it does nothing
// and returns 0, and the nest does all its work. What replaces it returns 1.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Read/Loops/Preamble.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;
using namespace chainfold;

/// Returns 0, in a way from which LLVM can infer neither that nor its effects.
static Function &createRefusal(Function &Home, AttributeSet Attributes) {
  LLVMContext &Context = Home.getContext();
  Type *Number = Type::getInt32Ty(Context);
  Function *Refuses = Function::Create(
      FunctionType::get(Number, false), GlobalValue::InternalLinkage,
      Home.getName() + ".offer", Home.getParent());
  Refuses->setAttributes(AttributeList::get(Context, Attributes, {}, {}));
  Refuses->setDoesNotThrow();
  IRBuilder<> Builder(BasicBlock::Create(Context, "", Refuses));
  Builder.CreateRet(Builder.CreateCall(
      InlineAsm::get(FunctionType::get(Number, {Number}, false), "",
                     "=r,0,~{memory}", /*hasSideEffects=*/true),
      Builder.getInt32(0)));
  return *Refuses;
}

/// Computes \p V, an address, at the start of the epilogue.
static Value *recompute(Value *V, const NestRegion &Region,
                        IRBuilderBase &Builder) {
  auto *I = dyn_cast<Instruction>(V);
  if (!I || !Region.isInEpilogue(*I))
    return V;
  Instruction *Copy = I->clone();
  for (Use &Operand : Copy->operands())
    Operand = recompute(Operand, Region, Builder);
  return Builder.Insert(Copy);
}

/// Leaves the nest only its epilogue where \p IsDone holds.
static void skipSums(const NestRegion &Region, Value *IsDone) {
  const Epilogue &Later = *Region.epilogue();
  BasicBlock *Header = Later.Summing->getHeader();
  SmallVector<Instruction *> Stores;
  for (BasicBlock *Block : Region.blocks())
    for (Instruction &I : *Block)
      if (isa<StoreInst, MemIntrinsic>(I) && !Region.isInEpilogue(I) &&
          (Block == Header || !Later.Summing->contains(Block)))
        Stores.push_back(&I);

  auto &Test = cast<BranchInst>(*Header->getTerminator());
  IRBuilder<> Builder(&Test);
  Test.setCondition(Builder.CreateSelect(
      IsDone, Builder.getInt1(Test.getSuccessor(0) == Later.Entry),
      Test.getCondition()));
  if (Later.Sum) {
    auto *Fetch = BasicBlock::Create(Builder.getContext(), "sum.fetch",
                                     Header->getParent(), Later.Entry),
         *Choose = BasicBlock::Create(Builder.getContext(), "sum.end",
                                      Header->getParent(), Fetch);
    FoldSingleEntryPHINodes(Later.Entry);
    Builder.SetInsertPoint(Choose);
    Builder.CreateCondBr(IsDone, Fetch, Later.Entry);
    Builder.SetInsertPoint(Fetch);
    Value *Waiting = Builder.CreateAlignedLoad(
        Later.Sum->getType(),
        recompute(Later.Store->getPointerOperand(), Region, Builder),
        Later.Store->getAlign());
    Builder.CreateBr(Later.Entry);
    Test.replaceSuccessorWith(Later.Entry, Choose);
    PHINode *Total =
        PHINode::Create(Waiting->getType(), 2, "sum", Later.Entry->begin());
    Later.Sum->replaceUsesWithIf(Total, [&](Use &U) {
      return Region.isInEpilogue(*cast<Instruction>(U.getUser()));
    });
    Total->addIncoming(Later.Sum, Choose);
    Total->addIncoming(Waiting, Fetch);
  }
  for (Instruction *Store : Stores) {
    BasicBlock *Else =
        SplitBlockAndInsertIfElse(IsDone, Store, false)->getParent();
    Store->moveBefore(*Else, Else->begin());
  }
}

void chainfold::offerSums(const NestRegion &Region, NestReading Reading,
                          const CodeExtractorAnalysisCache &Cache,
                          AttributeSet Attributes) {
  Function &F = *Region.root().getHeader()->getParent();
  Preamble Before(Region);
  SmallVector<Value *> Symbols = Before.emitSymbols(Reading.Symbols);
  Reading.Does.Result = 1;
  CallBase *Offer =
      describeCall(*Before.Builder.CreateCall(&createRefusal(F, Attributes)),
                   Reading.Does, Symbols);
  // The description's pointers are the only ones that it gets.
  Offer->setAttributes({});
  skipSums(Region, Before.Builder.CreateIsNotNull(Offer));

  // In a function of its own, no other step can count on what it describes.
  BasicBlock *Alone = Offer->getParent()->splitBasicBlock(Offer, "offer");
  Alone->splitBasicBlock(Offer->getNextNode());
  Function &Apart =
      *CodeExtractor({Alone}, /*DT=*/nullptr, /*AggregateArgs=*/false,
                     /*BFI=*/nullptr, /*BPI=*/nullptr, /*AC=*/nullptr,
                     /*AllowVarArgs=*/false, /*AllowAlloca=*/false,
                     /*AllocationBlock=*/nullptr, "sums")
           .extractCodeRegion(Cache);
  Apart.setAttributes(AttributeList::get(F.getContext(), Attributes, {}, {}));
  Apart.setPersonalityFn(nullptr);
  Apart.setDoesNotThrow();
  Apart.addFnAttr(Attribute::NoInline);
  if (F.hasFnAttribute(ReorderAttribute))
    Apart.addFnAttr(ReorderAttribute);
}
