//===- Snapshots.h - Putting a step off by copying --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_SNAPSHOTS_H
#define CHAINFOLD_MATMUL_MEMORY_SNAPSHOTS_H

#include "chainfold/Matmul/Memory/ChainPlan.h"

namespace chainfold {

/// Plans two steps between which anything may happen to the inputs, or fails.
std::optional<ChainPlan>
planWithSnapshot(const MemoryStep &Producer, const MemoryStep &Consumer,
                 bool IsRight, const Link &Between, const ProductWriter &Writer,
                 const StepsByCall &Steps, MemoryFacts &Facts, bool CountFlops);

struct TakenSnapshot {
  /// Holds what must be freed, or null.
  llvm::AllocaInst *Heap;
  /// An i1, computed just before the first step.
  llvm::Instruction *Exists;
  /// The first step, on the copies.
  MemoryProduct Product;
};

/// Emits the tests and copies before the first step of \p Plan, and makes its
/// orders read the copies.
TakenSnapshot takeSnapshot(ChainPlan &Plan, const llvm::TargetLibraryInfo &TLI);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_SNAPSHOTS_H
