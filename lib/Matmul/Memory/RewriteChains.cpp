//===- RewriteChains.cpp - Carrying out plans -----------------------------===//
//
// The written calls stay where they are, as the fallback:
//
//   Order = decide();
//   if (!Order) T = malloc(...);
//   if (!Order) gemm(A, B, T);
//   switch (Order) {
//   case 0: gemm(T, C, D); break;
//   case 1: gemm(B, C, Workspace); gemm(A, Workspace, D); free(Heap);
//   }
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/RewriteChains.h"
#include "chainfold/Matmul/Memory/Cleanups.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/SkipTemporaries.h"
#include "chainfold/Matmul/Memory/Snapshots.h"
#include "chainfold/Matmul/Write/Diagonal.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;
using namespace chainfold;

AllocaInst *chainfold::addVariable(Function &F, Type *Ty, const Twine &Name) {
  return new AllocaInst(Ty, F.getDataLayout().getAllocaAddrSpace(), Name,
                        F.getEntryBlock().begin());
}

AllocaInst *chainfold::addClearedVariable(Function &F, Type *Ty,
                                          const Twine &Name) {
  AllocaInst *Variable = addVariable(F, Ty, Name);
  IRBuilder<>(Variable->getNextNode())
      .CreateStore(Constant::getNullValue(Ty), Variable);
  return Variable;
}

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

namespace {
/// A free that waits for the new order, with a variable for each argument. The
/// first is null while there is nothing to free.
struct HeldFree {
  CallInst *Model;
  SmallVector<AllocaInst *, 2> Arguments;
};

struct ChainRewrite {
  ChainPlan &Plan;
  /// The temporaries to leave unfilled, and whether unallocated too.
  SmallVector<std::pair<const Temporary *, bool>> Unneeded;
  Decision Decided;
  /// The blocks that run only with the written order.
  SmallPtrSet<BasicBlock *, 8> Fallback;
  SmallVector<HeldFree, 0> Held;
  /// These precede and follow each of the new orders.
  Instruction *Start = nullptr, *Finish = nullptr;
  std::optional<TakenSnapshot> Copies;
  /// With those, this follows the last step in any order.
  Instruction *End = nullptr;

  explicit ChainRewrite(ChainPlan &Plan) : Plan(Plan) {}
};

class FunctionRewriter {
public:
  FunctionRewriter(ProductWriter &Writer, MemoryFacts &Facts)
      : Writer(Writer), Facts(Facts), F(Facts.F), Builder(F.getContext()) {}
  void run(MutableArrayRef<ChainPlan> Plans);

private:
  void assignUnneeded(MutableArrayRef<ChainRewrite> Chains);
  Value *workspace(const ChainRewrite &Chain);
  void writeOrder(const ChainPlan &Plan, const PlannedOrder &Order,
                  Value *Workspace);
  void resetDiagonal(const ChainRewrite &Chain);
  void writeSumTerm(const ChainRewrite &Chain);
  void replaceSteps(ChainRewrite &Chain);
  HeldFree holdBack(CallInst &Free, Value *Reorders);
  void release(const ChainRewrite &Chain, Instruction *Before);
  void release(AllocaInst *Heap, Instruction *Before);

  ProductWriter &Writer;
  MemoryFacts &Facts;
  Function &F;
  IRBuilder<> Builder;
  SmallVector<AllocaInst *> Variables;
  /// Chains use it one at a time.
  AllocaInst *Stack = nullptr;
  uint64_t StackBytes = 0;
};
} // namespace

