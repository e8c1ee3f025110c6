//===- IndexExpression.cpp - The instructions behind one index ------------===//

#include "chainfold/Index/IndexExpression.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

bool chainfold::hasIndexType(const Value *V) {
  return V->getType()->isIntegerTy() && widthOf(V) <= 64;
}

unsigned chainfold::widthOf(const Value *V) {
  return V->getType()->getIntegerBitWidth();
}

bool chainfold::isDivision(const Value *V) {
  const auto *I = dyn_cast<Instruction>(V);
  return I && I->isIntDivRem();
}

bool chainfold::isRemainder(const Value *V) {
  return match(V, m_IRem(m_Value(), m_Value()));
}

bool chainfold::isSignedDivision(const Value *V) {
  return match(V, m_SDiv(m_Value(), m_Value())) ||
         match(V, m_SRem(m_Value(), m_Value()));
}

bool chainfold::isWidenedTest(const Value *V) {
  const Value *Source;
  if (match(V, m_ZExtOrSExt(m_Value(Source))))
    return Source->getType()->isIntegerTy(1);
  return hasIndexType(V) &&
         match(V, m_Shr(m_Value(), m_SpecificInt(widthOf(V) - 1)));
}

bool chainfold::isTestMask(const Value *V) {
  return (isa<SExtInst>(V) || isa<AShrOperator>(V)) && isWidenedTest(V);
}

/// One run of ones, or the low or high bits up to a run-time position.
static bool isDigitMask(const Value *V) {
  if (const auto *Constant = dyn_cast<ConstantInt>(V))
    return Constant->getValue().isShiftedMask();
  auto HighBits = m_Shl(m_AllOnes(), m_Value());
  return match(V, HighBits) || match(V, m_Not(HighBits)) ||
         match(V, m_Add(m_Shl(m_One(), m_Value()), m_AllOnes()));
}

bool chainfold::takesDigit(const Value *V) {
  const auto *I = dyn_cast<BinaryOperator>(V);
  if (I && I->getOpcode() == Instruction::And)
    return any_of(I->operands(), isDigitMask);
  return I && (I->isIntDivRem() || isa<LShrOperator, AShrOperator>(I));
}

static bool isReadableAddress(const GetElementPtrInst &GEP) {
  return GEP.getType()->isPointerTy() &&
         GEP.getDataLayout().getIndexTypeSizeInBits(GEP.getType()) <= 64 &&
         !GEP.getSourceElementType()->isScalableTy() &&
         all_of(GEP.indices(), hasIndexType);
}

bool chainfold::isIndexOperation(const Value *V) {
  if (const auto *GEP = dyn_cast<GetElementPtrInst>(V))
    return isReadableAddress(*GEP);
  const auto *I = dyn_cast<Instruction>(V);
  if (!I || !hasIndexType(I))
    return false;
  if (widthOf(I) == 1)
    return isa<SelectInst>(I) || I->isBitwiseLogicOp() ||
           (isa<ICmpInst>(I) && hasIndexType(I->getOperand(0)));
  switch (I->getOpcode()) {
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::Mul:
  case Instruction::Shl:
  case Instruction::SExt:
  case Instruction::ZExt:
  case Instruction::Select:
  case Instruction::Freeze:
    return true;
  case Instruction::Trunc:
    return hasIndexType(I->getOperand(0));
  case Instruction::Or:
    return cast<PossiblyDisjointInst>(I)->isDisjoint();
  case Instruction::Xor:
    return match(I->getOperand(1), m_LowBitMask()) ||
           any_of(I->operands(), isTestMask);
  case Instruction::And:
    return takesDigit(I) || any_of(I->operands(), isTestMask);
  case Instruction::Call:
    return isa<MinMaxIntrinsic>(I) || match(I, m_Intrinsic<Intrinsic::abs>());
  case Instruction::ExtractValue: {
    const auto *Checked = dyn_cast<WithOverflowInst>(I->getOperand(0));
    return Checked && Checked->getBinaryOp() == Instruction::Mul;
  }
  default:
    return takesDigit(I);
  }
}

iterator_range<const Use *> chainfold::indexOperands(const Value *V) {
  if (const auto *Product = dyn_cast<ExtractValueInst>(V))
    return cast<CallBase>(Product->getAggregateOperand())->args();
  if (const auto *Call = dyn_cast<CallInst>(V))
    return Call->args();
  return cast<User>(V)->operands();
}

bool IndexExpression::add(Value *V, unsigned Limit) {
  size_t First = Values.size();
  if (!isa<Constant>(V))
    Values.insert(V);
  bool IsComplete = true;
  for (size_t Next = First; Next < Values.size(); ++Next) {
    Value *Current = Values[Next];
    if (!isIndexOperation(Current))
      continue;
    if (!Limit) {
      IsComplete = false;
      break;
    }
    --Limit;
    Inner.insert(Current);
    for (Value *Operand : indexOperands(Current))
      if (!isa<Constant>(Operand))
        Values.insert(Operand);
  }
  // These divisions have all been executed.
  for (Value *Added : values().drop_front(First))
    if (looksInto(Added) && isDivision(Added))
      assumeNotPoison(cast<User>(Added)->getOperand(1));
  return IsComplete;
}

void IndexExpression::assumeNotPoison(Value *V) {
  SmallVector<const Value *> Worklist{V};
  while (!Worklist.empty()) {
    const Value *Current = Worklist.pop_back_val();
    if (NotPoison.insert(Current).second && looksInto(Current))
      for (const Use &Operand : indexOperands(Current))
        if (propagatesPoison(Operand))
          Worklist.push_back(Operand);
  }
}

bool IndexExpression::isNotPoison(const Value *V, unsigned Depth) const {
  constexpr unsigned MaxDepth = 4;
  if (NotPoison.contains(V))
    return true;
  if (looksInto(V) && Depth < MaxDepth && !canCreatePoison(cast<Operator>(V)) &&
      all_of(
          indexOperands(V),
          [&](const Value *Operand) {
            return isNotPoison(Operand, Depth + 1);
          }))
    return true;
  return isGuaranteedNotToBePoison(V);
}
