//===- MemoryStep.cpp - One product through memory ------------------------===//

#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "llvm/IR/Constants.h"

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

uint64_t MemoryStep::elementBytes() const {
  return Call->getDataLayout().getTypeAllocSize(Element) * (IsComplex ? 2 : 1);
}
