//===- NestBounds.cpp - Trip counts and run-time conditions ---------------===//

#include "chainfold/Matmul/Loops/NestIndices.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

// An index in three loops with counts and strides below these limits spans
// less than 3 * 2^61, so starting from MaxIndex it stays below 2^63.
static constexpr Integer MaxCount = powerOfTwo(31) - 1;
static constexpr Integer MaxStride = powerOfTwo(30);
static constexpr Integer MaxIndex = powerOfTwo(60);

bool NestIndices::require(CmpInst::Predicate Predicate, const Polynomial &Left,
                          const Polynomial &Right) {
  if (!isNumber(Left) || !isNumber(Right) || mentionsTable(Left) ||
      mentionsTable(Right))
    return false;
  if (Left.asConstant() && Right.asConstant())
    return ICmpInst::compare(APInt(64, uint64_t(Left.constantTerm())),
                             APInt(64, uint64_t(Right.constantTerm())),
                             Predicate);
  if (none_of(Conditions, [&](const Condition &Old) {
        return Old.Predicate == Predicate && Old.Left == Left &&
               Old.Right == Right;
      }))
    Conditions.push_back({Predicate, Left, Right});
  return true;
}

bool NestIndices::requireEqual(const Polynomial &Left,
                               const Polynomial &Right) {
  if (std::optional<Integer> Difference = (Left - Right).asConstant())
    return *Difference == 0;
  return require(CmpInst::ICMP_EQ, Left, Right);
}

NestIndices::Sides NestIndices::readSides(ICmpInst &Compare, bool Holds) {
  CmpInst::Predicate Predicate =
      Holds ? Compare.getPredicate() : Compare.getInversePredicate();
  Value *Smaller = Compare.getOperand(0), *Larger = Compare.getOperand(1);
  if (ICmpInst::isGT(Predicate) || ICmpInst::isGE(Predicate))
    std::swap(Smaller, Larger);
  Sign Extension = Compare.isSigned() ? Sign::Signed : Sign::Unsigned;
  if (Compare.isEquality() && neverWraps(Smaller, Sign::Signed) &&
      neverWraps(Larger, Sign::Signed) &&
      !(neverWraps(Smaller, Extension) && neverWraps(Larger, Extension)))
    Extension = Sign::Signed;
  // Pointers into one object compare as their offsets do.
  bool IsOrdered = !Smaller->getType()->isPointerTy() || Compare.isEquality() ||
                   (Compare.isUnsigned() && neverWraps(Smaller, Extension) &&
                    neverWraps(Larger, Extension));
  if (Predicate == CmpInst::ICMP_EQ || !IsOrdered)
    return {Polynomial::tooLarge(), Polynomial::tooLarge(), Extension, true};
  Polynomial SmallerSide = readExact(Smaller, Compare, Extension);
  return {SmallerSide, readExact(Larger, Compare, Extension), Extension,
          !CmpInst::isNonStrictPredicate(Predicate)};
}

Polynomial NestIndices::solveTest(const Loop *L) {
  BranchInst &Test = *Path.Loops.lookup(L).Test;
  auto *Compare = dyn_cast<ICmpInst>(Path.resolve(Test.getCondition()));
  if (!Compare || Region.loopFor(Compare->getParent()) != L)
    return Polynomial::tooLarge();
  Sides Tested = readSides(*Compare, L->contains(Test.getSuccessor(0)));
  Polynomial Smaller = inCounterOf(L, Tested.Smaller);
  Polynomial Larger = inCounterOf(L, Tested.Larger);
  AtomId Counter = *counter(L).asAtom();
  if (Smaller.mentions(Counter) == Larger.mentions(Counter))
    return Polynomial::tooLarge();

  // The loop ends when the gap between the sides has closed.
  auto [Slope, Gap] = (Larger - Smaller).divide(counter(L));
  std::optional<Integer> Step = (-Slope).asConstant();
  if (!Step || !*Step || (*Step < 0 && !Compare->isEquality()))
    return Polynomial::tooLarge();
  // With `!=`, either side may be the larger one.
  if (*Step < 0) {
    Gap = -Gap;
    Step = -*Step;
  }
  auto [Steps, Remainder] = asNumber(Gap).divide(*Step);
  if (!Remainder.isZero()) {
    // From begin() to end(), where only the two pointers know how far that is.
    std::optional<unsigned> Shift = exactLog2(*Step);
    if (!Shift || !Compare->getOperand(0)->getType()->isPointerTy())
      return Polynomial::tooLarge();
    Steps += divideExactly(Remainder, *Shift);
    if (!isNumber(Steps))
      return Polynomial::tooLarge();
  }

  // Nothing has ruled out yet that a 64-bit side wraps on its way.
  if (!Compare->isEquality() &&
      Compare->getOperand(0)->getType()->isIntegerTy(64))
    Ranges.push_back(
        {Smaller.mentions(Counter) ? Smaller : Larger, Compare->getParent(),
         Tested.Extension == Sign::Signed ? -MaxIndex : 0, MaxIndex});
  return Tested.IsStrict ? Steps : Steps + 1;
}

