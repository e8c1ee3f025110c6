//===- MemoryStep.cpp - One product through memory ------------------------===//

#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DataLayout.h"

using namespace llvm;
using namespace chainfold;

static Constant *number(Type *Element, unsigned Number) {
  return Element->isIntegerTy() ? ConstantInt::get(Element, Number)
                                : ConstantFP::get(Element, Number);
}

static bool isZeroOrAbsent(Value *Part) {
  auto *Known = dyn_cast_or_null<Constant>(Part);
  return !Part || (Known && Known->isZeroValue());
}

Scalar Scalar::get(Type *Element, bool IsComplex, unsigned Number) {
  return {number(Element, Number), IsComplex ? number(Element, 0) : nullptr};
}

bool Scalar::isZero() const {
  return isZeroOrAbsent(Real) && isZeroOrAbsent(Imaginary);
}

bool Scalar::isOne() const {
  return Real == number(Real->getType(), 1) && isZeroOrAbsent(Imaginary);
}

bool MemoryStep::isFlatCopy() const {
  Constant *One = ConstantInt::get(Left.Rows->getType(), 1);
  return IsCopy && !Diagonal && Left.Columns == One && Left.RowStride == One &&
         Result.RowStride == One && (!Addend.Base || Addend.RowStride == One);
}

bool MemoryStep::onlyTransposes() const {
  Constant *One = ConstantInt::get(Left.Rows->getType(), 1);
  return IsCopy && !isSum() && !Diagonal && Alpha.isOne() && !isFlatCopy() &&
         ((Left.RowStride == One && Result.ColumnStride == One) ||
          (Left.ColumnStride == One && Result.RowStride == One));
}

SmallVector<const MatrixOperand *, 4> MemoryStep::operands() const {
  SmallVector<const MatrixOperand *, 4> Operands = {&Left};
  if (!IsCopy)
    Operands.push_back(&Right);
  if (Addend.Base)
    Operands.push_back(&Addend);
  return Operands;
}

uint64_t MemoryStep::elementBytes() const {
  return Call->getDataLayout().getTypeAllocSize(Element) * (IsComplex ? 2 : 1);
}
