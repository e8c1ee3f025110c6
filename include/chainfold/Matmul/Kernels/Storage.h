//===- Storage.h - Load and store tiles -------------------------*- C++ -*-===//
//
// Moves parts of a matrix between memory and vectors, whatever the layout of
// either. Nothing outside a view's own elements is read or written.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_STORAGE_H
#define CHAINFOLD_MATMUL_KERNELS_STORAGE_H

#include "chainfold/Matmul/Kernels/KernelPlan.h"
#include "chainfold/Matmul/Read/Intrinsics.h"

namespace chainfold {

/// An element, counted from the corner of a tile. By default, none.
struct Cell {
  int Row = -1, Column = -1;

  bool exists() const { return Row >= 0; }
};

/// A vector and the element in each of its lanes.
struct Piece {
  llvm::SmallVector<Cell, 16> Cells;
  llvm::Value *Vector = nullptr;
  /// The lanes that lie inside a matrix of run-time size. Such a piece must be
  /// adjacent in every storage that it is used with.
  llvm::Value *Mask = nullptr;

  /// Which lanes hold an element.
  llvm::Value *createMask(llvm::IRBuilderBase &Builder) const;
};

using Pieces = llvm::SmallVector<Piece, 4>;

llvm::Value *keepFirstLanes(llvm::IRBuilderBase &Builder, llvm::Value *Vector,
                            unsigned Lanes);

/// Fills in the vectors of \p Wanted by shuffling those of \p Sources.
void rearrange(llvm::IRBuilderBase &Builder, llvm::ArrayRef<Piece> Sources,
               llvm::MutableArrayRef<Piece> Wanted);

/// Returns an address, at a cache line, that stands for \p Slot and that SROA
/// cannot follow. SROA would split the slot, and every select or phi of its
/// address, into one for each access.
llvm::Value *keepInMemory(llvm::IRBuilderBase &Builder, llvm::AllocaInst &Slot);

/// What all the code of one kernel is written with.
struct KernelContext {
  llvm::IRBuilderBase &Builder;
  const VectorUnit &Unit;
  llvm::Type *Element;
  llvm::Align Alignment;
  /// As in KernelRules.
  llvm::Type *Stored = nullptr;
};

/// A matrix in memory, seen from one of its elements.
class Storage {
public:
  Storage(const KernelContext &Context, const MatrixView &View);

  /// A new temporary, which lives until it is released.
  static Storage allocate(const KernelContext &Context, uint64_t Rows,
                          uint64_t Columns, PatchLayout Order);
  void release() const;

  llvm::Value *base() const { return Base; }
  Storage transposed() const;
  /// Moves the corner. In a temporary, it must stay between patches.
  Storage at(llvm::Value *Row, llvm::Value *Column) const;

  /// Pieces that are each adjacent in memory, and together hold a tile.
  Pieces cover(unsigned Rows, unsigned Columns) const;
  /// Pieces to store that hold the same tile as \p Tile, itself if possible.
  Pieces arrange(const Pieces &Tile, unsigned Rows, unsigned Columns) const;
  /// Sorts \p Tile so that pieces that are stored together follow each other.
  void sortByAddress(Pieces &Tile) const;

  void load(llvm::MutableArrayRef<Piece> Wanted) const;
  /// Each piece is adjacent.
  void store(llvm::ArrayRef<Piece> Tile) const;

private:
  /// Index I is at I / Group * Group * Stride + I % Group.
  struct Axis {
    llvm::Value *Stride;
    unsigned Group = 1;
  };

  /// Multiples of the strides that are not constant, then a constant offset.
  using Address = std::tuple<int, int, uint64_t>;

  llvm::Type *storedType() const {
    return Context->Stored && !PaddedLanes ? Context->Stored : Context->Element;
  }
  Address addressOf(Cell At) const;
  llvm::Value *pointerTo(Cell At) const;
  bool isAdjacent(const Piece &Part) const;
  bool isFollowedBy(const Piece &Part, llvm::ArrayRef<Piece> Later) const;
  Pieces coverCells(llvm::SmallVectorImpl<Cell> &Cells) const;
  llvm::Value *loadAdjacent(const Piece &Part) const;

  const KernelContext *Context;
  llvm::Value *Base;
  Axis Down, Across;
  /// The lanes of a temporary's vectors. They are always accessed whole.
  unsigned PaddedLanes = 0;
  /// Of a temporary.
  llvm::Instruction *LifetimeStart = nullptr;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_STORAGE_H
