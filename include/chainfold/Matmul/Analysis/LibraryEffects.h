//===- LibraryEffects.h - Calls between the steps ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_LIBRARYEFFECTS_H
#define CHAINFOLD_MATMUL_ANALYSIS_LIBRARYEFFECTS_H

#include "llvm/IR/InstrTypes.h"
#include <optional>

namespace chainfold {

/// What a timer, a printing function or the like does to the program's memory.
struct LibraryEffects {
  /// The pointers that it may write through. It keeps none of its pointers.
  llvm::SmallVector<llvm::Value *, 1> Written;
  /// False if it may end the program over an invalid argument.
  bool Returns = true;
};

/// LLVM assumes that these calls may write anything.
std::optional<LibraryEffects> findLibraryEffects(const llvm::CallBase &Call);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_LIBRARYEFFECTS_H
