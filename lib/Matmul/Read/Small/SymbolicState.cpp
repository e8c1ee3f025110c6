//===- SymbolicState.cpp - Memory and arithmetic on symbols ---------------===//

#include "chainfold/Matmul/Read/Small/SymbolicState.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"

using namespace llvm;
using namespace chainfold;
using MaybeBytes = SymbolicState::MaybeBytes;

/// Inner sizes go up to 4, as in the matrix classes of graphics code.
static constexpr unsigned MaxSumTerms = 4;

static void appendRun(SymbolicBytes &Bytes, SymbolicByte::KindType Kind,
                      unsigned Id, unsigned Begin, unsigned End) {
  for (unsigned Offset = Begin; Offset < End; ++Offset)
    Bytes.push_back({Kind, uint16_t(Offset), Id});
}

std::optional<SymbolicByte>
chainfold::startOfRun(ArrayRef<SymbolicByte> Bytes) {
  for (auto [Index, Byte] : enumerate(Bytes))
    if (Byte.Kind != Bytes[0].Kind || Byte.Id != Bytes[0].Id ||
        Byte.Offset != Bytes[0].Offset + Index)
      return std::nullopt;
  return Bytes[0];
}

SymbolicState::SymbolicState(const Function &F)
    : F(F), Layout(F.getDataLayout()) {
  Effect.Arguments.resize(F.arg_size());
}

std::optional<unsigned> SymbolicState::sizeOf(Type *Ty) const {
  if (!Ty->isSized() || Ty->isScalableTy())
    return std::nullopt;
  if (Ty->isVectorTy() &&
      (Ty->getScalarSizeInBits() % 8 || Ty->isPtrOrPtrVectorTy()))
    return std::nullopt;
  uint64_t Size = Layout.getTypeStoreSize(Ty);
  return Size && Size <= MaxObjectSize ? std::optional<unsigned>(Size)
                                       : std::nullopt;
}

MaybeBytes SymbolicState::argument(const Argument &Arg) {
  if (Arg.getType()->isPointerTy() && !Arg.hasByValAttr())
    return address({Arg.getArgNo(), 0});
  std::optional<unsigned> Size =
      sizeOf(Arg.hasByValAttr() ? Arg.getParamByValType() : Arg.getType());
  if (!Size)
    return std::nullopt;
  SymbolicBytes Bytes;
  appendRun(Bytes, SymbolicByte::Input, Arg.getArgNo(), 0, *Size);
  return Arg.hasByValAttr() ? address(allocate(std::move(Bytes))) : Bytes;
}

MaybeBytes SymbolicState::constant(Constant *C) {
  if (auto *Global = dyn_cast<GlobalVariable>(C)) {
    bool IsPlainData = Global->isConstant() &&
                       Global->hasDefinitiveInitializer() &&
                       !Global->getInitializer()->needsRelocation();
    MaybeBytes Contents =
        IsPlainData ? constant(Global->getInitializer()) : std::nullopt;
    return Contents ? MaybeBytes(address(allocate(std::move(*Contents))))
                    : std::nullopt;
  }
  std::optional<unsigned> Size = sizeOf(C->getType());
  if (!Size)
    return std::nullopt;
  if (isa<UndefValue>(C))
    return SymbolicBytes(*Size);

  SymbolicBytes Bytes;
  auto *Integer =
      C->getType()->isIntegerTy() ? dyn_cast<ConstantInt>(C) : nullptr;
  APInt Bits = Integer ? Integer->getValue().zext(8 * *Size) : APInt();
  for (unsigned Offset = 0; Offset < *Size; ++Offset) {
    auto *Byte = Integer
                     ? nullptr
                     : dyn_cast_or_null<ConstantInt>(ConstantFoldLoadFromConst(
                           C, Type::getInt8Ty(C->getContext()),
                           APInt(64, Offset), Layout));
    if (!Integer && !Byte)
      return std::nullopt;
    Bytes.push_back(
        {SymbolicByte::Known,
         uint16_t(Integer ? Bits.extractBitsAsZExtValue(8, 8 * Offset)
                          : Byte->getZExtValue())});
  }
  return Bytes;
}

