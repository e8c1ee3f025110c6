//===- Calls.h - Reading library calls --------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_CALLS_H
#define CHAINFOLD_MATMUL_READ_CALLS_H

#include "chainfold/Matmul/Memory/MemoryFacts.h"
#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "chainfold/Matmul/Read/Routine.h"
#include "llvm/ADT/MapVector.h"

namespace chainfold {

using RoutineCalls = llvm::MapVector<llvm::CallBase *, Routine>;

/// The reachable calls of BLAS and declared functions in \p F that no chain has
/// dealt with, in reverse post-order. A malformed declaration is an error.
RoutineCalls findRoutineCalls(llvm::Function &F, const Declarations &Declared);

/// Works out from their arguments how wide the sizes are that \p Calls pass by
/// address, since dgemm_ has one name in both kinds of library.
void inferSizeBits(RoutineCalls &Calls);

/// Tells \p Facts what \p Calls write.
void describeCalls(const RoutineCalls &Calls, MemoryFacts &Facts);

/// \p Call as a step, or why it is none.
llvm::Expected<MemoryStep>
readCall(llvm::CallBase &Call, const RoutineCalls &Calls, MemoryFacts &Facts);

/// \p Call as a step, if it adds a matrix and the result of one of \p Earlier.
std::optional<MemoryStep> readSum(llvm::CallBase &Call,
                                  const RoutineCalls &Calls,
                                  llvm::ArrayRef<MemoryStep> Earlier,
                                  MemoryFacts &Facts);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_CALLS_H
