//===- IndexPass.cpp - Simplify index arithmetic --------------------------===//

#include "chainfold/Index/IndexPass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses IndexPass::run(Function &, FunctionAnalysisManager &) {
  (void)Slot;
  return PreservedAnalyses::all();
}
