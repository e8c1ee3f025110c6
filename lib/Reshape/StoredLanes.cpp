//===- StoredLanes.cpp - Lanes that move through memory -------------------===//
//
// A strided store followed by a load is a lane move: lanes with the same
// address are the same. Pairs of plain accesses are left to GVN and DSE.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Reshape/StoredLanes.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace chainfold {

/// Instructions searched before a load or store.
constexpr unsigned MaxDistance = 128;

namespace {

/// The lane in row r and column c is Offset + (c * Stride + r) * LaneBytes
/// bytes from Base.
struct Access {
  Value *Data = nullptr;
  Value *Pointer = nullptr;
  unsigned Rows = 0;
  /// A stride that is not constant. It is at least Rows, so columns are apart.
  Value *UnknownStride = nullptr;
  int64_t Stride = MaxLanes;
  const Value *Base = nullptr;
  int64_t Offset = 0;
  int64_t LaneBytes = 0;

  unsigned size() const { return countLanes(Data->getType()); }

  int64_t getAddress(unsigned Lane) const {
    return Offset + (Lane / Rows * Stride + Lane % Rows) * LaneBytes;
  }

  /// Whether two lanes are the same if their addresses are, and else apart.
  bool linesUpWith(const Access &Other) const {
    return Base == Other.Base && UnknownStride == Other.UnknownStride &&
           CastInst::isBitCastable(Data->getType()->getScalarType(),
                                   Other.Data->getType()->getScalarType()) &&
           (UnknownStride ? Offset == Other.Offset
                          : (Offset - Other.Offset) % LaneBytes == 0);
  }
};

} // namespace

bool isMatrixAccess(const Instruction &I) {
  return asMatrixCall(&I, Intrinsic::matrix_column_major_load) ||
         asMatrixCall(&I, Intrinsic::matrix_column_major_store);
}

static std::optional<Access> readOperands(Instruction &I) {
  if (auto *Load = dyn_cast<LoadInst>(&I); Load && Load->isSimple())
    return Access{Load, Load->getPointerOperand(), MaxLanes};
  if (auto *Store = dyn_cast<StoreInst>(&I); Store && Store->isSimple())
    return Access{Store->getValueOperand(), Store->getPointerOperand(),
                  MaxLanes};
  if (!isMatrixAccess(I) || I.isVolatile())
    return std::nullopt;
  // A store has the operands of a load, after the value.
  unsigned First = I.getType()->isVoidTy() ? 1 : 0;
  Access A{First ? I.getOperand(0) : &I, I.getOperand(First),
           getDimension(cast<CallBase>(I), First + 3), I.getOperand(First + 1)};
  auto *Stride = dyn_cast<ConstantInt>(A.UnknownStride);
  if (Stride && Stride->getValue().isIntN(31)) {
    A.Stride = int64_t(Stride->getZExtValue());
    A.UnknownStride = nullptr;
  }
  return A;
}

static std::optional<Access> readAccess(Instruction &I) {
  std::optional<Access> A = readOperands(I);
  if (!A)
    return std::nullopt;
  const DataLayout &DL = I.getDataLayout();
  Type *Ty = A->Data->getType();
  Type *LaneTy = Ty->getScalarType();
  if (isa<ScalableVectorType>(Ty) || !VectorType::isValidElementType(LaneTy) ||
      A->size() > MaxLanes ||
      DL.getTypeSizeInBits(LaneTy) != DL.getTypeAllocSizeInBits(LaneTy))
    return std::nullopt;
  APInt Offset(DL.getIndexTypeSizeInBits(A->Pointer->getType()), 0);
  A->Base = A->Pointer->stripAndAccumulateConstantOffsets(
      DL, Offset, /*AllowNonInbounds=*/true);
  A->LaneBytes = int64_t(DL.getTypeAllocSize(LaneTy).getFixedValue());
  if (A->Base->getType() != A->Pointer->getType() || !Offset.isSignedIntN(48))
    return std::nullopt;
  A->Offset = Offset.getSExtValue();
  // Addresses are compared as integers, so they must not wrap.
  if (!isIntN(Offset.getBitWidth(), A->getAddress(A->size() - 1)))
    return std::nullopt;
  return A;
}

/// The instruction that always runs just before \p I.
static Instruction *getPrevious(Instruction &I) {
  if (Instruction *Previous = I.getPrevNode())
    return Previous;
  BasicBlock *Block = I.getParent()->getSinglePredecessor();
  return Block ? Block->getTerminator() : nullptr;
}

/// What memory holds, before \p I, in the lanes that \p Wanted accesses.
static std::optional<Selection>
findContents(Instruction &I, const Access &Wanted, AAResults &AA) {
  DenseMap<int64_t, unsigned> Missing;
  for (unsigned Lane = 0; Lane < Wanted.size(); ++Lane)
    Missing[Wanted.getAddress(Lane)] = Lane;
  Selection Contents{Wanted.Data->getType(), ValueLanes(Wanted.size())};
  bool MetMatrix = isMatrixAccess(I);

  Instruction *Earlier = &I;
  for (unsigned Distance = 0; !Missing.empty();) {
    Earlier = getPrevious(*Earlier);
    if (!Earlier ||
        (!Earlier->isDebugOrPseudoInst() && ++Distance > MaxDistance))
      return std::nullopt;
    std::optional<Access> Other = readAccess(*Earlier);
    if (!Other || !Other->linesUpWith(Wanted)) {
      if (Earlier->mayWriteToMemory() &&
          isModSet(AA.getModRefInfo(
              Earlier, MemoryLocation::getBeforeOrAfter(Wanted.Pointer))))
        return std::nullopt;
      continue;
    }
    SmallVector<unsigned, 16> Supplied;
    for (unsigned Lane = 0; Lane < Other->size(); ++Lane)
      if (Missing.contains(Other->getAddress(Lane)))
        Supplied.push_back(Lane);
    // Loading again is cheaper than shuffling parts of what other loads gave.
    if (Other->Data == Earlier &&
        !all_equal({unsigned(Supplied.size()), Other->size(), Wanted.size()}))
      continue;
    // A load with a range gives poison for what memory may well hold.
    if (Other->Data == Earlier && Earlier->hasPoisonGeneratingAnnotations())
      continue;
    for (unsigned Lane : Supplied) {
      auto It = Missing.find(Other->getAddress(Lane));
      Contents.Map[It->second] = {Other->Data, Lane};
      Missing.erase(It);
      MetMatrix |= isMatrixAccess(*Earlier);
    }
  }
  return MetMatrix ? std::optional(Contents) : std::nullopt;
}

std::optional<Selection> findLoadedLanes(Instruction &I, AAResults &AA) {
  std::optional<Access> Load = readAccess(I);
  if (!Load || Load->Data != &I)
    return std::nullopt;
  return findContents(I, *Load, AA);
}

bool isRedundantStore(Instruction &I, AAResults &AA) {
  std::optional<Access> Store = readAccess(I);
  if (!Store || Store->Data == &I)
    return false;
  std::optional<Selection> Contents = findContents(I, *Store, AA);
  return Contents && Contents->getWholeSource() == Store->Data;
}

} // namespace chainfold
