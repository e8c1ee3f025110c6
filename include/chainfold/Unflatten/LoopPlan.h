//===- LoopPlan.h - What to do about the divisions of a loop ----*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_LOOPPLAN_H
#define CHAINFOLD_UNFLATTEN_LOOPPLAN_H

#include "chainfold/Unflatten/Digits.h"
#include "chainfold/Unflatten/LoopMarks.h"

namespace llvm {
class DominatorTree;
class SCEV;
class ScalarEvolution;
class TargetTransformInfo;
} // namespace llvm

namespace chainfold {

class InvariantLoads;

unsigned countInstructions(const llvm::Loop &L);
bool anyInstruction(const llvm::Loop &L,
                    llvm::function_ref<bool(const llvm::Instruction &)> Test);

/// Whether the vectoriser would take \p L, as far as is easy to tell.
bool mayVectorise(llvm::Loop &L, llvm::FunctionAnalysisManager &AM,
                  bool WithReductions = true);

/// Values in a loop's preheader. All are null if its trip count is unknown.
struct TripCount {
  llvm::Value *Last = nullptr;
  /// Set if Last is about Distance / Step, which a short loop had better not
  /// wait for.
  llvm::Value *Distance = nullptr, *Step = nullptr;
};

/// The faster copies that a loop gets. The loop itself stays as the fallback.
class LoopPlan {
public:
  /// \p Loads, if given, are assumed to be invariant, which the copies test.
  LoopPlan(llvm::Loop &L, llvm::FunctionAnalysisManager &AM,
           const InvariantLoads *Loads);
  /// A plan that takes nothing out but \p Hoisted.
  LoopPlan(llvm::Loop &L, llvm::FunctionAnalysisManager &AM,
           const InvariantLoads &Hoisted);
  LoopPlan(const LoopPlan &) = delete;
  LoopPlan &operator=(const LoopPlan &) = delete;

  llvm::Loop &L;
  Digits Index;
  const InvariantLoads *Loads;
  /// Where each store writes that may hit one of those loads.
  llvm::SmallVector<Polynomial, 0> StoreAddresses;
  /// The pairs that are taken out. Each follows the one that it divides, and
  /// otherwise larger extents come first.
  llvm::SmallVector<const DigitPair *> Pairs;
  /// An instruction that is computed from digits instead.
  struct Replacement {
    llvm::Instruction *Old;
    Polynomial Form;
    /// A digit plus a constant, and neither overflows. That lets LLVM widen
    /// the subscripts that it is part of.
    bool IsSignedCoordinate = false;
  };
  llvm::SmallVector<Replacement, 0> Replaced;
  llvm::SmallVector<RangeCheck, 0> Checks;
  /// Holds every digit and the number of iterations.
  llvm::IntegerType *WorkTy = nullptr;
  /// At least the number of the last iteration; null if nothing is known.
  const llvm::SCEV *LastIteration = nullptr;
  /// The mean number of iterations in the profile; 0 without one.
  uint32_t ProfiledTrips = 0;
  /// With fewer iterations, the loop runs as written.
  unsigned MinTrips = 8;
  Effort RunEffort = Effort::Hot, FallbackEffort = Effort::Cold;

  /// A copy that is split into runs with constant quotients.
  bool SplitsRuns = false;
  /// With shorter runs at run time, that copy is not taken.
  int64_t MinRun = 0;
  /// The pair whose runs of full length get a loop around them, if any.
  const DigitPair *WholeRuns = nullptr;
  /// Whether those runs have a copy of their own, with a constant trip count.
  bool CopiesWholeRuns = false;
  bool UnrollsWholeRuns = false;
  /// Each grows along a run, which is cut where it stops being negative.
  llvm::SmallVector<Polynomial, 0> Cuts;
  /// A comparison that holds if an odd number of some cuts are negative. That
  /// of a minimum, maximum or magnitude holds if it gives its first operand.
  struct CutTest {
    llvm::Instruction *Compare;
    /// Has a bit for each of those cuts.
    unsigned Signs = 0;
    bool IsNegated = false;
    /// For those three, the outcome that gives the operand which moves, and the
    /// form of that. The pieces with the other outcome are borders.
    std::optional<bool> Inside = std::nullopt;
    Polynomial InsideForm = 0;
    /// Whether this test is only known outside the borders.
    bool ReadsInside = false;

    bool holds(unsigned Negative) const {
      return llvm::popcount(Signs & Negative) % 2 != IsNegated;
    }
  };
  llvm::SmallVector<CutTest, 0> CutTests;
  /// What only the cuts need. A limit of INT_MAX or SIZE_MAX fails these.
  llvm::SmallVector<RangeCheck, 0> CutChecks;
  /// A copy that updates the digits in each iteration.
  bool CarriesCounters = false;
  /// Why there is no split copy, or no copy at all.
  llvm::StringRef Obstacle;

