//===- PlainSteps.h - Fills and copies as steps -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_PLAINSTEPS_H
#define CHAINFOLD_MATMUL_READ_PLAINSTEPS_H

#include "chainfold/Matmul/Analysis/Symbols.h"

namespace chainfold {

/// Reads a memset, a memcpy, a calloc or a store of zero, if it reaches one of
/// \p Objects. A copy adds the object at its other end.
std::optional<BoundStep>
readPlainStep(llvm::Instruction &I,
              llvm::SmallPtrSetImpl<llvm::Value *> &Objects,
              SymbolTable &Symbols, MemoryFacts &Facts);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_PLAINSTEPS_H
