//===- DescribeFortran.cpp - Find what to describe ------------------------===//

#include "chainfold/Matmul/Read/Readers.h"

using namespace llvm;
using namespace chainfold;

bool chainfold::describeFortran(Module &, FunctionAnalysisManager &,
                                const MatmulOptions &) {
  return false;
}
