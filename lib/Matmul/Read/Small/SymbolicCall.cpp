//===- SymbolicCall.cpp - What a small function computes ------------------===//

#include "chainfold/Matmul/Read/Small/SymbolicCall.h"
#include "chainfold/Matmul/Read/Small/SymbolicState.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/InstVisitor.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Operator.h"

using namespace llvm;
using namespace chainfold;
using MaybeBytes = SymbolicState::MaybeBytes;
using Pointer = SymbolicState::Pointer;

static constexpr unsigned MaxCallDepth = 10;

namespace {
/// One activation of a function.
class Frame : public InstVisitor<Frame, MaybeBytes> {
public:
  Frame(SymbolicState &State, unsigned Depth) : State(State), Depth(Depth) {}
  MaybeBytes run(Function &F, ArrayRef<SymbolicBytes> Arguments);

  MaybeBytes visitInstruction(Instruction &) { return std::nullopt; }
  MaybeBytes visitAllocaInst(AllocaInst &I);
  MaybeBytes visitGetElementPtrInst(GetElementPtrInst &I);
  MaybeBytes visitLoadInst(LoadInst &I);
  MaybeBytes visitStoreInst(StoreInst &I);
  MaybeBytes visitICmpInst(ICmpInst &I);
  MaybeBytes visitSelectInst(SelectInst &I);
  MaybeBytes visitCastInst(CastInst &I);
  MaybeBytes visitBinaryOperator(BinaryOperator &I);
  MaybeBytes visitExtractElementInst(ExtractElementInst &I);
  MaybeBytes visitInsertElementInst(InsertElementInst &I);
  MaybeBytes visitShuffleVectorInst(ShuffleVectorInst &I);
  MaybeBytes visitExtractValueInst(ExtractValueInst &I);
  MaybeBytes visitInsertValueInst(InsertValueInst &I);
  MaybeBytes visitCallBase(CallBase &I);

private:
  MaybeBytes valueOf(Value *V);
  MaybeBytes execute(Instruction &I);
  BasicBlock *successor(Instruction &Terminator);
  std::optional<int64_t> integer(const Instruction &I, unsigned Operand);
  MaybeBytes callIntrinsic(IntrinsicInst &I);
  MaybeBytes permuteWithinHalves(IntrinsicInst &I);
  MaybeBytes copyMemory(MemIntrinsic &I);
  MaybeBytes slice(std::optional<int64_t> Offset, Type *Ty);
  MaybeBytes splice(std::optional<int64_t> Offset);

  SymbolicState &State;

  unsigned Depth;
  SmallDenseMap<Value *, SymbolicBytes, 16> Values;
  /// Those of the current instruction, or the arguments of the current call.
  SmallVector<SymbolicBytes, 3> Operands;
};
} // namespace

static const SymbolicByte ZeroByte{SymbolicByte::Known};

static MaybeBytes nothingIf(bool Succeeded) {
  return Succeeded ? MaybeBytes(SymbolicBytes()) : std::nullopt;
}

static unsigned laneSize(const Value *V) {
  return V->getType()->getScalarSizeInBits() / 8;
}

MaybeBytes Frame::valueOf(Value *V) {
  if (auto *C = dyn_cast<Constant>(V))
    return State.constant(C);
  auto It = Values.find(V);
  return It == Values.end() ? MaybeBytes() : It->second;
}

std::optional<int64_t> Frame::integer(const Instruction &I, unsigned Operand) {
  auto *Known = dyn_cast_or_null<ConstantInt>(
      State.known(Operands[Operand], I.getOperand(Operand)->getType()));
  if (!Known || !Known->getValue().isSignedIntN(32))
    return std::nullopt;
  return Known->getSExtValue();
}

MaybeBytes Frame::visitAllocaInst(AllocaInst &I) {
  std::optional<TypeSize> Size = I.getAllocationSize(I.getDataLayout());
  if (!Size || Size->isScalable() || *Size > SymbolicState::MaxObjectSize)
    return std::nullopt;
  return State.address(State.allocate(SymbolicBytes(*Size)));
}

MaybeBytes Frame::visitGetElementPtrInst(GetElementPtrInst &I) {
  std::optional<Pointer> Base = State.pointer(Operands[0]);
  SmallVector<const Value *, 4> Indices;
  for (unsigned Index = 1; Index < Operands.size(); ++Index)
    Indices.push_back(
        State.known(Operands[Index], I.getOperand(Index)->getType()));
  APInt Offset(I.getDataLayout().getIndexTypeSizeInBits(I.getType()), 0);
  if (!Base || is_contained(Indices, nullptr) ||
      !GEPOperator::accumulateConstantOffset(I.getSourceElementType(), Indices,
                                             I.getDataLayout(), Offset) ||
      !Offset.isSignedIntN(16))
    return std::nullopt;
  return State.address({Base->Object, Base->Offset + Offset.getSExtValue()});
}

