//===- Lanes.cpp - Reads lane moves into lane maps ------------------------===//

#include "chainfold/Reshape/Lanes.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Constants.h"
#include <numeric>

using namespace llvm;

namespace chainfold {

/// Moves read for one value, beyond an insert and an extract for each lane.
constexpr unsigned MaxMoves = 64;

unsigned countLanes(const Type *Ty) {
  const auto *Vector = dyn_cast<FixedVectorType>(Ty);
  return Vector ? Vector->getNumElements() : 1;
}

Selection Selection::of(Value *V) {
  return {V->getType(), ValueLanes::identity(V, countLanes(V->getType()))};
}

unsigned Selection::getPieceBits() const {
  return Ty->getScalarSizeInBits() / Pieces;
}

unsigned Selection::countPiecesPerLane(const Value *Source) const {
  unsigned Bits = getPieceBits();
  return Bits ? Source->getType()->getScalarSizeInBits() / Bits : 1;
}

Value *Selection::getWholeSource() const {
  const auto *First = find_if(Map, [](auto &Lane) { return !Lane.isPoison(); });
  if (First == Map.end())
    return nullptr;
  Value *Source = First->Source;
  unsigned Size = countLanes(Source->getType()) * countPiecesPerLane(Source);
  return Size == Map.size() &&
                 Map.isRefinedBy(ValueLanes::identity(Source, Size))
             ? Source
             : nullptr;
}

const IntrinsicInst *asMatrixCall(const Value *V, Intrinsic::ID ID) {
  const auto *Call = dyn_cast<IntrinsicInst>(V);
  return Call && Call->getIntrinsicID() == ID && !hasRowMajorIntrinsics()
             ? Call
             : nullptr;
}

unsigned getDimension(const CallBase &Call, unsigned Argument) {
  return cast<ConstantInt>(Call.getArgOperand(Argument))->getZExtValue();
}

/// Whether the bits of \p Ty are just its lanes, one after another.
static bool isPlainBits(const Type *Ty) {
  return !isa<ScalableVectorType>(Ty) &&
         (Ty->isIntOrIntVectorTy() || Ty->getScalarType()->isIEEELikeFPTy());
}

static bool isKnownLane(const Value *Vector, const Value *Index) {
  const auto *Constant = dyn_cast<ConstantInt>(Index);
  return isa<FixedVectorType>(Vector->getType()) && Constant &&
         Constant->getValue().ult(countLanes(Vector->getType()));
}

bool isLaneMove(const Value *V) {
  const auto *I = dyn_cast<Instruction>(V);
  switch (I ? I->getOpcode() : 0) {
  case Instruction::ShuffleVector:
    return isa<FixedVectorType>(I->getType());
  case Instruction::InsertElement:
    return isKnownLane(I, I->getOperand(2));
  case Instruction::ExtractElement:
    return isKnownLane(I->getOperand(0), I->getOperand(1));
  case Instruction::BitCast: {
    const Type *From = I->getOperand(0)->getType();
    const Type *To = I->getType();
    return (From->isVectorTy() || To->isVectorTy()) && isPlainBits(From) &&
           isPlainBits(To);
  }
  case Instruction::Call:
    return asTranspose(I);
  default:
    return false;
  }
}

bool isFullSplat(const Value *V) {
  const auto *Shuffle = dyn_cast<ShuffleVectorInst>(V);
  return Shuffle && all_equal(Shuffle->getShuffleMask());
}

bool isElementwise(const Value *V) {
  if (!isa<FixedVectorType>(V->getType()))
    return false;
  if (const auto *Call = dyn_cast<IntrinsicInst>(V))
    return isTriviallyVectorizable(Call->getIntrinsicID()) &&
           !Call->hasOperandBundles();
  return isa<BinaryOperator, UnaryOperator, CmpInst, SelectInst, CastInst>(V) &&
         !isa<BitCastInst>(V);
}

unsigned countMostLanes(const Instruction &I) {
  return std::max(countLanes(I.getType()),
                  countLanes(I.getOperand(0)->getType()));
}

static ValueLanes readLanes(const Instruction &Move) {
  auto Source = [&](unsigned Operand) {
    Value *V = Move.getOperand(Operand);
    return isa<PoisonValue>(V) ? nullptr : V;
  };
  auto Index = [&](unsigned Operand) {
    return int(cast<ConstantInt>(Move.getOperand(Operand))->getZExtValue());
  };
  unsigned Size = countLanes(Move.getOperand(0)->getType());
  if (const auto *Shuffle = dyn_cast<ShuffleVectorInst>(&Move))
    return ValueLanes::shuffle(Source(0), Source(1), Size,
                               Shuffle->getShuffleMask());
  if (isa<ExtractElementInst>(Move))
    return ValueLanes::shuffle(Source(0), nullptr, Size, Index(1));
  if (isa<InsertElementInst>(Move)) {
    SmallVector<int, 16> Mask = createSequentialMask(0, Size, 0);
    Mask[Index(2)] = int(Size);
    return ValueLanes::shuffle(Source(0), Source(1), Size, Mask);
  }
  const auto &Call = cast<CallBase>(Move);
  return ValueLanes::transpose(Call.getArgOperand(0), getDimension(Call, 1),
                               getDimension(Call, 2));
}

Selection readMove(const Instruction &Move) {
  return {Move.getType(), readLanes(Move)};
}

/// Replaces \p Move, a source of \p S, by its operands.
static bool readThrough(Selection &S, Instruction &Move) {
  uint64_t Lanes = countLanes(Move.getType());
  if (countMostLanes(Move) > MaxLanes ||
      Lanes * S.countPiecesPerLane(&Move) > MaxLanes)
    return false;
  if (!isa<BitCastInst>(Move)) {
    S.Map.substitute(&Move, readLanes(Move).split(S.countPiecesPerLane(&Move)));
    return true;
  }
  Value *Operand = Move.getOperand(0);
  unsigned Bits = S.getPieceBits();
  unsigned Factor =
      Bits / std::gcd(Bits, Operand->getType()->getScalarSizeInBits());
  if (uint64_t(S.Map.size()) * Factor > MaxLanes)
    return false;
  S.Map = S.Map.split(Factor);
  S.Pieces *= Factor;
  for (ValueLanes::Lane &Lane : S.Map)
    if (Lane.Source == &Move)
      Lane.Source = Operand;
  return true;
}

LaneTracer::Trace LaneTracer::trace(Selection From, bool ThroughShared,
                                    const Value *Root) const {
  Trace T{std::move(From)};
  unsigned Widest = T.Result.Map.size();
  while (T.Moves < MaxMoves + 2 * Widest) {
    // Latest first, so that each move is read once and no value that equals
    // the selection is passed by.
    Instruction *Latest = nullptr;
    const Value *Previous = nullptr;
    for (const ValueLanes::Lane &Lane : T.Result.Map) {
      Value *Source = Lane.Source;
      if (!Source || std::exchange(Previous, Source) == Source ||
          !isLaneMove(Source))
        continue;
      if (!ThroughShared && Source != Root && !Source->hasOneUser())
        T.MetSharedMove = true;
      else if (!Latest || Ranks.lookup(Source) > Ranks.lookup(Latest))
        Latest = cast<Instruction>(Source);
    }
    if (!Latest || !readThrough(T.Result, *Latest))
      break;
    ++T.Moves;
    T.PrivateMoves += Latest == Root || Latest->hasOneUser();
    Widest = std::max(Widest, countMostLanes(*Latest));
    if (asTranspose(Latest) && Latest->getType() == T.Result.Ty)
      T.Transpose = asTranspose(Latest);
    const Value *Whole = T.Result.getWholeSource();
    if (Root && Whole && Whole->getType() == T.Result.Ty)
      break;
  }
  return T;
}

} // namespace chainfold
