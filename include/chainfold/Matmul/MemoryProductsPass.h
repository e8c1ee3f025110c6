//===- MemoryProductsPass.h - Products written as loops ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORYPRODUCTSPASS_H
#define CHAINFOLD_MATMUL_MEMORYPRODUCTSPASS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class MemoryProductsPass : public llvm::PassInfoMixin<MemoryProductsPass> {
public:
  explicit MemoryProductsPass(const MatmulOptions &Options)
      : Options(Options) {}
  static bool runsAt(Stage At) {
    return At == Stage::EarlySimplification || At == Stage::OptimizerEarly ||
           At == Stage::LinkTimeLast;
  }
  llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &AM);

private:
  MatmulOptions Options;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORYPRODUCTSPASS_H