Constant *SymbolicState::known(ArrayRef<SymbolicByte> Bytes, Type *Ty) const {
  if (!Ty->isIntegerTy() && !Ty->isFloatingPointTy())
    return nullptr;
  APInt Bits(8 * Bytes.size(), 0);
  for (auto [Index, Byte] : enumerate(Bytes)) {
    if (Byte.Kind != SymbolicByte::Known)
      return nullptr;
    Bits.insertBits(Byte.Offset, 8 * Index, 8);
  }
  return ConstantExpr::getBitCast(
      ConstantInt::get(Ty->getContext(), Bits.trunc(Ty->getScalarSizeInBits())),
      Ty);
}

SymbolicState::Pointer SymbolicState::allocate(SymbolicBytes Contents) {
  Steps += Contents.size() / BytesPerStep;
  Locals.push_back(std::move(Contents));
  return {unsigned(F.arg_size() + Locals.size() - 1), 0};
}

SymbolicBytes SymbolicState::address(Pointer Target) {
  SymbolicBytes Bytes;
  appendRun(Bytes, SymbolicByte::Address, Pointers.size(), 0,
            Layout.getPointerSize());
  Pointers.push_back(Target);
  return Bytes;
}

std::optional<SymbolicState::Pointer>
SymbolicState::pointer(ArrayRef<SymbolicByte> Bytes) const {
  std::optional<SymbolicByte> Start = Bytes.size() == Layout.getPointerSize()
                                          ? startOfRun(Bytes)
                                          : std::nullopt;
  if (!Start || Start->Kind != SymbolicByte::Address)
    return std::nullopt;
  return Pointers[Start->Id];
}

std::optional<MutableArrayRef<SymbolicByte>>
SymbolicState::reach(Pointer At, uint64_t Size) {
  if (uint64_t(At.Offset) > MaxObjectSize ||
      Size > MaxObjectSize - uint64_t(At.Offset) || !Size)
    return std::nullopt;
  Steps += Size / BytesPerStep;
  SymbolicBytes &Contents = isArgument(At)
                                ? Effect.Arguments[At.Object].Contents
                                : Locals[At.Object - F.arg_size()];
  if (isArgument(At))
    appendRun(Contents, SymbolicByte::Input, At.Object, Contents.size(),
              At.Offset + Size);
  if (At.Offset + Size > Contents.size())
    return std::nullopt;
  return MutableArrayRef<SymbolicByte>(Contents).slice(At.Offset, Size);
}

static void record(ArgumentAccess::Summary &Summary, unsigned Offset,
                   unsigned Size, const Instruction &Access) {
  Align Alignment;
  if (const auto *Load = dyn_cast<LoadInst>(&Access))
    Alignment = Load->getAlign();
  else if (const auto *Store = dyn_cast<StoreInst>(&Access))
    Alignment = Store->getAlign();
  else if (const auto *Fill = dyn_cast<MemIntrinsic>(&Access))
    Alignment = Fill->getDestAlign().valueOrOne();
  if (const auto *Copy = dyn_cast<MemTransferInst>(&Access))
    Alignment = std::min(Alignment, Copy->getSourceAlign().valueOrOne());
  MDNode *Tag = Access.getMetadata(LLVMContext::MD_tbaa);
  Summary.TypeTag =
      Summary.empty() ? Tag : MDNode::getMostGenericTBAA(Summary.TypeTag, Tag);
  Summary.Alignment =
      std::min(Summary.Alignment, commonAlignment(Alignment, Offset));
  Summary.Begin = std::min(Summary.Begin, Offset);
  Summary.End = std::max(Summary.End, Offset + Size);
}

MaybeBytes SymbolicState::read(Pointer From, uint64_t Size,
                               const Instruction &Access) {
  std::optional<MutableArrayRef<SymbolicByte>> Bytes = reach(From, Size);
  if (!Bytes)
    return std::nullopt;
  if (isArgument(From)) {
    record(Effect.Arguments[From.Object].Reads, From.Offset, Size, Access);
    Effect.Arguments[From.Object].IsReadLate |=
        WrittenArgument && WrittenArgument != From.Object;
  }
  return SymbolicBytes(Bytes->begin(), Bytes->end());
}

