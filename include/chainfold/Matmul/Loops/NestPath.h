//===- NestPath.h - One version of a loop nest ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_NESTPATH_H
#define CHAINFOLD_MATMUL_LOOPS_NESTPATH_H

#include "chainfold/Matmul/Loops/NestRegion.h"
#include "llvm/ADT/MapVector.h"

namespace chainfold {

/// An i1 value and what it must be.
struct Outcome {
  llvm::Value *Flag;
  bool Holds;
};

/// How a loop repeats and ends.
struct LoopControl {
  llvm::BranchInst *Test = nullptr;
  llvm::BasicBlock *Latch = nullptr;
  /// The body follows the test, as in a `for` loop and unlike in a `do` loop.
  bool TestsFirst = true;
};

/// The way through a region once its invariant conditions are decided: nested
/// loops with straight-line bodies.
struct NestPath {
  llvm::SmallVector<Outcome, 2> Choices;
  llvm::MapVector<const llvm::Loop *, LoopControl> Loops;
  /// Loads that are not invariant, stores and memsets, in program order.
  llvm::SmallVector<llvm::Instruction *, 8> Accesses;
  /// Branches with a side exit.
  llvm::SmallVector<llvm::BranchInst *, 2> Checks;
  /// Blocks that run only once their loop's test has passed.
  llvm::SmallPtrSet<const llvm::BasicBlock *, 8> AfterTest;
  llvm::DenseMap<llvm::Value *, llvm::Value *> Same;

  /// Looks through decided phis and selects, and through repeated invariants.
  llvm::Value *resolve(llvm::Value *V) const {
    llvm::Value *Earlier = Same.lookup(V);
    return Earlier ? Earlier : V;
  }
};

/// Lists every way through \p Region.
NestRefusal findPaths(const NestRegion &Region,
                      llvm::SmallVectorImpl<NestPath> &Paths);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_NESTPATH_H
