//===- LoopProductsPass.cpp - Products written as loops -------------------===//

#include "chainfold/Matmul/Loops/LoopProductsPass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses LoopProductsPass::run(Module &, ModuleAnalysisManager &) {
  (void)Options;
  return PreservedAnalyses::all();
}
