//===- ReplaceCall.cpp - A call as a matrix intrinsic ---------------------===//

#include "chainfold/Matmul/Read/Small/SmallProduct.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// Memory that holds lanes, and what is known of its first byte.
struct LaneMemory {
  Value *Base;
  Align Alignment;
  MDNode *TypeTag = nullptr;
};

class CallReplacer {
public:
  CallReplacer(CallInst &Call, const SmallProduct &Product)
      : Call(Call), Product(Product), Element(Product.Effect.Element),
        ElementSize(Element->getScalarSizeInBits() / 8), Builder(&Call) {}
  void keepAsFallback(ArrayRef<unsigned> MayOverlap);
  void replace();

private:
  AllocaInst *addLocal(Type *Ty);
  Value *offset(Value *Base, unsigned Bytes) {
    return Builder.CreateConstGEP1_32(Builder.getInt8Ty(), Base, Bytes);
  }
  LaneMemory memoryOf(unsigned Argument);
  Value *load(Type *Ty, InputElement At);
  Value *loadDense(ArrayRef<InputElement> Lanes);
  Value *gather(const SmallProduct::Operand &Matrix, unsigned Rows,
                unsigned Columns);
  void scatter(Value *Result, LaneMemory To);
  Value *pack(Value *Result);

  CallInst &Call;
  const SmallProduct &Product;
  Type *Element;
  unsigned ElementSize;
  IRBuilder<> Builder;
};
} // namespace

/// The length of a vector of \p Element that is stored in \p Variable.
static std::optional<unsigned> findStoredLanes(AllocaInst &Variable,
                                               Type *Element) {
  constexpr unsigned MaxUses = 16;
  if (Variable.hasNUsesOrMore(MaxUses))
    return std::nullopt;
  for (User *U : Variable.users()) {
    if (isa<GetElementPtrInst>(U) && U->hasOneUse())
      U = U->user_back();
    if (auto *Store = dyn_cast<StoreInst>(U))
      if (auto *Ty = dyn_cast<FixedVectorType>(getLoadStoreType(Store));
          Ty && Ty->getElementType() == Element)
        return Ty->getNumElements();
  }
  return std::nullopt;
}

AllocaInst *CallReplacer::addLocal(Type *Ty) {
  BasicBlock &Entry = Call.getFunction()->getEntryBlock();
  return IRBuilder<>(&Entry, Entry.begin()).CreateAlloca(Ty);
}

/// An argument that is passed in registers is put in memory, for SROA to undo.
LaneMemory CallReplacer::memoryOf(unsigned Argument) {
  Value *Passed = Call.getArgOperand(Argument);
  if (Call.isByValArgument(Argument))
    return {Passed, Passed->getPointerAlignment(Call.getDataLayout())};
  if (Passed->getType()->isPointerTy()) {
    const ArgumentAccess::Summary &Reads =
        Product.Effect.Arguments[Argument].Reads;
    return {Passed, Reads.Alignment, Reads.TypeTag};
  }
  AllocaInst *Copy = addLocal(Passed->getType());
  Builder.CreateStore(Passed, Copy);
  return {Copy, Copy->getAlign()};
}

Value *CallReplacer::load(Type *Ty, InputElement At) {
  if (At == UnitElement)
    return Ty->isIntegerTy() ? ConstantInt::get(Ty, 1) : ConstantFP::get(Ty, 1);
  LaneMemory From = memoryOf(At.first);
  LoadInst *Load =
      Builder.CreateAlignedLoad(Ty, offset(From.Base, At.second),
                                commonAlignment(From.Alignment, At.second));
  Load->setMetadata(LLVMContext::MD_tbaa, From.TypeTag);
  return Load;
}

