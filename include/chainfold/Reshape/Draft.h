//===- Draft.h - Writes lane maps as instructions, on trial -----*- C++ -*-===//

#ifndef CHAINFOLD_RESHAPE_DRAFT_H
#define CHAINFOLD_RESHAPE_DRAFT_H

#include "chainfold/Reshape/Lanes.h"
#include "llvm/Analysis/TargetFolder.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// New instructions that are erased again unless they are kept. The target
/// prices instructions, so old and new code are measured by the same rule.
class Draft {
public:
  explicit Draft(llvm::Instruction &Before);
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft();

  void moveBefore(llvm::Instruction &I) { Builder.SetInsertPoint(&I); }
  llvm::ArrayRef<llvm::Instruction *> instructions() const { return Written; }
  void keep() { Written.clear(); }

  /// Returns a value that refines \p S. If that takes a transpose, it is a
  /// call like \p Transpose where one is given, and otherwise a shuffle.
  llvm::Value *write(const Selection &S,
                     const llvm::IntrinsicInst *Transpose = nullptr);

  /// Applies the one elementwise operation of \p Originals to \p Operands.
  llvm::Value *writeOperation(llvm::ArrayRef<llvm::Value *> Originals,
                              llvm::ArrayRef<llvm::Value *> Operands,
                              unsigned Lanes);

private:
  llvm::Value *writeAs(llvm::Value *Source, llvm::Type *LaneTy);
  llvm::Value *writeVector(ValueLanes Map, llvm::Type *LaneTy);
  llvm::Value *writeShuffles(ValueLanes Map, llvm::Type *LaneTy);
  void writePart(ValueLanes &Map, llvm::ArrayRef<llvm::Value *> Sources,
                 llvm::Type *LaneTy);

  llvm::SmallVector<llvm::Instruction *> Written;
  llvm::IRBuilder<llvm::TargetFolder, llvm::IRBuilderCallbackInserter> Builder;
};

} // namespace chainfold

#endif // CHAINFOLD_RESHAPE_DRAFT_H
