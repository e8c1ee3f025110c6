//===- Rewrite.cpp - Carrying out rewrites --------------------------------===//
//
// The written steps stay where they are, as the fallback:
//
//   Choice = decide();
//   if (!Choice) T = malloc(...);
//   if (!Choice) gemm(A, B, T);
//   switch (Choice) {
//   case 0: gemm(T, C, D); break;
//   case 1: gemm(B, C, Workspace); gemm(A, Workspace, D); free(Heap);
//   }
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Write/Cleanups.h"
#include "chainfold/Matmul/Write/FunctionRewriter.h"
#include "chainfold/Matmul/Write/PlanWriter.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;
using namespace chainfold;

/// Splitting the entry block would otherwise make later variables dynamic.
static void gatherFrameVariables(Function &F) {
  BasicBlock &Entry = F.getEntryBlock();
  auto Position = Entry.begin();
  for (Instruction &I : make_early_inc_range(Entry)) {
    auto *Variable = dyn_cast<AllocaInst>(&I);
    if (!Variable || !Variable->isStaticAlloca())
      continue;
    if (&I == &*Position)
      ++Position;
    else
      I.moveBefore(Entry, Position);
  }
}

/// Gives each of \p Points a block of its own, from the last on. Splitting a
/// long block from its start would move its end again each time.
static void separate(Function &F,
                     const SmallPtrSetImpl<Instruction *> &Points) {
  for (BasicBlock *Block : to_vector(make_pointer_range(F))) {
    auto Own = to_vector(
        make_filter_range(make_pointer_range(*Block),
                          [&](Instruction *I) { return Points.contains(I); }));
    for (; Own.size() > 1; Own.pop_back())
      Block->splitBasicBlock(Own.back());
  }
}

/// It is zero at the entry and after \p Reset, and ends in a register.
AllocaInst *FunctionRewriter::addVariable(Type *Ty, const Twine &Name,
                                          Instruction *Reset) {
  AllocaInst *Variable =
      IRBuilder<>(&F.front().front()).CreateAlloca(Ty, nullptr, Name);
  for (Instruction *After : {cast<Instruction>(Variable), Reset})
    if (After)
      IRBuilder<>(After->getNextNode())
          .CreateStore(Constant::getNullValue(Ty), Variable);
  return Variables.emplace_back(Variable);
}

/// Unlike mem2reg, this visits only the blocks between the stores and the
/// loads.
static void promote(AllocaInst *Variable) {
  auto Accesses = to_vector(map_range(
      Variable->users(), [](User *U) { return cast<Instruction>(U); }));
  SSAUpdater Updater;
  LoadAndStorePromoter(Accesses, Updater, Variable->getName()).run(Accesses);
  Variable->eraseFromParent();
}

/// Returns the state of the stack to go back to, if it takes any.
Value *FunctionRewriter::bindWorkspace(const Progress &Chain,
                                       const PlacedPlan &Chosen,
                                       Emitter &Emit) {
  for (auto [Buffer, Pointer] : Chosen.InAreas)
    Emit.bind(Buffer, Pointer);
  if (Chosen.Pooled.empty())
    return nullptr;
  const Rewrite &Of = Chain.Of;
  Value *Bytes = Emit.polynomial(Chosen.PooledBytes),
        *Memory = Of.Spare.Pointer, *Saved = nullptr;
  if (Chain.Heap) {
    Value *Heap = Builder.CreateLoad(Builder.getPtrTy(), Chain.Heap);
    Memory =
        Memory ? Builder.CreateSelect(Builder.CreateIsNull(Heap), Memory, Heap)
               : Heap;
  }
  if (Chosen.PooledBytes.asConstant().value_or(0) <= Of.StackBytes) {
    Value *IsOnStack =
        Builder.CreateICmpULE(Bytes, Builder.getInt64(Of.StackBytes));
    Saved = Builder.CreateStackSave();
    Value *Stack = Builder.CreateAlloca(
        Builder.getInt8Ty(),
        Builder.CreateSelect(IsOnStack, Bytes, Builder.getInt64(0)),
        "chain.stack");
    Memory = Memory ? Builder.CreateSelect(IsOnStack, Stack, Memory) : Stack;
  }
  for (const Scratch &Own : Chosen.Pooled) {
    Value *Address = Builder.CreatePtrToInt(Memory, Builder.getInt64Ty());
    Memory = Builder.CreatePtrAdd(
        Memory,
        Builder.CreateAnd(Builder.CreateNeg(Address), WorkspaceAlignment - 1));
    Emit.bind(Own.Buffer, Memory);
    Memory = Builder.CreatePtrAdd(Memory, Emit.polynomial(Own.Bytes));
  }
  return Saved;
}

