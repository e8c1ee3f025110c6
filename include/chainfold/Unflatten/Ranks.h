//===- Ranks.h - Loops over a rank that is known at run time ----*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_RANKS_H
#define CHAINFOLD_UNFLATTEN_RANKS_H

#include "llvm/Analysis/LoopInfo.h"

namespace chainfold {

/// The ranks that get a copy start at 1.
constexpr unsigned MaxCopiedRank = 5;

/// If each trip of \p Inner takes a digit off the counter of the loop around
/// it, the value outside that loop which sets the number of trips. Else null.
llvm::Value *findRank(llvm::Loop &Inner, llvm::FunctionAnalysisManager &AM);

/// Gives \p L a copy for each small value that \p Rank may have, and returns
/// how many. \p L must be in simplified and LCSSA form. Updates no analysis.
unsigned copyForRanks(llvm::Loop &L, llvm::Value &Rank,
                      llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_RANKS_H
