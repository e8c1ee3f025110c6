//===- Dispatch.h - The choice of a kernel by the CPU -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_DISPATCH_H
#define CHAINFOLD_MATMUL_WRITE_DISPATCH_H

#include "chainfold/Matmul/Write/Helpers.h"
#include "llvm/Analysis/TargetTransformInfo.h"

namespace chainfold {

/// The vectors of an x86-64 CPU that its operating system supports.
enum class CpuLevel : uint8_t { Unknown, Baseline, AVX2, AVX512 };

/// Whether llvm.fmuladd becomes one instruction.
bool fusesMultiplyAdd(const llvm::TargetTransformInfo &TTI,
                      llvm::LLVMContext &Context);

/// The levels above the build's own, whose \p TTI is given, that the user's
/// flags leave open. The lowest comes first.
llvm::SmallVector<CpuLevel, 2> levelsAbove(const llvm::TargetTransformInfo &TTI,
                                           const Heritage &From);
llvm::StringRef nameOf(CpuLevel Level);
void compileFor(CpuLevel Level, llvm::Function &F);
/// Lets \p F use the widest vectors of its target, unless the user has chosen.
void preferWideVectors(llvm::Function &F);

/// Defines \p Entry to call the last of \p Versions that the CPU can run. The
/// first is for the baseline.
void writeDispatch(
    llvm::Function &Entry,
    llvm::ArrayRef<std::pair<CpuLevel, llvm::Function *>> Versions,
    const Heritage &From);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_DISPATCH_H