void FunctionRewriter::write(const Progress &Chain, const PlacedPlan &Chosen) {
  Emitter Emit(Builder, {});
  auto Bind = [&](AtomId Atom) {
    if (!isIndex(Atom) && !isTensor(Atom))
      Emit.bind(Atom, Symbols.valueOf(Atom));
  };
  for (const Statement &S : concat<const Statement>(Chosen.Whole.Statements,
                                                    Chosen.Sliced.Statements)) {
    forEachAtom(S, Bind);
    forEachAtom(Statement{Chosen.Slices, {0, Chosen.PooledBytes, {}}, S.Value},
                Bind);
  }
  for (auto [Atom, Variable] : zip(Chain.Of.Carried, Chain.Carried))
    Emit.bind(Atom, Builder.CreateLoad(Variable->getAllocatedType(), Variable));
  if (Chain.Of.Sparse)
    return writeUnrolled(*Chain.Of.Sparse, Emit);
  Value *Saved = bindWorkspace(Chain, Chosen, Emit);
  Kernels.setCpuTested(Chain.IsCpuTested);
  SmallVector<CallInst *> Throwing =
      writePlan(Chosen, Symbols, Chain.Of.Calls, Kernels, Emit);
  Kernels.setCpuTested(false);
  if (Saved)
    Builder.CreateStackRestore(Saved);
  auto *Model = dyn_cast<InvokeInst>(Chain.Of.Of.Steps.back()->At);
  for (CallInst *Call :
       ArrayRef(Throwing).take_front(Model ? Throwing.size() : 0)) {
    BasicBlock *From = Call->getParent(), *Pad = Model->getUnwindDest();
    changeToInvokeAndSplitBasicBlock(Call, Pad);
    for (PHINode &Phi : Pad->phis())
      Phi.addIncoming(Phi.getIncomingValueForBlock(Model->getParent()), From);
  }
}

/// What a step gives where it does not run.
Value *FunctionRewriter::resultOf(const BoundStep &Step) {
  Type *Ty = Step.At->getType();
  if (Step.At->use_empty())
    return nullptr;
  return Ty->isIntegerTy()
             ? ConstantInt::getSigned(
                   Ty, SignExtend64(Step.Does.Result,
                                    std::min(Ty->getIntegerBitWidth(), 64U)))
             : Constant::getNullValue(Ty);
}

/// Returns the block that chooses among them. They all go on to \p After.
BasicBlock *FunctionRewriter::writePlans(Progress &Chain, BasicBlock *After) {
  auto AddBlock = [&](const Twine &Name) {
    return BasicBlock::Create(F.getContext(), Name, &F, After);
  };
  auto Leave = [&](BasicBlock *From, BasicBlock *To) {
    Instruction *End = BranchInst::Create(To, From);
    End->setDebugLoc(Chain.Of.Of.Steps.back()->At->getDebugLoc());
    return End;
  };
  BasicBlock *Start = AddBlock("chain.reordered"),
             *Finish = AddBlock("chain.done");
  Chain.Finish = Leave(Finish, After);
  SwitchInst *Switch = nullptr;
  for (auto [Position, Each] : enumerate(Chain.Of.Plans)) {
    BasicBlock *Block = AddBlock("chain.plan");
    if (Switch)
      Switch->addCase(Builder.getInt32(Position + 1), Block);
    else
      Switch = SwitchInst::Create(Chain.Choice, Block, 0, Start);
    Builder.SetInsertPoint(Leave(Block, Finish));
    write(Chain, Each);
  }
  return Start;
}

