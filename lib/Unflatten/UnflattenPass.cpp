//===- UnflattenPass.cpp - Take divisions out of flat loops ---------------===//

#include "chainfold/Unflatten/UnflattenPass.h"
#include "chainfold/Index/IndexSimplifier.h"
#include "chainfold/Index/Preconditions.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/DigitWriter.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/Ranks.h"
#include "chainfold/Unflatten/SharedStrides.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/SizeOpts.h"

using namespace llvm;
using namespace chainfold;

#define DEBUG_TYPE "chainfold-unflatten"

DEBUG_COUNTER(RewriteCounter, DEBUG_TYPE, "Controls which loops are copied");

constexpr unsigned MaxLoopSize = 500;
/// Instructions that copies may add to one function.
constexpr unsigned MaxGrowth = 4000;
constexpr unsigned MaxTestedLoops = 32;
/// Loops of one function that are copied for each rank, and their size.
constexpr unsigned MaxRankLoops = 4;
constexpr unsigned MaxRankLoopSize = 150;
/// In the metadata of such a loop and of its copies.
constexpr const char *RankAttribute = "chainfold.ranks.copied";
/// A loop is cold if it makes one iteration in this many calls.
constexpr unsigned ColdRatio = 32;

static bool cannotBeCopied(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  return I.getType()->isTokenTy() || isa<IndirectBrInst, CallBrInst>(I) ||
         (Call && (Call->isConvergent() || Call->cannotDuplicate()));
}

namespace {

/// A plan, or why a loop stays as it is. Neither, if it has nothing to lose.
struct Decision {
  std::unique_ptr<LoopPlan> Plan;
  StringRef Obstacle;
};

class Unflattener {
public:
  Unflattener(Function &F, FunctionAnalysisManager &AM, bool SavesSize)
      : F(F), AM(AM), SavesSize(SavesSize) {}

  bool run();

private:
  SmallVector<Loop *> findCandidates() {
    return findDividingLoops(F, get<LoopAnalysis>());
  }
  bool isCold(Loop &L);
  uint32_t findProfiledTrips(const Loop &L);
  StringRef findCopyObstacle(Loop &L);
  std::pair<Loop *, Value *> findLoopOverRank();
  bool fixRanks();
  bool fixLastStrides();
  SmallVector<BasicBlock *> findHeaders();
  std::optional<SmallVector<Precondition>> findLackingFacts(Loop &L);
  bool testFacts();
  std::unique_ptr<InvariantLoads> findReloadedExtents(Loop &L);
  Decision decide(Loop &L, const InvariantLoads *Loads = nullptr);
  bool takeOutDigits();
  void forgetAnalyses();
  void report(const LoopPlan &Plan);
  void report(const Loop &L, StringRef Name, StringRef Text);
  void reportMissed(const Loop &L, StringRef Reason);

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
  bool SavesSize;
  unsigned Growth = 0;
};

} // namespace

bool Unflattener::isCold(Loop &L) {
  BlockFrequencyInfo &Frequencies = get<BlockFrequencyAnalysis>();
  ProfileSummaryInfo *Profile =
      get<ModuleAnalysisManagerFunctionProxy>()
          .getCachedResult<ProfileSummaryAnalysis>(*F.getParent());
  return F.hasFnAttribute(Attribute::Cold) ||
         shouldOptimizeForSize(L.getHeader(), Profile, &Frequencies) ||
         Frequencies.getBlockFreq(L.getHeader()).getFrequency() <
             Frequencies.getEntryFreq().getFrequency() / ColdRatio;
}

uint32_t Unflattener::findProfiledTrips(const Loop &L) {
  if (!F.hasProfileData())
    return 0;
  BlockFrequencyInfo &Frequencies = get<BlockFrequencyAnalysis>();
  uint64_t Trips = Frequencies.getBlockFreq(L.getHeader()).getFrequency();
  uint64_t Starts =
      Frequencies.getBlockFreq(L.getLoopPreheader()).getFrequency();
  return std::min<uint64_t>(Trips / std::max<uint64_t>(Starts, 1), INT32_MAX);
}

