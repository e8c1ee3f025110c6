//===- Decision.cpp - Choosing between plans and the written code ---------===//

#include "chainfold/Matmul/Write/FunctionRewriter.h"
#include "chainfold/Matmul/Write/SizeTests.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

Value *FunctionRewriter::choose(const Rewrite &Of, TestWriter &Tests) {
  Value *Choice = Builder.getInt32(1);
  if (Of.Plans.size() == 1 && !Of.CostToBeat)
    return Choice;
  Value *Least = Tests.estimate(Of.Plans.front().Cost);
  for (auto [Position, Each] : drop_begin(enumerate(Of.Plans))) {
    Value *Cost = Tests.estimate(Each.Cost),
          *IsCheaper = Builder.CreateICmpSLT(Cost, Least);
    Choice =
        Builder.CreateSelect(IsCheaper, Builder.getInt32(Position + 1), Choice);
    Least = Builder.CreateSelect(IsCheaper, Cost, Least);
  }
  if (Of.CostToBeat) {
    Value *Written = Tests.estimate(*Of.CostToBeat);
    Tests.require(Builder.CreateICmpSLT(
        Least, Builder.CreateSub(Written, Builder.CreateAShr(Written, 4))));
  }
  return Choice;
}

/// Gives up unless there is room for the workspace of the chosen plan.
void FunctionRewriter::allocate(Progress &Chain, Value *Choice,
                                TestWriter &Tests) {
  const Rewrite &Of = Chain.Of;
  Value *Bytes = Tests.exact(Of.Plans.front().PooledBytes);
  for (auto [Position, Each] : drop_begin(enumerate(Of.Plans))) {
    Value *Own = Tests.exact(Each.PooledBytes);
    Bytes = Builder.CreateSelect(
        Builder.CreateICmpEQ(Choice, Builder.getInt32(Position + 1)), Own,
        Bytes);
  }
  Value *Fits = Builder.CreateICmpULE(Bytes, Builder.getInt64(Of.StackBytes));
  if (Of.Spare.Pointer)
    Fits = Builder.CreateOr(
        Fits, Builder.CreateICmpSLE(Bytes, Tests.exact(Of.Spare.Bytes)));
  if (!Of.HeapMargin)
    return Tests.require(Fits);
  IntegerType *Size = Builder.getIntNTy(TLI.getSizeTSize(*F.getParent()));
  Value *IsAllowed = Builder.CreateIsNotNeg(Tests.estimate(*Of.HeapMargin));
  IsAllowed = Builder.CreateAnd(
      IsAllowed,
      Builder.CreateICmpULE(Bytes, Builder.getInt64(Size->getBitMask() / 2)));
  Tests.require(Builder.CreateOr(Fits, IsAllowed));
  Tests.branch();
  Instruction *Next = &*Builder.GetInsertPoint();
  Chain.Heap = addVariable(Builder.getPtrTy(), "chain.heap", Chain.Begin);
  Builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(Builder.CreateNot(Fits), Next, false));
  Builder.CreateStore(emitMalloc(Builder.CreateTrunc(Bytes, Size), Builder,
                                 F.getDataLayout(), &TLI),
                      Chain.Heap);
  Builder.SetInsertPoint(Next);
  Tests.require(
      Builder.CreateOr(Fits, Builder.CreateIsNotNull(Builder.CreateLoad(
                                 Builder.getPtrTy(), Chain.Heap))));
  F.setMemoryEffects(F.getMemoryEffects() |
                     MemoryEffects::inaccessibleMemOnly());
  F.removeFnAttr(Attribute::NoFree);
}

