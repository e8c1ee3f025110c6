//===- Environment.h - What a function's surroundings allow -----*- C++ -*-===//
//
// The plugin is put in global flags, so it meets kernels, firmware, real-time
// threads and hardened builds. This is the one place that decides what new code
// may do there. docs/contract.md states the same rules for users.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_SUPPORT_ENVIRONMENT_H
#define CHAINFOLD_SUPPORT_ENVIRONMENT_H

#include "chainfold/Support/Pipeline.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// What -chainfold-disable can name. The passes come first.
enum class Feature {
  Reshape,
  Matmul,
  Kernels,
  Index,
  Unflatten,
  Commute,
  Dispatch,
  Heap
};
bool isDisabled(Feature Kind);

/// Whether -chainfold-reorder is given.
bool isReorderingEverywhere();
/// Marks a function whose products may be reordered.
constexpr llvm::StringLiteral ReorderAttribute = "chainfold-reorder";

class Environment {
public:
  /// New code adds at most 8 KiB to the deepest path of the stack. Half is for
  /// the temporaries of a function, and half for the kernels that it calls,
  /// spills included. Neither frame is then larger than a guard page.
  static constexpr uint64_t MaxTemporaryBytes = 3584, MaxKernelBytes = 3072;
  /// Where the source allocates nothing, new code may do so only in place of
  /// this many multiplications.
  static constexpr uint64_t MinWorkForHeap = 1'000'000;

  Environment(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
              PipelineSlot Slot = {})
      : F(F), AM(AM), Slot(Slot) {}

  /// Whether the user lets every product be treated as exact algebra on finite
  /// values. That says nothing of the function's other arithmetic.
  bool mayReorderProducts() const {
    return isReorderingEverywhere() || F.hasFnAttribute(ReorderAttribute);
  }

  /// Whether rewrites that grow the function are ruled out.
  bool savesSize() const { return Slot.SizeLevel || F.hasOptSize(); }
  /// Whether there is an operating system, with a C library and the compiler's
  /// run-time library. Otherwise new code refers to no symbol, not even memset.
  bool isHosted() const;
  /// Whether new code may call malloc and free.
  bool mayAllocate() const;
  /// Whether new code may multiply, with or without a test for overflow, or
  /// divide in \p Ty, which the source need not have done. That may be a call.
  bool mayComputeIn(llvm::Type *Ty) const;
  /// Whether the high half of a 64-bit product takes one instruction or two.
  bool hasWideProduct() const;
  /// Whether the function's work may move into functions of the plugin's.
  bool mayCallKernels() const;
  /// Whether a kernel may stand in for a small call of a tuned library. Under a
  /// sanitizer it would be checked, and the library is not.
  bool mayReplaceLibraries() const;
  /// Whether code may be chosen by the CPU that it finds at run time.
  bool mayDispatch() const;
  /// Whether the function may be on the stack more than once, as far as its
  /// module shows. Its frame must then not grow.
  bool isRecursive() const;
  /// The bytes that new variables may take in the function's frame.
  uint64_t stackBudget() const;

  /// Whether \p Call, in this function, may be inlined or replaced by what its
  /// callee does. That honours noinline and interposition.
  static bool maySeeThrough(const llvm::CallBase &Call);
  /// Whether inlining \p Call also keeps the frame within its budget.
  bool mayInline(llvm::CallBase &Call) const;

  /// The attributes of a function that does a part of this one's work: its
  /// target, hardening and sanitizers, and no promise about its behaviour.
  llvm::AttributeSet inheritedAttributes() const;

private:
  llvm::Function &F;
  llvm::FunctionAnalysisManager &AM;
  PipelineSlot Slot;
};

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_ENVIRONMENT_H
