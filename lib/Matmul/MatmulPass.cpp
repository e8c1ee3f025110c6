//===- MatmulPass.cpp - Reorder matrix products ---------------------------===//

#include "chainfold/Matmul/MatmulPass.h"
#include "chainfold/Matmul/Values/HoistOperands.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/UnrollChains.h"
#include "chainfold/Matmul/Values/ValueChains.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/DebugCounter.h"

using namespace llvm;
using namespace chainfold;

DEBUG_COUNTER(ChainCounter, "chainfold-matmul",
              "Controls which chains are rewritten");

bool chainfold::mayRewriteChain() { return counterAllows(ChainCounter); }

PreservedAnalyses MatmulPass::run(Function &F, FunctionAnalysisManager &AM) {
  PreservedAnalyses Preserved = PreservedAnalyses::all();
  if (!F.hasFnAttribute(Attribute::StrictFP) &&
      any_of(instructions(F), isMatrixProduct)) {
    if (!Options.PrintTo && !Environment(F, AM, Options.Slot).savesSize()) {
      bool Unrolled = unrollChains(F, AM);
      if (hoistOperands(F, AM) || Unrolled)
        Preserved = PreservedAnalyses::none();
    }
    if (reorderValueChains(F, AM, Options))
      Preserved.intersect(PreservedAnalyses::allInSet<CFGAnalyses>());
    AM.invalidate(F, Preserved);
  }
  return Preserved;
}

void MatmulPass::printPipeline(raw_ostream &OS,
                               function_ref<StringRef(StringRef)> PassNameOf) {
  if (Options.PrintTo)
    OS << "print<";
  OS << PassNameOf(name()) << (Options.CountFlops ? "<cost=flops>" : "");
  if (Options.PrintTo)
    OS << '>';
}
