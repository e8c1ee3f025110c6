//===- FrozenSubscripts.h - Freezes that hide a stride ----------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_FROZENSUBSCRIPTS_H
#define CHAINFOLD_INDEX_FROZENSUBSCRIPTS_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Moves out of its loop each freeze that keeps the vectoriser from seeing how
/// an address moves. Returns whether there was one.
bool thawSubscripts(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_INDEX_FROZENSUBSCRIPTS_H
