//===- DescribeEigen.cpp - Find what to describe --------------------------===//

#include "chainfold/Matmul/Read/Readers.h"

using namespace llvm;
using namespace chainfold;

bool chainfold::describeEigen(Module &, FunctionAnalysisManager &,
                              const MatmulOptions &) {
  return false;
}