void FunctionRewriter::assignUnneeded(MutableArrayRef<ChainRewrite> Chains) {
  SmallVector<const ChainPlan *> Untested;
  for (const ChainRewrite &Chain : Chains)
    if (!Chain.Plan.DecisionPoint)
      Untested.push_back(&Chain.Plan);
  for (ChainRewrite &Chain : Chains) {
    Instruction *Point = Chain.Plan.DecisionPoint;
    auto CanSkip = [&](const Temporary &Temp) {
      return !Point || followsDecision(Temp, Chain.Plan, Facts.DT);
    };
    // The first of the chains that have no test speaks for them all.
    for (const Temporary *Temp :
         Point
             ? findUnneeded(&Chain.Plan, Facts.TLI, CanSkip)
             : findUnneeded(std::exchange(Untested, {}), Facts.TLI, CanSkip)) {
      Instruction *Allocation = costlyAllocation(*Temp);
      Chain.Unneeded.emplace_back(
          Temp, Allocation && (!Point || Facts.DT.findNearestCommonDominator(
                                             Point, Allocation) == Point));
    }
  }
}

/// The aligned start of the new temporaries, or null if there are none.
Value *FunctionRewriter::workspace(const ChainRewrite &Chain) {
  std::optional<double> Bytes = Chain.Plan.constantWorkspace();
  if (Bytes == 0)
    return nullptr;
  Value *Memory = nullptr;
  if (Chain.Decided.Heap)
    Memory = Builder.CreateLoad(Builder.getPtrTy(), Chain.Decided.Heap);
  if (!Bytes || !Memory) {
    StackBytes = std::max<uint64_t>(
        StackBytes,
        std::min<double>(Bytes.value_or(MaxStackWorkspace), MaxStackWorkspace));
    if (!Stack)
      Stack = addVariable(F, Builder.getInt8Ty(), "chain.stack");
    Stack->setAllocatedType(ArrayType::get(Builder.getInt8Ty(), StackBytes));
    Memory = Memory ? Builder.CreateSelect(Builder.CreateIsNull(Memory), Stack,
                                           Memory)
                    : Stack;
  }
  Value *Address = Builder.CreatePtrToInt(Memory, Builder.getInt64Ty());
  return Builder.CreatePtrAdd(
      Memory,
      Builder.CreateAnd(Builder.CreateNeg(Address), WorkspaceAlignment - 1));
}

void FunctionRewriter::writeOrder(const ChainPlan &Plan,
                                  const PlannedOrder &Order, Value *Workspace) {
  DenseMap<NodeId, Value *> Addresses;
  const MatrixOperand *Previous = nullptr;
  SmallVector<MemoryProduct, 2> Products;
  for (const PlannedProduct &Planned : Order.Products) {
    MemoryProduct Product = Planned;
    if (!Product.Result.Base) {
      if (Previous) {
        Value *Bytes = Builder.CreateMul(
            Builder.CreateMul(Previous->Rows, Previous->Columns),
            Builder.getInt64(Plan.last().elementBytes()));
        Bytes =
            Builder.CreateAdd(Bytes, Builder.getInt64(WorkspaceAlignment - 1));
        Workspace = Builder.CreatePtrAdd(
            Workspace, Builder.CreateAnd(Bytes, -WorkspaceAlignment));
      }
      Product.Result.Base = Addresses[Planned.Node] = Workspace;
      Previous = &Planned.Result;
    }
    ProductNode Node = Plan.Graph[Planned.Node];
    if (!Product.Left.Base)
      Product.Left.Base = Addresses.lookup(Node.Left);
    if (!Product.Right.Base)
      Product.Right.Base = Addresses.lookup(Node.Right);
    if (Planned.ConjugateAlpha && Product.Alpha.Imaginary)
      Product.Alpha.Imaginary = Builder.CreateFNeg(Product.Alpha.Imaginary);
    Products.push_back(Product);
  }
  Writer.writeAll(Products, Plan.Steps, Builder);
}

/// Makes the calls in \p Block that may throw unwind as \p Model does.
static void unwindLike(InvokeInst &Model, BasicBlock *Block) {
  SmallVector<CallInst *> Throwing;
  for (Instruction &I : *Block)
    if (auto *Call = dyn_cast<CallInst>(&I); Call && !Call->doesNotThrow())
      Throwing.push_back(Call);
  for (CallInst *Call : Throwing) {
    BasicBlock *From = Call->getParent(), *Pad = Model.getUnwindDest();
    changeToInvokeAndSplitBasicBlock(Call, Pad);
    for (PHINode &Phi : Pad->phis())
      Phi.addIncoming(Phi.getIncomingValueForBlock(Model.getParent()), From);
  }
}