MaybeBytes Frame::visitLoadInst(LoadInst &I) {
  std::optional<Pointer> From = State.pointer(Operands[0]);
  return From && I.isSimple() ? State.read(*From, *State.sizeOf(I.getType()), I)
                              : std::nullopt;
}

MaybeBytes Frame::visitStoreInst(StoreInst &I) {
  std::optional<Pointer> To = State.pointer(Operands[1]);
  return nothingIf(To && I.isSimple() && State.write(*To, Operands[0], I));
}

MaybeBytes Frame::visitICmpInst(ICmpInst &I) {
  std::optional<Pointer> Left = State.pointer(Operands[0]),
                         Right = State.pointer(Operands[1]);
  if (!Left || !Right || Left->Object != Right->Object || Left->Offset < 0 ||
      Right->Offset < 0 || I.isSigned())
    return std::nullopt;
  return State.constant(ConstantInt::getBool(
      I.getContext(),
      ICmpInst::compare(APInt(64, Left->Offset), APInt(64, Right->Offset),
                        I.getPredicate())));
}

MaybeBytes Frame::visitSelectInst(SelectInst &I) {
  std::optional<int64_t> Condition = integer(I, 0);
  return Condition ? Operands[*Condition ? 1 : 2] : MaybeBytes();
}

// SROA packs lanes into integers, with casts, shifts and masks of whole bytes.
MaybeBytes Frame::visitCastInst(CastInst &I) {
  bool IsResize = isa<TruncInst, ZExtInst>(I) && I.getType()->isIntegerTy();
  if (!isa<BitCastInst>(I) && !IsResize)
    return std::nullopt;
  if (I.getSrcTy()->getScalarSizeInBits() % 8 ||
      I.getType()->getScalarSizeInBits() % 8)
    return std::nullopt;
  Operands[0].resize(*State.sizeOf(I.getType()), ZeroByte);
  return Operands[0];
}

MaybeBytes Frame::visitBinaryOperator(BinaryOperator &I) {
  SymbolicBytes &Left = Operands[0], &Right = Operands[1];
  if (is_contained({Instruction::Mul, Instruction::FMul}, I.getOpcode()))
    return State.multiply(I, Left, Right);
  if (is_contained({Instruction::Add, Instruction::FAdd}, I.getOpcode()))
    return State.add(I, Left, Right);
  if (!I.getType()->isIntegerTy(8 * Left.size()))
    return std::nullopt;

  if (I.isLogicalShift()) {
    std::optional<int64_t> Bits = integer(I, 1);
    if (!Bits || *Bits % 8 || uint64_t(*Bits / 8) >= Left.size())
      return std::nullopt;
    int64_t Shift = I.getOpcode() == Instruction::Shl ? *Bits / 8 : -*Bits / 8;
    for (auto [Index, Byte] : enumerate(Right))
      Byte = Index - Shift < Left.size() ? Left[Index - Shift] : ZeroByte;
    return Right;
  }
  if (!is_contained({Instruction::And, Instruction::Or}, I.getOpcode()))
    return std::nullopt;
  SymbolicByte Neutral = ZeroByte, Absorbing{SymbolicByte::Known, 255};
  if (I.getOpcode() == Instruction::And)
    std::swap(Neutral, Absorbing);
  for (auto [Byte, Other] : zip(Left, Right))
    if (Byte == Neutral || Other == Absorbing)
      Byte = Other;
    else if (!(Other == Neutral))
      return std::nullopt;
  return Left;
}

/// The part of the first operand that starts at \p Offset.
MaybeBytes Frame::slice(std::optional<int64_t> Offset, Type *Ty) {
  unsigned Size = *State.sizeOf(Ty);
  if (!Offset || *Offset < 0 || size_t(*Offset + Size) > Operands[0].size())
    return std::nullopt;
  return SymbolicBytes(ArrayRef(Operands[0]).slice(*Offset, Size));
}

/// The first operand with the second put in at \p Offset.
MaybeBytes Frame::splice(std::optional<int64_t> Offset) {
  if (!Offset || *Offset < 0 ||
      *Offset + Operands[1].size() > Operands[0].size())
    return std::nullopt;
  copy(Operands[1], Operands[0].begin() + *Offset);
  return Operands[0];
}

