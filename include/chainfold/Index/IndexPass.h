//===- IndexPass.h - Simplify index arithmetic ------------------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXPASS_H
#define CHAINFOLD_INDEX_INDEXPASS_H

#include "chainfold/Index/FailedRoots.h"
#include "chainfold/Support/Pipeline.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class IndexPass : public llvm::PassInfoMixin<IndexPass> {
public:
  /// The instances in one default pipeline share \p Failed.
  explicit IndexPass(PipelineSlot Slot,
                     std::shared_ptr<FailedRoots> Failed = nullptr)
      : Slot(Slot), Failed(std::move(Failed)) {}
  static bool runsAt(Stage At) {
    // InstCombine drops flags as it factors, so start before it does.
    return At == Stage::EarlySimplification || At == Stage::Peephole ||
           At == Stage::VectorizerStart;
  }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);

private:
  PipelineSlot Slot;
  std::shared_ptr<FailedRoots> Failed;
  Remarks Said{"chainfold-index"};
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXPASS_H
