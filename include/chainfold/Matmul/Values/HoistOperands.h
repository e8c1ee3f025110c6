//===- HoistOperands.h - Take matrix loads out of loops ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_HOISTOPERANDS_H
#define CHAINFOLD_MATMUL_VALUES_HOISTOPERANDS_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Where a loop reloads the same factors of a chain only because its stores
/// might change them, adds a copy of the loop that loads them once, behind a
/// test for overlap. Returns whether it did, which invalidates all analyses.
bool hoistOperands(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                   const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_HOISTOPERANDS_H
