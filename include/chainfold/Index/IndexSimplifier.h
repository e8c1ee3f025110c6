//===- IndexSimplifier.h - Rewriting index arithmetic -----------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXSIMPLIFIER_H
#define CHAINFOLD_INDEX_INDEXSIMPLIFIER_H

#include "chainfold/Index/IndexPlan.h"
#include "chainfold/Support/Remarks.h"

namespace chainfold {

class Environment;

/// The steps of algebra that one instruction may take.
constexpr int64_t MaxStepsPerRoot = 40000;
/// The steps that may lead to nothing in code of \p Instructions.
constexpr int64_t getStepsInVain(size_t Instructions) {
  return 4 * MaxStepsPerRoot + 300 * int64_t(Instructions);
}

struct IndexOptions {
  /// See IndexRoots.
  bool IsThorough = false, JoinsAddresses = false;
  bool SavesSize = false;
  bool ReportsMisses = false;
  /// Null if nobody wants remarks.
  llvm::function_ref<void(Remarks::Kind, llvm::StringRef Name,
                          const llvm::Instruction &, const llvm::Twine &)>
      Report;
  /// If set, says in which types a new multiplication or division is allowed.
  const Environment *Surroundings = nullptr;
  /// What earlier runs have wasted on the function; this run adds its own.
  int64_t *WastedSteps = nullptr;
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
                     IndexAnalyses &Analyses, const IndexOptions &Options = {});

/// The roots in \p Blocks, in order.
llvm::SmallVector<llvm::Instruction *>
findRoots(llvm::ArrayRef<llvm::BasicBlock *> Blocks,
          const IndexOptions &Options);

/// The facts that would have simplified the root of \p Context, if some would.
std::string findMissingFacts(IndexContext &Context);

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXSIMPLIFIER_H
