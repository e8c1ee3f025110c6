//===- CommutePass.cpp - Canonical commutative trees ----------------------===//

#include "chainfold/Commute/CommutePass.h"

using namespace llvm;
using namespace chainfold;

PreservedAnalyses CommutePass::run(Function &, FunctionAnalysisManager &) {
  (void)Slot;
  return PreservedAnalyses::all();
}

void CommutePass::printPipeline(raw_ostream &OS,
                                function_ref<StringRef(StringRef)> PassNameOf) {
  OS << PassNameOf(name()) << (Schedule ? "<schedule>" : "");
}
