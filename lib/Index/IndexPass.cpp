//===- IndexPass.cpp - Simplify index arithmetic --------------------------===//

#include "chainfold/Index/IndexPass.h"
#include "chainfold/Index/FrozenSubscripts.h"
#include "chainfold/Index/HiddenDivisions.h"
#include "chainfold/Index/IndexRoots.h"
#include "chainfold/Index/IndexSimplifier.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using namespace chainfold;

static bool simplifyFunction(Function &F, FunctionAnalysisManager &AM,
                             PipelineSlot Slot, FailedRoots *Failed,
                             Remarks &Said) {
  IndexOptions Options;
  Options.IsThorough = Slot.At == Stage::Explicit;
  Environment Surroundings(F, AM, Slot);
  Options.Surroundings = &Surroundings;
  Options.SavesSize = Surroundings.savesSize();
  Options.ReportsMisses =
      Options.IsThorough || Slot.At == Stage::VectorizerStart;
  // Until the end, a row's address may yet be shared.
  Options.JoinsAddresses = Options.ReportsMisses;

  IndexRoots Roots(Options.IsThorough, Options.JoinsAddresses);
  for (auto Block = F.begin(); Block != F.end() && Roots.empty(); ++Block)
    Roots.scan(*Block);
  if (Roots.empty())
    return false;

  IndexAnalyses Analyses(AM.getResult<DominatorTreeAnalysis>(F),
                         AM.getResult<LoopAnalysis>(F),
                         AM.getResult<AssumptionAnalysis>(F));
  // What grows one function may still suit another.
  Options.Failed = Options.SavesSize == Slot.SizeLevel ? Failed : nullptr;
  if (Failed && F.hasName())
    Options.WastedSteps = &Failed->WastedSteps[F.getName()];
  auto Report = [&](Remarks::Kind Of, StringRef Name, const Instruction &At,
                    const Twine &Message) {
    Said.emit(Of, Name, At, Message, AM);
  };
  if (Said.areWanted(F))
    Options.Report = Report;
  ReversePostOrderTraversal<Function *> Order(&F);
  return simplifyIndices(to_vector(Order), Analyses,

                         Options);
}

PreservedAnalyses IndexPass::run(Function &F, FunctionAnalysisManager &AM) {
  bool IsFirst =
      Slot.At == Stage::Explicit || Slot.At == Stage::EarlySimplification;
  bool Changed = IsFirst && exposeDivisions(F);
  Changed |= simplifyFunction(F, AM, Slot, Failed.get(), Said);
  bool IsLast = Slot.At == Stage::Explicit || Slot.At == Stage::VectorizerStart;
  if (IsLast && !Environment(F, AM, Slot).savesSize())
    Changed |= thawSubscripts(F, AM);
  return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>()
                 : PreservedAnalyses::all();
}
