//===- Flatten.h - Looking through small functions --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PREPARE_FLATTEN_H
#define CHAINFOLD_MATMUL_PREPARE_FLATTEN_H

#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

template <typename PassT>
void runPass(PassT Pass, llvm::Function &F, llvm::FunctionAnalysisManager &AM) {
  AM.invalidate(F, Pass.run(F, AM));
}

/// In instructions.
constexpr unsigned MaxAccessorSize = 100, MaxHelperSize = 400;

/// Whether the callee is small, and does not ask to be left out of line.
bool isAccessorCall(llvm::CallBase &Call);

llvm::SmallVector<llvm::CallBase *>
findCalls(llvm::Function &F,
          llvm::function_ref<bool(llvm::CallBase &)> IsWanted);

/// Whether calls of malloc and free may be added to \p F.
bool mayAllocate(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

/// The direct calls of \p F.
llvm::SmallVector<llvm::CallBase *> callsOf(llvm::Function &F);

/// Inlines those of \p Calls that it can and that \p IsWanted accepts, then the
/// calls that they bring in, up to a limit. Returns whether it inlined any, in
/// which case it has also promoted the allocas and invalidated the analyses.
bool flatten(llvm::ArrayRef<llvm::CallBase *> Calls,
             llvm::function_ref<bool(llvm::CallBase &)> IsWanted,
             llvm::FunctionAnalysisManager &AM);

/// A helper is a small function that computes one product in each call, itself
/// or through another helper. Starting from the functions that call a product
/// themselves, this inlines the helpers wherever there are two products, and
/// then the calls that build local objects there.
bool joinHelpers(llvm::ArrayRef<llvm::Function *> WithProducts,
                 llvm::function_ref<bool(llvm::CallBase &)> IsProduct,
                 llvm::function_ref<bool(llvm::Function &)> MayChange,
                 llvm::FunctionAnalysisManager &AM);

/// A copy of a function to experiment on, which leaves no trace in the module.
class ScratchClone {
public:
  ScratchClone(llvm::Function &Original, llvm::FunctionAnalysisManager &AM);
  ScratchClone(const ScratchClone &) = delete;
  ScratchClone &operator=(const ScratchClone &) = delete;
  ~ScratchClone();

  llvm::Function &operator*() const { return *Copy; }

private:
  llvm::Function *Copy;
  llvm::FunctionAnalysisManager &AM;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_FLATTEN_H
