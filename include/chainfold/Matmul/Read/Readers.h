//===- Readers.h - Code that becomes described calls ------------*- C++ -*-===//
//
// These run early, while loops and library expressions are still whole. Each
// returns whether it changed the module.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_READERS_H
#define CHAINFOLD_MATMUL_READ_READERS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

struct Program;

/// Says what planning a program would gain, if anything, given its symbols.
using Appraiser = llvm::function_ref<std::string(
    const Program &, llvm::ArrayRef<llvm::Value *>)>;

/// Leaves alone what it may not regroup, and reports what \p Appraise says.
bool describeEigen(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
                   const MatmulOptions &Options, Appraiser Appraise);

/// Calls of flang's run-time library.
bool describeFortran(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
                     const MatmulOptions &Options);

bool describeLoops(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
                   const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_READERS_H
