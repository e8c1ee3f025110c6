//===- EvaluateTests.cpp - Comparisons and choices ------------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Lets the offsets of two pointers give their difference, and with
/// \p KeepsOrder also which is greater.
bool Evaluator::countFromOneBase(Symbolic &Left, Symbolic &Right,
                                 bool KeepsOrder) {
  if (Left.Buffer == Right.Buffer)
    return Left.Row == Right.Row;
  auto BaseOf = [&](const Symbolic &Side) -> Value * {
    const NestSymbol &Base = Symbols[Side.Buffer - FirstSymbol];
    return !Side.Row && Base.Kind == NestSymbol::Itself ? Base.Source
                                                        : WeakTrackingVH();
  };
  if (!BaseOf(Left) || !BaseOf(Right))
    return false;
  if (KeepsOrder) {
    for (Symbolic *Side : {&Left, &Right}) {
      Polynomial Address = integerFor(BaseOf(*Side));
      require(Address);
      Side->P += Address;
    }
    return true;
  }
  // This is known before either pointer, if the two come from one allocation.
  bool IsLeftFixed = indicesOf(Left.P).none();
  Symbolic &Start = IsLeftFixed ? Right : Left,
           &End = IsLeftFixed ? Left : Right;
  End.P += distance(BaseOf(Start), BaseOf(End));
  return true;
}

Symbolic Evaluator::compare(CmpInst::Predicate Predicate, Value *LeftValue,
                            Value *RightValue) {
  if (ICmpInst::isGT(Predicate) || ICmpInst::isGE(Predicate))
    return compare(CmpInst::getSwappedPredicate(Predicate), RightValue,
                   LeftValue);
  Symbolic Left = valueOf(LeftValue), Right = valueOf(RightValue);
  bool IsEquality = ICmpInst::isEquality(Predicate);
  if (Left.Kind == Symbolic::Pointer && Right.Kind == Symbolic::Pointer) {
    if (CmpInst::isSigned(Predicate) ||
        (!IsEquality && !(Left.IsSigned && Right.IsSigned)))
      return {};
    ComparesPointers |= !IsEquality;
    if (!countFromOneBase(Left, Right, !IsEquality))
      return {};
  } else {
    Type *Ty = LeftValue->getType();
    if (Left.Kind != Symbolic::Integer || Right.Kind != Symbolic::Integer)
      return {};
    bool IsSigned = IsEquality ? Ty->getIntegerBitWidth() >= 32 ||
                                     (Left.IsSigned && Right.IsSigned)
                               : CmpInst::isSigned(Predicate);
    Left = exact(Left, Ty, IsSigned);
    Right = exact(Right, Ty, IsSigned);
  }
  if (Left.Cap || (Right.Cap && IsEquality))
    return {};
  Polynomial Least = Left.P + CmpInst::isStrictPredicate(Predicate);
  Symbolic Result = Symbolic::test({Right.P - Least});
  if (Right.Cap)
    Result.Margins.push_back(*Right.Cap - Least);
  Result.IsEquality = IsEquality;
  Result.IsNegated = Predicate == CmpInst::ICMP_NE;
  return Result;
}

/// \p V as a test of counters or a number. An invariant is decided.
Symbolic Evaluator::testOf(Value *V) {
  if (auto *Known = dyn_cast<ConstantInt>(V))
    return Symbolic::truth(Known->isOne());
  if (Region.isInvariant(V))
    return Symbolic::truth(decide(V));
  return valueOf(V);
}

Symbolic Evaluator::computeTest(Instruction &I) {
  if (auto *Compare = dyn_cast<ICmpInst>(&I))
    return compare(Compare->getPredicate(), I.getOperand(0), I.getOperand(1));
  Value *First, *Second;
  if (match(&I, m_Not(m_Value(First)))) {
    Symbolic Test = testOf(First);
    return Test.Kind == Symbolic::Test ? Test.negated() : Symbolic();
  }
  bool IsOr = match(&I, m_LogicalOr(m_Value(First), m_Value(Second)));
  if (!IsOr && !match(&I, m_LogicalAnd(m_Value(First), m_Value(Second))))
    return {};
  Symbolic Left = testOf(First);
  return Left.asTruth() == IsOr ? Left
                                : Symbolic::combine(Left, testOf(Second), IsOr);
}

Symbolic Evaluator::computeSelect(Instruction &I) {
  bool IsInvariant = Region.isInvariant(&I);
  auto *Select = dyn_cast<SelectInst>(&I);
  Value *Then = I.getOperand(Select ? 1 : 0),
        *Else = I.getOperand(Select ? 2 : 1);
  if (IsInvariant) {
    // Fortran's extents are the greater of a size and zero.
    if (Select && I.getType()->isIntegerTy() && match(Else, m_Zero()) &&
        match(Select->getCondition(),
              m_SpecificICmp(CmpInst::ICMP_SGT, m_Value(), m_Zero()))) {
      Value *Tested = cast<User>(Select->getCondition())->getOperand(0);
      Symbolic Size = exact(Tested, /*IsSigned=*/true), Chosen = valueOf(Then);
      if (Tested->getType() == I.getType() && Size.Kind == Symbolic::Integer &&
          Chosen.Kind == Symbolic::Integer && Size.P == Chosen.P &&
          !Size.P.asConstant() && require(Size.P))
        return Symbolic::integer(Size.P, true, true);
    }
    // A stride of one deserves a version of its own.
    if (!Select || !Region.contains(&I) ||
        !(match(Then, m_One()) || match(Else, m_One())))
      return {};
  }
  if (!Select && (Region.isData(&I) ||
                  ICmpInst::isGT(cast<MinMaxIntrinsic>(I).getPredicate())))
    return {};
  Symbolic Test =
      Select ? testOf(Select->getCondition())
             : compare(cast<MinMaxIntrinsic>(I).getPredicate(), Then, Else);
  if (std::optional<bool> Holds = Test.asTruth())
    return valueOf(*Holds ? Then : Else);
  if (Test.Kind != Symbolic::Test || I.getType()->isPointerTy())
    return {};
  if (!Region.isData(&I))
    return choose(Test, valueOf(Then), valueOf(Else), I.getType());
  return choose(Test, numbersOf(Then), numbersOf(Else), I.getType());
}