/// Leaves on the diagonal only what its step adds beside the product.
void FunctionRewriter::resetDiagonal(const ChainRewrite &Chain) {
  const SumTerm &Term = *Chain.Plan.Sum;
  const MemoryStep &Step = *Term.Step;
  BasicBlock *Done = openTests(*Step.Call, Builder);
  BasicBlock *Resets = BasicBlock::Create(F.getContext(), "chain.sum", &F);
  Builder.SetCurrentDebugLocation(Step.Call->getDebugLoc());
  Builder.CreateCondBr(Chain.Decided.Reorders, Resets, Done);
  Builder.SetInsertPoint(Resets);
  emitFillColumn(diagonalOf(Term.addend(), Builder),
                 Step.Diagonal ? Step.Diagonal
                               : Constant::getNullValue(Step.Element),
                 Builder);
  Builder.CreateBr(Done);
}

void FunctionRewriter::writeSumTerm(const ChainRewrite &Chain) {
  const ChainPlan &Plan = Chain.Plan;
  const SumTerm &Term = *Plan.Sum;
  if (Term.IsDiagonal) {
    // W*X scales the rows of X, and X*W its columns.
    MatrixView Weights = diagonalOf(Term.addend(), Builder);
    return emitScaledAdd(
        Term.Product.Result, Term.Product.Alpha.Real, Term.other(),
        Term.IsRight ? Weights.transposed() : Weights, Builder);
  }
  auto AddBlock = [&] {
    return BasicBlock::Create(F.getContext(), "chain.sum", &F);
  };
  BasicBlock *Done = AddBlock();
  if (Value *AddsIdentity = Chain.Decided.AddsIdentity) {
    BasicBlock *Adds = AddBlock();
    BasicBlock *Multiplies = Term.AsProduct == NoNode ? Adds : AddBlock();
    Builder.CreateCondBr(AddsIdentity, Adds, Multiplies);
    Builder.SetInsertPoint(Adds);
    emitScaledAdd(Term.Product.Result, Term.Product.Alpha.Real, Term.other(),
                  {}, Builder);
    Builder.CreateBr(Done);
    Builder.SetInsertPoint(Multiplies);
  }
  if (Term.AsProduct != NoNode) {
    Writer.write(Term.Product, Plan.Steps, Builder);
    Builder.CreateBr(Done);
    if (auto *Invoke = dyn_cast<InvokeInst>(Plan.last().Call))
      unwindLike(*Invoke, Builder.GetInsertBlock());
  }
  Builder.SetInsertPoint(Done);
}

