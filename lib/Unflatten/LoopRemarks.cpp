//===- LoopRemarks.cpp - One remark for each loop -------------------------===//

#include "chainfold/Unflatten/LoopRemarks.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/Guesses.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;
using namespace chainfold;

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
  Out.emit(At.HasChanged ? Remarks::Detail : Remarks::Gain, Name, At.Start, F,
           Text, AM);
  At.HasChanged = true;
}

void LoopRemarks::report(const Instruction &I, StringRef Name,
                         const Twine &Text) {
  Out.emit(Remarks::Gain, Name, I, Text, AM);
}

void LoopRemarks::noteMiss(const Loop &L, StringRef Reason) {
  if (Reason.empty())
    return;
  Place &At = findPlace(L);
  At.Miss = Reason;
  const Instruction *Division = L.isInnermost() ? findDivision(L) : nullptr;
  At.Matters |= Division && (L.isLoopInvariant(Division->getOperand(1)) ||
                             findLoad(Division->getOperand(1)));
}

void LoopRemarks::finish() {
  for (const Place &At : make_second_range(Places)) {
    if (At.Miss.empty())
      continue;
    Out.emit(At.Matters && !At.HasChanged ? Remarks::Missed : Remarks::Detail,
             "NotUnflattened", At.Start, F,
             "loop keeps its divisions: " + At.Miss, AM);
  }
}
