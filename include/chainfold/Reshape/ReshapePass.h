//===- ReshapePass.h - Compose lane moves -----------------------*- C++ -*-===//

#ifndef CHAINFOLD_RESHAPE_RESHAPEPASS_H
#define CHAINFOLD_RESHAPE_RESHAPEPASS_H

#include "chainfold/Support/Pipeline.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class ReshapePass : public llvm::PassInfoMixin<ReshapePass> {
public:
  explicit ReshapePass(PipelineSlot Slot = {}) : Slot(Slot) {}
  static bool runsAt(Stage At) { return At == Stage::OptimizerEarly; }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);

private:
  PipelineSlot Slot;
  Remarks Said{"chainfold-reshape"};
};

} // namespace chainfold

#endif // CHAINFOLD_RESHAPE_RESHAPEPASS_H
