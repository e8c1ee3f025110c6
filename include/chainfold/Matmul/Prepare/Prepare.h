//===- Prepare.h - What is normalised around reading ------------*- C++ -*-===//
//
// Nothing here needs a plan to follow: the program stays as right and as fast.
// Each function returns whether it changed the module, and has invalidated the
// analyses of what it changed.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_PREPARE_PREPARE_H
#define CHAINFOLD_MATMUL_PREPARE_PREPARE_H

#include "chainfold/Support/MatmulOptions.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Runs before the readers. Resolves flang's descriptors and writes out its
/// assignments to allocatables.
bool prepareForReading(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
                       const MatmulOptions &Options);

/// Runs after the readers. Inlines small functions so that the calls that
/// \p IsStep accepts meet in one function, with their temporaries in view.
bool joinSteps(llvm::Module &M, llvm::FunctionAnalysisManager &AM,
               const MatmulOptions &Options,
               llvm::function_ref<bool(llvm::CallBase &)> IsStep);

/// Runs before linking. Brings the temporaries of \p F into view: takes apart
/// the objects that hold them, and replaces the guarded loads that repeat a
/// known value.
void prepareForLinking(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_PREPARE_H
