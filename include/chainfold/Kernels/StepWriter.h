//===- StepWriter.h - Write a planned step ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_KERNELS_STEPWRITER_H
#define CHAINFOLD_KERNELS_STEPWRITER_H

#include "chainfold/Kernels/Storage.h"

namespace chainfold {

/// Writes the code of \p Last, after that of the steps that it needs.
void writeSteps(const KernelContext &Context, const KernelRules &Rules,
                const Expression &Terms, const KernelStep &Last);

} // namespace chainfold

#endif // CHAINFOLD_KERNELS_STEPWRITER_H