/// A variable is read in the pieces in which it is written. To merge them, SROA
/// would search the whole block for each such variable.
Value *CallReplacer::loadDense(ArrayRef<InputElement> Lanes) {
  unsigned Piece = Lanes.size();
  if (Lanes.front() != UnitElement)
    if (auto *Variable =
            dyn_cast<AllocaInst>(Call.getArgOperand(Lanes.front().first)))
      Piece = findStoredLanes(*Variable, Element).value_or(Piece);
  if (Lanes.size() % Piece)
    Piece = Lanes.size();
  SmallVector<Value *> Pieces;
  for (; !Lanes.empty(); Lanes = Lanes.drop_front(Piece))
    Pieces.push_back(load(FixedVectorType::get(Element, Piece), Lanes.front()));
  return Pieces.size() == 1 ? Pieces.front()
                            : concatenateVectors(Builder, Pieces);
}

Value *CallReplacer::gather(const SmallProduct::Operand &Matrix, unsigned Rows,
                            unsigned Columns) {
  ArrayRef<InputElement> Lanes = Matrix.Lanes;
  auto *Ty = FixedVectorType::get(Element, Lanes.size());
  bool IsDense = all_of(zip(Lanes, Lanes.drop_front()), [&](auto Pair) {
    auto [Lane, Next] = Pair;
    return Next == InputElement(Lane.first, Lane.second + ElementSize);
  });
  Value *Flat = IsDense ? loadDense(Lanes) : PoisonValue::get(Ty);
  if (!IsDense)
    for (auto [Index, Lane] : enumerate(Lanes))
      Flat = Builder.CreateInsertElement(Flat, load(Element, Lane), Index);
  return Matrix.IsTransposed
             ? MatrixBuilder(Builder).CreateMatrixTranspose(Flat, Columns, Rows)
             : Flat;
}

void CallReplacer::scatter(Value *Result, LaneMemory To) {
  auto Store = [&](Value *V, unsigned Offset) {
    Builder
        .CreateAlignedStore(V, offset(To.Base, Offset),
                            commonAlignment(To.Alignment, Offset))
        ->setMetadata(LLVMContext::MD_tbaa, To.TypeTag);
  };
  ArrayRef<unsigned> Offsets = Product.ResultOffsets;
  if (Offsets.size() == size_t(Product.Rows) * Product.Columns &&
      Offsets.back() - Offsets.front() == (Offsets.size() - 1) * ElementSize)
    return Store(Result, Offsets.front());
  for (auto [Lane, Offset] : enumerate(Offsets))
    Store(Builder.CreateExtractElement(Result, Lane), Offset);
}

/// \p Result as the call's value, if that is vectors with no gaps, or else
/// null.
Value *CallReplacer::pack(Value *Result) {
  Type *Ty = Call.getType();
  size_t Lanes = size_t(Product.Rows) * Product.Columns;
  if (Lanes != Product.ResultOffsets.size())
    return nullptr;
  if (CastInst::isBitCastable(Result->getType(), Ty))
    return Builder.CreateBitCast(Result, Ty);
  auto *Struct = dyn_cast<StructType>(Ty);
  auto *Part = Struct && all_equal(Struct->elements())
                   ? dyn_cast<FixedVectorType>(Struct->getElementType(0))
                   : nullptr;
  if (!Part || Part->getElementType() != Element ||
      Call.getDataLayout().getTypeAllocSize(Ty) != Lanes * ElementSize ||
      Part->getNumElements() * Struct->getNumElements() != Lanes)
    return nullptr;
  Value *Packed = PoisonValue::get(Ty);
  for (unsigned Index : seq(Struct->getNumElements()))
    Packed = Builder.CreateInsertValue(
        Packed,
        Builder.CreateShuffleVector(
            Result, createSequentialMask(Index * Part->getNumElements(),
                                         Part->getNumElements(), 0)),
        Index);
  return Packed;
}

