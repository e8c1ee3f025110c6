//===- Links.h - Linking steps through temporaries --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_LINKS_H
#define CHAINFOLD_MATMUL_MEMORY_LINKS_H

#include "chainfold/Matmul/Memory/Conditions.h"
#include "chainfold/Matmul/Memory/Temporary.h"
#include <map>

namespace chainfold {

using StepsByCall = llvm::DenseMap<llvm::Instruction *, const MemoryStep *>;

/// The longest chains. A longer one is split.
constexpr unsigned MaxConstantFactors = 64, MaxRunTimeFactors = 10;

/// A step, and the steps that compute its operands for it alone.
struct StepTree {
  const MemoryStep *Step = nullptr;
  /// For the left and the right operand. Null where that is an input.
  std::array<StepTree *, 2> Producers = {};

  /// How the result reaches its consumer, if there is one.
  const Temporary *Through = nullptr;
  bool ReadTransposed = false;
  /// When these hold, the step may be put off until its consumer runs.
  Conjunction LinkTests;

  void unlink(StepTree &Producer);
  /// The steps of the tree, producers first.
  llvm::SmallVector<const StepTree *> nodes() const;
  /// The operands of the tree's steps that none of them computes.
  llvm::SmallVector<MemoryRange> inputs() const;
};

/// Proves, or finds the tests that show, that a temporary can disappear.
class Linker {
public:
  Linker(const StepsByCall &Steps, MemoryFacts &Facts)
      : Steps(Steps), Facts(Facts) {}

  /// Makes \p Producer, which dominates it and writes where that operand lies,
  /// the left or right producer of \p Consumer.
  llvm::Error link(StepTree &Producer, StepTree &Consumer, bool IsRight);

private:
  llvm::Expected<const Temporary &> temporaryAt(llvm::Value *Pointer);

  const StepsByCall &Steps;
  MemoryFacts &Facts;
  std::map<llvm::Value *, std::optional<Temporary>> Temporaries;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_LINKS_H