void FunctionRewriter::replaceSteps(ChainRewrite &Chain) {
  const ChainPlan &Plan = Chain.Plan;
  if (Plan.Sum && Plan.Sum->IsDiagonal)
    resetDiagonal(Chain);
  BasicBlock *Own = nullptr;
  for (const MemoryStep *Step : Plan.Steps) {
    Step->Call->addFnAttr(Attribute::get(F.getContext(), OrderedCallAttribute));
    bool IsDeferred = Chain.Copies && Step != &Plan.last();
    Own = skipIf(IsDeferred ? Chain.Copies->Exists : Chain.Decided.Reorders,
                 *Step->Call);
    Chain.Fallback.insert(Own);
  }

  CallBase *Last = Plan.last().Call;
  auto *Branch = cast<BranchInst>(Own->getSinglePredecessor()->getTerminator());
  BasicBlock *After = Branch->getSuccessor(0);
  auto AddBlock = [&](const Twine &Name) {
    return BasicBlock::Create(F.getContext(), Name, &F, Own);
  };
  Builder.SetInsertPoint(AddBlock("chain.reordered"));
  Builder.SetCurrentDebugLocation(Last->getDebugLoc());
  Branch->setSuccessor(0, Builder.GetInsertBlock());
  Chain.Start = Branch;
  Value *Workspace = workspace(Chain);
  SmallVector<BasicBlock *> Blocks;
  for (size_t Count = Plan.Orders.size(); Count; --Count)
    Blocks.push_back(AddBlock("chain.order"));
  SwitchInst *Switch = Builder.CreateSwitch(Chain.Decided.Choice, Blocks[0]);
  BasicBlock *Finish = AddBlock("chain.done");
  for (auto [Index, Order, Block] : enumerate(Plan.Orders, Blocks)) {
    if (Index)
      Switch->addCase(Builder.getInt32(Index + 1), Block);
    Builder.SetInsertPoint(Block);
    writeOrder(Plan, Order, Workspace);
    Builder.CreateBr(Finish);
    if (auto *Invoke = dyn_cast<InvokeInst>(Last))
      unwindLike(*Invoke, Block);
  }
  Builder.SetInsertPoint(Finish);
  if (Plan.Sum)
    writeSumTerm(Chain);
  Chain.Finish = Builder.CreateBr(After);
  if (!Chain.Copies)
    return;

  // If the late tests fail, the first step catches up.
  After->splitBasicBlock(After->begin());
  Chain.End = After->getTerminator();
  Builder.SetInsertPoint(SplitBlockAndInsertIfThen(Chain.Copies->Exists,
                                                   Last->getIterator(), false));
  Writer.write(Chain.Copies->Product, Plan.Steps.front(), Builder);
  if (auto *Invoke = dyn_cast<InvokeInst>(Last))
    unwindLike(*Invoke, Builder.GetInsertBlock());
}

HeldFree FunctionRewriter::holdBack(CallInst &Free, Value *Reorders) {
  HeldFree Held{&Free, {}};
  Builder.SetInsertPoint(&Free);
  for (Value *Argument : Free.args()) {
    Constant *Nothing = Constant::getNullValue(Argument->getType());
    AllocaInst *Variable =
        addClearedVariable(F, Argument->getType(), "chain.held");
    Builder.CreateStore(Builder.CreateSelect(Reorders, Argument, Nothing),
                        Variable);
    Held.Arguments.push_back(Variable);
    Variables.push_back(Variable);
  }
  skipIf(Reorders, Free);
  return Held;
}

void FunctionRewriter::release(const ChainRewrite &Chain, Instruction *Before) {
  for (const auto &[Model, Arguments] : Chain.Held) {
    Builder.SetInsertPoint(Before);
    auto *Free = cast<CallInst>(Model->clone());
    for (auto [Argument, Variable] : zip(Free->args(), Arguments))
      Argument = Builder.CreateLoad(Argument->getType(), Variable);
    Value *Memory = Free->getArgOperand(0);
    Builder.CreateStore(Constant::getNullValue(Memory->getType()),
                        Arguments[0]);
    Value *IsIdle = Builder.CreateIsNull(Memory);
    Free->dropUnknownNonDebugMetadata();
    skipIf(IsIdle, *Builder.Insert(Free));
  }
  if (Chain.Decided.Heap)
    release(Chain.Decided.Heap, Before);
}

void FunctionRewriter::release(AllocaInst *Heap, Instruction *Before) {
  Builder.SetInsertPoint(Before);
  Value *Memory = Builder.CreateLoad(Builder.getPtrTy(), Heap);
  FunctionCallee Free =
      getOrInsertLibFunc(F.getParent(), Facts.TLI, LibFunc_free,
                         Builder.getVoidTy(), Builder.getPtrTy());
  inferNonMandatoryLibFuncAttrs(F.getParent(), Facts.TLI.getName(LibFunc_free),
                                Facts.TLI);
  Builder.CreateCall(Free, Memory)->setDoesNotThrow();
  F.setMemoryEffects(F.getMemoryEffects() |
                     MemoryEffects::inaccessibleMemOnly());
  F.removeFnAttr(Attribute::NoFree);
  Builder.CreateStore(Constant::getNullValue(Builder.getPtrTy()), Heap);
}

