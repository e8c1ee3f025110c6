//===- Preview.h - Computing values ahead of time ---------------*- C++ -*-===//
//
// The choice of an order comes before the first allocation, but needs sizes and
// addresses that the program computes later. A preview is a straight-line
// program that computes them early, or gives up where the original would not
// have reached them.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_MEMORY_PREVIEW_H
#define CHAINFOLD_MATMUL_MEMORY_PREVIEW_H

#include "chainfold/Matmul/Memory/Conditions.h"

namespace chainfold {

struct PreviewAction {
  enum class Kind {
    Copy,   ///< Compute the instruction Subject again.
    Reuse,  ///< Subject equals Source.
    Require ///< Give up unless the i1 Subject is true.
  } What;
  llvm::Value *Subject;
  llvm::Value *Source = nullptr;
};
using Preview = llvm::SmallVector<PreviewAction>;

/// Finds out how values can be had just before one instruction.
class PreviewPlanner {
public:
  PreviewPlanner(llvm::Instruction *Point, const StepsByCall &Steps,
                 MemoryFacts &Facts)
      : Point(Point), Steps(Steps), Facts(Facts) {}

  /// After a failure the planner is of no further use.
  [[nodiscard]] bool compute(llvm::Value *V, unsigned Depth = 0);
  [[nodiscard]] bool require(llvm::Value *Condition, unsigned Depth = 0);
  [[nodiscard]] bool requireAll(llvm::ArrayRef<llvm::Value *> Conditions,
                                unsigned Depth = 0);
  /// Whether \p Range can be read now, and holds what it will just before
  /// \p Reader, which reads it.
  [[nodiscard]] bool computeContents(const MemoryRange &Range,
                                     llvm::Instruction &Reader);
  /// The actions that were added since the last call.
  Preview take() { return std::exchange(Actions, {}); }
  /// The value that could not be had.
  llvm::Instruction *obstacle() const { return Obstacle; }

private:
  bool computeLoad(llvm::LoadInst &Load, unsigned Depth);
  bool spares(llvm::Instruction &I, llvm::LoadInst &Load, Conjunction &Tests);
  llvm::Value *sourceOf(llvm::Instruction &I, Conjunction &Tests);
  llvm::Value *followSteps(llvm::PHINode &Phi, unsigned Depth);
  llvm::Value *measureBuffer(llvm::Instruction &I, unsigned Depth);
  bool requireEdge(llvm::BasicBlock &From, llvm::PHINode &Phi, unsigned Depth);
  bool requireReaching(llvm::Instruction &Target, unsigned Depth);
  bool requireOutcome(llvm::Value *Condition, bool IsTrue,
                      llvm::Instruction &Target, unsigned Depth);

  llvm::Instruction *Point;
  const StepsByCall &Steps;
  MemoryFacts &Facts;
  Preview Actions;
  llvm::DenseSet<llvm::Value *> Computed, Passed;
  llvm::Instruction *Obstacle = nullptr;
};

/// Emits previews as a line of blocks, each of which may leave for one exit.
class PreviewWriter {
public:
  PreviewWriter(llvm::IRBuilderBase &Builder, llvm::BasicBlock *GiveUp)
      : Builder(Builder), GiveUp(GiveUp) {}

  void write(const Preview &Actions);
  /// The early value of \p V, which is not poison.
  llvm::Value *get(llvm::Value *V);
  /// Continues in a new block if \p Condition and all requirements so far hold.
  void continueIf(llvm::Value *Condition);

private:
  llvm::Value *lookup(llvm::Value *V) const;
  llvm::Value *copy(llvm::Instruction &Original);

  llvm::IRBuilderBase &Builder;
  llvm::BasicBlock *GiveUp;
  llvm::DenseMap<llvm::Value *, llvm::Value *> Early, Frozen;
  llvm::DenseMap<llvm::Value *, llvm::SmallVector<llvm::Instruction *>>
      CopiesByOperand;
  llvm::SmallSetVector<llvm::Value *, 16> Required;
  size_t Tested = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_PREVIEW_H
