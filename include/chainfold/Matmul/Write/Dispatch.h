//===- Dispatch.h - The choice of a kernel by the CPU -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_DISPATCH_H
#define CHAINFOLD_MATMUL_WRITE_DISPATCH_H

#include "chainfold/Matmul/Kernels/Products.h"
#include "chainfold/Matmul/Write/Helpers.h"

namespace chainfold {

/// The vectors of an x86-64 CPU that its operating system supports.
enum class CpuLevel : uint8_t { Unknown, Baseline, AVX2, AVX512 };

KernelTarget targetOf(llvm::Function &F, const Heritage &From,
                      llvm::FunctionAnalysisManager &AM);
/// Lets \p F use the widest vectors of its target, unless the user has chosen.
void preferWideVectors(llvm::Function &F);

/// The levels above the build's own, whose \p TTI is given, that the user's
/// flags leave open. The lowest comes first.
llvm::SmallVector<CpuLevel, 2> levelsAbove(const llvm::TargetTransformInfo &TTI,
                                           const Heritage &From);

/// Returns an i1 for whether the CPU has AVX2. Adds no block.
llvm::Value *writeCpuTest(llvm::IRBuilderBase &Builder, const Heritage &From);

/// Defines a function for a target, or declines.
using VersionWriter =
    llvm::function_ref<bool(llvm::Function &, const KernelTarget &)>;

/// Defines \p Entry to call the best version that the CPU can run, of those for
/// the build's own, unless the CPU has been tested, and for the levels up to \p
/// Highest. A lone version is the entry itself. Returns their instructions, or
/// nothing if one is declined.
std::optional<uint64_t> defineVersions(llvm::Function &Entry,
                                       llvm::StringRef Name, CpuLevel Highest,
                                       const Heritage &From,
                                       llvm::FunctionAnalysisManager &AM,
                                       VersionWriter Write);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_DISPATCH_H
