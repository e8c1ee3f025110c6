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
/// Takes no longer for a function that is far above \p Instructions.
bool hasAtMost(const llvm::Function &F, unsigned Instructions);

/// Whether the callee is small, and does not ask to be left out of line.
bool isAccessorCall(llvm::CallBase &Call);

llvm::SmallVector<llvm::CallBase *>
findCalls(llvm::Function &F,
          llvm::function_ref<bool(llvm::CallBase &)> IsWanted);

/// The direct calls of \p F.
llvm::SmallVector<llvm::CallBase *> callsOf(llvm::Function &F);

/// All of the plugin's inlining of source code goes through this, which asks
/// for no permission. The caller's analyses are left to be invalidated.
bool inlineCall(llvm::CallBase &Call, llvm::FunctionAnalysisManager &AM,
                llvm::SmallVectorImpl<llvm::CallBase *> *BroughtIn = nullptr);

/// Inlines those of \p Calls that the environment allows and that \p IsWanted
/// accepts, then the calls that they bring in, up to a limit. Returns whether
/// it inlined any, in which case it has also promoted the allocas and
/// invalidated the analyses.
bool flatten(llvm::ArrayRef<llvm::CallBase *> Calls,
             llvm::function_ref<bool(llvm::CallBase &)> IsWanted,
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