/// Gives the chain a block of its own on the way into its loop.
void FunctionRewriter::enterLoop(Progress &Chain) {
  const auto &[Entry, Header, Exit, RunsOnce, Results] = *Chain.Of.Of.Over;
  BasicBlock *&Latest = Entries.try_emplace(Header, Entry).first->second;
  Latest = SplitBlockPredecessors(Header, Latest, ".entry");
  if (!RunsOnce) {
    Chain.Point = Latest->getTerminator();
    return;
  }
  Chain.HasRun = addVariable(Builder.getInt1Ty(), "chain.ran", nullptr);
  IRBuilder<>(Latest->getTerminator())
      .CreateStore(Builder.getFalse(), Chain.HasRun);
}

void FunctionRewriter::replaceLoop(Progress &Chain) {
  BasicBlock *Before = Chain.Point->getParent(), *Exit = Chain.Of.Of.Over->Exit;
  BasicBlock *Written = Before->splitBasicBlock(Chain.Point, "chain.written");
  Chain.Fallback.insert(Written);
  ReplaceInstWithInst(
      Before->getTerminator(),
      BranchInst::Create(writePlans(Chain, Exit), Written, Chain.Replaces));
  for (auto [Phi, Left] : zip(Exit->phis(), Chain.Of.Of.Over->Results))
    Phi.addIncoming(Left, Chain.Finish->getParent());
}

void FunctionRewriter::replaceLast(Progress &Chain) {
  const BoundStep &Last = *Chain.Of.Of.Steps.back();
  BasicBlock *Own = Skips.skipIf(Chain.Replaces, *Last.At, resultOf(Last));
  Chain.Fallback.insert(Own);
  BasicBlock *Before = Own->getSinglePredecessor(),
             *After = Before->getTerminator()->getSuccessor(0);
  Before->getTerminator()->setSuccessor(0, writePlans(Chain, After));
  BasicBlock *Finish = Chain.Finish->getParent();
  After->replacePhiUsesWith(Before, Finish);
  if (Last.At->getType()->isFloatingPointTy() && !Last.At->use_empty())
    Skips.latestResult()->setIncomingValueForBlock(
        Finish,
        IRBuilder<>(Chain.Finish)
            .CreateLoad(
                Last.At->getType(),
                Symbols.valueOf(
                    Last.first().Does.Statements.back().Output.Buffer)));
}

void FunctionRewriter::skipOthers(Progress &Chain) {
  SmallPtrSet<Instruction *, 8> Skipped = {&Chain.Of.Of.last()};
  auto Skip = [&](Instruction &I, Value *Instead) {
    if (Skipped.insert(&I).second)
      Chain.Fallback.insert(Skips.skipIf(Chain.Replaces, I, Instead));
  };
  for (const BoundStep *Step : Chain.Of.Of.Steps) {
    if (!isHeapAllocation(Step->At, TLI))
      Skip(*Step->At, resultOf(*Step));
    if (auto *Call = dyn_cast<CallBase>(Step->At); Call && !Step->IsPlain) {
      Call->addFnAttr(Attribute::get(F.getContext(), OrderedCallAttribute));
      Call->removeFnAttr(FallbackAttribute);
      if (Chain.Of.KeepsOnlyTiny)
        Call->addFnAttr(Attribute::get(F.getContext(), TinyAttribute));
      if (!Chain.Of.KeepsWritten)
        Call->addFnAttr(Attribute::get(F.getContext(), FallbackAttribute));
    }
  }
  for (auto [Temp, IsUnallocated] : Chain.Of.Unneeded) {
    for (Instruction *Fill : Temp->Fills)
      Skip(*Fill, nullptr);
    if (IsUnallocated)
      Chain.Fallback.insert(Skips.skipAllocation(Chain.Replaces, *Temp, TLI));
  }
}