Polynomial NestIndices::backEdges(const Loop *L) {
  auto [Known, IsNew] = BackEdges.try_emplace(L, Polynomial::tooLarge());
  if (!IsNew)
    return Known->second;
  Polynomial Taken = solveTest(L);
  Polynomial LastCounter = Path.Loops.lookup(L).TestsFirst ? Taken - 1 : Taken;
  if (!require(CmpInst::ICMP_ULT, LastCounter, MaxCount))
    return Polynomial::tooLarge();
  return BackEdges[L] = Taken;
}

Polynomial NestIndices::count(const Loop *L) {
  return Path.Loops.lookup(L).TestsFirst ? backEdges(L) : backEdges(L) + 1;
}

bool NestIndices::requireAlways(Value *Flag, bool Holds, Instruction &User,
                                unsigned Depth) {
  Flag = Path.resolve(Flag);
  if (Region.isInvariant(Flag)) {
    Outcomes.push_back({Flag, Holds});
    return true;
  }
  if (Depth > 4)
    return false;
  Value *Left, *Right;
  if (match(Flag, m_Not(m_Value(Left))))
    return requireAlways(Left, !Holds, User, Depth + 1);
  if (Holds ? match(Flag, m_LogicalAnd(m_Value(Left), m_Value(Right)))
            : match(Flag, m_LogicalOr(m_Value(Left), m_Value(Right))))
    return requireAlways(Left, Holds, User, Depth + 1) &&
           requireAlways(Right, Holds, User, Depth + 1);
  auto *Compare = dyn_cast<ICmpInst>(Flag);
  if (!Compare || Compare->isEquality() ||
      !is_contained(Region.loopsAround(User.getParent()),
                    Region.loopFor(Compare->getParent())))
    return false;
  Sides Tested = readSides(*Compare, Holds);
  Ranges.push_back({Tested.Smaller, User.getParent(),
                    Tested.Extension == Sign::Signed ? -MaxIndex : 0,
                    MaxIndex});
  Ranges.push_back({Tested.Larger - Tested.Smaller, User.getParent(),
                    Tested.IsStrict, MaxIndex});
  return true;
}

bool NestIndices::requireCheckPasses(BranchInst &Check) {
  return requireAlways(Check.getCondition(),
                       Region.isSideExit(Check.getSuccessor(1)), Check);
}

bool NestIndices::requireRange(const Range &Bounds) {
  std::optional<NestAddress> Split = splitByLoop(Bounds.Index, Bounds.Block);
  if (!Split || Split->Base)
    return false;
  // A linear function is least and greatest at corners of the iteration space.
  Polynomial Least = Split->Offset, Greatest = Split->Offset;
  Polynomial AlwaysAbove = Least, AlwaysBelow = Greatest;
  for (const auto &[L, Stride] : Split->Strides) {
    bool RunsWithTest = L == Region.loopFor(Bounds.Block) &&
                        !Path.AfterTest.contains(Bounds.Block);
    Polynomial Last = RunsWithTest ? backEdges(L) : count(L) - 1;
    bool Falls = looksNegative(Stride);
    (Falls ? Least : Greatest) += Stride * Last;
    (Falls ? AlwaysAbove : AlwaysBelow) += Stride * MaxCount;
    if (!require(CmpInst::ICMP_ULE, Falls ? -Stride : Stride, MaxStride))
      return false;
  }
  if (AlwaysAbove.asConstant().value_or(-Unbounded) >= Bounds.Lowest &&
      AlwaysBelow.asConstant().value_or(Unbounded) <= Bounds.Highest)
    return true;
  return require(CmpInst::ICMP_ULE, Least - Bounds.Lowest,
                 Bounds.Highest - Bounds.Lowest) &&
         require(CmpInst::ICMP_SLE, Greatest, Bounds.Highest);
}

bool NestIndices::requireNoWrap() {
  while (!Ranges.empty())
    if (!requireRange(Ranges.pop_back_val()))
      return false;
  return true;
}

Value *NestIndices::emitConditions(IRBuilderBase &Builder) const {
  Value *All = Builder.getTrue();
  for (const Condition &Next : Conditions) {
    Value *Left = emit(Next.Left, Builder);
    Value *Right = emit(Next.Right, Builder);
    All = Builder.CreateLogicalAnd(
        All, Builder.CreateICmp(Next.Predicate, Left, Right));
  }
  for (Outcome Next : Outcomes)
    All = Builder.CreateLogicalAnd(
        All, Builder.CreateICmpEQ(Next.Flag, Builder.getInt1(Next.Holds)));
  return All;
}