/// The cheapest ways out come first: tiny sizes, then no gain, then the tests.
void FunctionRewriter::decide(Progress &Chain) {
  const Rewrite &Of = Chain.Of;
  BasicBlock *Before = Chain.Point->getParent(),
             *Done = Before->splitBasicBlock(Chain.Point, "chain.decided");
  AllocaInst *Chosen =
      addVariable(Builder.getInt32Ty(), "chain.choice", nullptr);
  Before->getTerminator()->setDebugLoc(Of.Of.Steps.back()->At->getDebugLoc());
  Builder.SetInsertPoint(Before->getTerminator());
  Chain.Begin = Builder.CreateStore(Builder.getInt32(0), Chosen);
  TestWriter Tests(Builder, Done, Symbols, Kernels);
  if (Chain.HasRun) {
    Tests.require(Builder.CreateLoad(Builder.getInt1Ty(), Chain.HasRun));
    Builder.CreateStore(Builder.getTrue(), Chain.HasRun);
  }
  Tests.write(Of.Sizes);
  // The margin with the most sizes is that of the work, and decides alone.
  auto Margins = to_vector<4>(Of.Pays.NotNegative);
  stable_sort(Margins, [](const Polynomial &A, const Polynomial &B) {
    return std::pair(A.atoms().size(), -A.constantTerm()) >
           std::pair(B.atoms().size(), -B.constantTerm());
  });
  for (const Polynomial &Margin : Margins) {
    Tests.require(Builder.CreateIsNotNeg(Tests.estimate(Margin)));
    // A library is replaced where sizes are small.
    if (&Margin != Margins.begin() || Of.NotTiny ||
        Of.Of.Steps.back()->Does.From != Origin::Loops)
      continue;
    BasicBlock *Tested = Builder.GetInsertBlock();
    Tests.branch();
    if (Builder.GetInsertBlock() != Tested)
      favourTinySizes(*Builder.GetInsertBlock());
  }
  Tests.branch();
  // A lone step's written code serves old CPUs, where it stays fast anyway.
  if (Of.KeepsWritten && Of.Of.Linked.Statements.empty() && !Of.Of.Over)
    if (Value *IsNew = Kernels.writeCpuTest(Of.Plans[0].Whole, Builder)) {
      Tests.require(IsNew);
      Chain.IsCpuTested = true;
    }
  Value *Choice = choose(Of, Tests);
  Tests.branch();
  Tests.write(Of.Tests);
  allocate(Chain, Choice, Tests);
  Tests.branch();
  Builder.CreateStore(Choice, Chosen);
  for (AtomId Atom : Of.Carried) {
    Value *Early = Tests.early(Symbols.valueOf(Atom));
    Chain.Carried.push_back(
        addVariable(Early->getType(), "chain.early", Chain.Begin));
    Builder.CreateStore(Early, Chain.Carried.back());
  }
  Builder.SetInsertPoint(Chain.Point);
  Chain.Start = Builder.CreateLoad(Builder.getInt32Ty(), Chosen);
  Chain.Choice = Done->getSinglePredecessor() ? Choice : Chain.Start;
  Chain.Replaces = Builder.CreateIsNotNull(Chain.Choice);
}

void FunctionRewriter::sendTinyAside(const Rewrite &Of) {
  const BoundStep &Step = *Of.Of.Steps.front();
  Builder.SetInsertPoint(Step.At);
  Value *IsLarge = Builder.CreateIsNotNeg(
      TestWriter(Builder, nullptr, Symbols, Kernels).estimate(*Of.NotTiny));
  BasicBlock *Large = Skips.skipIf(IsLarge, *Step.At, resultOf(Step)),
             *Before = Large->getSinglePredecessor();
  auto *Test = cast<BranchInst>(Before->getTerminator());
  Test->swapSuccessors();
  BasicBlock *Tiny = SplitEdge(Before, Test->getSuccessor(1));
  auto *Copy = cast<CallInst>(Step.At->clone());
  Copy->insertInto(Tiny, Tiny->getTerminator()->getIterator());
  Copy->removeFnAttr(FallbackAttribute);
  for (StringRef Mark : {OrderedCallAttribute, TinyAttribute})
    Copy->addFnAttr(Attribute::get(F.getContext(), Mark));
  if (resultOf(Step))
    Skips.latestResult()->setIncomingValueForBlock(Tiny, Copy);
  favourTinySizes(*Large);
}
