//===- MapLoops.h - The loops around the tiles of a statement ---*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_MAPLOOPS_H
#define CHAINFOLD_MATMUL_KERNELS_MAPLOOPS_H

#include "chainfold/Matmul/Kernels/MapTile.h"
#include "chainfold/Matmul/Kernels/Products.h"

namespace chainfold {

/// Calls \p Body with the position of the first test that passes. The last is
/// not made.
void firstOf(size_t Count, llvm::function_ref<llvm::Value *(size_t)> Test,
             llvm::function_ref<void(size_t)> Body, Emitter &Emit,
             size_t Next = 0);

/// Loops that LLVM leaves as they are.
void rolledLoops(llvm::ArrayRef<Range> Ranges, llvm::function_ref<void()> Body,
                 Emitter &Emit);

/// Writes a statement as strips along \p Long. Each tile holds all of \p Whole
/// and as many cells of the strip as the first of \p Widths that fits.
void writeStrips(const MapShape &Shape, AtomId Long,
                 llvm::ArrayRef<TileSide> Whole,
                 llvm::ArrayRef<unsigned> Widths, Emitter &Emit);

/// Writes a statement that has an index Across as blocks of transposed tiles,
/// of at most \p Lanes cells along the output.
void writeTransposed(MapShape Shape, unsigned Lanes, const KernelTarget &Target,
                     Emitter &Emit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_MAPLOOPS_H
