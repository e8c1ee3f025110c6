//===- UnflattenPass.cpp - Take divisions out of flat loops ---------------===//

#include "chainfold/Unflatten/UnflattenPass.h"
#include "chainfold/Index/IndexSimplifier.h"
#include "chainfold/Index/Preconditions.h"
#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/DigitWriter.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/Guesses.h"
#include "chainfold/Unflatten/Reciprocal.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "chainfold/Unflatten/Rings.h"
#include "chainfold/Unflatten/SharedStrides.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;

static std::string countOf(size_t Number, StringRef Noun) {
  return (Twine(Number) + " " + Noun + (Number == 1 ? "" : "s")).str();
}

namespace {

/// A plan, or why a loop stays as it is. Neither, if it has nothing to lose.
struct Decision {
  std::unique_ptr<LoopPlan> Plan;
  StringRef Obstacle;
};

class Unflattener : public Rewriter {
public:
  using Rewriter::Rewriter;

  bool run(bool Divides, bool StepsBytes);

private:
  SmallVector<BasicBlock *> findHeaders() {
    return findDividingHeaders(F, get<LoopAnalysis>());
  }
  bool hasWork();
  std::optional<SmallVector<Precondition>> findLackingFacts(Loop &L);
  bool testFacts();
  std::unique_ptr<InvariantLoads> findReloadedExtents(Loop &L);
  Decision decide(Loop &L, const InvariantLoads *Loads = nullptr);
  bool takeOutDigits(Loop &L, size_t LoopsLeft);
  bool takeOutDigits();
  void report(const LoopPlan &Plan);
  void write(LoopPlan &Plan);

  IndexAnalyses getIndexAnalyses() {
    return {get<DominatorTreeAnalysis>(), get<LoopAnalysis>(),
            get<AssumptionAnalysis>()};
  }
};

} // namespace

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
    Loop &L = getLoop(Header);
    auto Lacking = isNormal(L) ? findLackingFacts(L) : std::nullopt;
    if (!Lacking || !payFor(countInstructions(L)))
      continue;
    SmallVector<Precondition> &Facts = *Lacking;
    Log.report(L, "Versioned",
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
    simplifyIndices(to_vector(Blocks), After);
    AM.invalidate(F, PreservedAnalyses::allInSet<CFGAnalyses>());
    Changed = true;
  }
  return Changed;
}

/// Null unless \p L computes a divisor again only because of its stores.
std::unique_ptr<InvariantLoads> Unflattener::findReloadedExtents(Loop &L) {
  if (!L.isInnermost())
    return nullptr;
  return findReloads(*this, L, [](Value *V) {
    return any_of(V->users(), [&](User *U) {
      return isDivision(U) && U->getOperand(1) == V &&
             mayFollowInduction(U->getOperand(0));
    });
  });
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
  if (!L.isLoopInvariant(Division->getOperand(1)))
    return {nullptr, "a divisor is computed or reloaded in each iteration"};
  StringRef Obstacle = Policy.findGrowthObstacle(L);
  return {nullptr, Obstacle.empty() ? "a dividend is not a non-negative loop "
                                      "counter or a digit of one, and "
                                      "preparing the divisor would not pay"
                                    : Obstacle};
}

void Unflattener::report(const LoopPlan &Plan) {
  std::string Took =
      "took " + countOf(Plan.Pairs.size(), "extent") + " out of the loop by ";
  if (Plan.Pairs.empty())
    Log.report(Plan.L, "Counters",
               "tested signs before the loop, so that its divisions cancel");
  else if (!Plan.SplitsRuns)
    Log.report(Plan.L, "Counters",
               Took + "carrying counters; not split because " + Plan.Obstacle);
  else
    Log.report(Plan.L, "Split",
               Took + "splitting it into runs" +
                   (Plan.CarriesCounters
                        ? ", or carrying counters if they are short"
                        : ""));
  if (Plan.Loads)
    Log.report(
        Plan.L, "Reloads",
        "loaded extents once, behind a test that no store overlaps them");
  if (!Plan.Cuts.empty())
    Log.report(Plan.L, "Cut", "cut runs where a test of a digit changes");
}

