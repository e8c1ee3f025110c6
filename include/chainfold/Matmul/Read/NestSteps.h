//===- NestSteps.h - Outlined nests as steps --------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_NESTSTEPS_H
#define CHAINFOLD_MATMUL_READ_NESTSTEPS_H

#include "chainfold/Matmul/Memory/MemoryFacts.h"
#include "chainfold/Matmul/Memory/MemoryStep.h"

namespace chainfold {

/// Where an input of one nest is freed before the next nest reads the result,
/// frees it afterwards, since another order reads that input later.
void postponeFrees(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

/// The described calls of a function, in reverse post-order.
std::vector<MemoryStep> readNestSteps(MemoryFacts &Facts);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_NESTSTEPS_H
