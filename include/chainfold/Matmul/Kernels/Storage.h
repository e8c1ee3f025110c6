//===- Storage.h - Load and store tiles -------------------------*- C++ -*-===//
//
// Moves the elements of an access between memory and vectors, whatever the
// layout of either. Nothing else is read or written.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_STORAGE_H
#define CHAINFOLD_MATMUL_KERNELS_STORAGE_H

#include "chainfold/Matmul/Kernels/Tile.h"
#include <map>

namespace chainfold {

/// Whether consecutive values of \p Index give adjacent elements.
bool isContiguous(const Access &Place, AtomId Index);

/// An access, seen from the corner of a tile. It remembers the addresses that
/// it has computed, so each use must dominate the later ones.
class Storage {
public:
  Storage(const Tile &At, const Access &Place);

  const Access &place() const { return Place; }
  /// Whether each piece takes one access.
  bool suits(llvm::ArrayRef<Piece> Parts) const;
  /// Pieces that do, and hold the same cells as \p Parts.
  Pieces cover(llvm::ArrayRef<Piece> Parts) const;

  void load(llvm::MutableArrayRef<Piece> Wanted);
  void store(llvm::ArrayRef<Piece> Parts);

  /// Asks for the line that lies \p Ahead bytes after \p Element.
  void prefetch(Cell Element, int64_t Ahead);

private:
  /// For each axis: Fixed, Shifted, or Separate plus a position.
  using Origin = std::array<int, 3>;
  enum { Fixed, Shifted, Separate };
  /// A pointer that is computed at run time, and constant bytes from there.
  using Address = std::pair<Origin, int64_t>;

  Address addressOf(Cell Element) const;
  llvm::Value *pointerTo(Cell Element);
  llvm::Value *computePointer(Origin From);
  bool isAdjacent(const Piece &Part) const;
  bool isFollowedBy(const Piece &Part, llvm::ArrayRef<Piece> Later) const;
  llvm::Value *createMask(const Piece &Part, unsigned Lanes) const;
  llvm::Value *read(llvm::Value *Pointer, unsigned Lanes,
                    llvm::Value *Mask = nullptr,
                    llvm::Value *Filler = nullptr) const;
  void write(llvm::Value *Vector, llvm::Value *Pointer, unsigned Lanes,
             llvm::Value *Mask) const;
  llvm::Value *loadAdjacent(const Piece &Part);
  void storeAdjacent(const Piece &Part, llvm::ArrayRef<Piece> Later);

  const Tile &At;
  llvm::IRBuilderBase &Builder;
  Access Place;
  const PaddedBuffer *Padded;
  /// In bytes. Nothing if it is not a constant.
  std::array<std::optional<int64_t>, 3> Strides;
  bool CanMask;
  /// The axis whose padding is masked off. Along others it is clamped.
  std::optional<Axis> Masked;
  std::map<Origin, llvm::Value *> Pointers;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_STORAGE_H
