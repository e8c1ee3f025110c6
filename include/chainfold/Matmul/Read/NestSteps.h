//===- NestSteps.h - Outlined nests as steps --------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_NESTSTEPS_H
#define CHAINFOLD_MATMUL_READ_NESTSTEPS_H

#include "chainfold/Matmul/Memory/MemoryFacts.h"
#include "chainfold/Matmul/Memory/MemoryStep.h"

namespace chainfold {

/// The described calls of a function, in reverse post-order.
std::vector<MemoryStep> readNestSteps(MemoryFacts &Facts);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_NESTSTEPS_H
