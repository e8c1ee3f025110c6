//===- UnflattenPass.cpp - Take divisions out of flat loops ---------------===//

#include "chainfold/Unflatten/UnflattenPass.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/DigitWriter.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/SizeOpts.h"

using namespace llvm;
using namespace chainfold;

#define DEBUG_TYPE "chainfold-unflatten"

DEBUG_COUNTER(RewriteCounter, DEBUG_TYPE, "Controls which loops are copied");

/// On a loop and its copies, so that they are not copied again.
constexpr const char *DoneAttribute = "chainfold.unflattened";
constexpr unsigned MaxLoopSize = 500;
/// Instructions that copies may add to one function.
constexpr unsigned MaxGrowth = 4000;
/// A loop is cold if it makes one iteration in this many calls.
constexpr unsigned ColdRatio = 32;

/// Whether \p I divides something that an induction variable may lead to.
static bool mayDivideInduction(const Instruction &I) {
  if (!isDivisionLike(I))
    return false;
  if (I.isIntDivRem())
    return true;
  // Shifts and masks are common, so look at what they apply to.
  const Value *V = I.getOperand(0);
  for (unsigned Depth = 0; Depth < 4 && isa<CastInst, BinaryOperator>(V);
       ++Depth)
    V = cast<Instruction>(V)->getOperand(0);
  const auto *Phi = dyn_cast<PHINode>(V);
  return Phi && any_of(Phi->incoming_values(), [&](const Value *Next) {
           const auto *Step = dyn_cast<AddOperator>(Next);
           return Step && Step->getOperand(0) == Phi;
         });
}

static bool cannotBeCopied(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  return I.getType()->isTokenTy() || isa<IndirectBrInst, CallBrInst>(I) ||
         (Call && (Call->isConvergent() || Call->cannotDuplicate()));
}

/// A real division whose result changes from one iteration to the next.
static const Instruction *findDivision(const Loop &L) {
  for (const BasicBlock *Block : L.blocks())
    for (const Instruction &I : *Block)
      if (I.isIntDivRem() && !L.hasLoopInvariantOperands(&I) &&
          !isa<Constant>(I.getOperand(1)))
        return &I;
  return nullptr;
}

namespace {

class Unflattener {
public:
  Unflattener(Function &F, FunctionAnalysisManager &AM, bool SavesSize)
      : F(F), AM(AM), SavesSize(SavesSize) {}

  bool run();

private:
  SmallVector<Loop *> findCandidates();
  std::unique_ptr<LoopPlan> plan(Loop &L);
  StringRef findCopyObstacle(Loop &L);
  bool isCold(Loop &L);
  bool takeOutDigits();
  void report(const LoopPlan &Plan);
  void reportMissed(const Loop &L, StringRef Reason);

  template <typename AnalysisT> typename AnalysisT::Result &get() {
    return AM.getResult<AnalysisT>(F);
  }

  Function &F;
  FunctionAnalysisManager &AM;
  bool SavesSize;
  bool Quiet = false;
  unsigned Growth = 0;
};

} // namespace

SmallVector<Loop *> Unflattener::findCandidates() {
  SmallVector<Loop *> Found;
  for (Loop *L : get<LoopAnalysis>().getLoopsInPreorder())
    if (L->isInnermost() && anyInstruction(*L, mayDivideInduction) &&
        !getBooleanLoopAttribute(L, DoneAttribute))
      Found.push_back(L);
  return Found;
}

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

