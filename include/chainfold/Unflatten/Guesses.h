//===- Guesses.h - Copies of a loop for likely values -----------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_GUESSES_H
#define CHAINFOLD_UNFLATTEN_GUESSES_H

#include "llvm/Analysis/LoopInfo.h"

namespace chainfold {

/// In the metadata of a loop that has copies for its ranks, and of those.
constexpr const char *RankAttribute = "chainfold.ranks.copied";

/// Some invariant integers, and the value that each may have.
using Guess = llvm::SmallVector<std::pair<llvm::Value *, uint64_t>, 2>;

/// Gives \p L a copy for each of \p Guesses, which runs if that is the first to
/// hold. \p L must be in simplified and LCSSA form. Updates no analysis.
void copyForGuesses(llvm::Loop &L, llvm::ArrayRef<Guess> Guesses);

/// The load that \p Divisor is, or is a cast of. Else null.
llvm::LoadInst *findLoad(llvm::Value *Divisor);
/// Whether \p I may step through memory by a run-time number of bytes.
bool mayStepBytes(const llvm::Instruction &I);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_GUESSES_H
