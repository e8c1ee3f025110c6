//===- FailedRoots.h - Indices that were read in vain -----------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_FAILEDROOTS_H
#define CHAINFOLD_INDEX_FAILEDROOTS_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Hashing.h"

namespace chainfold {

/// Fingerprints of the expressions, with their facts, that had no simpler form.
/// The pass runs many times, mostly on what it has seen before or on inlined
/// copies of that. A fingerprint refers to no value, so it never goes stale.
using FailedRoots = llvm::DenseSet<llvm::hash_code>;

} // namespace chainfold

#endif // CHAINFOLD_INDEX_FAILEDROOTS_H
