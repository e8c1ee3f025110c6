//===- Loops.h - A kernel's control flow ------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_LOOPS_H
#define CHAINFOLD_MATMUL_KERNELS_LOOPS_H

#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// Values that pass from one iteration to the next.
using Carried = llvm::SmallVector<llvm::Value *, 32>;

/// Writes the code for \p Size indices from \p Start, and updates \p State.
using BlockBody =
    llvm::function_ref<void(llvm::Value *Start, unsigned Size, Carried &State)>;

/// Covers the indices below \p Total with blocks of the decreasing \p Sizes.
/// A constant total needs only the first size, and ends in one shorter block.
/// With a run-time total, a block may reach up to \p Overhang past the end.
/// Returns the first index left over.
llvm::Value *writeBlocks(llvm::IRBuilderBase &Builder, llvm::Value *Total,
                         llvm::ArrayRef<unsigned> Sizes, unsigned Overhang,
                         Carried &State, BlockBody Body);

/// Covers the indices below \p Total, at least one, with ranges of \p Step. The
/// last one may be shorter.
void writeRanges(
    llvm::IRBuilderBase &Builder, llvm::Value *Total, llvm::Value *Step,
    llvm::function_ref<void(llvm::Value *Start, llvm::Value *Size)> Body);

/// Writes `if (Condition) Then else Else`. Either may update \p State.
void writeBranch(llvm::IRBuilderBase &Builder, llvm::Value *Condition,
                 Carried &State, llvm::function_ref<void(Carried &)> Then,
                 llvm::function_ref<void(Carried &)> Else = nullptr);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_LOOPS_H
