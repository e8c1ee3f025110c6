//===- FortranAssign.h - Assignment to an allocatable -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PREPARE_FORTRANASSIGN_H
#define CHAINFOLD_MATMUL_PREPARE_FORTRANASSIGN_H

#include "chainfold/Matmul/Prepare/Descriptor.h"

namespace chainfold {

/// Copies the elements of \p From to the new dense array at \p To.
using Gatherer = llvm::function_ref<void(
    const Descriptor &From, llvm::Value *To, llvm::IRBuilderBase &Builder)>;

/// Writes out flang's run-time calls that assign an array to a local
/// allocatable, so that a chain can be followed through them. The descriptors
/// of \p F must be resolved, and are so again afterwards. With \p Gather, a
/// private temporary may also be given an array with gaps.
bool expandAssignments(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                       Gatherer Gather = nullptr);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_FORTRANASSIGN_H
