//===- SizeTests.h - Tiny products pay for one test -------------*- C++ -*-===//
//
// Sizes are tested first. What follows that test is little beside a product
// that passes it, but much beside one that does not.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_WRITE_SIZETESTS_H
#define CHAINFOLD_MATMUL_WRITE_SIZETESTS_H

#include "chainfold/Support/Pipeline.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Has registers and layout favour the way around \p Large, which is entered
/// only by a test of sizes.
void favourTinySizes(llvm::BasicBlock &Large);

/// Moves back behind such tests what LLVM has hoisted out of a loop.
class SinkBehindSizeTestsPass
    : public llvm::PassInfoMixin<SinkBehindSizeTestsPass> {
public:
  static bool runsAt(Stage At) { return At == Stage::OptimizerLast; }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_SIZETESTS_H
