//===- ValueChains.cpp - Reorder llvm.matrix.* code -----------------------===//

#include "chainfold/Matmul/Values/ValueChains.h"
#include "chainfold/Matmul/Values/RegionPlanner.h"
#include "chainfold/Matmul/Values/RegionReport.h"
#include "chainfold/Matmul/Values/WriteIntrinsics.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// Each rewrite lowers the cost, and may open the way to another: distributing
/// can expose a common factor.
static constexpr unsigned MaxRounds = 16;

static bool always(const Instruction &) { return true; }

/// Returns whether another round may gain more. Sets \p Changed.
static bool rewriteRegions(Function &F, RegionPlanner &Planner,
                           OptimizationRemarkEmitter &ORE,
                           const MatmulOptions &Options, bool &Changed) {
  bool IsFirstRound = !Changed, MayGain = false, WasCut = false;
  SmallVector<WeakTrackingVH> OldSplats;
  for (MatrixRegion &Region : readMatrixRegions(F, mayRegroup)) {
    DagPlan Plan = Planner.plan(Region);
    RegionReport Report(Region, Plan, Options);
    WasCut |= Plan.SearchWasCut;
    if (IsFirstRound)
      Report.remarkLimits(ORE);
    if (!Plan.Better ||
        !canWriteIntrinsics(Region, *Plan.Better, Planner.sites()) ||
        !mayRewriteChain())
      continue;
    Report.remarkRewrite(ORE);
    writeIntrinsics(Region, *Plan.Better, Planner.sites(), OldSplats);
    Changed = MayGain = true;
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(OldSplats);
  return MayGain && !WasCut;
}

void chainfold::reportValueChains(Function &F, FunctionAnalysisManager &AM,
                                  const MatmulOptions &Options) {
  RegionPlanner Planner(F, AM, Options);
  for (MatrixRegion &Region : readMatrixRegions(F, always)) {
    if (!Options.PrintTo && Region.Flags.allowReassoc())
      continue;
    DagPlan Plan = Planner.plan(Region);
    if (Options.PrintTo && Environment(F, AM).mayReorderProducts())
      Region.Flags.setAllowReassoc();
    RegionReport Report(Region, Plan, Options);
    if (Options.PrintTo)
      Report.print(*Options.PrintTo);
    else if (Plan.Better)
      Report.remarkMissingPermission(
          AM.getResult<OptimizationRemarkEmitterAnalysis>(F));
  }
}

bool chainfold::reorderValueChains(Function &F, FunctionAnalysisManager &AM,
                                   const MatmulOptions &Options) {
  RegionPlanner Planner(F, AM, Options);
  auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
  bool Changed = false;
  for (unsigned Round = 0; Round < MaxRounds; ++Round)
    if (!rewriteRegions(F, Planner, ORE, Options, Changed))
      break;
  if (ORE.allowExtraAnalysis(MatmulPassName) &&
      !Environment(F, AM).mayReorderProducts())
    reportValueChains(F, AM, Options);
  return Changed;
}

bool chainfold::permitValueChains(Function &F) {
  bool Changed = false;
  for (MatrixRegion &Region : readMatrixRegions(F, always)) {
    // A product is made of what feeds it, and of sums of products.
    SmallPtrSet<Value *, 16> Feeds, OfProducts;
    for (MatrixRegion::Operation Each : reverse(Region.Operations))
      if (isMatrixProduct(*Each.Inst) || Feeds.contains(Each.Inst))
        Feeds.insert(Each.Inst->value_op_begin(), Each.Inst->value_op_end());
    for (MatrixRegion::Operation Each : Region.Operations) {
      if (isMatrixProduct(*Each.Inst) ||
          all_of(matchMatrixOperation(*Each.Inst)->Operands,
                 [&](Value *V) { return OfProducts.contains(V); }))
        OfProducts.insert(Each.Inst);
      if (roundsResult(*Each.Inst) &&
          (Feeds.contains(Each.Inst) || OfProducts.contains(Each.Inst))) {
        Each.Inst->setFastMathFlags(algebraFlags());
        Changed = true;
      }
    }
  }
  return Changed;
}
