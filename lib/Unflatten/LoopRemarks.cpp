//===- LoopRemarks.cpp - One remark for each loop -------------------------===//

#include "chainfold/Unflatten/LoopRemarks.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;
using namespace chainfold;

#define DEBUG_TYPE "chainfold-unflatten"

template <typename RemarkT>
static void emit(Function &F, FunctionAnalysisManager &AM, StringRef Name,
                 const DebugLoc &Start, const Twine &Text) {
  AM.getResult<OptimizationRemarkEmitterAnalysis>(F).emit([&] {
    return RemarkT(DEBUG_TYPE, Name, Start, &F.getEntryBlock()) << Text.str();
  });
}

LoopRemarks::Place &LoopRemarks::findPlace(const Loop &L) {
  DebugLoc Start = L.getStartLoc();
  Place &Found =
      Start ? Places[{Start->getFile(), Start.getLine(), Start.getCol()}]
            : Places[{L.getHeader(), 0, 0}];
  Found.Start = Start;
  return Found;
}

void LoopRemarks::report(const Loop &L, StringRef Name, const Twine &Text) {
  Place &At = findPlace(L);
  if (At.HasChanged)
    emit<OptimizationRemarkAnalysis>(F, AM, Name, At.Start, Text);
  else
    emit<OptimizationRemark>(F, AM, Name, At.Start, Text);
  At.HasChanged = true;
}

void LoopRemarks::noteMiss(const Loop &L, StringRef Reason) {
  if (Reason.empty())
    return;
  Place &At = findPlace(L);
  At.Miss = Reason;
  At.Matters |= findDivision(L) != nullptr;
}

void LoopRemarks::finish() {
  for (const Place &At : make_second_range(Places)) {
    if (At.Miss.empty())
      continue;
    std::string Text = ("loop keeps its divisions: " + At.Miss).str();
    if (At.Matters && !At.HasChanged)
      emit<OptimizationRemarkMissed>(F, AM, "NotUnflattened", At.Start, Text);
    else
      emit<OptimizationRemarkAnalysis>(F, AM, "NotUnflattened", At.Start, Text);
  }
}
