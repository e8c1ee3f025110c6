//===- UnflattenPass.cpp - Take divisions out of flat loops ---------------===//

#include "chainfold/Unflatten/UnflattenPass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses UnflattenPass::run(Function &, FunctionAnalysisManager &) {
  (void)Slot;
  return PreservedAnalyses::all();
}
