//===- LoopProductsPass.h - Products written as loops -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_LOOPPRODUCTSPASS_H
#define CHAINFOLD_MATMUL_LOOPS_LOOPPRODUCTSPASS_H

#include "chainfold/Matmul/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class LoopProductsPass : public llvm::PassInfoMixin<LoopProductsPass> {
public:
  explicit LoopProductsPass(const MatmulOptions &Options) : Options(Options) {}
  static bool runsAt(Stage At) {
    return At == Stage::EarlySimplification || At == Stage::OptimizerEarly;
  }
  llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &AM);

private:
  MatmulOptions Options;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_LOOPPRODUCTSPASS_H
