//===- StepWriter.h - Write planned steps -----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_STEPWRITER_H
#define CHAINFOLD_MATMUL_KERNELS_STEPWRITER_H

#include "chainfold/Matmul/Kernels/KernelPlan.h"
#include "chainfold/Matmul/Kernels/Tile.h"

namespace chainfold {

/// Writes \p Last and the steps that it needs, with temporaries on the stack.
void writeSteps(KernelContext &Context, const KernelStep &Last,
                const Access &Output);

/// Returns an address, at a cache line, that stands for \p Slot and that SROA
/// cannot follow. SROA would split the slot, and every select or phi of its
/// address, into one for each access.
llvm::Value *keepInMemory(llvm::IRBuilderBase &Builder, llvm::AllocaInst &Slot);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_STEPWRITER_H