bool SymbolicState::write(Pointer To, ArrayRef<SymbolicByte> Bytes,
                          const Instruction &Access) {
  std::optional<MutableArrayRef<SymbolicByte>> Target = reach(To, Bytes.size());
  if (!Target ||
      (isArgument(To) && WrittenArgument.value_or(To.Object) != To.Object))
    return false;
  if (isArgument(To)) {
    record(Effect.Arguments[To.Object].Writes, To.Offset, Bytes.size(), Access);
    WrittenArgument = To.Object;
  }
  copy(Bytes, Target->begin());
  return true;
}

MaybeBytes SymbolicState::combine(const Instruction &Operation,
                                  ArrayRef<SymbolicByte> Left,
                                  ArrayRef<SymbolicByte> Right, LaneRule Rule) {
  Type *Element = Operation.getType()->getScalarType();
  if ((Effect.Element && Effect.Element != Element) ||
      Element->getScalarSizeInBits() != Layout.getTypeAllocSizeInBits(Element))
    return std::nullopt;
  Effect.Element = Element;
  if (isa<FPMathOperator>(Operation))
    Effect.Flags &= Operation.getFastMathFlags();

  SymbolicBytes Result;
  unsigned Size = Element->getScalarSizeInBits() / 8;
  for (unsigned Offset = 0; Offset < Left.size(); Offset += Size) {
    SumOfProducts Sum;
    if (!Rule(Left.slice(Offset, Size), Sum, false) ||
        !Rule(Right.slice(Offset, Size), Sum, true) || Sum.size() > MaxSumTerms)
      return std::nullopt;
    sort(Sum);
    appendRun(Result, SymbolicByte::Sum, Effect.Sums.size(), 0, Size);
    Effect.Sums.push_back(std::move(Sum));
  }
  return Result;
}

MaybeBytes SymbolicState::multiply(const Instruction &Operation,
                                   ArrayRef<SymbolicByte> Left,
                                   ArrayRef<SymbolicByte> Right) {
  return combine(
      Operation, Left, Right,
      [](ArrayRef<SymbolicByte> Lane, SumOfProducts &Into, bool IsRight) {
        std::optional<SymbolicByte> Start = startOfRun(Lane);
        if (!Start || Start->Kind != SymbolicByte::Input)
          return false;
        InputElement Factor{Start->Id, Start->Offset};
        if (IsRight)
          Into[0] = {std::min(Into[0].first, Factor),
                     std::max(Into[0].first, Factor)};
        else
          Into.push_back({Factor, Factor});
        return true;
      });
}

MaybeBytes SymbolicState::add(const Instruction &Operation,
                              ArrayRef<SymbolicByte> Left,
                              ArrayRef<SymbolicByte> Right) {
  return combine(Operation, Left, Right,
                 [&](ArrayRef<SymbolicByte> Lane, SumOfProducts &Into, bool) {
                   std::optional<SymbolicByte> Start = startOfRun(Lane);
                   if (Start && Start->Kind == SymbolicByte::Sum) {
                     Into.append(Effect.Sums[Start->Id]);
                     return true;
                   }
                   if (Start && Start->Kind == SymbolicByte::Input) {
                     Into.push_back({{Start->Id, Start->Offset}, UnitElement});
                     return true;
                   }
                   return all_of(Lane, [](SymbolicByte Byte) {
                     return Byte == SymbolicByte{SymbolicByte::Known};
                   });
                 });
}

std::optional<CallEffect> SymbolicState::finish(SymbolicBytes Returned) && {
  if (F.getReturnType()->isPointerTy()) {
    std::optional<Pointer> Target = pointer(Returned);
    if (!Target || !isArgument(*Target) || Target->Offset ||
        F.getArg(Target->Object)->getType() != F.getReturnType())
      return std::nullopt;
    Effect.ReturnedArgument = Target->Object;
  } else {
    Effect.Returned = std::move(Returned);
  }
  return std::move(Effect);
}
