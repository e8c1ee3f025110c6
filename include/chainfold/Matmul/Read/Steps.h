//===- Steps.h - All the steps of a function --------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_STEPS_H
#define CHAINFOLD_MATMUL_READ_STEPS_H

#include "chainfold/Matmul/Analysis/RoutineCalls.h"
#include "chainfold/Matmul/Analysis/Symbols.h"

namespace chainfold {

constexpr size_t MaxStepsPerFunction = 4096;

/// What the user permits beyond the fast-math flags, for a whole function.
struct Permitted {
  bool Products = false, Calls = false;
};

/// The described calls, library calls, fills and copies, in an order in which
/// they can run. \p Decline is told why a library call is none.
std::vector<BoundStep>
readSteps(const RoutineCalls &Calls, Permitted User, SymbolTable &Symbols,
          MemoryFacts &Facts,
          llvm::function_ref<void(llvm::CallBase &, llvm::Error)> Decline);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_STEPS_H
