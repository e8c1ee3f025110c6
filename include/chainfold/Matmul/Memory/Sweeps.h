//===- Sweeps.h - Loops that cover a range ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_SWEEPS_H
#define CHAINFOLD_MATMUL_MEMORY_SWEEPS_H

#include "chainfold/Matmul/Memory/Conditions.h"

namespace chainfold {

/// A loop that nothing outside it takes a value from.
struct SkippableLoop {
  llvm::BasicBlock *Header;
  llvm::BranchInst *Latch;
};

/// A store or a fill with the loops around it. If Tests hold, then each time
/// that control leaves Start for it, it writes every byte of Range once.
struct Sweep {
  MemoryRange Range;
  Conjunction Tests;
  /// The write itself, or the terminator before its loops.
  llvm::Instruction *Start;
  llvm::Loop *Outermost = nullptr;

  /// Takes in the loops around \p Write that do not contain \p Outside.
  static std::optional<Sweep> find(llvm::Instruction &Write,
                                   llvm::Instruction &Outside,
                                   ConditionBuilder &Build, MemoryFacts &Facts);
};

/// Whether \p Work runs, and goes on into \p Entered if that is not null,
/// exactly once on the way from \p Since to \p Later, given what this adds to
/// \p Into.
bool runsOnce(llvm::Instruction &Work, const llvm::Loop *Entered,
              llvm::Instruction &Since, llvm::Instruction &Later,
              ConditionBuilder &Build, Conjunction &Into);

/// If \p Write only adds to elements on the diagonal of \p Square, the result
/// of
/// \p Step, the load of their old values; else null. That holds given what this
/// adds to \p Into.
llvm::LoadInst *addsToDiagonal(llvm::Instruction &Write,
                               const MatrixView &Square, const MemoryStep &Step,
                               ConditionBuilder &Build, MemoryFacts &Facts,
                               Conjunction &Into);

/// A call or a loop that multiplies a product by a scalar in place.
struct Scaling {
  /// A call that reads and writes, or else a load and a store.
  llvm::Instruction *Read, *Write;
  std::optional<SkippableLoop> Loop;

  /// Whether \p Read serves only to write something back to the same place.
  static std::optional<Scaling> from(llvm::Instruction &Read,
                                     const MemoryFacts &Facts);
  /// The factor, as a value that \p Consumer can use, if this scales the result
  /// of \p Producer and nothing else, given the tests that it adds to \p Into.
  llvm::Expected<llvm::Value *> factor(const MemoryStep &Producer,
                                       llvm::Instruction &Consumer,
                                       MemoryFacts &Facts, Conjunction &Into);
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_SWEEPS_H
