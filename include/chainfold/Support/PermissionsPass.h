//===- PermissionsPass.h - Record the permission to reorder -----*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_PERMISSIONSPASS_H
#define CHAINFOLD_SUPPORT_PERMISSIONSPASS_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Turns CHAINFOLD_REORDER and -chainfold-reorder into an attribute of each
/// function. Unlike an annotation, that does not keep the function alive.
/// Unlike an option, it reaches a link-time optimiser, and for this file alone.
class PermissionsPass : public llvm::PassInfoMixin<PermissionsPass> {
public:
  llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &);
};

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_PERMISSIONSPASS_H
