//===- Cuts.cpp - Where a test of a digit changes within a run ------------===//
//
// A polynomial that grows along a run is negative up to some iteration, and
// never after it. That cuts the run in two. A comparison of something that
// moves with something that does not is a parity of at most two such signs:
//
//   x <s y    x - y < 0
//   x <u y    (x - y < 0) xor (x < 0), given y >= 0
//   x == y    (x - y < 0) xor (x - y - 1 < 0)
//
// So it is a constant in each piece, as in a concatenation or a padded row. A
// minimum, maximum or magnitude is such a comparison too. Where it passes the
// moving operand on, further tests are read through it, as in a clamp.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Support/Compat.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

/// Each doubles the copies of the loop's body.
constexpr unsigned MaxCuts = 2;
constexpr unsigned MaxCutStep = 64, MaxBoundDepth = 3;
/// A piece this short is not worth vectors.
constexpr unsigned MaxShortPiece = 4;

static bool isChoice(const Instruction &I) {
  return I.getType()->isIntegerTy() &&
         (isa<MinMaxIntrinsic>(I) || match(&I, m_Intrinsic<Intrinsic::abs>()));
}

/// Whether \p Test chooses an address or, \p WithBranches, a path that stays in
/// the loop. A choice between two values vectorises well as it is.
static bool steersAccesses(const Instruction &Test, const LoopPlan &Plan,
                           bool WithBranches) {
  const Loop &L = Plan.L;
  bool Steers = Test.getType()->isPointerTy();
  SmallSetVector<const Instruction *, 16> Reached;
  Reached.insert(&Test);
  for (size_t Next = 0; Next < Reached.size(); ++Next)
    for (const User *U : Reached[Next]->users()) {
      const auto *I = cast<Instruction>(U);
      // The test in a sign correction goes with the correction.
      if (!L.contains(I) || Plan.isReplaced(I))
        continue;
      if (I->isTerminator() && L.isLoopExiting(I->getParent()))
        return false;
      Steers |=
          (WithBranches && I->isTerminator()) || I->getType()->isPointerTy();
      if ((isa<BinaryOperator, CastInst, SelectInst, FreezeInst>(I) ||
           isChoice(*I)) &&
          I->getType()->isIntegerTy())
        Reached.insert(I);
    }
  return Steers;
}

/// Whether the branches of the loop only guard loads that the target can mask,
/// as in zero padding. Short pieces would be slower than that.
static bool masksWell(const LoopPlan &Plan, const DominatorTree &DT,
                      const TargetTransformInfo &TTI) {
  const Loop &L = Plan.L;
  return !anyInstruction(L, [&](const Instruction &I) {
    if (isa<PHINode>(I))
      return I.getParent() != L.getHeader() &&
             steersAccesses(I, Plan, /*WithBranches=*/false);
    const auto *Load = dyn_cast<LoadInst>(&I);
    return I.mayReadOrWriteMemory() &&
           !DT.dominates(I.getParent(), L.getLoopLatch()) &&
           !(Load && hasMaskedLoad(TTI, *Load));
  });
}

std::optional<int64_t> LoopPlan::getStepInRun(const Polynomial &P) const {
  Integer Step = 0;
  for (AtomId Atom : Index.getMovingAtoms(P)) {
    if (getDriver(Atom) != Digits::Iteration)
      continue;
    std::optional<Integer> Scale =
        P.divide(Polynomial::atom(Atom)).first.asConstant();
    if (!Scale)
      return std::nullopt;
    Step += *Scale * getStep(Atom);
  }
  return magnitude(Step) <= MaxCutStep ? std::optional(int64_t(Step))
                                       : std::nullopt;
}

/// From 0 <= remainder < divisor, and that no digit is negative.
bool LoopPlan::isNeverNegative(const Polynomial &P) const {
  auto IsSumOfDigits = [&](const Polynomial &Sum) {
    return !Sum.isTooLarge() && Index.getMovingAtoms(Sum) == Sum.atoms() &&
           all_of(Sum.terms(), [](const Term &T) { return T.Coefficient > 0; });
  };
  return IsSumOfDigits(P) || any_of(Pairs, [&](const DigitPair *Pair) {
           return IsSumOfDigits(P + Polynomial::atom(Pair->Remainder) + 1 -
                                Pair->Divisor);
         });
}

/// Makes the sign of \p P, which moves in a run, part of the parity \p Test.
void LoopPlan::addSign(Polynomial P, CutTest &Test) {
  if (getStepInRun(P) < 0) {
    P = -P - 1;
    Test.IsNegated ^= true;
  }
  if (isNeverNegative(-P - 1)) {
    Test.IsNegated ^= true;
  } else if (!isNeverNegative(P)) {
    size_t Place = find(Cuts, P) - Cuts.begin();
    if (Place == Cuts.size())
      Cuts.push_back(P);
    Test.Signs ^= 1U << std::min<size_t>(Place, MaxCuts);
  }
}

/// Also sees the extent in n - 1, and through the choices that have been read.
std::optional<Polynomial> LoopPlan::readBound(Value *V, CutTest &Test,
                                              unsigned Depth) {
  if (!L.isLoopInvariant(V) &&
      !Index.readings().contains(cast<Instruction>(V))) {
    Test.ReadsInside = true;
    for (const CutTest &Earlier : CutTests)
      if (Earlier.Compare == V && Earlier.Inside)
        return Earlier.InsideForm;
    if (Depth == MaxBoundDepth || !isa<AddOperator, SubOperator>(V))
      return std::nullopt;
    auto Left = readBound(cast<User>(V)->getOperand(0), Test, Depth + 1);
    auto Right = readBound(cast<User>(V)->getOperand(1), Test, Depth + 1);
    if (!Left || !Right)
      return std::nullopt;
    return isa<AddOperator>(V) ? *Left + *Right : *Left - *Right;
  }
  Value *Extent;
  if (!match(V, m_Add(m_Value(Extent), m_AllOnes())) || !L.isLoopInvariant(V))
    return Index.readPlainOperand(V);
  std::optional<Polynomial> Form = Index.readPlainOperand(Extent);
  return any_of(Pairs, [&](auto *Pair) { return Form == Pair->Divisor; })
             ? *Form - 1
             : Index.readPlainOperand(V);
}