HeldFree FunctionRewriter::holdBack(CallInst &Free, const Progress &Chain) {
  HeldFree Held{&Free, {}};
  Builder.SetInsertPoint(&Free);
  for (Value *Argument : Free.args()) {
    Held.Arguments.push_back(
        addVariable(Argument->getType(), "chain.held", Chain.Begin));
    Builder.CreateStore(
        Builder.CreateSelect(Chain.Replaces, Argument,
                             Constant::getNullValue(Argument->getType())),
        Held.Arguments.back());
  }
  Skips.skipIf(Chain.Replaces, Free);
  return Held;
}

void FunctionRewriter::release(const Progress &Chain, Instruction *Before) {
  auto Take = [&](AllocaInst *Variable) {
    Value *Held = Builder.CreateLoad(Variable->getAllocatedType(), Variable);
    Builder.CreateStore(Constant::getNullValue(Held->getType()), Variable);
    return Held;
  };
  for (const auto &[Model, Arguments] : Chain.Held) {
    Builder.SetInsertPoint(Before);
    auto *Free = cast<CallInst>(Model->clone());
    for (auto [Argument, Variable] : zip(Free->args(), Arguments))
      Argument = Take(Variable);
    Value *IsIdle = Builder.CreateIsNull(Free->getArgOperand(0));
    Free->dropUnknownNonDebugMetadata();
    Skips.skipIf(IsIdle, *Builder.Insert(Free));
  }
  if (!Chain.Heap)
    return;
  Builder.SetInsertPoint(Before);
  FunctionCallee Free =
      getOrInsertLibFunc(F.getParent(), TLI, LibFunc_free, Builder.getVoidTy(),
                         Builder.getPtrTy());
  inferNonMandatoryLibFuncAttrs(F.getParent(), TLI.getName(LibFunc_free), TLI);
  Value *Memory = Take(Chain.Heap), *IsIdle = Builder.CreateIsNull(Memory);
  CallInst *Call = Builder.CreateCall(Free, Memory);
  Call->setDoesNotThrow();
  Skips.skipIf(IsIdle, *Call);
}

/// The step that is another rewrite's fallback is decided inside that one's
/// skip.
void FunctionRewriter::run(ArrayRef<Rewrite> Rewrites) {
  gatherFrameVariables(F);
  SmallVector<Progress, 2> Chains;
  for (const Rewrite &Each : Rewrites)
    Chains.push_back({Each, Each.Point});
  for (Progress &Chain : Chains)
    if (Chain.Of.Of.Over)
      enterLoop(Chain);
  SmallPtrSet<Instruction *, 8> Points;
  for (const Progress &Chain : Chains)
    Points.insert(Chain.Point);
  separate(F, Points);
  auto IsEarly = [](const Progress &Chain) {
    return Chain.Point != Chain.Of.Of.Steps.back()->At;
  };
  for (Progress &Chain : make_filter_range(Chains, IsEarly)) {
    decide(Chain);
    if (Chain.Of.Of.replacesLoop())
      replaceLoop(Chain);
  }
  for (Progress &Chain : Chains) {
    if (Chain.Of.Of.replacesLoop())
      continue;
    if (Chain.Of.NotTiny)
      sendTinyAside(Chain.Of);
    if (!IsEarly(Chain))
      decide(Chain);
    replaceLast(Chain);
    skipOthers(Chain);
  }
  SmallSetVector<Instruction *, 4> LifetimeEnds;
  for (Progress &Chain : Chains)
    for (Instruction *I : Chain.Of.Of.Releases)
      if (I->isLifetimeStartOrEnd())
        LifetimeEnds.insert(I);
      else
        Chain.Held.push_back(holdBack(*cast<CallInst>(I), Chain));
  for (Instruction *End : LifetimeEnds)
    End->eraseFromParent();
  Skips.finish();
  for (const Progress &Chain : Chains)
    if (Chain.Heap || !Chain.Held.empty())
      cleanUpOnEveryPath(*Chain.Start, *Chain.Finish, Chain.Fallback,
                         [&](Instruction *Before) { release(Chain, Before); });
  removeUnreachableBlocks(F);
  for_each(Variables, promote);
}

void chainfold::carryOut(ArrayRef<Rewrite> Rewrites, Surroundings &Around,
                         KernelWriter &Kernels) {
  FunctionRewriter(Around, Kernels).run(Rewrites);
}
