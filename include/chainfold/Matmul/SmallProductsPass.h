//===- SmallProductsPass.h - Small matrix classes ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_SMALLPRODUCTSPASS_H
#define CHAINFOLD_MATMUL_SMALLPRODUCTSPASS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Turns chains of calls that compute small products into llvm.matrix.* code,
/// for MatmulPass to order.
class SmallProductsPass : public llvm::PassInfoMixin<SmallProductsPass> {
public:
  explicit SmallProductsPass(const MatmulOptions &Options) : Options(Options) {}
  /// The inliner dissolves the calls right after this point.
  static bool runsAt(Stage At) { return At == Stage::EarlySimplification; }
  llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &AM);

private:
  MatmulOptions Options;
};

/// Whether \p M has such code that is not yet lowered.
bool hasSmallProducts(const llvm::Module &M);

/// Lowers those intrinsics, since LLVM does so only under -fenable-matrix.
class LowerSmallProductsPass
    : public llvm::PassInfoMixin<LowerSmallProductsPass> {
public:
  static bool runsAt(Stage At) { return At == Stage::OptimizerEarly; }
  static bool isRequired() { return true; }
  llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &AM);
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_SMALLPRODUCTSPASS_H
