//===- Loops.cpp - A kernel's control flow --------------------------------===//

#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/KernelPlan.h"

using namespace llvm;
using namespace chainfold;

/// Moves the rest of the block to a new one, and leaves \p Builder at the open
/// end of the old one.
static BasicBlock *splitOffRest(IRBuilderBase &Builder) {
  BasicBlock *Head = Builder.GetInsertBlock();
  BasicBlock::iterator At = Builder.GetInsertPoint();
  // Outside the entry block an alloca would be dynamic.
  if (Head->isEntryBlock())
    for (Instruction &I : make_early_inc_range(make_range(At, Head->end())))
      if (auto *Slot = dyn_cast<AllocaInst>(&I);
          Slot && Slot->isStaticAlloca()) {
        if (&*At == Slot)
          ++At;
        else
          Slot->moveBefore(*Head, Head->begin());
      }
  BasicBlock *Rest = Head->splitBasicBlock(At, "kernel.next");
  Head->getTerminator()->eraseFromParent();
  Builder.SetInsertPoint(Head);
  return Rest;
}

/// Adds a block that goes on to \p Rest.
static BasicBlock *addBlockBefore(BasicBlock *Rest, const Twine &Name) {
  BasicBlock *Block =
      BasicBlock::Create(Rest->getContext(), Name, Rest->getParent(), Rest);
  BranchInst::Create(Rest, Block);
  return Block;
}

/// Unlike SetInsertPoint, keeps the debug location.
static void moveToStart(IRBuilderBase &Builder, BasicBlock *Block) {
  DebugLoc Location = Builder.getCurrentDebugLocation();
  Builder.SetInsertPoint(Block, Block->begin());
  Builder.SetCurrentDebugLocation(Location);
}

/// Tells later passes that the loop already has its final shape.
static MDNode *createLoopID(LLVMContext &Context) {
  Metadata *Vectorized[] = {
      MDString::get(Context, "llvm.loop.isvectorized"),
      ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), 1))};
  Metadata *Properties[] = {
      nullptr, MDNode::get(Context, Vectorized),
      MDNode::get(Context, MDString::get(Context, "llvm.loop.unroll.disable"))};
  MDNode *ID = MDNode::getDistinct(Context, Properties);
  ID->replaceOperandWith(0, ID);
  return ID;
}

/// Writes `do State = Body(State) while (the value that Body returns)`.
static void writeDoWhile(IRBuilderBase &Builder, Carried &State,
                         function_ref<Value *(Carried &)> Body) {
  BasicBlock *Rest = splitOffRest(Builder);
  BasicBlock *Before = Builder.GetInsertBlock();
  BasicBlock *Header = addBlockBefore(Rest, "kernel.loop");
  Builder.CreateBr(Header);
  moveToStart(Builder, Header);
  SmallVector<PHINode *, 32> Phis;
  for (Value *&Initial : State) {
    Phis.push_back(Builder.CreatePHI(Initial->getType(), 2));
    Phis.back()->addIncoming(Initial, Before);
    Initial = Phis.back();
  }
  Value *Repeats = Body(State);

  BasicBlock *Latch = Builder.GetInsertBlock();
  for (auto [Phi, Next] : zip(Phis, State))
    Phi->addIncoming(Next, Latch);
  Latch->getTerminator()->eraseFromParent();
  Builder.SetInsertPoint(Latch);
  Builder.CreateCondBr(Repeats, Header, Rest)
      ->setMetadata(LLVMContext::MD_loop, createLoopID(Builder.getContext()));
  moveToStart(Builder, Rest);
}

