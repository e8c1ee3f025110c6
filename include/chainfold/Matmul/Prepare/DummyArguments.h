//===- DummyArguments.h - Aliasing that survives inlining -------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PREPARE_DUMMYARGUMENTS_H
#define CHAINFOLD_MATMUL_PREPARE_DUMMYARGUMENTS_H

#include "llvm/IR/Function.h"

namespace chainfold {

/// flang says with TBAA that a procedure's dummy arguments overlap nothing.
/// That holds within one call, but TBAA claims it for all inlined copies, even
/// of `step(x, y)` and `step(y, x)`. This says it with alias scopes, which end
/// with the call. Whatever inlines \p F, or makes it more likely to be inlined,
/// must call this first. Returns whether it changed anything.
bool scopeDummyArguments(llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_DUMMYARGUMENTS_H
