//===- Loops.cpp - A kernel's control flow --------------------------------===//

#include "chainfold/Matmul/Kernels/Loops.h"

using namespace llvm;
using namespace chainfold;

std::optional<int64_t> chainfold::getConstant(const Value *Number) {
  if (const auto *Known = dyn_cast<ConstantInt>(Number))
    return Known->getSExtValue();
  return std::nullopt;
}

Value *chainfold::createMin(IRBuilderBase &Builder, Value *X, Value *Y) {
  if (isa<ConstantInt>(X) && isa<ConstantInt>(Y))
    return getConstant(X) < getConstant(Y) ? X : Y;
  return Builder.CreateBinaryIntrinsic(Intrinsic::smin, X, Y);
}

Value *chainfold::createMax(IRBuilderBase &Builder, Value *X, Value *Y) {
  if (isa<ConstantInt>(X) && isa<ConstantInt>(Y))
    return getConstant(X) < getConstant(Y) ? Y : X;
  return Builder.CreateBinaryIntrinsic(Intrinsic::smax, X, Y);
}

Value *chainfold::createOffset(IRBuilderBase &Builder, Value *From, Value *By) {
  return getConstant(By) == 0     ? From
         : getConstant(From) == 0 ? By
                                  : Builder.CreateNSWAdd(From, By);
}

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

void chainfold::keepRolled(Instruction &Latch) {
  LLVMContext &Context = Latch.getContext();
  Metadata *Vectorized[] = {
      MDString::get(Context, "llvm.loop.isvectorized"),
      ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), 1))};
  Metadata *Properties[] = {
      nullptr, MDNode::get(Context, Vectorized),
      MDNode::get(Context, MDString::get(Context, "llvm.loop.unroll.disable"))};
  MDNode *ID = MDNode::getDistinct(Context, Properties);
  ID->replaceOperandWith(0, ID);
  Latch.setMetadata(LLVMContext::MD_loop, ID);
}

Instruction &chainfold::writeDoWhile(IRBuilderBase &Builder, Carried &State,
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
  Instruction &Back = *Builder.CreateCondBr(Repeats, Header, Rest);
  keepRolled(Back);
  moveToStart(Builder, Rest);
  return Back;
}

void chainfold::writeRanges(IRBuilderBase &Builder, Value *Total, Value *Step,
                            function_ref<void(Value *, Value *)> Body) {
  if (Total == Step || (isa<Constant>(Total) && isa<Constant>(Step) &&
                        getConstant(Total) <= getConstant(Step)))
    return Body(Builder.getInt64(0), Total);
  Carried Start{Builder.getInt64(0)};
  writeDoWhile(Builder, Start, [&](Carried &Index) {
    Value *Left = Builder.CreateNSWSub(Total, Index[0]);
    Body(Index[0], createMin(Builder, Left, Step));
    Index[0] = Builder.CreateNSWAdd(Index[0], Step);
    return Builder.CreateICmpSLT(Index[0], Total);
  });
}

static void writeBothArms(IRBuilderBase &Builder, Value *Condition,
                          Carried &State, function_ref<void(Carried &)> Then,
                          function_ref<void(Carried &)> Else) {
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
  State.clear();
  for (auto [IfTrue, IfFalse] : zip(ThenState, ElseState)) {
    if (IfTrue == IfFalse) {
      State.push_back(IfTrue);
      continue;
    }
    PHINode *Phi = Builder.CreatePHI(IfTrue->getType(), 2);
    Phi->addIncoming(IfTrue, ThenEnd);
    Phi->addIncoming(IfFalse, ElseEnd);
    State.push_back(Phi);
  }
}

void chainfold::writeBranch(IRBuilderBase &Builder, Value *Condition,
                            Carried &State, function_ref<void(Carried &)> Then,
                            function_ref<void(Carried &)> Else) {
  if (!isa<ConstantInt>(Condition))
    return writeBothArms(Builder, Condition, State, Then, Else);
  if (auto Taken = getConstant(Condition) == 0 ? Else : Then)
    Taken(State);
}

Instruction &chainfold::writeLoop(IRBuilderBase &Builder, Value *Begin,
                                  Value *End, Carried &State,
                                  function_ref<void(Value *, Carried &)> Body,
                                  int64_t Step) {
  return writeStrides(Builder, Begin, End, State,
                      [&](Value *Index, Carried &Values) {
                        Body(Index, Values);
                        return Builder.getInt64(Step);
                      });
}

Instruction &
chainfold::writeStrides(IRBuilderBase &Builder, Value *Begin, Value *End,
                        Carried &State,
                        function_ref<Value *(Value *, Carried &)> Body) {
  Instruction *Latch = nullptr;
  auto WriteNext = [&](Carried &Values) {
    Value *Index = Values.pop_back_val(), *Step = Body(Index, Values);
    Values.push_back(createOffset(Builder, Index, Step));
    return Builder.CreateICmp(getConstant(Step) == 1 ? CmpInst::ICMP_NE
                                                     : CmpInst::ICMP_SLT,
                              Values.back(), End);
  };
  auto WriteAll = [&](Carried &Values) {
    // The index travels as the last carried value.
    Values.push_back(Begin);
    Latch = &writeDoWhile(Builder, Values, WriteNext);
    Values.pop_back();
  };
  Value *Enters = Builder.CreateICmpSLT(Begin, End);
  if (Enters == Builder.getTrue())
    WriteAll(State);
  else
    writeBothArms(Builder, Enters, State, WriteAll, nullptr);
  return *Latch;
}

Value *chainfold::writeBlocks(IRBuilderBase &Builder, Value *Total,
                              ArrayRef<unsigned> Sizes, Carried &State,
                              BlockBody Body) {
  if (std::optional<int64_t> Known = getConstant(Total)) {
    int64_t Count = std::max<int64_t>(*Known, 0), Size = Sizes.front();
    Value *Zero = Builder.getInt64(0),
          *End = Builder.getInt64(Count / Size * Size);
    auto WriteOne = [&](Value *Start, Carried &Values) {
      Body(Start, Size, Values);
    };
    if (Count / Size == 1)
      WriteOne(Zero, State);
    else if (Count > Size)
      writeLoop(Builder, Zero, End, State, WriteOne, Size);
    if (Count % Size)
      Body(End, Count % Size, State);
    return Builder.getInt64(Count);
  }

  State.push_back(Builder.getInt64(0));
  for (size_t Index : seq(Sizes.size())) {
    unsigned Size = Sizes[Index];
    Value *Last = createOffset(Builder, Total, -int64_t(Size));
    auto Fits = [&](Carried &Values) {
      return Builder.CreateICmpSLE(Values.back(), Last);
    };
    auto WriteOne = [&](Carried &Values) {
      Value *Start = Values.pop_back_val();
      Body(Start, Size, Values);
      Values.push_back(createOffset(Builder, Start, Size));
      return Fits(Values);
    };
    writeBranch(Builder, Fits(State), State, [&](Carried &Values) {
      if (Index && Sizes[Index - 1] <= 2 * Size)
        WriteOne(Values);
      else
        writeDoWhile(Builder, Values, WriteOne);
    });
  }
  return State.pop_back_val();
}
