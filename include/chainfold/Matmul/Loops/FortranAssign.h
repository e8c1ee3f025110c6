//===- FortranAssign.h - Assignment to an allocatable -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_FORTRANASSIGN_H
#define CHAINFOLD_MATMUL_LOOPS_FORTRANASSIGN_H

#include "llvm/IR/Instruction.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Writes out flang's run-time calls that assign a temporary array to a local
/// allocatable, if \p IsWanted accepts them, so that a product can be followed
/// through them. Invalidates the analyses of a function that it changes.
void expandAssignments(llvm::Function &F,
                       llvm::function_ref<bool(llvm::Instruction &)> IsWanted,
                       llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_FORTRANASSIGN_H
