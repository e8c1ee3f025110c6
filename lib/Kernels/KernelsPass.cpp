//===- KernelsPass.cpp - Generate code for products -----------------------===//

#include "chainfold/Kernels/KernelsPass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses KernelsPass::run(Function &, FunctionAnalysisManager &) {
  (void)Slot;
  return PreservedAnalyses::all();
}
