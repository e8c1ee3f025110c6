//===- Pieces.h - Vectors that hold parts of a tile -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_PIECES_H
#define CHAINFOLD_MATMUL_KERNELS_PIECES_H

#include "llvm/IR/IRBuilder.h"
#include <array>

namespace chainfold {

enum Axis : uint8_t { RowAxis, ColumnAxis, DepthAxis };
constexpr std::array<Axis, 3> AllAxes = {RowAxis, ColumnAxis, DepthAxis};

/// A term of an element, counted from the corner of a tile. It is padding if a
/// position is negative, as it is by default.
struct Cell {
  int Row = -1, Column = -1, Depth = 0;

  bool exists() const { return Row >= 0 && Column >= 0 && Depth >= 0; }
  int &operator[](Axis Along) {
    return Along == RowAxis ? Row : Along == ColumnAxis ? Column : Depth;
  }
  int operator[](Axis Along) const { return Cell(*this)[Along]; }
  std::tuple<int, int, int> key() const { return {Row, Column, Depth}; }
  bool operator==(const Cell &Other) const { return key() == Other.key(); }
  bool operator<(const Cell &Other) const { return key() < Other.key(); }
};
using CellList = llvm::SmallVector<Cell, 16>;

/// A vector, or a pair of them for complex numbers, and the cell in each lane.
struct Piece {
  CellList Cells;
  llvm::Value *Vector = nullptr;

  unsigned countCells() const {
    return llvm::count_if(Cells, std::mem_fn(&Cell::exists));
  }
};
using Pieces = llvm::SmallVector<Piece, 4>;

/// Applies \p Change to real operands, or to each part of complex ones.
llvm::Value *mapParts(
    llvm::IRBuilderBase &Builder, llvm::ArrayRef<llvm::Value *> Operands,
    llvm::function_ref<llvm::Value *(llvm::ArrayRef<llvm::Value *>)> Change);
llvm::Value *createComplex(llvm::IRBuilderBase &Builder, llvm::Value *Real,
                           llvm::Value *Imaginary);
llvm::Value *shuffleLanes(llvm::IRBuilderBase &Builder, llvm::Value *Vector,
                          llvm::ArrayRef<int> Lanes);
llvm::Value *selectLanes(llvm::IRBuilderBase &Builder, llvm::Value *Mask,
                         llvm::Value *Then, llvm::Value *Else);
llvm::Value *keepFirstLanes(llvm::IRBuilderBase &Builder, llvm::Value *Vector,
                            unsigned Lanes);

/// What the lanes without a cell hold.
enum class Padding : uint8_t {
  Any,
  /// A copy of the last cell. Such a lane does what that cell's lane does, so
  /// it raises no floating-point exception of its own and cannot trap.
  Repeat,
};

/// Fills in the vectors of \p Wanted by shuffling those of \p Sources.
void rearrange(llvm::IRBuilderBase &Builder, llvm::ArrayRef<Piece> Sources,
               llvm::MutableArrayRef<Piece> Wanted,
               Padding Spare = Padding::Any);

/// Adds up each run of \p Run lanes, which have one cell.
Pieces addLanes(llvm::IRBuilderBase &Builder, Pieces Sums, unsigned Run);
llvm::Value *addVectors(llvm::IRBuilderBase &Builder, llvm::Value *First,
                        llvm::Value *Second);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_PIECES_H
