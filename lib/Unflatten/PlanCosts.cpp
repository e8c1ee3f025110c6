//===- PlanCosts.cpp - What a plan costs in time and in code --------------===//

#include "chainfold/Unflatten/LoopPlan.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace chainfold {

/// The iterations that pay for the tests: if the step must be divided too, if
/// all extents are constant, and if the only one is a mask.
constexpr unsigned MinSteppedTrips = 24, MinConstantTrips = 32;
constexpr unsigned MinMaskTrips = 64;
/// This many operations on data take as long as a division.
constexpr unsigned OperationsPerDivision = 12;
/// The instructions that one extent adds to each kind of copy, and to the
/// tests.
constexpr unsigned SizeOfLevel = 24, SizeOfCounter = 12, SizeOfCheck = 6;

const DigitPair *LoopPlan::findLoneMask() const {
  if (Pairs.size() != 1 || !LastIteration ||
      !exactLog2(Pairs[0]->Divisor.asConstant().value_or(0)) ||
      any_of(Replaced, [&](const Replacement &Each) {
        return isDivisionLike(*Each.Old) &&
               Each.Form.mentions(Pairs[0]->Quotient);
      }))
    return nullptr;
  return Pairs[0];
}

const DigitPair *LoopPlan::findNextDigit(const DigitPair &Pair) const {
  SmallVector<const DigitPair *> Above = getPairsDrivenBy(Pair.Quotient);
  return Above.empty() ? nullptr : Above.front();
}

/// Whether the loop goes on from where an earlier one stopped, as with
/// out[f++]. It then has few whole runs, and starts often.
bool LoopPlan::goesOn(const DigitPair &Pair) const {
  return !L.isOutermost() && !Pair.Dividend.Offset.asConstant();
}

bool LoopPlan::carriesDigitsOf(const DigitPair &Pair) const {
  // Whole runs are best counted, so that their addresses step evenly.
  if (getDriver(Pair.Remainder) == Digits::Iteration && !goesOn(Pair))
    return !findNextDigit(Pair);
  for (const DigitPair *Digit = &Pair; Digit; Digit = findNextDigit(*Digit))
    if (getStep(Digit->Quotient) != 1 ||
        getPairsDrivenBy(Digit->Quotient).size() > 1)
      return false;
  return true;
}

void LoopPlan::chooseMinTrips() {
  if (Pairs.empty())
    return;
  if (findLoneMask())
    MinTrips = MinMaskTrips;
  else if (all_of(Pairs, [](auto *Pair) { return Pair->Divisor.asConstant(); }))
    MinTrips = MinConstantTrips;
  else if (any_of(Pairs, [](auto *Pair) {
             return !Pair->Dividend.Scale.asConstant();
           }))
    MinTrips = MinSteppedTrips;
}

/// Whether vectors around its divisions may be worth more to the loop than
/// losing those is.
bool LoopPlan::needsVectors(FunctionAnalysisManager &AM) const {
  if (hasVectorizeTransformation(&L) == TM_ForcedByUser)
    return true;
  unsigned Operations = 0;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block) {
      bool IsSlow = I.getOpcode() == Instruction::FDiv ||
                    (isa<CallInst>(I) &&
                     cast<CallInst>(I).getIntrinsicID() == Intrinsic::sqrt);
      if (isa<BinaryOperator, CallInst>(I) && !Index.readings().contains(&I))
        Operations += IsSlow ? OperationsPerDivision / 2 : 1;
    }
  return L.isInnermost() && !exitsEarly() &&
         Operations >
             OperationsPerDivision * std::max<size_t>(Pairs.size(), 1) &&
         mayVectorise(L, AM);
}

unsigned LoopPlan::estimateGrowth() const {
  unsigned Body = countInstructions(L) - Replaced.size();
  unsigned Size = SizeOfCheck * (Checks.size() + CutChecks.size());
  if (SplitsRuns) {
    // Above the first quotient, digits are mostly counters.
    size_t Levels =
        std::min(Pairs.size(), getPairsDrivenBy(Digits::Iteration).size() + 1);
    Size +=
        SizeOfLevel * (Levels + Cuts.size()) + SizeOfCounter * Pairs.size() / 2;
    for (unsigned Piece = 0; Piece < 1U << Cuts.size(); ++Piece)
      if (boundPiece(Piece) > 0)
        Size += estimateFinalSize(Body, getPieceEffort(Piece));
  }
  if (CopiesWholeRuns)
    Size += estimateFinalSize(Body, Effort::Compact);
  // Counters are unrolled, but not vectorised.
  if (CarriesCounters)
    Size += (SizeOfCounter * Pairs.size() + Body) *
            (RunEffort == Effort::Hot ? 2 : 1);
  return Size;
}

void LoopPlan::shrinkTo(unsigned Allowed) {
  if (!SplitsRuns)
    return;
  if (estimateGrowth() > Allowed)
    RunEffort = Effort::Compact;
  if (estimateGrowth() > Allowed)
    dropCuts();
  if (estimateGrowth() > Allowed)
    CarriesCounters = false;
}

} // namespace chainfold