void Unflattener::write(LoopPlan &Plan) {
  Loop &L = Plan.L;
  Plan.ProfiledTrips = Policy.findProfiledTrips(L);
  TripCount Count = Plan.writeTripCount(get<ScalarEvolutionAnalysis>());
  if (isOutlined(F))
    Plan.FallbackEffort = Effort::Cold;
  // Elsewhere a call graph may be in use, which knows no new function.
  if (Slot.At == Stage::VectorizerStart && isRingInLeaf(Plan) &&
      Policy.Surroundings.mayCallKernels()) {
    BasicBlock *Header = DigitWriter(Plan).writeRing(Count);
    addStringMetadataToLoop(&L, DoneAttribute, 1);
    forgetAnalyses();
    return outline(getLoop(Header), get<DominatorTreeAnalysis>(),
                   Policy.Surroundings.inheritedAttributes());
  }
  report(Plan);
  addStringMetadataToLoop(&L, DoneAttribute, 1);
  DigitWriter(Plan).write(Count);
}

bool Unflattener::takeOutDigits(Loop &L, size_t LoopsLeft) {
  auto Write = [&](Decision &Made) {
    LoopPlan *Plan = Made.Plan.get();
    if (!Plan)
      return false;
    Plan->shrinkTo(Policy.getShare(LoopsLeft));
    // The copies for a rank would be of no use without their runs.
    unsigned Size = Plan->estimateGrowth();
    if (getBooleanLoopAttribute(&L, RankAttribute))
      Size = std::min(Size, Policy.getShare(LoopsLeft));
    if (!Policy.spend(Size)) {
      Made.Obstacle = BudgetSpent;
      return false;
    }
    if (!mayRewrite())
      return false;
    write(*Plan);
    return true;
  };

  StringRef Obstacle;
  if (std::unique_ptr<InvariantLoads> Loads = findReloadedExtents(L)) {
    if (writeAssuming(*this, *Loads, [&] {
          Decision Made = decide(L, Loads.get());
          bool Wrote = Write(Made);
          Obstacle = Made.Obstacle;
          return Wrote;
        }))
      return true;
  }
  Decision Made = decide(L);
  if (!Write(Made)) {
    Log.noteMiss(L, Obstacle.empty() ? Made.Obstacle : Obstacle);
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
    Loop &L = getLoop(Header);
    Takes.push_back(decide(L).Plan || findReloadedExtents(L));
  }
  size_t LoopsLeft = count(Takes, true);
  for (auto [Header, MayTake] : zip(Headers, Takes))
    if (Loop &L = getLoop(Header); MayTake && isNormal(L))
      Changed |= takeOutDigits(L, LoopsLeft--);
    else
      Log.noteMiss(L, decide(L).Obstacle);
  return Changed;
}

/// Nothing is touched, not even the form of the loops, for no gain.
bool Unflattener::hasWork() {
  SmallVector<std::pair<Loop *, StringRef>> Missed;
  for (Loop *L : findDividingLoops(F, get<LoopAnalysis>())) {
    Decision Made = decide(*L);
    if (Made.Plan || findLackingFacts(*L) || findReloadedExtents(*L))
      return true;
    Missed.emplace_back(L, Made.Obstacle);
  }
  for (auto [L, Obstacle] : Missed)
    Log.noteMiss(*L, Obstacle);
  return false;
}

bool Unflattener::run(bool Divides, bool StepsBytes) {
  bool HasRanks = Divides && fixRanks(*this);
  bool Changed = StepsBytes && fixByteStrides(*this);
  bool Copied = HasRanks;
  if (Divides && hasWork()) {
    Changed = true;
    normalizeLoops(F, AM);
    Copied |= fixUnitDivisors(*this);
    if (testFacts()) {
      normalizeLoops(F, AM);
      Copied = true;
    }
    Copied |= takeOutDigits();
  }
  if (Copied)
    cleanUpNests(*this);
  if (Divides) {
    Changed |= wrapPositions(*this);
    Changed |= prepareDivisors(*this);
  }
  Log.finish();
  return Copied || Changed;
}

PreservedAnalyses UnflattenPass::run(Function &F, FunctionAnalysisManager &AM) {
  if (Slot.At == Stage::OptimizerLast) {
    bool Changed = shareStrides(F, AM);
    Changed |= narrowMultipliers(F);
    return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>()
                   : PreservedAnalyses::all();
  }
  bool Divides = false, StepsBytes = false;
  for (Instruction &I : instructions(F)) {
    Divides = Divides || mayDivideInduction(I);
    StepsBytes = StepsBytes || mayStepBytes(I);
  }
  if (F.hasFnAttribute(Attribute::StrictFP) || !(Divides || StepsBytes) ||
      !Unflattener(F, AM, Slot, Said).run(Divides, StepsBytes))
    return PreservedAnalyses::all();
  return PreservedAnalyses::none();
}
