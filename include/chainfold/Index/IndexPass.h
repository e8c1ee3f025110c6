//===- IndexPass.h - Simplify index arithmetic ------------------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXPASS_H
#define CHAINFOLD_INDEX_INDEXPASS_H

#include "chainfold/Support/Pipeline.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class IndexPass : public llvm::PassInfoMixin<IndexPass> {
public:
  explicit IndexPass(PipelineSlot Slot = {}) : Slot(Slot) {}
  static bool runsAt(Stage At) {
    // InstCombine drops flags as it factors, so start before it does.
    return At == Stage::EarlySimplification || At == Stage::Peephole ||
           At == Stage::VectorizerStart;
  }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);

private:
  PipelineSlot Slot;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXPASS_H
