//===- Reciprocal.cpp - Division by a prepared divisor --------------------===//
//
// For N bits and l = ceil(log2 |d|), after Granlund and Montgomery:
//
//   unsigned  m = 2^N * (2^l - d) / d + 1,  t = high(m * x)
//             q = (t + (x - t >> min(l, 1))) >> max(l - 1, 0)
//   signed    m = 2^N * 2^(l-1) / |d| + 1,  with l at least 1
//             q = (x + high(m * x) >> l - 1) + (x < 0),  negated if d < 0
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/Reciprocal.h"
#include "chainfold/Unflatten/LoopMarks.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;
using namespace chainfold;

static unsigned bitsOf(const Value *V) {
  return V->getType()->getIntegerBitWidth();
}

bool chainfold::hasDoubleWidth(const Type *Ty, const DataLayout &Layout) {
  unsigned Widest = Layout.getLargestLegalIntTypeSizeInBits();
  return 2 * Ty->getIntegerBitWidth() <= (Widest ? Widest : 64);
}

static Value *countLeadingZeros(Value *V, IRBuilderBase &B) {
  return B.CreateBinaryIntrinsic(Intrinsic::ctlz, V, B.getFalse());
}

static Value *lowHalf(Value *V, IRBuilderBase &B) {
  return B.CreateAnd(V, APInt::getLowBitsSet(bitsOf(V), bitsOf(V) / 2));
}

/// High * 2^N / Divisor, given High < Divisor. Where twice the width would be a
/// call, this is long division in two digits.
static Value *divideWide(Value *High, Value *Divisor, IRBuilderBase &B) {
  Type *Ty = High->getType();
  unsigned Bits = bitsOf(High), Half = Bits / 2;
  if (hasDoubleWidth(Ty, B.GetInsertBlock()->getDataLayout())) {
    Type *Wide = B.getIntNTy(2 * Bits);
    Value *Dividend = B.CreateShl(B.CreateZExt(High, Wide), Bits);
    return B.CreateTrunc(B.CreateUDiv(Dividend, B.CreateZExt(Divisor, Wide)),
                         Ty);
  }
  Value *Zeros = countLeadingZeros(Divisor, B);
  Divisor = B.CreateShl(Divisor, Zeros);
  Value *Rest = B.CreateShl(High, Zeros);
  Value *Top = B.CreateLShr(Divisor, Half), *Bottom = lowHalf(Divisor, B);
  Value *Quotient = ConstantInt::get(Ty, 0);
  for (int Place = 0; Place < 2; ++Place) {
    // With the divisor's top bit set, this digit is at most 2 too large.
    Value *Digit = B.CreateUDiv(Rest, Top);
    Value *Left = B.CreateShl(B.CreateURem(Rest, Top), Half);
    Value *Excess = B.CreateBinaryIntrinsic(Intrinsic::usub_sat,
                                            B.CreateMul(Digit, Bottom), Left);
    Digit = B.CreateSub(Digit, B.CreateZExt(B.CreateIsNotNull(Excess), Ty));
    Digit =
        B.CreateSub(Digit, B.CreateZExt(B.CreateICmpUGT(Excess, Divisor), Ty));
    Value *Taken = B.CreateMul(Digit, Divisor);
    Rest = B.CreateSub(B.CreateShl(Rest, Half), Taken);
    Quotient = B.CreateAdd(B.CreateShl(Quotient, Half), Digit);
  }
  return Quotient;
}

Reciprocal::Reciprocal(Value *Divisor, bool IsSigned, IRBuilderBase &B)
    : Divisor(Divisor), IsSigned(IsSigned) {
  Type *Ty = Divisor->getType();
  unsigned Bits = bitsOf(Divisor);
  Value *One = ConstantInt::get(Ty, 1), *Size = Divisor;
  if (IsSigned)
    Size = B.CreateBinaryIntrinsic(Intrinsic::abs, Size, B.getFalse());
  Size = B.CreateBinaryIntrinsic(Intrinsic::umax, Size, One);
  Value *Below = B.CreateSub(Size, One);
  Value *AboveOne = B.CreateZExt(B.CreateIsNotNull(Below), Ty);
  Shift = B.CreateSub(ConstantInt::get(Ty, Bits - 1),
                      countLeadingZeros(B.CreateOr(Below, One), B));
  // 2^(l-1), or 0 for a divisor of 1, where the multiplier is 1.
  Value *High = B.CreateShl(AboveOne, Shift);
  if (IsSigned) {
    Adjustment = B.CreateAShr(Divisor, Bits - 1);
  } else {
    Adjustment = AboveOne;
    High = B.CreateSub(B.CreateShl(B.CreateShl(One, Shift), AboveOne), Size);
  }
  Multiplier = B.CreateAdd(divideWide(High, Size, B), One);
}

