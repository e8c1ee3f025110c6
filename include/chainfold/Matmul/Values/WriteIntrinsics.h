//===- WriteIntrinsics.h - Write a plan as llvm.matrix.* --------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_WRITEINTRINSICS_H
#define CHAINFOLD_MATMUL_VALUES_WRITEINTRINSICS_H

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/BlockSites.h"
#include "chainfold/Matmul/Values/Placement.h"
#include "llvm/IR/ValueHandle.h"

namespace chainfold {

/// Whether every node of \p Plan has a block that can take instructions.
bool canWriteIntrinsics(const MatrixRegion &Region, const Placement &Plan,
                        const BlockSites &Sites);

/// Replaces the operations of \p Region by \p Plan, whose nodes are in the
/// region's graph. The control flow stays as it is. \p OldSplats receives what
/// may now be dead but is also part of other regions.
void writeIntrinsics(const MatrixRegion &Region, const Placement &Plan,
                     const BlockSites &Sites,
                     llvm::SmallVectorImpl<llvm::WeakTrackingVH> &OldSplats);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_WRITEINTRINSICS_H