/// Adds to \p Ranges what makes the reading exact.
void LoopPlan::readTest(Instruction &Compare,
                        SmallVectorImpl<RangeCheck> &Ranges) {
  CutTest Test{&Compare};
  CmpInst::Predicate Predicate = CmpInst::ICMP_SGE;
  std::optional<Polynomial> X = readBound(Compare.getOperand(0), Test), Y = 0;
  if (isa<ICmpInst, MinMaxIntrinsic>(Compare)) {
    Y = readBound(Compare.getOperand(1), Test);
    Predicate = isa<ICmpInst>(Compare)
                    ? cast<ICmpInst>(Compare).getPredicate()
                    : cast<MinMaxIntrinsic>(Compare).getPredicate();
  }
  if (!X || !Y || !Index.isLinear(*X) || !Index.isLinear(*Y) ||
      !Index.isLinear(*X - *Y) || !isTakenOut(*X) || !isTakenOut(*Y))
    return;
  if (isChoice(Compare))
    Test.Inside = getStepInRun(*X) != 0;
  if (getStepInRun(*X) == 0) {
    std::swap(X, Y);
    Predicate = CmpInst::getSwappedPredicate(Predicate);
  }
  unsigned Width = Compare.getOperand(0)->getType()->getIntegerBitWidth();
  if (Width < 32 || getStepInRun(*X).value_or(0) == 0 || getStepInRun(*Y) != 0)
    return;

  Test.InsideForm = *X;
  bool IsUnsigned = CmpInst::isUnsigned(Predicate);
  if (ICmpInst::isGT(Predicate) || ICmpInst::isGE(Predicate) ||
      Predicate == ICmpInst::ICMP_NE) {
    Predicate = CmpInst::getInversePredicate(Predicate);
    Test.IsNegated = true;
  }
  if (!ICmpInst::isLE(Predicate))
    addSign(*X - *Y, Test);
  if (!ICmpInst::isLT(Predicate))
    addSign(*X - *Y - 1, Test);
  int64_t Low = minIntN(Width), High = maxIntN(Width);
  bool IsHuge = Y->asConstant().value_or(0) < 0;
  if (IsUnsigned) {
    addSign(*X, Test);
    Test.IsNegated ^= IsHuge;
  }
  // With this room, each of the three can be negated.
  Ranges.push_back({*X, Low + 1, High - 1});
  Ranges.push_back({*X - *Y, Low + 2, High - 1});
  Ranges.push_back({*Y, IsUnsigned && !IsHuge ? 0 : Low, High});
  CutTests.push_back(Test);
}

Integer LoopPlan::boundPiece(unsigned Negative) const {
  Integer Most = Unbounded;
  // Where p < 0 <= q, p is one of q - p values.
  for (auto [Below, P] : enumerate(Cuts))
    for (auto [Above, Q] : enumerate(Cuts))
      if ((Negative >> Below & 1) && !(Negative >> Above & 1))
        Most = std::min(Most, (Q - P).asConstant().value_or(Unbounded));
  return Most;
}

bool LoopPlan::isBorder(unsigned Negative) const {
  return any_of(CutTests, [&](const CutTest &Test) {
    return Test.Inside && Test.holds(Negative) != *Test.Inside;
  });
}

Effort LoopPlan::getPieceEffort(unsigned Negative) const {
  return isBorder(Negative) || boundPiece(Negative) <= MaxShortPiece
             ? Effort::Cold
             : RunEffort;
}

/// Returns whether that takes few enough cuts.
bool LoopPlan::readTests(bool WithBranches, bool WithChoices,
                         SmallVectorImpl<RangeCheck> &Ranges) {
  dropCuts();
  Ranges.clear();
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if ((isa<ICmpInst>(I) ||
           (WithChoices && isChoice(I) && !isReplaced(&I))) &&
          steersAccesses(I, *this, WithBranches))
        readTest(I, Ranges);
  return Cuts.size() <= MaxCuts;
}

void LoopPlan::dropCuts() {
  Cuts.clear();
  CutTests.clear();
  CutChecks.clear();
}

void LoopPlan::chooseCuts(const DominatorTree &DT,
                          const TargetTransformInfo &TTI) {
  bool WithBranches = !masksWell(*this, DT, TTI);
  SmallVector<RangeCheck> Ranges;
  if (!readTests(WithBranches, /*WithChoices=*/true, Ranges))
    readTests(WithBranches, /*WithChoices=*/false, Ranges);
  SmallVector<Instruction *> Needed;
  for (const CutTest &Test : CutTests)
    Needed.push_back(Test.Compare);
  size_t Before = Replaced.size();
  if (Cuts.empty() || Cuts.size() > MaxCuts || !addChecks(std::move(Needed))) {
    Replaced.truncate(Before);
    return dropCuts();
  }
  for (const RangeCheck &Range : Ranges) {
    addCheck(Range, CutChecks);
    if (Range.High > INT32_MAX)
      WorkTy = Type::getInt64Ty(WorkTy->getContext());
  }
}

} // namespace chainfold
