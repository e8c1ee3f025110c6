//===- StoredLanes.h - Lanes that move through memory -----------*- C++ -*-===//

#ifndef CHAINFOLD_RESHAPE_STOREDLANES_H
#define CHAINFOLD_RESHAPE_STOREDLANES_H

#include "chainfold/Reshape/Lanes.h"

namespace llvm {
class AAResults;
} // namespace llvm

namespace chainfold {

/// Whether \p I is a strided matrix load or store.
bool isMatrixAccess(const llvm::Instruction &I);

/// If \p I is a load that only reads back values that are at hand, those.
std::optional<Selection> findLoadedLanes(llvm::Instruction &I,
                                         llvm::AAResults &AA);

/// Whether \p I is a store of what memory holds already.
bool isRedundantStore(llvm::Instruction &I, llvm::AAResults &AA);

} // namespace chainfold

#endif // CHAINFOLD_RESHAPE_STOREDLANES_H
