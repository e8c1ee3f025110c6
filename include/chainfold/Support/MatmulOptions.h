//===- MatmulOptions.h - Settings of chainfold-matmul -----------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_MATMULOPTIONS_H
#define CHAINFOLD_SUPPORT_MATMULOPTIONS_H

#include "chainfold/Support/Pipeline.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Support/raw_ostream.h"

namespace chainfold {

constexpr const char *MatmulPassName = "chainfold-matmul";

struct MatmulOptions {
  PipelineSlot Slot;
  /// Minimise scalar multiplications instead of the target's cost.
  bool CountFlops = false;
  /// When set, describe each chain here and change nothing.
  llvm::raw_ostream *PrintTo = nullptr;
  std::shared_ptr<llvm::StringSet<>> Said =
      std::make_shared<llvm::StringSet<>>();

  /// Emits the remark that \p Build makes, unless it was already made for that
  /// place in the source, in an inlined or instantiated copy.
  template <typename BuilderT>
  void remark(llvm::OptimizationRemarkEmitter &ORE, BuilderT Build) const {
    if (!ORE.enabled())
      return;
    auto Remark = Build();
    if (!Remark.isLocationAvailable() ||
        Said->insert(Remark.getLocationStr() + Remark.getMsg()).second)
      ORE.emit(Remark);
  }
};

/// Asks the pass's debug counter whether the next rewrite may happen.
bool mayRewriteChain();

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_MATMULOPTIONS_H
