//===- RoutineCalls.h - The calls of BLAS in a function ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_ROUTINECALLS_H
#define CHAINFOLD_MATMUL_ANALYSIS_ROUTINECALLS_H

#include "chainfold/Matmul/Analysis/Routine.h"
#include "llvm/ADT/MapVector.h"

namespace chainfold {

using RoutineCalls = llvm::MapVector<const llvm::Instruction *, Routine>;

/// Marks a call that the plugin has written or has dealt with.
constexpr llvm::StringLiteral OrderedCallAttribute = "chainfold-ordered";

/// A routine of BLAS must be only declared, with the right prototype. A
/// malformed CHAINFOLD_MATMUL is reported as an error. The width of sizes that
/// are passed by address is filled in where the function shows it.
RoutineCalls findRoutineCalls(llvm::Function &F, const Declarations &Declared);

/// The width of the sizes that \p Call passes, or of the narrowest; 0 if
/// unknown.
unsigned sizeBitsOf(const llvm::CallBase &Call, const Routine &Of);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_ROUTINECALLS_H
