//===- Cleanup.h - Prepares rebuilt nests for the vectoriser ----*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_CLEANUP_H
#define CHAINFOLD_UNFLATTEN_CLEANUP_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

class Rewriter;

/// Gives the loops of \p F simplified, rotated and LCSSA form.
void normalizeLoops(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

/// Unrolls the loops over a rank that has become a constant, and runs the
/// passes that would have followed had it always been one.
void unrollRanks(Rewriter &R);

/// Folds what has become a constant or is no longer used, and normalises the
/// loops.
void foldGuesses(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

/// Runs the passes that a hand-written nest has been through by the time that
/// the vectoriser sees it.
void cleanUpNests(Rewriter &R);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_CLEANUP_H
