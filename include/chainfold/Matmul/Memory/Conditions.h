//===- Conditions.h - Obligations as i1 values ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_CONDITIONS_H
#define CHAINFOLD_MATMUL_MEMORY_CONDITIONS_H

#include "chainfold/Matmul/Memory/MemoryFacts.h"
#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "llvm/Support/Error.h"

namespace chainfold {

using StepsByCall = llvm::DenseMap<llvm::Instruction *, const MemoryStep *>;

/// The reason for leaving calls alone: \p Before, the line of \p Culprit where
/// that is known, and \p After.
llvm::Error refuse(const llvm::Twine &Before,
                   const llvm::Instruction *Culprit = nullptr,
                   const llvm::Twine &After = "");

/// A conjunction of i1 values, less those that are known to hold.
class Conjunction {
public:
  /// Returns false, and adds nothing, if \p Condition is known to fail.
  [[nodiscard]] bool add(llvm::Value *Condition);
  [[nodiscard]] bool add(llvm::ArrayRef<llvm::Value *> Conditions);
  void add(const Conjunction &Other) { append_range(Terms, Other.Terms); }

  llvm::SmallVector<llvm::Value *> Terms;
};

/// Builds conditions, which fold to a constant where they can be proved. They
/// are pure scratch values that only serve as patterns for the real tests, so
/// their operands need not dominate them.
class ConditionBuilder {
public:
  ConditionBuilder(MemoryFacts &Facts, llvm::Instruction *Position)
      : Facts(Facts), Position(Position) {}

  llvm::Value *compare(llvm::CmpInst::Predicate Predicate, llvm::Value *Left,
                       llvm::Value *Right);
  llvm::Value *negate(llvm::Value *Condition);
  llvm::Value *isZero(Scalar Factor);
  /// The call is valid, and not empty. Sizes among \p Given count as positive.
  llvm::SmallVector<llvm::Value *>
  isWellFormed(const MemoryStep &Step,
               llvm::ArrayRef<llvm::Value *> Given = {});
  /// Two views of one Base name the same elements alike.
  llvm::SmallVector<llvm::Value *> haveSameShape(const MatrixView &A,
                                                 const MatrixView &B);
  llvm::Value *areDisjoint(const MemoryRange &A, const MemoryRange &B);
  llvm::Value *isWithin(const MemoryRange &Inner, const MemoryRange &Outer);

  /// \p To - \p From in bytes, or null unless both are offsets from one
  /// pointer.
  llvm::Value *distance(llvm::Value *From, llvm::Value *To);
  bool isSameAddress(llvm::Value *A, llvm::Value *B);
  /// The first byte and the one past the last, if Base lies at \p Start.
  std::pair<llvm::Value *, llvm::Value *> bounds(const MemoryRange &Range,
                                                 llvm::Value *Start);
  MemoryRange bytes(llvm::Value *Base, llvm::Value *Count);
  /// What a store, fill or copy writes. Empty for other instructions.
  std::optional<MemoryRange> filledBy(llvm::Instruction &I);
  /// What a load or a copy reads. Empty for other instructions.
  std::optional<MemoryRange> readBy(llvm::Instruction &I);
  /// A range around all that \p I touches after \p Since, loops included, if it
  /// touches \p Once each time. This and the next two hold given the tests that
  /// they add to \p Into.
  std::optional<MemoryRange> reachOf(llvm::Instruction &I,
                                     const MemoryRange &Once,
                                     llvm::Instruction &Since,
                                     Conjunction &Into);
  /// Whether \p Step stays out of \p Range through its operand \p View.
  bool liesApart(const MemoryStep &Step, const MatrixOperand &View,
                 const MemoryRange &Range, Conjunction &Into);
  /// Whether \p I writes nothing in \p Range after \p Since.
  bool writesApart(llvm::Instruction &I, llvm::Instruction &Since,
                   const MemoryRange &Range, const StepsByCall &Steps,
                   Conjunction &Into);

  /// Whether nothing changes \p Range from \p From up to \p To.
  bool lasts(const MemoryRange &Range, llvm::Instruction &From,
             llvm::Instruction &To, const StepsByCall &Steps,
             Conjunction &Into);
  /// An integer or an address as scratch values, or null.
  llvm::Value *expand(const llvm::SCEV *Expression, unsigned Depth = 0);
  llvm::IRBuilderBase &builder() { return Facts.scratchBefore(Position); }

private:
  std::optional<MemoryRange> accessedBy(llvm::Instruction &LoadOrStore);
  std::pair<llvm::Value *, llvm::Value *> splitOffset(llvm::Value *Pointer);

  MemoryFacts &Facts;
  llvm::Instruction *Position;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_CONDITIONS_H