StringRef Unflattener::findCopyObstacle(Loop &L) {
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

/// Returns null, after saying why, if the loop is to stay as it is.
std::unique_ptr<LoopPlan> Unflattener::plan(Loop &L) {
  if (!L.getLoopLatch() || countInstructions(L) > MaxLoopSize) {
    if (findDivision(L))
      reportMissed(L, L.getLoopLatch() ? "it has too many instructions"
                                       : "it has several back edges");
    return nullptr;
  }
  auto Plan = std::make_unique<LoopPlan>(L, AM);
  StringRef Obstacle = Plan->hasCopies() ? findCopyObstacle(L) : Plan->Obstacle;
  if (Plan->hasCopies() && Obstacle.empty())
    return Plan;
  if (!Obstacle.empty())
    reportMissed(L, Obstacle);
  else if (const Instruction *Division = findDivision(L))
    reportMissed(L,
                 L.isLoopInvariant(Division->getOperand(1))
                     ? "a dividend is not a non-negative loop counter, or a "
                       "digit of one, plus an invariant"
                     : "a divisor is computed or reloaded in each iteration");
  return nullptr;
}

void Unflattener::reportMissed(const Loop &L, StringRef Reason) {
  if (Quiet)
    return;
  get<OptimizationRemarkEmitterAnalysis>().emit([&] {
    return OptimizationRemarkMissed(DEBUG_TYPE, "NotUnflattened",
                                    L.getStartLoc(), L.getHeader())
           << "loop keeps its divisions: " << Reason;
  });
}

void Unflattener::report(const LoopPlan &Plan) {
  get<OptimizationRemarkEmitterAnalysis>().emit([&] {
    OptimizationRemark Remark(DEBUG_TYPE, Plan.MinRun ? "Split" : "Counters",
                              Plan.L.getStartLoc(), Plan.L.getHeader());
    Remark << "took " << ore::NV("Extents", Plan.Pairs.size())
           << (Plan.Pairs.size() == 1 ? " extent" : " extents")
           << " out of the loop by ";
    if (!Plan.MinRun)
      Remark << "carrying counters; not split because " << Plan.Obstacle;
    else if (Plan.CarriesCounters)
      Remark
          << "splitting it into runs, or carrying counters if they are short";
    else
      Remark << "splitting it into runs";
    return Remark;
  });
}

bool Unflattener::takeOutDigits() {
  // Copying updates no analysis, so all loops are read first.
  SmallVector<std::pair<std::unique_ptr<LoopPlan>, Value *>> Work;
  for (Loop *L : findCandidates()) {
    std::unique_ptr<LoopPlan> Plan = plan(*L);
    if (!Plan || !L->isLoopSimplifyForm() ||
        !L->isLCSSAForm(get<DominatorTreeAnalysis>()) ||
        !DebugCounter::shouldExecute(RewriteCounter))
      continue;
    report(*Plan);
    Growth += countInstructions(*L) * Plan->countCopies();
    Value *Last = Plan->writeLastIteration(get<ScalarEvolutionAnalysis>());
    Work.emplace_back(std::move(Plan), Last);
  }
  for (auto &[Plan, Last] : Work) {
    addStringMetadataToLoop(&Plan->L, DoneAttribute, 1);
    DigitWriter(*Plan, Last).write();
  }
  return !Work.empty();
}

bool Unflattener::run() {
  // Nothing is touched, not even the form of the loops, for no gain.
  Quiet = true;
  bool Worthwhile =
      any_of(findCandidates(), [&](Loop *L) { return plan(*L) != nullptr; });
  Quiet = false;
  if (!Worthwhile) {
    if (get<OptimizationRemarkEmitterAnalysis>().allowExtraAnalysis(DEBUG_TYPE))
      for (Loop *L : findCandidates())
        plan(*L);
    return false;
  }
  normalizeLoops(F, AM);
  if (takeOutDigits()) {
    get<AssumptionAnalysis>().clear();
    AM.invalidate(F, PreservedAnalyses::none());
    cleanUpNests(F, AM);
  }
  return true;
}

PreservedAnalyses UnflattenPass::run(Function &F, FunctionAnalysisManager &AM) {
  if (F.hasFnAttribute(Attribute::StrictFP) ||
      none_of(instructions(F), mayDivideInduction) ||
      !Unflattener(F, AM, Slot.savesSize(F)).run())
    return PreservedAnalyses::all();
  return PreservedAnalyses::none();
}
