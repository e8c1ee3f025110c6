//===- Draft.cpp - Writes lane maps as instructions, on trial -------------===//

#include "chainfold/Reshape/Draft.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace chainfold {

Draft::Draft(Instruction &Before)
    : Builder(Before.getContext(), TargetFolder(Before.getDataLayout()),
              IRBuilderCallbackInserter(
                  [this](Instruction *I) { Written.push_back(I); })) {
  moveBefore(Before);
}

Draft::~Draft() {
  for (Instruction *I : reverse(Written))
    I->eraseFromParent();
}

static unsigned countBits(const Value *V) {
  return V->getType()->getPrimitiveSizeInBits().getFixedValue();
}

/// The lanes of \p S, as wide as possible, and their type. They are never
/// wider than the result's, where they would spread poison.
static std::pair<ValueLanes, Type *> widenLanes(const Selection &S) {
  Type *LaneTy = S.Ty->getScalarType();
  if (S.Pieces == 1)
    return {S.Map, LaneTy};
  SmallVector<Value *, 4> Sources = S.Map.sources();
  for (unsigned Factor = S.Pieces;; --Factor) {
    unsigned Bits = Factor * S.getPieceBits();
    if (S.Pieces % Factor != 0 ||
        any_of(Sources, [&](Value *V) { return countBits(V) % Bits != 0; }))
      continue;
    std::optional<ValueLanes> Joined = S.Map.join(Factor);
    if (!Joined)
      continue;
    if (Factor == S.Pieces)
      return {*Joined, LaneTy};
    Type *SourceTy = Sources.front()->getType()->getScalarType();
    return {*Joined, SourceTy->getScalarSizeInBits() == Bits
                         ? SourceTy
                         : Type::getIntNTy(LaneTy->getContext(), Bits)};
  }
}

static void rename(ValueLanes &Map, const DenseMap<Value *, Value *> &Names) {
  for (ValueLanes::Lane &Lane : Map)
    if (Value *Name = Names.lookup(Lane.Source))
      Lane.Source = Name;
}

Value *Draft::writeAs(Value *Source, Type *LaneTy) {
  if (Source->getType()->getScalarType() == LaneTy)
    return Source;
  unsigned Lanes = countBits(Source) / LaneTy->getScalarSizeInBits();
  return Builder.CreateBitCast(
      Source, Lanes == 1 ? LaneTy : FixedVectorType::get(LaneTy, Lanes));
}

Value *Draft::write(const Selection &S, const IntrinsicInst *Transpose) {
  Value *Whole = S.getWholeSource();
  if (Whole && CastInst::isBitCastable(Whole->getType(), S.Ty))
    return Builder.CreateBitCast(Whole, S.Ty);

  auto [Map, LaneTy] = widenLanes(S);
  DenseMap<Value *, Value *> Cast;
  for (Value *Source : Map.sources())
    Cast[Source] = writeAs(Source, LaneTy);
  rename(Map, Cast);
  if (Cast.empty())
    return PoisonValue::get(S.Ty);

  auto [Source, Index] = Map[0];
  if (LaneTy == S.Ty)
    return Source->getType() == LaneTy
               ? Source
               : Builder.CreateExtractElement(Source, Index);
  std::optional<unsigned> Rows = Map.findTransposedRows();
  if (Transpose && Transpose->getType() == S.Ty && Rows &&
      Source->getType() == S.Ty && !isa<Constant>(Source) &&
      !isFullSplat(Source))
    return Builder.CreateCall(Transpose->getCalledFunction(),
                              {Source, Builder.getInt32(*Rows),
                               Builder.getInt32(Map.size() / *Rows)});
  return Builder.CreateBitCast(writeVector(std::move(Map), LaneTy), S.Ty);
}

