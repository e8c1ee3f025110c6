//===- MapLoops.h - The loops around the tiles of a statement ---*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_MAPLOOPS_H
#define CHAINFOLD_MATMUL_KERNELS_MAPLOOPS_H

#include "chainfold/Matmul/Kernels/MapTile.h"
#include "chainfold/Matmul/Kernels/Products.h"

namespace chainfold {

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
