//===- Calls.h - Library calls as steps -------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_CALLS_H
#define CHAINFOLD_MATMUL_READ_CALLS_H

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/MemoryFacts.h"
#include "chainfold/Matmul/Analysis/Routine.h"

namespace chainfold {

/// The conditions of its versions include all that the routine checks, so an
/// invalid call still reaches the library. A number that it returns is written
/// to the variable that is its last symbol.
llvm::Expected<Step> readCall(llvm::CallBase &Call, const Routine &Of,
                              MemoryFacts &Facts);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_CALLS_H
