//===- LinkProof.h - Doing without a temporary ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_LINKPROOF_H
#define CHAINFOLD_MATMUL_MEMORY_LINKPROOF_H

#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/Sweeps.h"
#include "chainfold/Matmul/Memory/Temporary.h"

namespace chainfold {

/// What a consumer multiplies apart from the product.
enum class Distribution {
  None,
  Addend,   ///< What the step's Beta scales.
  Diagonal, ///< What is added to the diagonal after the step.
};

/// How a product reaches its consumer, and what it takes to put it off.
struct Link {
  /// Where it is written, then where it is copied.
  llvm::SmallVector<const Temporary *, 1> Through;
  bool ReadTransposed = false;
  /// Only Tests show that the step runs, so its values may not dominate.
  bool IsConditional = false;
  /// When Tests hold, the step may be put off until its consumer runs. When
  /// ShapeTests hold too, the consumer's operand is exactly the product.
  Conjunction Tests, ShapeTests;
  /// The alpha of the step times the factors of Scalings.
  Scalar Alpha;
  Distribution Distributes = Distribution::None;
  /// Where that term lies.
  std::optional<MatrixOperand> Addend;
  llvm::SmallVector<Scaling, 0> Scalings;
  /// Readers of the temporary that do not run if Tests hold.
  llvm::SmallVector<llvm::Instruction *, 0> IdleReaders;
  /// The frees and lifetime ends that must wait, since they may take an input.
  llvm::SmallSetVector<llvm::Instruction *, 2> Releases;
};

/// The stay of a product in one temporary.
struct Stay {
  const Temporary &Temp;
  /// A step, or a copy described as the step whose result it moves.
  const MemoryStep &Producer;
  /// The product, which may be only a part of a flat copy's result.
  MatrixView Shape;
  /// A step that reads the product through Operand, or else a copy.
  llvm::CallBase &Consumer;
  const MatrixOperand *Operand;
};

/// Proves that only the consumer sees the product and that the inputs last as
/// long, given what it adds to a link.
class LinkProof : Stay {
public:
  LinkProof(const Stay &Of, const StepsByCall &Steps, MemoryFacts &Facts,
            Link &Found);

  llvm::Error prove(llvm::ArrayRef<MemoryRange> Inputs);

private:
  std::optional<std::pair<Conjunction, bool>>
  matchShapes(const MatrixView &Written, const MatrixView &Read);
  bool spares(llvm::Instruction &I, llvm::Instruction &Since,
              const MemoryRange &Range, Conjunction &Into);
  bool overwrites();
  bool startsFromZeros(llvm::Instruction *Fill);
  bool holdsOnlyZerosSince(llvm::Instruction *Since, Conjunction &Into);
  llvm::Error checkReader(llvm::Instruction &Reader);
  bool readsBesideProduct(llvm::Instruction &Reader);
  bool isSwitchedOff(llvm::Instruction &Reader);
  std::optional<Scaling> scalingBy(llvm::Instruction &Write) const;
  llvm::Error absorb(llvm::Instruction &Write);
  bool canWait(llvm::Instruction &I) const;
  void findDiagonalUpdates();
  bool readsOtherData(const MemoryStep &Reader, const MatrixOperand &View);
  bool isReplacedBy(llvm::Instruction &Writer, const MemoryStep &Reader,
                    const MatrixOperand &View);
  bool addLasting(const Conjunction &More);
  bool isLasting(llvm::Value *V, unsigned Depth = 0);
  bool staysInPlace(const MatrixView &View);
  bool staysApart(const MatrixView &Read, const Conjunction &Apart);
  bool mayFollow(llvm::Instruction *Reader,
                 llvm::Instruction *Unless = nullptr);

  const StepsByCall &Steps;
  MemoryFacts &Facts;
  Link &Found;
  Conjunction &Tests;
  ConditionBuilder Build;
  MemoryRange Product;
  /// The producer, or else the branch at which a path around it starts.
  llvm::Instruction *Fork;
  InstructionSet Interval;
  /// Nothing that runs after this sees an earlier product. Null if static.
  llvm::Instruction *Renewal;
  llvm::DenseSet<llvm::Value *> Lasting;
  /// The loads and stores that add to the diagonal, and still run.
  llvm::SmallPtrSet<llvm::Instruction *, 8> Updates;
};

/// "the call of f", or "the code".
std::string describeCulprit(const llvm::Instruction &I);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_LINKPROOF_H
