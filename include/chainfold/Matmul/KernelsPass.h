//===- KernelsPass.h - Generate code for products ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELSPASS_H
#define CHAINFOLD_MATMUL_KERNELSPASS_H

#include "chainfold/Support/Pipeline.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class KernelsPass : public llvm::PassInfoMixin<KernelsPass> {
public:
  explicit KernelsPass(PipelineSlot Slot = {}) : Slot(Slot) {}
  static bool runsAt(Stage At) { return At == Stage::OptimizerEarly; }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);

private:
  PipelineSlot Slot;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELSPASS_H