void CallReplacer::keepAsFallback(ArrayRef<unsigned> MayOverlap) {
  const std::vector<ArgumentAccess> &Arguments = Product.Effect.Arguments;
  const ArgumentAccess::Summary &Writes = Arguments[*Product.Output].Writes;
  Value *Output = Call.getArgOperand(*Product.Output);
  Value *Overlaps = Builder.getFalse();
  for (unsigned Argument : MayOverlap) {
    const ArgumentAccess::Summary &Reads = Arguments[Argument].Reads;
    Value *Input = Call.getArgOperand(Argument);
    Value *StartsBefore = Builder.CreateICmpULT(offset(Input, Reads.Begin),
                                                offset(Output, Writes.End));
    Value *EndsAfter = Builder.CreateICmpULT(offset(Output, Writes.Begin),
                                             offset(Input, Reads.End));
    Overlaps =
        Builder.CreateOr(Builder.CreateAnd(StartsBefore, EndsAfter), Overlaps);
  }
  Instruction *Rare = nullptr, *Usual = nullptr;
  SplitBlockAndInsertIfThenElse(
      Overlaps, &Call, &Rare, &Usual,
      MDBuilder(Call.getContext()).createUnlikelyBranchWeights());

  // The fallback gets its own copy of each temporary, so that the temporary can
  // live in registers and its product moves into this branch.
  Builder.SetInsertPoint(Rare);
  auto *Fallback = cast<CallInst>(Call.clone());
  SmallVector<Value *, 2> Copies;
  for (auto [Index, Access] : enumerate(Arguments)) {
    auto *Temporary = dyn_cast<AllocaInst>(Call.getArgOperand(Index));
    if (!Temporary || !Access.IsReadLate || is_contained(MayOverlap, Index) ||
        !Temporary->isStaticAlloca())
      continue;
    Instruction *Copy = Temporary->clone();
    Copy->insertAfter(Temporary);
    // All such copies share a place on the stack, and call no library.
    Builder.CreateLifetimeStart(Copy);
    Builder.CreateMemCpyInline(Copy, Temporary->getAlign(), Temporary,
                               Temporary->getAlign(),
                               Builder.getInt64(Access.Reads.End));
    Copies.push_back(Copy);
    Fallback->setArgOperand(Index, Copy);
  }
  Fallback->setTailCall(false);
  Builder.Insert(Fallback);
  for (Value *Copy : Copies)
    Builder.CreateLifetimeEnd(Copy);
  Builder.SetInsertPoint(Usual);
}

void CallReplacer::replace() {
  Builder.SetCurrentDebugLocation(Call.getDebugLoc());
  // A transposition has no arithmetic that could rule out NaNs or signed zeros.
  Builder.setFastMathFlags(Product.OnlyTransposes ? FastMathFlags()
                                                  : Product.Effect.Flags);
  Value *Result = gather(Product.Left, Product.Rows, Product.Inner);
  if (Product.OnlyScales)
    Result = MatrixBuilder(Builder).CreateScalarMultiply(
        Result, load(Element, Product.Right.Lanes.front()));
  else if (Product.multiplies())
    Result = MatrixBuilder(Builder).CreateMatrixMultiply(
        Result, gather(Product.Right, Product.Inner, Product.Columns),
        Product.Rows, Product.Inner, Product.Columns);
  if (Product.Output) {
    const ArgumentAccess::Summary &Writes =
        Product.Effect.Arguments[*Product.Output].Writes;
    scatter(Result, {Call.getArgOperand(*Product.Output), Writes.Alignment,
                     Writes.TypeTag});
    if (std::optional<unsigned> Returned = Product.Effect.ReturnedArgument)
      Call.replaceAllUsesWith(Call.getArgOperand(*Returned));
  } else if (Value *Packed = pack(Result)) {
    Call.replaceAllUsesWith(Packed);
  } else {
    AllocaInst *Returned = addLocal(Call.getType());
    scatter(Result, {Returned, Returned->getAlign()});
    Call.replaceAllUsesWith(Builder.CreateLoad(Call.getType(), Returned));
  }
  Call.eraseFromParent();
}

void chainfold::replaceByIntrinsic(CallBase &Call, const SmallProduct &Product,
                                   ArrayRef<unsigned> MayOverlap) {
  auto *Invoke = dyn_cast<InvokeInst>(&Call);
  SmallProduct Whole = withWholeMatrix(Product, Call);
  CallReplacer Replacer(Invoke ? *changeToCall(Invoke) : cast<CallInst>(Call),
                        Whole);
  if (!MayOverlap.empty())
    Replacer.keepAsFallback(MayOverlap);
  Replacer.replace();
}