MaybeBytes Frame::visitExtractElementInst(ExtractElementInst &I) {
  return slice(integer(I, 1).value_or(-1) * laneSize(&I), I.getType());
}

MaybeBytes Frame::visitInsertElementInst(InsertElementInst &I) {
  return splice(integer(I, 2).value_or(-1) * laneSize(&I));
}

MaybeBytes Frame::visitShuffleVectorInst(ShuffleVectorInst &I) {
  Operands[0].append(Operands[1]);
  SymbolicBytes Result;
  for (int Lane : I.getShuffleMask())
    for (unsigned Byte = 0; Byte < laneSize(&I); ++Byte)
      Result.push_back(Lane < 0 ? SymbolicByte()
                                : Operands[0][Lane * laneSize(&I) + Byte]);
  return Result;
}

static int64_t offsetOfMember(const Instruction &I, ArrayRef<unsigned> Path) {
  Type *Index = Type::getInt32Ty(I.getContext());
  SmallVector<Value *, 4> Indices{ConstantInt::get(Index, 0)};
  for (unsigned Member : Path)
    Indices.push_back(ConstantInt::get(Index, Member));
  return I.getDataLayout().getIndexedOffsetInType(I.getOperand(0)->getType(),
                                                  Indices);
}

MaybeBytes Frame::visitExtractValueInst(ExtractValueInst &I) {
  return slice(offsetOfMember(I, I.getIndices()), I.getType());
}

MaybeBytes Frame::visitInsertValueInst(InsertValueInst &I) {
  return splice(offsetOfMember(I, I.getIndices()));
}

MaybeBytes Frame::copyMemory(MemIntrinsic &I) {
  std::optional<Pointer> To = State.pointer(Operands[0]),
                         From = State.pointer(Operands[1]);
  uint64_t Size = integer(I, 2).value_or(-1);
  if (!To || Size > SymbolicState::MaxObjectSize || I.isVolatile())
    return std::nullopt;
  MaybeBytes Bytes = isa<MemSetInst>(I) ? SymbolicBytes(Size, Operands[1][0])
                     : From             ? State.read(*From, Size, I)
                                        : std::nullopt;
  return nothingIf(Bytes && State.write(*To, *Bytes, I));
}

/// AVX's vpermilps: two bits of each index pick a lane of the same 16 bytes.
MaybeBytes Frame::permuteWithinHalves(IntrinsicInst &I) {
  SymbolicBytes Result;
  for (unsigned Offset = 0; Offset < Operands[0].size();
       Offset += laneSize(&I)) {
    SymbolicByte Index = Operands[1][Offset];
    if (Index.Kind != SymbolicByte::Known)
      return std::nullopt;
    append_range(Result,
                 ArrayRef(Operands[0])
                     .slice(Offset / 16 * 16 + Index.Offset % 4 * 4, 4));
  }
  return Result;
}

MaybeBytes Frame::callIntrinsic(IntrinsicInst &I) {
  switch (I.getIntrinsicID()) {
  case Intrinsic::memcpy:
  case Intrinsic::memmove:
  case Intrinsic::memset:
    return copyMemory(cast<MemIntrinsic>(I));
  case Intrinsic::fma:
  case Intrinsic::fmuladd: {
    MaybeBytes Product = State.multiply(I, Operands[0], Operands[1]);
    return Product ? State.add(I, *Product, Operands[2]) : std::nullopt;
  }
  case Intrinsic::x86_avx_vpermilvar_ps:
  case Intrinsic::x86_avx_vpermilvar_ps_256:
    return permuteWithinHalves(I);
  default:
    return std::nullopt;
  }
}

MaybeBytes Frame::visitCallBase(CallBase &I) {
  if (auto *Intrinsic = dyn_cast<IntrinsicInst>(&I))
    return callIntrinsic(*Intrinsic);
  Function *Callee = I.getCalledFunction();
  if (!Environment::maySeeThrough(I) || I.hasOperandBundles() ||
      Depth == MaxCallDepth)
    return std::nullopt;
  for (auto [Index, Bytes] : enumerate(Operands))
    if (Type *Copied = I.getParamByValType(Index)) {
      std::optional<Pointer> From = State.pointer(Bytes);
      MaybeBytes Copy =
          From ? State.read(*From, State.sizeOf(Copied).value_or(0), I)
               : std::nullopt;
      if (!Copy)
        return std::nullopt;
      Bytes = State.address(State.allocate(std::move(*Copy)));
    }
  return Frame(State, Depth + 1).run(*Callee, Operands);
}