StringRef Unflattener::findCopyObstacle(Loop &L) {
  if (!L.getLoopLatch())
    return "it has several back edges";
  if (countInstructions(L) > MaxLoopSize)
    return "it has too many instructions";
  if (SavesSize)
    return "the function is optimised for size";
  if (hasDisableAllTransformsHint(&L))
    return "its metadata disables transformations";
  if (anyInstruction(L, cannotBeCopied))
    return "it holds an instruction that cannot be copied";
  if (Growth > MaxGrowth)
    return "the function has grown enough";
  return isCold(L) ? "it is cold" : "";
}

/// A flat loop whose digits an inner loop takes, and the rank; or two nulls.
std::pair<Loop *, Value *> Unflattener::findLoopOverRank() {
  for (Loop *Inner : findCandidates())
    if (Value *Rank = findRank(*Inner, AM))
      if (Loop *L = Inner->getParentLoop();
          !getBooleanLoopAttribute(L, RankAttribute) &&
          countInstructions(*L) <= MaxRankLoopSize &&
          findCopyObstacle(*L).empty())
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
    if (!L || !isNormal(*L) || !counterAllows(RewriteCounter))
      break;
    get<OptimizationRemarkEmitterAnalysis>().emit([&, L = L] {
      return OptimizationRemark(DEBUG_TYPE, "Ranks", L->getStartLoc(),
                                L->getHeader())
             << "copied the loop for each rank up to "
             << ore::NV("Rank", MaxCopiedRank);
    });
    addStringMetadataToLoop(L, RankAttribute, 1);
    Growth +=
        countInstructions(*L) * copyForValues(*L, *Rank, MaxCopiedRank, AM);
    for (Loop *Fallback : L->getLoopsInPreorder())
      addStringMetadataToLoop(Fallback, DoneAttribute, 1);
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
    if (auto Plan = decide(L).Plan;
        !Plan || !Plan->SplitsRuns || !counterAllows(RewriteCounter))
      continue;
    report(L, "UnitStride", "copied the loop for a last stride of 1");
    Growth += countInstructions(L) * copyForValues(L, *Stride, 1, AM);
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
  if (!L.isInnermost() || !anyInstruction(L, Divides) ||
      !findCopyObstacle(L).empty())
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
    if (!Lacking || !counterAllows(RewriteCounter))
      continue;
    SmallVector<Precondition> &Facts = *Lacking;
    get<OptimizationRemarkEmitterAnalysis>().emit([&] {
      return OptimizationRemark(DEBUG_TYPE, "Versioned", L.getStartLoc(),
                                Header)
             << "tested " << ore::NV("Facts", Facts.size())
             << (Facts.size() == 1 ? " fact" : " facts")
             << " about extents before the loop, so that its indices simplify";
    });
    // Each copy also costs a new set of analyses.
    Growth += std::max(countInstructions(L), MaxGrowth / MaxTestedLoops);
    IRBuilder<> Builder(L.getLoopPreheader()->getTerminator());
    Value *Holds = emitTest(Facts, Builder);
    LoopVersions Versions(L);
    Versions.require(Holds, Versions.Fallback, "facts.hold");
    BasicBlock *Fast = LoopCopy(Versions, ".known").Header;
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
  if (!L.isInnermost() || !anyInstruction(L, HasMovingDivisor) ||
      !findCopyObstacle(L).empty())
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
  if (!L.getLoopLatch() || countInstructions(L) > MaxLoopSize)
    return {nullptr, Division ? findCopyObstacle(L) : ""};
  auto Plan = std::make_unique<LoopPlan>(L, AM, Loads);
  if (Plan->hasCopies()) {
    StringRef Obstacle = findCopyObstacle(L);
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

void Unflattener::reportMissed(const Loop &L, StringRef Reason) {
  if (Reason.empty())
    return;
  get<OptimizationRemarkEmitterAnalysis>().emit([&] {
    return OptimizationRemarkMissed(DEBUG_TYPE, "NotUnflattened",
                                    L.getStartLoc(), L.getHeader())
           << "loop keeps its divisions: " << Reason;
  });
}

void Unflattener::report(const Loop &L, StringRef Name, StringRef Text) {
  get<OptimizationRemarkEmitterAnalysis>().emit([&] {
    return OptimizationRemark(DEBUG_TYPE, Name, L.getStartLoc(), L.getHeader())
           << Text;
  });
}

void Unflattener::report(const LoopPlan &Plan) {
  get<OptimizationRemarkEmitterAnalysis>().emit([&] {
    OptimizationRemark Remark(DEBUG_TYPE,
                              Plan.SplitsRuns ? "Split" : "Counters",
                              Plan.L.getStartLoc(), Plan.L.getHeader());
    if (Plan.Pairs.empty())
      return Remark
             << "tested signs before the loop, so that its divisions cancel";
    Remark << "took " << ore::NV("Extents", Plan.Pairs.size())
           << (Plan.Pairs.size() == 1 ? " extent" : " extents")
           << " out of the loop by ";
    if (!Plan.SplitsRuns)
      Remark << "carrying counters; not split because " << Plan.Obstacle;
    else if (Plan.CarriesCounters)
      Remark
          << "splitting it into runs, or carrying counters if they are short";
    else
      Remark << "splitting it into runs";
    return Remark;
  });
  if (Plan.Loads)
    report(Plan.L, "Reloads",
           "loaded extents once, behind a test that no store overlaps them");
  if (!Plan.Cuts.empty())
    report(Plan.L, "Cut", "cut runs where a test of a digit changes");
}

bool Unflattener::takeOutDigits() {
  // Copying updates no analysis, so all loops are read first.
  SmallVector<std::tuple<std::unique_ptr<LoopPlan>, TripCount,
                         std::unique_ptr<InvariantLoads>>>
      Work;
  for (Loop *L : findCandidates()) {
    auto Loads = isNormal(*L) ? findReloadedExtents(*L) : nullptr;
    if (Loads)
      Loads->assume();
    auto [Plan, Obstacle] = decide(*L, Loads.get());
    bool Goes =
        isNormal(*L) && (Plan || Loads) && counterAllows(RewriteCounter);
    if (Loads && !(Plan && Goes)) {
      Loads->restore();
      Loads->discard();
      Loads.reset();
      Plan = decide(*L).Plan;
    }
    if (!Plan)
      reportMissed(*L, Obstacle);
    if (!Plan || !Goes)
      continue;
    report(*Plan);
    Plan->ProfiledTrips = findProfiledTrips(*L);
    Growth += countInstructions(*L) * Plan->countCopies();
    TripCount Count = Plan->writeTripCount(get<ScalarEvolutionAnalysis>());
    Work.emplace_back(std::move(Plan), Count, std::move(Loads));
  }
  for (auto &[Plan, Count, Loads] : Work) {
    addStringMetadataToLoop(&Plan->L, DoneAttribute, 1);
    DigitWriter(*Plan).write(Count);
    if (Loads)
      Loads->restore();
  }
  if (!Work.empty())
    forgetAnalyses();
  return !Work.empty();
}

bool Unflattener::run() {
  bool FixedRanks = fixRanks();
  // Nothing is touched, not even the form of the loops, for no gain.
  SmallVector<std::pair<Loop *, StringRef>> Missed;
  if (none_of(findCandidates(), [&](Loop *L) {
        Decision Made = decide(*L);
        Missed.emplace_back(L, Made.Obstacle);
        return Made.Plan || findLackingFacts(*L) || findReloadedExtents(*L);
      })) {
    for (auto [L, Obstacle] : Missed)
      reportMissed(*L, Obstacle);
    if (FixedRanks)
      cleanUpNests(F, AM);
    return FixedRanks;
  }
  normalizeLoops(F, AM);
  bool FixedStrides = fixLastStrides();
  bool Tested = testFacts();
  if (Tested)
    normalizeLoops(F, AM);
  if (takeOutDigits() || Tested || FixedRanks || FixedStrides)
    cleanUpNests(F, AM);
  return true;
}

PreservedAnalyses UnflattenPass::run(Function &F, FunctionAnalysisManager &AM) {
  if (Slot.At == Stage::OptimizerLast)
    return shareStrides(F, AM) ? PreservedAnalyses::allInSet<CFGAnalyses>()
                               : PreservedAnalyses::all();
  if (F.hasFnAttribute(Attribute::StrictFP) ||
      none_of(instructions(F), mayDivideInduction) ||
      !Unflattener(F, AM, Environment(F, AM, Slot).savesSize()).run())
    return PreservedAnalyses::all();
  return PreservedAnalyses::none();
}
