//===- UnflattenPass.cpp - Take divisions out of flat loops ---------------===//

#include "chainfold/Unflatten/UnflattenPass.h"
#include "chainfold/Index/IndexSimplifier.h"
#include "chainfold/Index/Preconditions.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/CopyPolicy.h"
#include "chainfold/Unflatten/DigitWriter.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/LoopRemarks.h"
#include "chainfold/Unflatten/Ranks.h"
#include "chainfold/Unflatten/Rings.h"
#include "chainfold/Unflatten/SharedStrides.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;

#define DEBUG_TYPE "chainfold-unflatten"

DEBUG_COUNTER(RewriteCounter, DEBUG_TYPE, "Controls which loops are copied");

/// Each copy also costs a new set of analyses, so none counts for less.
constexpr unsigned MinCopySize = 32;
/// Loops of one function that are copied for each rank, and their size.
constexpr unsigned MaxRankLoops = 4;
constexpr unsigned MaxRankLoopSize = 150;
/// In the metadata of such a loop and of its copies.
constexpr const char *RankAttribute = "chainfold.ranks.copied";

static std::string countOf(size_t Number, StringRef Noun) {
  return (Twine(Number) + " " + Noun + (Number == 1 ? "" : "s")).str();
}

/// Leaves \p L and its inner loops for the cases that no copy serves.
static void retire(Loop &L) {
  for (Loop *Fallback : L.getLoopsInPreorder()) {
    addStringMetadataToLoop(Fallback, DoneAttribute, 1);
    setEffort(*Fallback, Effort::Cold);
  }
}

namespace {

/// A plan, or why a loop stays as it is. Neither, if it has nothing to lose.
struct Decision {
  std::unique_ptr<LoopPlan> Plan;
  StringRef Obstacle;
};

class Unflattener {
public:
  Unflattener(Function &F, FunctionAnalysisManager &AM, PipelineSlot Slot)
      : F(F), AM(AM), Policy(F, AM, Slot), Remarks(F, AM) {}

  bool run();

private:
  SmallVector<Loop *> findCandidates() {
    return findDividingLoops(F, get<LoopAnalysis>());
  }
  bool mayCopy(const Loop &L) { return Policy.findCopyObstacle(L).empty(); }
  bool payFor(const Loop &L, unsigned Copies) {
    return Policy.spend(std::max(countInstructions(L) * Copies, MinCopySize)) &&
           counterAllows(RewriteCounter);
  }
  bool hasWork();
  std::pair<Loop *, Value *> findLoopOverRank();
  bool fixRanks();
  bool fixLastStrides();
  SmallVector<BasicBlock *> findHeaders();
  std::optional<SmallVector<Precondition>> findLackingFacts(Loop &L);
  bool testFacts();
  std::unique_ptr<InvariantLoads> findReloadedExtents(Loop &L);
  Decision decide(Loop &L, const InvariantLoads *Loads = nullptr);
  bool takeOutDigits(Loop &L, size_t LoopsLeft);
  bool takeOutDigits();
  void forgetAnalyses();
  void report(const LoopPlan &Plan);
  void write(LoopPlan &Plan);

  template <typename AnalysisT> typename AnalysisT::Result &get() {
    return AM.getResult<AnalysisT>(F);
  }
  IndexAnalyses getIndexAnalyses() {
    return {get<DominatorTreeAnalysis>(), get<LoopAnalysis>(),
            get<AssumptionAnalysis>()};
  }
  bool isNormal(const Loop &L) {
    return L.isLoopSimplifyForm() &&
           L.isLCSSAForm(get<DominatorTreeAnalysis>());
  }

  Function &F;
  FunctionAnalysisManager &AM;
  CopyPolicy Policy;
  LoopRemarks Remarks;
};

} // namespace

/// A flat loop whose digits an inner loop takes, and the rank; or two nulls.
std::pair<Loop *, Value *> Unflattener::findLoopOverRank() {
  for (Loop *Inner : findCandidates())
    if (Value *Rank = findRank(*Inner, AM))
      if (Loop *L = Inner->getParentLoop();
          !getBooleanLoopAttribute(L, RankAttribute) &&
          countInstructions(*L) <= MaxRankLoopSize && mayCopy(*L))
        return {L, Rank};
  return {};
}

