//===- FortranAssign.h - Assignment to an allocatable -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PREPARE_FORTRANASSIGN_H
#define CHAINFOLD_MATMUL_PREPARE_FORTRANASSIGN_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Writes out flang's run-time calls that assign an array to a local
/// allocatable, so that a chain can be followed through them. The descriptors
/// of \p F must be resolved, and are so again afterwards.
bool expandAssignments(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_FORTRANASSIGN_H
