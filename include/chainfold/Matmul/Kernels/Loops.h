//===- Loops.h - A kernel's control flow ------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_LOOPS_H
#define CHAINFOLD_MATMUL_KERNELS_LOOPS_H

#include "llvm/IR/IRBuilder.h"

namespace chainfold {

std::optional<int64_t> getConstant(const llvm::Value *Number);
/// Signed arithmetic on i64 that folds constants.
llvm::Value *createMin(llvm::IRBuilderBase &Builder, llvm::Value *X,
                       llvm::Value *Y);
llvm::Value *createMax(llvm::IRBuilderBase &Builder, llvm::Value *X,
                       llvm::Value *Y);
llvm::Value *createOffset(llvm::IRBuilderBase &Builder, llvm::Value *From,
                          llvm::Value *By);
inline llvm::Value *createOffset(llvm::IRBuilderBase &Builder,
                                 llvm::Value *From, int64_t By) {
  return createOffset(Builder, From, Builder.getInt64(By));
}

/// Values that pass from one iteration to the next.
using Carried = llvm::SmallVector<llvm::Value *, 32>;

/// Asks LLVM neither to unroll nor to vectorise the loop that \p Latch closes.
void keepRolled(llvm::Instruction &Latch);

/// Writes `do State = Body(State) while (the value that Body returns)`, kept
/// rolled, and returns the branch that closes it.
llvm::Instruction &
writeDoWhile(llvm::IRBuilderBase &Builder, Carried &State,
             llvm::function_ref<llvm::Value *(Carried &)> Body);

/// The same for the indices Begin, Begin + Step, ... below End, if there are
/// any.
llvm::Instruction &
writeLoop(llvm::IRBuilderBase &Builder, llvm::Value *Begin, llvm::Value *End,
          Carried &State,
          llvm::function_ref<void(llvm::Value *Index, Carried &)> Body,
          int64_t Step = 1);

/// The same, where \p Body returns each step.
llvm::Instruction &writeStrides(
    llvm::IRBuilderBase &Builder, llvm::Value *Begin, llvm::Value *End,
    Carried &State,
    llvm::function_ref<llvm::Value *(llvm::Value *Index, Carried &)> Body);

/// Writes the code for \p Size indices from \p Start, and updates \p State.
using BlockBody =
    llvm::function_ref<void(llvm::Value *Start, unsigned Size, Carried &State)>;

/// Covers the indices below \p Total with blocks of the decreasing \p Sizes.
/// A constant total needs only the first size, and ends in one shorter block.
/// Returns the first index left over.
llvm::Value *writeBlocks(llvm::IRBuilderBase &Builder, llvm::Value *Total,
                         llvm::ArrayRef<unsigned> Sizes, Carried &State,
                         BlockBody Body);

/// Covers the indices below \p Total with ranges of \p Step. The last one may
/// be shorter. There is always one, if only an empty one.
void writeRanges(
    llvm::IRBuilderBase &Builder, llvm::Value *Total, llvm::Value *Step,
    llvm::function_ref<void(llvm::Value *Start, llvm::Value *Size)> Body);

/// Writes `if (Condition) Then else Else`. Either may update \p State.
void writeBranch(llvm::IRBuilderBase &Builder, llvm::Value *Condition,
                 Carried &State, llvm::function_ref<void(Carried &)> Then,
                 llvm::function_ref<void(Carried &)> Else = nullptr);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_LOOPS_H
