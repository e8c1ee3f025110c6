//===- MemoryChains.cpp - Chains through memory ---------------------------===//

#include "chainfold/Matmul/Memory/MemoryChains.h"

using namespace llvm;
using namespace chainfold;

bool chainfold::reorderMemoryChains(Function &, FunctionAnalysisManager &,
                                    const MatmulOptions &) {
  return false;
}
