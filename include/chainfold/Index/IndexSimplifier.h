//===- IndexSimplifier.h - Rewriting index arithmetic -----------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXSIMPLIFIER_H
#define CHAINFOLD_INDEX_INDEXSIMPLIFIER_H

#include "chainfold/Index/IndexPlan.h"

namespace llvm {
class OptimizationRemarkEmitter;
} // namespace llvm

namespace chainfold {

/// The steps of algebra that one instruction may take.
constexpr int64_t MaxStepsPerRoot = 20000;

struct IndexOptions {
  bool IsThorough = false; ///< See IndexRoots.
  bool SavesSize = false;
  bool ReportsMisses = false;
  /// Roots to skip, and where to note more of them.
  FailedRoots *Failed = nullptr;
};

/// The best plan for the root of \p Context, if one is worth writing.
std::optional<IndexPlan> findBestPlan(IndexContext &Context,
                                      const IndexOptions &Options);

/// Simplifies the index arithmetic in \p Blocks, which are in reverse
/// post-order, and returns whether anything changed. Blocks and branches stay
/// as they are; instructions that die are erased, outside \p Blocks too.
bool simplifyIndices(llvm::ArrayRef<llvm::BasicBlock *> Blocks,
                     IndexAnalyses &Analyses,
                     llvm::OptimizationRemarkEmitter &Remarks,
                     const IndexOptions &Options = {});

/// The roots in \p Blocks, in order.
llvm::SmallVector<llvm::Instruction *>
findRoots(llvm::ArrayRef<llvm::BasicBlock *> Blocks, bool IsThorough);

/// Says which fact would have simplified the root of \p Context, if one would.
void reportMissingFacts(IndexContext &Context,
                        llvm::OptimizationRemarkEmitter &Remarks);

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXSIMPLIFIER_H