/// The new orders use the arguments of steps that only the tests show to have
/// been reached. This brings them along in phis.
static void joinConditionalValues(const ChainRewrite &Chain) {
  DominatorTree DT(*Chain.Start->getFunction());
  InstructionSet Users = between(Chain.Start, Chain.Finish);
  for (size_t Next = 0; Next < Users.size(); ++Next)
    for (Use &Operand : Users[Next]->operands()) {
      auto *Earlier = dyn_cast<Instruction>(Operand);
      // The alphas of any steps may have been multiplied before the last.
      if (isa_and_nonnull<BinaryOperator>(Earlier))
        Users.insert(Earlier);
      if (!Earlier || DT.dominates(Earlier, Operand))
        continue;
      SSAUpdater Updater;
      Updater.Initialize(Earlier->getType(), Earlier->getName());
      Updater.AddAvailableValue(Earlier->getParent(), Earlier);
      Updater.RewriteUse(Operand);
    }
}

/// A plan may name any instruction, so each phase is done for all chains before
/// the next, and the phases that replace instructions come last.
void FunctionRewriter::run(MutableArrayRef<ChainPlan> Plans) {
  SmallVector<ChainRewrite, 2> Chains;
  for (ChainPlan &Plan : Plans)
    Chains.emplace_back(Plan);
  assignUnneeded(Chains);

  gatherFrameVariables(F);
  for (ChainRewrite &Chain : Chains) {
    if (Chain.Plan.Deferred) {
      Chain.Copies = takeSnapshot(Chain.Plan, Facts.TLI);
      Variables.push_back(Chain.Copies->Heap);
    }
    Chain.Decided =
        writeDecision(Chain.Plan, Chain.Copies ? Chain.Copies->Exists : nullptr,
                      Variables, Facts.TLI);
  }
  for (ChainRewrite &Chain : Chains) {
    replaceSteps(Chain);
    for (const Scaling &Scales : Chain.Plan.Scalings)
      skipScaling(Scales, Chain.Decided.Reorders);
  }
  for (ChainRewrite &Chain : Chains)
    for (auto [Temp, Allocation] : Chain.Unneeded)
      skipTemporary(*Temp, Allocation, Chain.Decided.Reorders, Chain.Fallback,
                    Facts.TLI);
  SmallSetVector<Instruction *, 4> LifetimeEnds;
  for (ChainRewrite &Chain : Chains)
    for (Instruction *I : Chain.Plan.Releases)
      if (I->isLifetimeStartOrEnd())
        LifetimeEnds.insert(I);
      else
        Chain.Held.push_back(
            holdBack(*cast<CallInst>(I), Chain.Decided.Reorders));
  for (Instruction *End : LifetimeEnds)
    End->eraseFromParent();
  for (const ChainRewrite &Chain : Chains) {
    if (Chain.Decided.Heap || !Chain.Held.empty())
      cleanUpOnEveryPath(*cast<Instruction>(Chain.Decided.Reorders),
                         *Chain.Finish, Chain.Fallback,
                         [&](Instruction *Before) { release(Chain, Before); });
    if (Chain.Copies)
      cleanUpOnEveryPath(
          *Chain.Copies->Exists, *Chain.End, SmallPtrSet<BasicBlock *, 1>(),
          [&](Instruction *Before) { release(Chain.Copies->Heap, Before); });
  }

  for (const ChainRewrite &Chain : Chains)
    if (Chain.Plan.HasConditionalSteps)
      joinConditionalValues(Chain);

  removeUnreachableBlocks(F);
  DominatorTree DT(F);
  PromoteMemToReg(Variables, DT);
}

void chainfold::rewriteChains(MutableArrayRef<ChainPlan> Plans,
                              ProductWriter &Writer, MemoryFacts &Facts) {
  FunctionRewriter(Writer, Facts).run(Plans);
}
