//===- Paths.h - What can run between two points ----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_PATHS_H
#define CHAINFOLD_MATMUL_ANALYSIS_PATHS_H

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include <optional>

namespace chainfold {

using InstructionSet = llvm::SmallSetVector<llvm::Instruction *, 32>;

/// The instructions that can run between the latest run of \p From and a run of
/// \p To, which it dominates. They include \p To if that can repeat alone.
InstructionSet between(llvm::Instruction *From, llvm::Instruction *To);

/// Whether \p To can run after \p From and before any of \p Stops, of which
/// null ones are ignored.
bool canReach(llvm::Instruction *From, llvm::Instruction *To,
              llvm::ArrayRef<llvm::Instruction *> Stops);

/// Whether \p Earlier runs before \p Later, always or under a condition, other
/// than by going round a loop.
bool mayPrecede(llvm::Instruction *Earlier, llvm::Instruction *Later,
                const llvm::DominatorTree &DT);

struct BranchOutcome {
  llvm::Value *Condition;
  bool IsTrue;
};

/// Outcomes, earliest first, under which control goes from \p From to \p To,
/// which it dominates, without entering a block that \p Avoid names. There is
/// no answer if a loop on the way has such an exit. Other loops must end.
std::optional<llvm::SmallVector<BranchOutcome>>
branchesToward(llvm::Instruction *From, llvm::Instruction *To,
               llvm::function_ref<bool(llvm::Instruction &Terminator,
                                       llvm::BasicBlock &Exit)>
                   Avoid);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_PATHS_H
