//===- PanelMemory.h - Where copies of operands are kept --------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_PANELMEMORY_H
#define CHAINFOLD_MATMUL_KERNELS_PANELMEMORY_H

#include "chainfold/Matmul/Kernels/Products.h"

namespace chainfold {

/// The second-level cache.
int64_t cacheBytesOf(const KernelTarget &Target);

llvm::Value *createStackPanel(llvm::IRBuilderBase &Builder, uint64_t Bytes);

/// Memory that has \p Bytes from its first whole cache line on. Null unless it
/// is \p Wanted and there is some.
llvm::Value *allocatePanel(llvm::IRBuilderBase &Builder, llvm::Value *Wanted,
                           llvm::Value *Bytes);
void releasePanel(llvm::IRBuilderBase &Builder, llvm::Value *Memory);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_PANELMEMORY_H
