//===- ValueChains.cpp - Reorder llvm.matrix.* code -----------------------===//

#include "chainfold/Matmul/Values/ValueChains.h"
#include "chainfold/Matmul/Values/RegionPlanner.h"
#include "chainfold/Matmul/Values/RegionReport.h"
#include "chainfold/Matmul/Values/WriteIntrinsics.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// Each rewrite lowers the cost, and may open the way to another: distributing
/// can expose a common factor.
static constexpr unsigned MaxRounds = 16;

static bool always(const Instruction &) { return true; }

static bool rewriteRegions(Function &F, RegionPlanner &Planner,
                           OptimizationRemarkEmitter &ORE, bool IsFirstRound) {
  bool Changed = false;
  SmallVector<WeakTrackingVH> OldSplats;
  for (MatrixRegion &Region : readMatrixRegions(F, mayRegroup)) {
    ProductPlan Plan = Planner.plan(Region);
    RegionReport Report(Region, Plan);
    if (IsFirstRound)
      Report.remarkLimits(ORE);
    if (!Plan.Better ||
        !canWriteIntrinsics(Region, *Plan.Better, Planner.sites()) ||
        !mayRewriteChain())
      continue;
    Report.remarkRewrite(ORE);
    writeIntrinsics(Region, *Plan.Better, Planner.sites(), OldSplats);
    Changed = true;
  }
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(OldSplats);
  return Changed;
}

bool chainfold::reorderValueChains(Function &F, FunctionAnalysisManager &AM,
                                   const MatmulOptions &Options) {

  RegionPlanner Planner(F, AM, Options);
  if (Options.PrintTo) {
    for (MatrixRegion &Region : readMatrixRegions(F, always))
      RegionReport(Region, Planner.plan(Region)).print(*Options.PrintTo);
    return false;
  }

  auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
  unsigned Rounds = 0;
  while (Rounds < MaxRounds && rewriteRegions(F, Planner, ORE, Rounds == 0))
    ++Rounds;

  if (ORE.allowExtraAnalysis(MatmulPassName))
    for (MatrixRegion &Region : readMatrixRegions(F, always))
      if (!Region.Flags.allowReassoc())
        if (ProductPlan Plan = Planner.plan(Region); Plan.Better)
          RegionReport(Region, Plan).remarkMissingPermission(ORE);
  return Rounds > 0;
}
