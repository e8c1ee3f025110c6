//===- Reloads.cpp - Values that a store might change ---------------------===//

#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Unflatten/DigitWriter.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace chainfold {

std::unique_ptr<InvariantLoads>
findReloads(Rewriter &R, Loop &L, function_ref<bool(Value *)> IsWanted) {
  auto Wanted = [&](const Instruction &I) {
    return IsWanted(const_cast<Instruction *>(&I));
  };
  if (getBooleanLoopAttribute(&L, DoneAttribute) ||
      !anyInstruction(L, Wanted) || !R.mayCopy(L))
    return nullptr;
  auto Loads = std::make_unique<InvariantLoads>(L, R.AM);
  bool Helps = Loads->needsFewTests() &&
               any_of(make_first_range(Loads->copies()), IsWanted);
  return Helps ? std::move(Loads) : nullptr;
}

bool writeAssuming(Rewriter &R, InvariantLoads &Loads,
                   function_ref<bool()> Write) {
  Loads.assume();
  bool Wrote = Write();
  Loads.restore();
  if (Wrote) {
    R.forgetAnalyses();
    return true;
  }
  Loads.discard();
  PreservedAnalyses Kept = PreservedAnalyses::all();
  Kept.abandon<ScalarEvolutionAnalysis>();
  R.AM.invalidate(R.F, Kept);
  return false;
}

bool hoistReloads(Rewriter &R, Loop &L, function_ref<bool(Value *)> IsWanted) {
  auto Loads = R.isNormal(L) ? findReloads(R, L, IsWanted) : nullptr;
  return Loads && writeAssuming(R, *Loads, [&] {
           LoopPlan Plan(L, R.AM, *Loads);
           if (!Plan.hasCopies() || !R.payFor(Plan.estimateGrowth()))
             return false;
           R.Log.report(L, "Reloads",
                        "loaded extents once, behind a test that no store "
                        "overlaps them");
           TripCount Count =
               Plan.writeTripCount(R.get<ScalarEvolutionAnalysis>());
           DigitWriter(Plan).write(Count);
           retire(L);
           return true;
         });
}

} // namespace chainfold