MaybeBytes Frame::execute(Instruction &I) {
  if (!I.getType()->isVoidTy() && !State.sizeOf(I.getType()))
    return std::nullopt;
  Operands.clear();
  SmallVector<Constant *, 3> Known;
  auto *Call = dyn_cast<CallBase>(&I);
  bool MayFold = isa<BinaryOperator, UnaryOperator, CastInst, CmpInst>(I);
  for (Value *Operand : Call ? Call->args() : I.operands()) {
    MaybeBytes Bytes = valueOf(Operand);
    if (!Bytes)
      return std::nullopt;
    Known.push_back(MayFold ? State.known(*Bytes, Operand->getType())
                            : nullptr);
    Operands.push_back(std::move(*Bytes));
  }
  if (!MayFold || is_contained(Known, nullptr))
    return visit(I);
  Constant *Folded = ConstantFoldInstOperands(&I, Known, I.getDataLayout());
  return Folded ? State.constant(Folded) : std::nullopt;
}

BasicBlock *Frame::successor(Instruction &Terminator) {
  if (auto *Invoke = dyn_cast<InvokeInst>(&Terminator))
    return Invoke->getNormalDest();
  if (!isa<BranchInst, SwitchInst>(Terminator))
    return nullptr;
  if (Terminator.getNumSuccessors() == 1)
    return Terminator.getSuccessor(0);
  MaybeBytes Bytes = valueOf(Terminator.getOperand(0));
  auto *Condition = Bytes ? dyn_cast_or_null<ConstantInt>(State.known(
                                *Bytes, Terminator.getOperand(0)->getType()))
                          : nullptr;
  if (!Condition)
    return nullptr;
  if (auto *Switch = dyn_cast<SwitchInst>(&Terminator))
    return Switch->findCaseValue(Condition)->getCaseSuccessor();
  return Terminator.getSuccessor(Condition->isZero());
}

static bool isMarker(const Instruction &I) {
  return I.isDebugOrPseudoInst() || I.isLifetimeStartOrEnd() ||
         isa<AssumeInst, NoAliasScopeDeclInst>(I);
}

MaybeBytes Frame::run(Function &F, ArrayRef<SymbolicBytes> Arguments) {
  if (F.isDeclaration() || F.isInterposable() || F.isVarArg() ||
      F.hasOptNone() || F.hasFnAttribute(Attribute::StrictFP) ||
      F.hasFnAttribute(Attribute::Naked))
    return std::nullopt;
  for (auto [Parameter, Bytes] : zip(F.args(), Arguments))
    Values[&Parameter] = Bytes;

  for (BasicBlock *Block = &F.getEntryBlock(), *Previous = nullptr;
       Block && State.takeStep();) {
    SmallVector<MaybeBytes, 2> Incoming;
    for (PHINode &Phi : Block->phis())
      Incoming.push_back(valueOf(Phi.getIncomingValueForBlock(Previous)));
    for (auto [Index, I] : enumerate(*Block)) {
      if (isMarker(I) || (I.isTerminator() && !isa<InvokeInst>(I)))
        continue;
      MaybeBytes Result =
          Index < Incoming.size() ? Incoming[Index] : execute(I);
      if (!Result || !State.takeStep())
        return std::nullopt;
      Values[&I] = std::move(*Result);
    }
    if (auto *Return = dyn_cast<ReturnInst>(Block->getTerminator()))
      return Return->getReturnValue() ? valueOf(Return->getReturnValue())
                                      : SymbolicBytes();
    Previous = std::exchange(Block, successor(*Block->getTerminator()));
  }
  return std::nullopt;
}

std::optional<CallEffect> chainfold::evaluateSymbolically(Function &F) {
  if (F.getDataLayout().isBigEndian())
    return std::nullopt;
  SymbolicState State(F);
  SmallVector<SymbolicBytes, 4> Arguments;
  for (Argument &Arg : F.args()) {
    MaybeBytes Bytes = State.argument(Arg);
    if (!Bytes || Arg.hasInAllocaAttr() || Arg.hasPreallocatedAttr() ||
        (Arg.getType()->isPointerTy() &&
         Arg.getType()->getPointerAddressSpace()))
      return std::nullopt;
    Arguments.push_back(std::move(*Bytes));
  }

  MaybeBytes Returned = Frame(State, 0).run(F, Arguments);
  return Returned ? std::move(State).finish(std::move(*Returned))
                  : std::nullopt;
}
