//===- ReshapePass.cpp - Compose lane moves -------------------------------===//

#include "chainfold/Reshape/ReshapePass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses ReshapePass::run(Function &, FunctionAnalysisManager &) {
  (void)Slot;
  return PreservedAnalyses::all();
}
