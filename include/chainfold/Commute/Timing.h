//===- Timing.h - When values are ready -------------------------*- C++ -*-===//
//
// A rough model, the same for every target so that the canonical form is too.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_COMMUTE_TIMING_H
#define CHAINFOLD_COMMUTE_TIMING_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

namespace llvm {
class BasicBlock;
class Instruction;
class LoopInfo;
class Value;
} // namespace llvm

namespace chainfold::commute {

/// Cycles from the operands of \p I to its result.
unsigned getLatency(const llvm::Instruction &I);

/// Answers on demand, in linear time over all questions.
class Timing {
public:
  explicit Timing(const llvm::LoopInfo &Loops) : Loops(Loops) {}

  /// Whether \p V, which \p User depends on, depends in turn on what \p User
  /// gave in an earlier iteration of its innermost loop.
  bool isCarried(const llvm::Value *V, const llvm::Instruction &User);

  /// Whether the recurrence through \p I, which is in a loop, may take longer
  /// than it takes to issue the instructions of its block.
  bool mayLimitLoop(const llvm::Instruction &I);

  /// Cycles from the start of the block of \p User until \p V is known. For a
  /// value on a recurrence, only the recurrence counts.
  unsigned getReady(const llvm::Value *V, const llvm::Instruction &User);

  /// Puts \p Node, a part of what replaces \p Old, on the recurrence of \p Old
  /// if one of its operands is.
  void inheritRecurrence(const llvm::Instruction &Node,
                         const llvm::Instruction &Old);

private:
  void findRecurrences(const llvm::Instruction &Start);

  const llvm::LoopInfo &Loops;
  /// Numbers the strongly connected components of each loop's values, from 1.
  llvm::DenseMap<const llvm::Value *, unsigned> Components;
  /// The sum of the latencies in each component.
  llvm::SmallVector<size_t> Cycles;
  llvm::DenseMap<const llvm::Value *, unsigned> ReadyAt;
  llvm::DenseMap<const llvm::BasicBlock *, size_t> BlockSizes;
};

} // namespace chainfold::commute

#endif // CHAINFOLD_COMMUTE_TIMING_H
