//===- MatmulPass.cpp - Reorder matrix products ---------------------------===//

#include "chainfold/Matmul/MatmulPass.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/SmallProductsPass.h"
#include "chainfold/Matmul/Values/HoistOperands.h"
#include "chainfold/Matmul/Values/ReadLanes.h"
#include "chainfold/Matmul/Values/SparseProducts.h"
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
  if (F.hasFnAttribute(Attribute::StrictFP) ||
      none_of(instructions(F), isMatrixProduct))
    return PreservedAnalyses::all();
  if (Options.PrintTo) {
    reportValueChains(F, AM, Options);
    return PreservedAnalyses::all();
  }

  Environment Around(F, AM, Options.Slot);
  bool IsPermitted = Around.mayReorderProducts();
  // New products do not keep the flags that say so.
  bool IsFinite = IsPermitted || all_of(instructions(F), [](Instruction &I) {
                    return !isMatrixProduct(I) || !roundsResult(I) ||
                           mayDropZeros(I.getFastMathFlags());
                  });
  bool Changed = IsPermitted && permitValueChains(F), ChangedLoops = false;
  if (!Around.savesSize()) {
    ChangedLoops = unrollChains(F, AM, Options);
    ChangedLoops |= hoistOperands(F, AM, Options);
  }
  Changed |= restrictToReadLanes(F, AM, Options);
  Changed |= reorderValueChains(F, AM, Options);
  if (IsFinite && hasSmallProducts(*F.getParent()))
    Changed |= expandSparseProducts(F);
  return ChangedLoops ? PreservedAnalyses::none()
         : Changed    ? PreservedAnalyses::allInSet<CFGAnalyses>()
                      : PreservedAnalyses::all();
}

void MatmulPass::printPipeline(raw_ostream &OS,
                               function_ref<StringRef(StringRef)> PassNameOf) {
  if (Options.PrintTo)
    OS << "print<";
  OS << PassNameOf(name()) << (Options.CountFlops ? "<cost=flops>" : "");
  if (Options.PrintTo)
    OS << '>';
}