/// Gives each such loop a copy for each small rank, without the inner loop.
bool Unflattener::fixRanks() {
  if (!findLoopOverRank().first)
    return false;
  for (unsigned Copied = 0; Copied < MaxRankLoops; ++Copied) {
    normalizeLoops(F, AM);
    auto [L, Rank] = findLoopOverRank();
    if (!L || !isNormal(*L) || !payFor(*L, MaxCopiedRank))
      break;
    Remarks.report(*L, "Ranks",
                   "copied the loop for each rank up to " +
                       Twine(MaxCopiedRank) + ", so that its divisions can go");
    addStringMetadataToLoop(L, RankAttribute, 1);
    copyForValues(*L, *Rank, MaxCopiedRank, AM);
    retire(*L);
    forgetAnalyses();
  }
  unrollRanks(F, AM);
  return true;
}

/// Unlike loops, their headers outlive the analyses.
SmallVector<BasicBlock *> Unflattener::findHeaders() {
  return to_vector(
      map_range(findCandidates(), [](Loop *L) { return L->getHeader(); }));
}

/// Gives each loop that divides by strides a copy in which the last is 1.
bool Unflattener::fixLastStrides() {
  bool Changed = false;
  for (BasicBlock *Header : findHeaders()) {
    Loop &L = *get<LoopAnalysis>().getLoopFor(Header);
    Value *Stride = L.isInnermost() ? findLastStride(L) : nullptr;
    if (!Stride || !isNormal(L) || countInstructions(L) > MaxRankLoopSize)
      continue;
    if (auto Plan = decide(L).Plan; !Plan || !Plan->SplitsRuns || !payFor(L, 1))
      continue;
    Remarks.report(L, "UnitStride", "copied the loop for a last stride of 1");
    copyForValues(L, *Stride, 1, AM);
    // Twice as many copies for each rank are too many for a rare case.
    if (getBooleanLoopAttribute(&L, RankAttribute))
      retire(L);
    forgetAnalyses();
    Changed = true;
  }
  if (Changed)
    foldStrides(F, AM);
  return Changed;
}

/// The facts that can be tested, if a division in \p L would cancel with them.
std::optional<SmallVector<Precondition>>
Unflattener::findLackingFacts(Loop &L) {
  auto Divides = [&](const Instruction &I) {
    return I.isIntDivRem() && !L.hasLoopInvariantOperands(&I);
  };
  if (!L.isInnermost() || !anyInstruction(L, Divides) || !mayCopy(L))
    return std::nullopt;
  IndexAnalyses Analyses = getIndexAnalyses();
  auto Found = findPreconditions(L, Analyses);
  return Found.Simplifies ? std::optional(std::move(Found.Facts))
                          : std::nullopt;
}

/// Gives each loop that lacks facts a copy that has them, and simplifies that.
bool Unflattener::testFacts() {
  bool Changed = false;
  // A test freezes its operands for all users, so loops go one at a time.
  for (BasicBlock *Header : findHeaders()) {
    Loop &L = *get<LoopAnalysis>().getLoopFor(Header);
    auto Lacking = isNormal(L) ? findLackingFacts(L) : std::nullopt;
    if (!Lacking || !payFor(L, 1))
      continue;
    SmallVector<Precondition> &Facts = *Lacking;
    Remarks.report(L, "Versioned",
                   "tested " + countOf(Facts.size(), "fact") +
                       " about extents before the loop, so that its indices "
                       "simplify");
    IRBuilder<> Builder(L.getLoopPreheader()->getTerminator());
    Value *Holds = emitTest(Facts, Builder);
    LoopVersions Versions(L);
    Versions.require(Holds, Versions.Fallback, "facts.hold");
    LoopCopy Copy(Versions, ".known");
    BasicBlock *Fast = Copy.Header;
    setEffort(*Copy.Latch->getTerminator(), Effort::Hot);
    setEffort(L, findDivision(L) ? Effort::Cold : Effort::Hot);
    addStringMetadataToLoop(&L, DoneAttribute, 1);
    forgetAnalyses();

    LoopBlocksRPO Blocks(get<LoopAnalysis>().getLoopFor(Fast));
    Blocks.perform(&get<LoopAnalysis>());
    IndexAnalyses After = getIndexAnalyses();
    simplifyIndices(to_vector(Blocks), After,
                    get<OptimizationRemarkEmitterAnalysis>());
    AM.invalidate(F, PreservedAnalyses::allInSet<CFGAnalyses>());
    Changed = true;
  }
  return Changed;
}

