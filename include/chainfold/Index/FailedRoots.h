//===- FailedRoots.h - Indices that were read in vain -----------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_FAILEDROOTS_H
#define CHAINFOLD_INDEX_FAILEDROOTS_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Fingerprints of one function's expressions, with their facts, that had no
/// simpler form. The pass runs many times, mostly on what it has seen before.
struct FailedRoots : llvm::DenseSet<llvm::hash_code> {
  /// A fingerprint refers to no value, so no change makes it stale.
  bool invalidate(llvm::Function &, const llvm::PreservedAnalyses &,
                  llvm::FunctionAnalysisManager::Invalidator &) {
    return false;
  }
};

struct FailedRootsAnalysis : llvm::AnalysisInfoMixin<FailedRootsAnalysis> {
  using Result = FailedRoots;
  Result run(llvm::Function &, llvm::FunctionAnalysisManager &) { return {}; }
  static inline llvm::AnalysisKey Key;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_FAILEDROOTS_H