/// Shuffles the vectors and the repeated scalars, then inserts other scalars.
Value *Draft::writeVector(ValueLanes Map, Type *LaneTy) {
  auto *Ty = FixedVectorType::get(LaneTy, Map.size());
  MapVector<Value *, SmallVector<unsigned, 1>> Scalars;
  for (auto [Position, Lane] : enumerate(Map))
    if (!Lane.isPoison() && Lane.Source->getType() == LaneTy)
      Scalars[Lane.Source].push_back(Position);

  SmallVector<std::pair<Value *, unsigned>> Inserts;
  DenseMap<Value *, Value *> Spread;
  for (auto &[Scalar, Positions] : Scalars) {
    if (Positions.size() > 1 || isa<Constant>(Scalar)) {
      Spread[Scalar] = Builder.CreateInsertElement(Ty, Scalar, uint64_t(0));
    } else {
      Inserts.emplace_back(Scalar, Positions.front());
      Map[Positions.front()] = {};
    }
  }
  rename(Map, Spread);
  SmallVector<Value *, 4> Constants = Map.sources();
  erase_if(Constants, [](Value *V) { return !isa<Constant>(V); });
  writePart(Map, Constants, LaneTy);

  Value *Result = writeShuffles(std::move(Map), LaneTy);
  for (auto [Scalar, Position] : Inserts)
    Result = Builder.CreateInsertElement(Result, Scalar, Position);
  return Result;
}

/// Gathers the lanes from \p Sources into one source of \p Map.
void Draft::writePart(ValueLanes &Map, ArrayRef<Value *> Sources,
                      Type *LaneTy) {
  if (Sources.size() < 2)
    return;
  Value *Part = writeShuffles(Map.factorOut(Sources, Sources.front()), LaneTy);
  rename(Map, {{Sources.front(), Part}});
}

/// A balanced tree of shuffles. All sources of \p Map are vectors.
Value *Draft::writeShuffles(ValueLanes Map, Type *LaneTy) {
  auto *Ty = FixedVectorType::get(LaneTy, Map.size());
  SmallVector<Value *, 4> Sources = Map.sources();
  if (Sources.empty())
    return PoisonValue::get(Ty);
  if (Sources.size() > 2) {
    size_t Half = (Sources.size() + 1) / 2;
    writePart(Map, ArrayRef(Sources).take_front(Half), LaneTy);
    writePart(Map, ArrayRef(Sources).drop_front(Half), LaneTy);
    Sources = Map.sources();
  }

  Value *First = Sources.front();
  unsigned Size = countLanes(First->getType());
  if (Sources.size() == 1) {
    if (First->getType() == Ty &&
        (isFullSplat(First) ||
         Map.isRefinedBy(ValueLanes::identity(First, Size))))
      return First;
    return Builder.CreateShuffleVector(First, Map.mask(First, Size));
  }
  Size = std::max(Size, countLanes(Sources.back()->getType()));
  for (Value *&Source : Sources)
    if (unsigned Lanes = countLanes(Source->getType()); Lanes < Size)
      Source = Builder.CreateShuffleVector(
          Source, createSequentialMask(0, Lanes, Size - Lanes));
  return Builder.CreateShuffleVector(Sources[0], Sources[1],
                                     Map.mask(First, Size));
}

Value *Draft::writeOperation(ArrayRef<Value *> Originals,
                             ArrayRef<Value *> Operands, unsigned Lanes) {
  auto *First = cast<Instruction>(Originals.front());
  Instruction *Copy = First->clone();
  Copy->mutateType(
      FixedVectorType::get(First->getType()->getScalarType(), Lanes));
  for (auto [Index, Operand] : enumerate(Operands))
    Copy->setOperand(Index, Operand);
  // Lanes that were poison by a shuffle's mask now pass through the operation.
  Copy->dropUBImplyingAttrsAndMetadata();
  for (Value *Other : Originals.drop_front())
    Copy->andIRFlags(Other);
  Builder.Insert(Copy);
  Copy->setDebugLoc(First->getDebugLoc());
  return Copy;
}

} // namespace chainfold