/// Null unless \p L computes a divisor again only because of its stores.
std::unique_ptr<InvariantLoads> Unflattener::findReloadedExtents(Loop &L) {
  auto HasMovingDivisor = [&](const Instruction &I) {
    return I.isIntDivRem() && !L.isLoopInvariant(I.getOperand(1)) &&
           mayFollowInduction(I.getOperand(0));
  };
  if (!L.isInnermost() || !anyInstruction(L, HasMovingDivisor) || !mayCopy(L))
    return nullptr;
  auto Loads = std::make_unique<InvariantLoads>(L, AM);
  bool Helps =
      Loads->needsFewTests() && anyInstruction(L, [&](const Instruction &I) {
        return HasMovingDivisor(I) && Loads->contains(I.getOperand(1));
      });
  return Helps ? std::move(Loads) : nullptr;
}

Decision Unflattener::decide(Loop &L, const InvariantLoads *Loads) {
  const Instruction *Division = findDivision(L);
  if (!L.getLoopLatch() || countInstructions(L) > CopyPolicy::MaxLoopSize)
    return {nullptr, Division ? Policy.findCopyObstacle(L) : ""};
  auto Plan = std::make_unique<LoopPlan>(L, AM, Loads);
  if (Plan->hasCopies()) {
    StringRef Obstacle = Policy.findCopyObstacle(L);
    return {Obstacle.empty() ? std::move(Plan) : nullptr, Obstacle};
  }
  if (!Division || !Plan->Pairs.empty())
    return {nullptr, Plan->Obstacle};
  if (!isDivisionLike(*Division))
    return {nullptr, "it divides vectors, or more than 64 bits"};
  return {nullptr,
          L.isLoopInvariant(Division->getOperand(1))
              ? "a dividend is not a non-negative loop counter, or a digit of "
                "one, plus an invariant"
              : "a divisor is computed or reloaded in each iteration"};
}

void Unflattener::forgetAnalyses() {
  get<AssumptionAnalysis>().clear();
  AM.invalidate(F, PreservedAnalyses::none());
}

void Unflattener::report(const LoopPlan &Plan) {
  std::string Took =
      "took " + countOf(Plan.Pairs.size(), "extent") + " out of the loop by ";
  if (Plan.Pairs.empty())
    Remarks.report(
        Plan.L, "Counters",
        "tested signs before the loop, so that its divisions cancel");
  else if (!Plan.SplitsRuns)
    Remarks.report(Plan.L, "Counters",
                   Took + "carrying counters; not split because " +
                       Plan.Obstacle);
  else
    Remarks.report(Plan.L, "Split",
                   Took + "splitting it into runs" +
                       (Plan.CarriesCounters
                            ? ", or carrying counters if they are short"
                            : ""));
  if (Plan.Loads)
    Remarks.report(
        Plan.L, "Reloads",
        "loaded extents once, behind a test that no store overlaps them");
  if (!Plan.Cuts.empty())
    Remarks.report(Plan.L, "Cut", "cut runs where a test of a digit changes");
}

void Unflattener::write(LoopPlan &Plan) {
  Loop &L = Plan.L;
  Plan.ProfiledTrips = Policy.findProfiledTrips(L);
  TripCount Count = Plan.writeTripCount(get<ScalarEvolutionAnalysis>());
  if (isOutlined(F))
    Plan.FallbackEffort = Effort::Cold;
  if (isRingInLeaf(Plan) && Policy.Surroundings.mayCallKernels()) {
    BasicBlock *Header = DigitWriter(Plan).writeRing(Count);
    addStringMetadataToLoop(&L, DoneAttribute, 1);
    forgetAnalyses();
    return outline(*get<LoopAnalysis>().getLoopFor(Header),
                   get<DominatorTreeAnalysis>());
  }
  report(Plan);
  addStringMetadataToLoop(&L, DoneAttribute, 1);
  DigitWriter(Plan).write(Count);
}

