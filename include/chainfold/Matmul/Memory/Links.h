//===- Links.h - Linking steps through temporaries --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_LINKS_H
#define CHAINFOLD_MATMUL_MEMORY_LINKS_H

#include "chainfold/Matmul/Memory/LinkProof.h"
#include "llvm/IR/IntrinsicInst.h"
#include <map>

namespace chainfold {

/// The longest chains. A longer one is split.
constexpr unsigned MaxConstantFactors = 64, MaxRunTimeFactors = 10;

/// A step, and the steps that compute its operands for it alone.
struct StepTree {
  const MemoryStep *Step = nullptr;
  /// For the left and the right operand. Null where that is an input.
  std::array<StepTree *, 2> Producers = {};

  /// Empty if no step of a chain consumes the result.
  std::optional<Link> Consumed;

  Scalar alpha() const { return Consumed ? Consumed->Alpha : Step->Alpha; }
  void unlink(StepTree &Producer);
  /// Where the step leaves its matrix. A flat copy keeps its producer's shape.
  MatrixView result() const;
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

  /// A copy from \p Source to \p Target, among other bytes.
  struct Copy {
    llvm::MemTransferInst *Call;
    llvm::Value *Source, *Target;
    llvm::Align SourceAlign;
  };
  /// The latest copy before \p Reader from another object to \p Address.
  std::optional<Copy> findCopy(llvm::Value *Address, llvm::Instruction &Reader);

  /// Makes \p Producer, which comes first and writes where that operand lies or
  /// is copied from, the left or right producer of \p Consumer. The last of
  /// \p Copies runs first. A term that it \p Distributes over becomes an input.
  llvm::Error link(StepTree &Producer, llvm::ArrayRef<Copy> Copies,
                   StepTree &Consumer, bool IsRight,
                   Distribution Distributes = Distribution::None);
  /// The same proof for two steps whose inputs need not last.
  llvm::Expected<Link> linkWithoutInputs(const MemoryStep &Producer,
                                         const MemoryStep &Consumer,
                                         bool IsRight) {
    return prove(Producer, Producer.Result, {}, Consumer, IsRight, {});
  }

private:
  llvm::Expected<Link> prove(const MemoryStep &From, MatrixView Shape,
                             llvm::ArrayRef<Copy> Copies, const MemoryStep &To,
                             bool IsRight, llvm::ArrayRef<MemoryRange> Inputs,
                             Link Found = {});
  MatrixOperand findAddend(const StepTree &Sum, Conjunction &Tests);
  llvm::Expected<const Temporary &> temporaryAt(llvm::Value *Pointer);

  const StepsByCall &Steps;
  MemoryFacts &Facts;
  std::map<llvm::Value *, std::optional<Temporary>> Temporaries;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_LINKS_H
