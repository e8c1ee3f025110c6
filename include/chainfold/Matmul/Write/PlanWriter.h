//===- PlanWriter.h - The code of a plan ------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_PLANWRITER_H
#define CHAINFOLD_MATMUL_WRITE_PLANWRITER_H

#include "chainfold/Matmul/Write/Rewrite.h"

namespace chainfold {

/// Writes \p Chosen, whose atoms \p Emit knows, as kernels and library calls.
/// Returns the calls that may throw.
llvm::SmallVector<llvm::CallInst *>
writePlan(const Plan &Chosen, const SymbolTable &Symbols,
          const CallWriter &Calls, KernelWriter &Kernels, Emitter &Emit);

/// In line, for LLVM to vectorise.
void writeUnrolled(const Unrolled &Does, Emitter &Emit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_PLANWRITER_H
