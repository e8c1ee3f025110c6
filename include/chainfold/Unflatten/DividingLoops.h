//===- DividingLoops.h - Which loops divide a counter -----------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_DIVIDINGLOOPS_H
#define CHAINFOLD_UNFLATTEN_DIVIDINGLOOPS_H

#include "llvm/Analysis/LoopInfo.h"

namespace chainfold {

/// Whether a few operations lead from an induction variable to \p V.
bool mayFollowInduction(const llvm::Value *V, unsigned Depth = 0);

/// Whether \p I divides something that an induction variable may lead to.
bool mayDivideInduction(const llvm::Instruction &I);

/// A real division whose result changes from one iteration to the next.
const llvm::Instruction *findDivision(const llvm::Loop &L);

/// The loops that divide, and hold no loop that does or did. Around inner
/// loops, only a real division is worth taking out.
llvm::SmallVector<llvm::Loop *> findDividingLoops(llvm::Function &F,
                                                  llvm::LoopInfo &LI);
/// Unlike the loops, their headers outlive the analyses.
llvm::SmallVector<llvm::BasicBlock *> findDividingHeaders(llvm::Function &F,
                                                          llvm::LoopInfo &LI);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_DIVIDINGLOOPS_H
