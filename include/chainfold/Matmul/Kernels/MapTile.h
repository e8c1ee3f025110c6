//===- MapTile.h - A few instances of a statement in registers --*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_MAPTILE_H
#define CHAINFOLD_MATMUL_KERNELS_MAPTILE_H

#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Matmul/Kernels/MapShape.h"

namespace chainfold {

/// The index takes Count values, from the one that it is bound to.
struct TileSide {
  AtomId Index;
  unsigned Count;
};

/// Where a stride is the symbol Marker, the offset for an index is not a
/// product but entry (index - First) of an array of i64.
struct OffsetTable {
  AtomId Marker;
  llvm::Value *Entries, *First;
};

/// Addresses, and what to store there.
using TileResult =
    llvm::SmallVector<std::pair<llvm::Value *, llvm::Value *>, 8>;

/// Does the loads and the arithmetic of a tile. With \p JoinsRows, rows that
/// follow each other in memory are one vector.
TileResult computeTile(const MapShape &Shape, llvm::ArrayRef<TileSide> Sides,
                       bool JoinsRows, llvm::ArrayRef<OffsetTable> Tables,
                       Emitter &Emit);
void storeTile(const TileResult &Result, llvm::IRBuilderBase &Builder);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_MAPTILE_H
