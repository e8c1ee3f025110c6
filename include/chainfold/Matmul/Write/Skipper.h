//===- Skipper.h - Leaving out old work -------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_SKIPPER_H
#define CHAINFOLD_MATMUL_WRITE_SKIPPER_H

#include "chainfold/Matmul/Analysis/Temporary.h"

namespace chainfold {

/// Puts instructions under a condition. Until finish, every value keeps its
/// uses, so that plans may still name it.
class Skipper {
public:
  /// Lets \p I run only unless \p Skip, where it then gives \p Instead. Returns
  /// the block that holds it alone.
  llvm::BasicBlock *skipIf(llvm::Value *Skip, llvm::Instruction &I,
                           llvm::Value *Instead = nullptr);
  /// Skips the allocation of \p Temp and its frees. Returns the block of the
  /// former.
  llvm::BasicBlock *skipAllocation(llvm::Value *Skip, const Temporary &Temp,
                                   const llvm::TargetLibraryInfo &TLI);
  /// What stands for the result of the latest instruction that was skipped.
  llvm::PHINode *latestResult() const { return Results.back().second; }
  void finish();

private:
  llvm::SmallVector<std::pair<llvm::Instruction *, llvm::PHINode *>> Results;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_SKIPPER_H
