//===- UnflattenPass.h - Take divisions out of flat loops -------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_UNFLATTENPASS_H
#define CHAINFOLD_UNFLATTEN_UNFLATTENPASS_H

#include "chainfold/Support/Pipeline.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class UnflattenPass : public llvm::PassInfoMixin<UnflattenPass> {
public:
  explicit UnflattenPass(PipelineSlot Slot = {}) : Slot(Slot) {}
  static bool runsAt(Stage At) {
    return At == Stage::VectorizerStart || At == Stage::OptimizerLast;
  }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);

private:
  PipelineSlot Slot;
  Remarks Said{"chainfold-unflatten"};
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_UNFLATTENPASS_H
