//===- UncheckedNulls.h - Failures that nobody checks -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PREPARE_UNCHECKEDNULLS_H
#define CHAINFOLD_MATMUL_PREPARE_UNCHECKEDNULLS_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// A helper may return null to a caller that reads through the result without
/// looking. This ends those paths in the same fault, so that on the rest the
/// helper's product is always computed. Returns whether there were any, in
/// which case it has invalidated the analyses.
bool trapUncheckedNulls(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_UNCHECKEDNULLS_H
