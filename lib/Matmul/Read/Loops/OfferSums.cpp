//===- OfferSums.cpp - Sums before their epilogue -------------------------===//
//
// The sums may come first only where their conditions hold, which is tested
// when they get a kernel. So their call is an offer. As written it does nothing
// and returns 0, and the whole nest runs. What replaces it returns 1, and then
// only the epilogue is left.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Read/Loops/Preamble.h"
#include "chainfold/Support/Environment.h"
#include "chainfold/Support/LoopVersions.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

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

/// Lets what follows \p Nest use the values of whichever version ran.
static void joinResults(const Loop &Nest, const LoopCopy &Copy) {
  for (BasicBlock *Block : Nest.blocks()) {
    for (Instruction &I : *Block) {
      SmallVector<Use *> Later;
      for (Use &U : I.uses()) {
        auto *Phi = dyn_cast<PHINode>(U.getUser());
        if (!Nest.contains(Phi ? Phi->getIncomingBlock(U)
                               : cast<Instruction>(U.getUser())->getParent()))
          Later.push_back(&U);
      }
      if (Later.empty())
        continue;
      SSAUpdater Either;
      Either.Initialize(I.getType(), I.getName());
      Either.AddAvailableValue(Block, &I);
      Either.AddAvailableValue(Copy.of(Block), Copy.of(&I));
      for (Use *U : Later)
        Either.RewriteUse(*U);
    }
  }
}

/// Leaves the nest only its epilogue.
static void skipSums(const NestRegion &Region) {
  const Epilogue &Later = *Region.epilogue();
  auto &Test = cast<BranchInst>(*Later.Summing->getHeader()->getTerminator());
  IRBuilder<> Builder(Later.Entry, Later.Entry->getFirstInsertionPt());
  Test.setCondition(Builder.getInt1(Test.getSuccessor(0) == Later.Entry));
  if (Later.Sum) {
    FoldSingleEntryPHINodes(Later.Entry);
    Value *Waiting = Builder.CreateAlignedLoad(
        Later.Sum->getType(),
        recompute(Later.Store->getPointerOperand(), Region, Builder),
        Later.Store->getAlign());
    Later.Sum->replaceUsesWithIf(Waiting, [&](Use &U) {
      return Region.isInEpilogue(*cast<Instruction>(U.getUser()));
    });
  }
  // The nest's own variables keep their stores, since a branch may test them.
  for (BasicBlock *Block : Region.blocks())
    for (Instruction &I : make_early_inc_range(*Block))
      if (isa<StoreInst, MemIntrinsic>(I) && !Region.isInEpilogue(I) &&
          !Region.isPrivate(getUnderlyingObject(I.getOperand(isa<StoreInst>(I)),
                                                /*MaxLookup=*/0)))
        I.eraseFromParent();
}

void chainfold::offerSums(const NestRegion &Region, NestReading Reading,
                          const CodeExtractorAnalysisCache &Cache,
                          AttributeSet Attributes) {
  Function &F = *Region.root().getHeader()->getParent();
  Preamble Before(Region);
  SmallVector<Value *> Symbols = Before.emitSymbols(Reading.Symbols);
  Value *Work =
      Before.emit(workOf(Reading.Does.Versions.front().Does), Symbols);

  // The copy is the nest as written.
  LoopVersions Versions(Region.root());
  IRBuilder<> &Builder = Versions.Builder;
  BasicBlock *Whole = Versions.addBlock("nest.whole");
  Versions.require(Builder.CreateICmpSGE(Builder.CreateFreeze(Work),
                                         Builder.getInt64(MinCheckedWork)),
                   Whole, "offer");
  CallInst *Plain = Builder.CreateCall(&createRefusal(F, Attributes));
  Builder.CreateCondBr(Builder.CreateIsNull(Plain), Whole, Versions.Fallback);
  Builder.SetInsertPoint(Whole);
  joinResults(Region.root(), LoopCopy(Versions, ".whole"));
  skipSums(Region);

  Reading.Does.Result = 1;
  CallBase *Offer = describeCall(*Plain, Reading.Does, Symbols);
  // The description's pointers are the only ones that it gets.
  Offer->setAttributes({});
  BasicBlock *Alone = Offer->getParent();
  Alone->splitBasicBlock(Offer->getNextNode());
  // In a function of its own, no other step can count on what it describes.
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
