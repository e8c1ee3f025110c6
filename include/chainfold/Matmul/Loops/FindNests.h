//===- FindNests.h - Finding the products of a module -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_FINDNESTS_H
#define CHAINFOLD_MATMUL_LOOPS_FINDNESTS_H

#include "chainfold/Matmul/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Whether any function adds up products of values from memory. Cheap.
bool mayHaveNests(llvm::Module &M);

/// Outlines each loop nest that is a product, and inlines the functions around
/// them wherever that brings two products together. Returns whether it changed
/// anything, having invalidated the analyses of the functions that changed.
bool raiseNests(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
                const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_FINDNESTS_H