static Value *multiplyHigh(Value *X, Value *Y, bool IsSigned,
                           IRBuilderBase &B) {
  Type *Wide = B.getIntNTy(2 * bitsOf(X));
  Value *Left = B.CreateIntCast(X, Wide, IsSigned);
  Value *Product = B.CreateMul(Left, B.CreateIntCast(Y, Wide, IsSigned));
  return B.CreateTrunc(B.CreateLShr(Product, bitsOf(X)), X->getType());
}

static Value *multiplyHighInHalves(Value *X, Value *Y, bool IsSigned,
                                   IRBuilderBase &B) {
  unsigned Bits = bitsOf(X), Half = Bits / 2;
  Value *X0 = lowHalf(X, B), *X1 = B.CreateLShr(X, Half);
  Value *Y0 = lowHalf(Y, B), *Y1 = B.CreateLShr(Y, Half);
  auto MultiplyAdd = [&](Value *Left, Value *Right, Value *Addend) {
    return B.CreateAdd(B.CreateMul(Left, Right), Addend);
  };
  Value *First = MultiplyAdd(X1, Y0, B.CreateLShr(B.CreateMul(X0, Y0), Half));
  Value *Second = MultiplyAdd(X0, Y1, lowHalf(First, B));
  Value *High = MultiplyAdd(X1, Y1, B.CreateLShr(First, Half));
  High = B.CreateAdd(High, B.CreateLShr(Second, Half));
  // A negative factor was taken to be 2^N larger.
  if (IsSigned)
    for (auto [Factor, Other] : {std::pair(X, Y), std::pair(Y, X)})
      High =
          B.CreateSub(High, B.CreateAnd(B.CreateAShr(Factor, Bits - 1), Other));
  return High;
}

Value *Reciprocal::divide(Value *Dividend, bool InHalves,
                          IRBuilderBase &B) const {
  Value *High = (InHalves ? multiplyHighInHalves
                          : multiplyHigh)(Dividend, Multiplier, IsSigned, B);
  if (!IsSigned) {
    Value *Rest = B.CreateLShr(B.CreateSub(Dividend, High), Adjustment);
    return B.CreateLShr(B.CreateAdd(High, Rest), Shift);
  }
  Value *Floor = B.CreateAShr(B.CreateAdd(Dividend, High), Shift);
  Value *Quotient =
      B.CreateSub(Floor, B.CreateAShr(Dividend, bitsOf(Dividend) - 1));
  return B.CreateSub(B.CreateXor(Quotient, Adjustment), Adjustment);
}

static bool narrowMultiplier(Use &Factor) {
  auto *Product = cast<Instruction>(Factor.getUser());
  auto *Splat = dyn_cast<Instruction>(Factor);
  if (!Splat || Splat->getParent() == Product->getParent())
    return false;
  IRBuilder<> Inside(Product);
  if (isa<SExtInst, ZExtInst>(Splat)) {
    Factor.set(Inside.Insert(Splat->clone()));
    return true;
  }
  Value *Scalar = getSplatValue(Splat);
  if (!Scalar || bitsOf(Scalar) != 64)
    return false;
  Value *Other = Product->getOperand(1 - Factor.getOperandNo());
  const DataLayout &Layout = Product->getDataLayout();
  bool IsSigned = isa<SExtInst>(Other);
  if (IsSigned ? ComputeMaxSignificantBits(Scalar, Layout) > 32
               : computeKnownBits(Scalar, Layout).countMaxActiveBits() > 32)
    return false;
  if (!isa<SExtInst, ZExtInst>(Other)) {
    Factor.set(Inside.CreateAnd(Splat, UINT32_MAX));
    return true;
  }
  IRBuilder<> Before(Splat);
  Value *Narrow = Before.CreateVectorSplat(
      cast<VectorType>(Splat->getType())->getElementCount(),
      Before.CreateTrunc(Scalar, Before.getInt32Ty()));
  Factor.set(Inside.CreateIntCast(Narrow, Splat->getType(), IsSigned));
  return true;
}

bool chainfold::narrowMultipliers(Function &F) {
  bool Changed = false;
  for (BasicBlock &Block : F) {
    MDNode *Attributes =
        Block.getTerminator()->getMetadata(LLVMContext::MD_loop);
    if (!Attributes || !findOptionMDForLoopID(Attributes, PreparedAttribute))
      continue;
    for (Instruction &I : Block)
      if (I.getOpcode() == Instruction::Mul && I.getType()->isVectorTy())
        for (Use &Factor : I.operands())
          Changed |= narrowMultiplier(Factor);
  }
  return Changed;
}
