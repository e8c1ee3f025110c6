//===- ReorderSteps.h - Reorder any steps -----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_REORDERSTEPS_H
#define CHAINFOLD_MATMUL_MEMORY_REORDERSTEPS_H

#include "chainfold/Matmul/MatmulOptions.h"
#include "chainfold/Matmul/Memory/MemoryFacts.h"
#include "chainfold/Matmul/Memory/ProductWriter.h"

namespace chainfold {

/// Links \p Steps into chains through their temporaries, and gives each chain
/// its best order behind the run-time tests that it needs. The steps are
/// reachable, in reverse post-order, and described to \p Facts. Their calls may
/// be erased. Returns whether it changed anything, in which case no analysis
/// stays valid and \p Facts can only be destroyed.
bool reorderSteps(llvm::ArrayRef<MemoryStep> Steps, ProductWriter &Writer,
                  MemoryFacts &Facts, llvm::FunctionAnalysisManager &AM,
                  const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_REORDERSTEPS_H
