//===- Tile.h - The part of a result that is in registers -------*- C++ -*-===//
//
// Every kernel computes its result in tiles. Vectors run along a tile's rows,
// or along the terms of its sums, or both. Its columns share what is loaded.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_TILE_H
#define CHAINFOLD_MATMUL_KERNELS_TILE_H

#include "chainfold/Algebra/Tiling.h"
#include "chainfold/Matmul/Kernels/Domain.h"
#include "chainfold/Matmul/Kernels/Pieces.h"

namespace chainfold {

constexpr int64_t LineBytes = 64;
/// The first address from \p Pointer on at which a cache line starts.
llvm::Value *alignToLine(llvm::IRBuilderBase &Builder, llvm::Value *Pointer);
/// The same pointer, whose way through the loops LLVM cannot follow. It would
/// give each address that is taken from it a register of its own in every loop.
llvm::Value *hideSteps(llvm::IRBuilderBase &Builder, llvm::Value *Pointer);
/// Only a hint, which is harmless at any address.
void prefetchLine(llvm::IRBuilderBase &Builder, llvm::Value *Line);
/// A variable of the builder's function.
llvm::AllocaInst *createVariable(llvm::IRBuilderBase &Builder, uint64_t Bytes,
                                 llvm::Align Start);

/// What spare lanes must hold while \p S is computed.
Padding choosePadding(const Statement &S);

/// What all the code of one kernel is written with.
class KernelContext {
public:
  /// Gives the builder the flags for \p Permits until the context ends.
  KernelContext(Emitter &Emit, const VectorUnit &Unit, Permission Permits,
                Padding Spare, llvm::Align Alignment = {});

  /// Returns a symbol of the kernel's own, bound to \p V.
  AtomId addSymbol(llvm::Value *V);
  /// The same indices as \p Values, between two new symbols.
  Range addRange(AtomId Index, IndexRun Values);

  Emitter &Emit;
  llvm::IRBuilderBase &Builder;
  const VectorUnit Unit;
  const Permission Permits;
  const Padding Spare;
  /// Known of every element.
  const llvm::Align Alignment;

private:
  llvm::IRBuilderBase::FastMathFlagGuard Guard;
  AtomId NextSymbol;
};

/// A buffer of the kernel's own, whose vectors are always accessed whole.
struct PaddedBuffer {
  AtomId Buffer;
  unsigned Lanes;
  /// Each vector holds Group neighbours along the index Grouped. They are
  /// adjacent, and that index's stride holds from one group to the next.
  AtomId Grouped = 0;
  unsigned Group = 1;
};

/// Output = Value for two indices. All other indices are bound outside.
struct TiledStatement {
  Access Output;
  Expr Value;
  AtomId Row, Column;
  Domain Elements;
  Tiling Tiles;
  /// Further bounds for the innermost indices of sums.
  Domain Terms = {};
  llvm::SmallVector<PaddedBuffer, 2> Padded = {};

  /// Whether to write as few different tiles as will do.
  bool IsCompact = false;
  /// If set, whether the matrices outgrow the caches, so that whole tiles
  /// should ask for their lines ahead of time.
  llvm::Value *IsLarge = nullptr;

  const PaddedBuffer *findPadded(AtomId Buffer) const;
};

/// The values that an index has in a tile: one for each position below Size.
struct TileAxis {
  AtomId Index = 0;
  llvm::Value *First = nullptr;
  unsigned Size = 0;
  /// Positions from Moved on lie Shift further back, so that the last vector
  /// overlaps its neighbour and ends where the matrix does.
  unsigned Moved = ~0U;
  llvm::Value *Shift = nullptr;
  /// If End is set, positions outside [Begin, End) are padding and stand for
  /// the last one inside. Both lie within the tile; no Begin means 0.
  llvm::Value *Begin = nullptr, *End = nullptr;

  bool isIn(const IndexSet &Indices) const { return Size && Indices[Index]; }
  bool isMoved(int Position) const { return unsigned(Position) >= Moved; }
  bool mayBePadding(int Position) const { return End && (Begin || Position); }
  /// How far the index at \p Position is from First.
  llvm::Value *distance(llvm::IRBuilderBase &Builder, int Position) const;
  /// The indices that the tile holds.
  IndexRun indices(llvm::IRBuilderBase &Builder) const;
};

struct Tile {
  KernelContext &Context;
  const TiledStatement &Of;
  std::array<TileAxis, 3> Axes;

  /// Vectors for every element, column by column. The lanes for the terms of
  /// one element have the same cell.
  Pieces layOut() const;
  bool mayPrefetch() const {
    return Of.IsLarge && Axes[RowAxis].Size == Of.Tiles.rows() &&
           Axes[ColumnAxis].Size == Of.Tiles.Columns;
  }
  /// Binds the tile's indices to those of \p At, or to those of its corner.
  void bind(Cell At) const;
  void bindCorner() const;
  /// The lanes of one vector that are not padding along \p Along, or null if
  /// none is. It suits elements of \p Bits.
  llvm::Value *createMask(llvm::ArrayRef<Cell> Cells, Axis Along,
                          unsigned Bits) const;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_TILE_H