  bool exitsEarly() const { return L.getExitingBlock() != L.getLoopLatch(); }
  /// Whether the split copy leaves the last iteration to the fallback. A trip
  /// count may rest on the loop being finite, which it need not be with Loads
  /// fixed: it can run on until a store changes one.
  bool leavesLastIteration() const { return exitsEarly() || mayRunOn(); }
  bool mayRunOn() const;
  bool hasCopies() const { return SplitsRuns || CarriesCounters; }
  /// The instructions that the copies add, once LLVM has vectorised them.
  unsigned estimateGrowth() const;
  /// Gives up what gains least, until the growth is at most \p Allowed or only
  /// one plain copy is left.
  void shrinkTo(unsigned Allowed);
  /// The pair, if the loop only takes a mask. Where that does not wrap, LLVM's
  /// own test and vector loop are as good.
  const DigitPair *findLoneMask() const;
  llvm::SmallVector<const DigitPair *> getPairsDrivenBy(AtomId Driver) const;
  /// The first pair that divides the quotient of \p Pair, or null.
  const DigitPair *findNextDigit(const DigitPair &Pair) const;
  /// Whether the digits above \p Pair, if any, change so rarely and so simply
  /// that the split copy carries them as counters.
  bool carriesDigitsOf(const DigitPair &Pair) const;
  /// The iteration or quotient that \p Atom moves in step with.
  AtomId getDriver(AtomId Atom) const;
  /// What \p Atom changes by when its driver takes a step. Only for splitting.
  int64_t getStep(AtomId Atom) const;
  /// What \p P changes by from one iteration of a run to the next, if little.
  std::optional<int64_t> getStepInRun(const Polynomial &P) const;
  /// At least the iterations of the piece in which the cuts with a bit in
  /// \p Negative are negative, and the others are not.
  Integer boundPiece(unsigned Negative) const;
  bool isBorder(unsigned Negative) const;
  Effort getPieceEffort(unsigned Negative) const;
  /// Whether the checks keep \p Atom in the signed range of \p Ty.
  bool fitsSigned(AtomId Atom, const llvm::Type *Ty) const;
  bool isReplaced(const llvm::Instruction *I) const;
  /// Computes LastIteration in the preheader, if there is one.
  TripCount writeTripCount(llvm::ScalarEvolution &SE) const;

private:
  // Which pairs go, and which copies are made.
  void choosePairs(llvm::ScalarEvolution &SE, bool ForRuns);
  void chooseCopies(llvm::FunctionAnalysisManager &AM);
  void chooseWholeRuns();
  void chooseMinTrips();
  bool needsVectors(llvm::FunctionAnalysisManager &AM) const;
  void findLastIteration(llvm::ScalarEvolution &SE);
  llvm::StringRef findSplitObstacle(llvm::ScalarEvolution &SE) const;
  llvm::StringRef findCounterObstacle(llvm::FunctionAnalysisManager &AM) const;
  std::optional<Integer> getRunLength(const DigitPair &Pair) const;
  bool hasEqualRuns(const DigitPair &Pair) const;
  bool goesOn(const DigitPair &Pair) const;
  bool mayBeProbe(const DigitPair &Pair) const;
  bool runsMayVectorise(llvm::FunctionAnalysisManager &AM) const;
  bool countsVectors(const llvm::TargetTransformInfo &TTI) const;
  bool scattersAccesses() const;

  // Where runs are cut.
  void chooseCuts(const llvm::DominatorTree &DT,
                  const llvm::TargetTransformInfo &TTI);
  void dropCuts();
  bool readTests(bool WithBranches, bool WithChoices,
                 llvm::SmallVectorImpl<RangeCheck> &Ranges);
  void readTest(llvm::Instruction &Compare,
                llvm::SmallVectorImpl<RangeCheck> &Ranges);
  std::optional<Polynomial> readBound(llvm::Value *V, CutTest &Test,
                                      unsigned Depth = 0);
  void addSign(Polynomial P, CutTest &Test);
  bool isNeverNegative(const Polynomial &P) const;

  // What is replaced, and under which checks.
  bool collectReplacements(const llvm::DominatorTree &DT);
  bool readStores();
  bool addChecks(llvm::SmallVector<llvm::Instruction *> Needed);
  void addCheck(RangeCheck Check, llvm::SmallVectorImpl<RangeCheck> &To) const;
  Polynomial separate(Polynomial P) const;
  bool isTakenOut(const Polynomial &Form) const;
  bool isWidenedSubscript(llvm::Instruction &I, const Polynomial &Form,
                          const llvm::DominatorTree &DT) const;
  bool mayWrap(llvm::Instruction &I) const;
  bool mentionsDigit(const Polynomial &Form) const;
  bool usesDigits() const;
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_LOOPPLAN_H
