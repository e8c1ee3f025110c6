//===- Products.h - Kernels for statements with sums ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_PRODUCTS_H
#define CHAINFOLD_MATMUL_KERNELS_PRODUCTS_H

#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Matmul/Model/Description.h"
#include "llvm/Analysis/TargetTransformInfo.h"

namespace chainfold {

/// What the function that a kernel fills allows.
struct KernelTarget {
  /// Of that function, whose target features may exceed the build's own.
  const llvm::TargetTransformInfo &TTI;
  /// Whether Op::MultiplyAdd is fused, as it is on the build's own target.
  bool FusesMultiplyAdd = false;
  /// For the function's variables, beside its spills.
  uint64_t StackBytes = 0;
  /// Whether it may call malloc and free, from Environment::MinWorkForHeap
  /// multiplications on and with a path for failure.
  bool MayAllocate = false;
  /// Whether only old CPUs run it, so that size counts for more than speed.
  bool IsCompact = false;
  /// If set, writes a batch whose products turn out not to be tiny.
  llvm::function_ref<void(Emitter &)> WriteLarger = nullptr;
};

/// Whether \p S is a batch of products of run-time sizes, which may be tiny,
/// and whose operands all differ from pass to pass.
bool isBatchOfProducts(const Statement &S);

/// For which sizes writeProduct beats LLVM's loops. Nothing if for none, or if
/// it would decline.
std::optional<Conditions> whenProductPays(const Statement &S,
                                          const KernelTarget &Target);

/// Writes \p S, where its implied conditions hold, as register-blocked loops.
/// The builder stands before an instruction and is left before it. Returns
/// false, having written nothing, if the statement has no such form.
bool writeProduct(const Statement &S, KernelTarget Target, Emitter &Emit);

/// The same for a small program of constant sizes as a whole. Its temporaries
/// are not bound: it lays them out itself, or keeps them in registers.
bool writeFusedProducts(const Program &Does, const KernelTarget &Target,
                        Emitter &Emit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_PRODUCTS_H
