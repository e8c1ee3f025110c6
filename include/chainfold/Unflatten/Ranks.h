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

/// If \p L divides by several entries of a table of strides, the one that is
/// likely to be 1. Else null.
llvm::Value *findLastStride(const llvm::Loop &L);

/// Gives \p L a copy for each value from 1 to \p Most that \p V may have, and
/// returns how many. \p L must be in simplified and LCSSA form. Updates no
/// analysis.
unsigned copyForValues(llvm::Loop &L, llvm::Value &V, unsigned Most,
                       llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_RANKS_H
