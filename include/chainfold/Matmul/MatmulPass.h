//===- MatmulPass.h - Reorder matrix products -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MATMULPASS_H
#define CHAINFOLD_MATMUL_MATMULPASS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class MatmulPass : public llvm::PassInfoMixin<MatmulPass> {
public:
  explicit MatmulPass(const MatmulOptions &Options) : Options(Options) {}
  /// The last point that sees llvm.matrix.*; it follows inlining and LICM.
  static bool runsAt(Stage At) {
    return At == Stage::OptimizerEarly || At == Stage::LinkTimeLast;
  }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);
  void printPipeline(
      llvm::raw_ostream &OS,
      llvm::function_ref<llvm::StringRef(llvm::StringRef)> PassNameOf);

private:
  MatmulOptions Options;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MATMULPASS_H