void chainfold::writeRanges(IRBuilderBase &Builder, Value *Total, Value *Step,
                            function_ref<void(Value *, Value *)> Body) {
  if (isa<Constant>(Total) && isa<Constant>(Step) &&
      getConstantSize(Total) <= getConstantSize(Step))
    return Body(Builder.getInt64(0), Total);
  Carried Start{Builder.getInt64(0)};
  writeDoWhile(Builder, Start, [&](Carried &Index) {
    Value *Left = Builder.CreateNSWSub(Total, Index[0]);
    Body(Index[0], Builder.CreateBinaryIntrinsic(Intrinsic::smin, Left, Step));
    Index[0] = Builder.CreateNSWAdd(Index[0], Step);
    return Builder.CreateICmpSLT(Index[0], Total);
  });
}

void chainfold::writeBranch(IRBuilderBase &Builder, Value *Condition,
                            Carried &State, function_ref<void(Carried &)> Then,
                            function_ref<void(Carried &)> Else) {
  if (isa<ConstantInt>(Condition)) {
    if (auto Taken = isOne(Condition) ? Then : Else)
      Taken(State);
    return;
  }
  BasicBlock *Rest = splitOffRest(Builder);
  BasicBlock *ThenBlock = addBlockBefore(Rest, "kernel.then");
  BasicBlock *ElseBlock = addBlockBefore(Rest, "kernel.else");
  Builder.CreateCondBr(Condition, ThenBlock, ElseBlock);
  auto WriteArm = [&](BasicBlock *Block, function_ref<void(Carried &)> Arm) {
    Carried Result = State;
    moveToStart(Builder, Block);
    if (Arm)
      Arm(Result);
    return std::pair(Result, Builder.GetInsertBlock());
  };
  auto [ThenState, ThenEnd] = WriteArm(ThenBlock, Then);
  auto [ElseState, ElseEnd] = WriteArm(ElseBlock, Else);
  moveToStart(Builder, Rest);
  for (auto [Merged, IfTrue, IfFalse] : zip(State, ThenState, ElseState)) {
    PHINode *Phi = Builder.CreatePHI(Merged->getType(), 2);
    Phi->addIncoming(IfTrue, ThenEnd);
    Phi->addIncoming(IfFalse, ElseEnd);
    Merged = Phi;
  }
}

Value *chainfold::writeBlocks(IRBuilderBase &Builder, Value *Total,
                              ArrayRef<unsigned> Sizes, unsigned Overhang,
                              Carried &State, BlockBody Body) {
  // The index travels as the last carried value.
  State.push_back(Builder.getInt64(0));
  auto WriteOne = [&](Carried &Values, unsigned Size) {
    Value *Start = Values.pop_back_val();
    Body(Start, Size, Values);
    Values.push_back(Builder.CreateNSWAdd(Start, Builder.getInt64(Size)));
  };

  if (std::optional<uint64_t> Count = getConstantSize(Total)) {
    unsigned Size = Sizes.front();
    Value *End = Builder.getInt64(alignDown(*Count, Size));
    if (*Count / Size == 1)
      WriteOne(State, Size);
    else if (*Count > Size)
      writeDoWhile(Builder, State, [&](Carried &Values) {
        WriteOne(Values, Size);
        return Builder.CreateICmpNE(Values.back(), End);
      });
    State.back() = End;
    if (*Count % Size)
      WriteOne(State, *Count % Size);
    return State.pop_back_val();
  }

  for (size_t Index = 0; Index < Sizes.size(); ++Index) {
    unsigned Size = Sizes[Index];
    Value *Last =
        Builder.CreateNSWSub(Total, Builder.getInt64(Size - Overhang));
    auto Fits = [&](Carried &Values) {
      return Builder.CreateICmpSLE(Values.back(), Last);
    };
    bool RunsOnce = Index && (Overhang || Sizes[Index - 1] <= 2 * Size);
    writeBranch(Builder, Fits(State), State, [&](Carried &Values) {
      if (RunsOnce)
        return WriteOne(Values, Size);
      writeDoWhile(Builder, Values, [&](Carried &Next) {
        WriteOne(Next, Size);
        return Fits(Next);
      });
    });
  }
  return State.pop_back_val();
}