/// Leaves no analysis that knows what only the copies of \p L may assume.
bool Unflattener::takeOutDigits(Loop &L, size_t LoopsLeft) {
  auto Write = [&](Decision &Made) {
    LoopPlan *Plan = Made.Plan.get();
    if (!Plan)
      return false;
    Plan->shrinkTo(Policy.getShare(LoopsLeft));
    if (!Policy.spend(Plan->estimateGrowth())) {
      Made.Obstacle = BudgetSpent;
      return false;
    }
    if (!counterAllows(RewriteCounter))
      return false;
    write(*Plan);
    return true;
  };

  StringRef Obstacle;
  if (std::unique_ptr<InvariantLoads> Loads = findReloadedExtents(L)) {
    Loads->assume();
    Decision Made = decide(L, Loads.get());
    bool Wrote = Write(Made);
    Loads->restore();
    if (Wrote) {
      forgetAnalyses();
      return true;
    }
    Loads->discard();
    Obstacle = Made.Obstacle;
    PreservedAnalyses Kept = PreservedAnalyses::all();
    Kept.abandon<ScalarEvolutionAnalysis>();
    AM.invalidate(F, Kept);
  }
  Decision Made = decide(L);
  if (!Write(Made)) {
    Remarks.noteMiss(L, Obstacle.empty() ? Made.Obstacle : Obstacle);
    return false;
  }
  forgetAnalyses();
  return true;
}

bool Unflattener::takeOutDigits() {
  bool Changed = false;
  SmallVector<BasicBlock *> Headers = findHeaders();
  // Loops that will take nothing do not lower the others' share.
  SmallVector<bool> Takes;
  for (BasicBlock *Header : Headers) {
    Loop &L = *get<LoopAnalysis>().getLoopFor(Header);
    Takes.push_back(decide(L).Plan || findReloadedExtents(L));
  }
  size_t LoopsLeft = count(Takes, true);
  for (auto [Header, MayTake] : zip(Headers, Takes))
    if (Loop &L = *get<LoopAnalysis>().getLoopFor(Header);
        MayTake && isNormal(L))
      Changed |= takeOutDigits(L, LoopsLeft--);
    else
      Remarks.noteMiss(L, decide(L).Obstacle);
  return Changed;
}

/// Nothing is touched, not even the form of the loops, for no gain.
bool Unflattener::hasWork() {
  SmallVector<std::pair<Loop *, StringRef>> Missed;
  for (Loop *L : findCandidates()) {
    Decision Made = decide(*L);
    if (Made.Plan || findLackingFacts(*L) || findReloadedExtents(*L))
      return true;
    Missed.emplace_back(L, Made.Obstacle);
  }
  for (auto [L, Obstacle] : Missed)
    Remarks.noteMiss(*L, Obstacle);
  return false;
}

bool Unflattener::run() {
  bool Copied = fixRanks();
  bool HasWork = hasWork();
  if (HasWork) {
    normalizeLoops(F, AM);
    Copied |= fixLastStrides();
    if (testFacts()) {
      normalizeLoops(F, AM);
      Copied = true;
    }
    Copied |= takeOutDigits();
  }
  if (Copied)
    cleanUpNests(F, AM);
  Remarks.finish();
  return Copied || HasWork;
}

PreservedAnalyses UnflattenPass::run(Function &F, FunctionAnalysisManager &AM) {
  if (Slot.At == Stage::OptimizerLast)
    return shareStrides(F, AM) ? PreservedAnalyses::allInSet<CFGAnalyses>()
                               : PreservedAnalyses::all();
  if (F.hasFnAttribute(Attribute::StrictFP) ||
      none_of(instructions(F), mayDivideInduction) ||
      !Unflattener(F, AM, Slot).run())
    return PreservedAnalyses::all();
  return PreservedAnalyses::none();
}
