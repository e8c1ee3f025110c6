//===- FailedRoots.h - Indices that were read in vain -----------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_FAILEDROOTS_H
#define CHAINFOLD_INDEX_FAILEDROOTS_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/StringMap.h"

namespace chainfold {

/// The pass runs many times, mostly on what it has seen before or on inlined
/// copies of that. Nothing here refers to a value, so it never goes stale.
struct FailedRoots {
  /// Of the expressions, with their facts, that had no simpler form.
  llvm::DenseSet<llvm::hash_code> Fingerprints;
  /// The steps of algebra that led to nothing, by the function's name.
  llvm::StringMap<int64_t> WastedSteps;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_FAILEDROOTS_H
