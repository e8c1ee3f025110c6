//===- MemoryProductsPass.cpp - Products through memory -------------------===//

#include "chainfold/Matmul/MemoryProductsPass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses MemoryProductsPass::run(Module &, ModuleAnalysisManager &) {
  return PreservedAnalyses::all();
}
