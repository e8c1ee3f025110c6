//===- IndexRoots.cpp - Where index arithmetic may cancel -----------------===//

#include "chainfold/Index/IndexRoots.h"
#include "chainfold/Index/IndexExpression.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxSiblings = 8;
static constexpr unsigned MaxValuesPerOperand = 48;

static const Value *skipCasts(const Value *V) {
  for (unsigned Seen = 0;
       Seen < 3 && isa<SExtInst, ZExtInst, TruncInst, FreezeInst>(V); ++Seen)
    V = cast<User>(V)->getOperand(0);
  return V;
}

static bool isSum(const Value *V) {
  return match(V, m_AddLike(m_Value(), m_Value())) || isa<SubOperator>(V);
}

/// Whether \p V is a product, or a sum with one near its top.
static bool hasProduct(const Value *V, unsigned Depth = 0) {
  V = skipCasts(V);
  if (isa<MulOperator, ShlOperator>(V))
    return true;
  return Depth < 3 && isSum(V) &&
         any_of(
             cast<User>(V)->operands(),
             [&](const Value *Operand) {
               return hasProduct(Operand, Depth + 1);
             });
}

static bool isJoinedIndex(const Value *V) {
  V = skipCasts(V);
  return isSum(V) && hasProduct(V);
}

/// Whether the program takes another digit of the same value.
static bool hasSibling(const Instruction &Digit) {
  const Value *Source = Digit.getOperand(0);
  if (isa<Constant>(Source))
    return false;
  unsigned Seen = 0;
  for (const User *Other : Source->users())
    if (++Seen > MaxSiblings ||
        (Other != &Digit && (takesDigit(Other) || isa<SubOperator>(Other))))
      return true;
  return false;
}

static bool isSeed(const Instruction &I, bool IsThorough) {
  switch (I.getOpcode()) {
  case Instruction::UDiv:
  case Instruction::SDiv:
    // Exact ones are differences of pointers.
    return !I.isExact() || isJoinedIndex(I.getOperand(0));
  case Instruction::URem:
  case Instruction::SRem:
    return true;
  case Instruction::LShr:
  case Instruction::AShr:
  case Instruction::And:
    return takesDigit(&I) &&
           (IsThorough || hasSibling(I) || isJoinedIndex(I.getOperand(0)));
  case Instruction::Sub:
    return IsThorough || hasProduct(&I);
  case Instruction::Add:
    return IsThorough;
  case Instruction::ICmp:
    return any_of(I.operands(), [](const Value *Operand) {
      Value *Stride;
      return match(Operand,
                   m_c_Add(m_Mul(m_Value(), m_Value(Stride)), m_Value())) &&
             !isa<Constant>(Stride);
    });
  default:
    return false;
  }
}

using Cone = SmallSetVector<const Value *, 16>;

static Cone findCone(const Value *V) {
  Cone Values;
  if (!isa<Constant>(V))
    Values.insert(V);
  for (size_t Next = 0;
       Next < Values.size() && Values.size() < MaxValuesPerOperand; ++Next)
    if (isIndexOperation(Values[Next]))
      for (const Value *Operand : indexOperands(Values[Next]))
        if (!isa<Constant>(Operand))
          Values.insert(Operand);
  return Values;
}

/// Whether two operands are computed from one value.
static bool rejoins(const Instruction &I) {
  if (count_if(I.operands(), [](Value *V) { return !isa<Constant>(V); }) < 2)
    return false;
  SmallPtrSet<const Value *, 32> Seen;
  for (const Value *Operand : I.operands())
    for (const Value *V : findCone(Operand))
      if (!Seen.insert(V).second)
        return true;
  return false;
}

static bool comparesDivisions(const Value *V) {
  const auto *Compare = dyn_cast<ICmpInst>(V);
  return Compare && all_of(Compare->operands(), isDivision);
}

static bool isRoot(const Instruction &I, bool IsThorough) {
  if (IsThorough && takesDigit(&I))
    return true;
  if (isDivision(&I)) {
    const Value *Dividend = skipCasts(I.getOperand(0));
    return !isa<Constant>(I.getOperand(1)) || isa<PHINode>(Dividend) ||
           isIndexOperation(Dividend);
  }
  if (takesDigit(&I))
    return isJoinedIndex(I.getOperand(0)) ||
           isDivision(skipCasts(I.getOperand(0)));
  if (isa<ICmpInst>(I))
    return widthOf(I.getOperand(0)) > 1 &&
           (rejoins(I) || (!isa<Constant>(I.getOperand(1)) &&
                           any_of(I.operands(), [](const Value *V) {
                             return isDivision(skipCasts(V)) ||
                                    isJoinedIndex(V);
                           })));
  if (isa<GetElementPtrInst>(I))
    return rejoins(I);
  if (widthOf(&I) == 1)
    return count_if(I.operands(), comparesDivisions) == 2;
  return (isSum(&I) || isa<SelectInst>(I) ||
          I.getOpcode() == Instruction::Xor) &&
         rejoins(I);
}

void IndexRoots::follow(Instruction &Seed) {
  SmallVector<Instruction *> Worklist{&Seed};
  while (!Worklist.empty()) {
    Instruction *I = Worklist.pop_back_val();
    if (!isIndexOperation(I) || !Reached.insert(I).second)
      continue;
    if (isRoot(*I, IsThorough))
      Roots.insert(I);
    for (User *Next : I->users())
      Worklist.push_back(cast<Instruction>(Next));
  }
}

void IndexRoots::scan(BasicBlock &Block) {
  for (Instruction &I : Block)
    if (isSeed(I, IsThorough))
      follow(I);
}
