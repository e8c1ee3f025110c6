//===- MatmulOptions.h - Settings of chainfold-matmul -----------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_MATMULOPTIONS_H
#define CHAINFOLD_SUPPORT_MATMULOPTIONS_H

#include "chainfold/Support/Pipeline.h"
#include "llvm/Support/raw_ostream.h"

namespace chainfold {

constexpr const char *MatmulPassName = "chainfold-matmul";

struct MatmulOptions {
  PipelineSlot Slot;
  /// Minimise scalar multiplications instead of the target's cost.
  bool CountFlops = false;
  /// When set, describe each chain here and change nothing.
  llvm::raw_ostream *PrintTo = nullptr;
};

/// Asks the pass's debug counter whether the next rewrite may happen.
bool mayRewriteChain();

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_MATMULOPTIONS_H
