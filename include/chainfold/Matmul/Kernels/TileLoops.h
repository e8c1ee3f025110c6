//===- TileLoops.h - Cover a result with tiles ------------------*- C++ -*-===//
//
// The rows are cut into bands of a few vectors, and each band into tiles. Sizes
// that are known only at run time take a few narrower tiles for what is left.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_TILELOOPS_H
#define CHAINFOLD_MATMUL_KERNELS_TILELOOPS_H

#include "chainfold/Matmul/Kernels/Tile.h"

namespace chainfold {

/// Calls \p WriteTiles once, inside what it wants done for a band of \p Rows.
using BandWrapper = llvm::function_ref<void(
    IndexRun Rows, llvm::function_ref<void()> WriteTiles)>;

/// A tile writes only after its sums. Without choices and complex numbers, it
/// also reads all else that it needs first.
void writeTiles(KernelContext &Context, const TiledStatement &Does,
                BandWrapper Wrap = nullptr);
/// The same for a rectangle whose rows, at least one, fit one tile.
void writeOneBand(KernelContext &Context, const TiledStatement &Does);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_TILELOOPS_H
