//===- Tiling.h - Tiles of a product and their cost -------------*- C++ -*-===//
//
// The space of register-blocked kernels for one product, and their cost.
//
// A vector holds Rows x Depth elements of the left operand. It is multiplied by
// Depth elements of one column of the right operand, repeated Rows times. Depth
// 1 is the usual outer product, which sums in the source's order. Rows 1 is a
// dot product. In between, short columns still fill a vector.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_ALGEBRA_TILING_H
#define CHAINFOLD_ALGEBRA_TILING_H

#include "chainfold/Algebra/ProductCosts.h"
#include "llvm/ADT/SmallVector.h"
#include <cstdint>

namespace chainfold {

/// SROA keeps a temporary in registers unless a loop reads it. That saves
/// latency, and is allowed for up to this many broadcasts from it.
constexpr unsigned MaxPromotedBroadcasts = 32;

/// The target's vectors, for one element type and one kind of arithmetic.
struct VectorUnit {
  unsigned Lanes = 1;
  unsigned Registers = 16;
  /// The lanes that LLVM's own lowering of the matrix intrinsics would use.
  unsigned LoweringLanes = 1;
  /// Whether a multiplication and its addition are one instruction.
  bool Fuses = false;
  /// Whether the terms of a sum may be added in another order.
  bool Regroups = false;
  bool HasMaskedLoads = false;
  /// Whether stores and arithmetic take a mask at no cost, too.
  bool HasMaskRegisters = false;
  /// Whether one instruction puts any lanes of a vector in any order.
  bool Permutes = false;
  double ShuffleCycles = 1;
};

struct ProductSize {
  uint64_t Rows, Depth, Columns;
};

/// The part of a matrix that one vector holds, or that is adjacent in memory.
struct Patch {
  unsigned Rows = 1, Columns = 1;

  unsigned lanes() const { return Rows * Columns; }
  Patch transposed() const { return {Columns, Rows}; }
  bool operator==(Patch Other) const {
    return Rows == Other.Rows && Columns == Other.Columns;
  }
};

struct Tiling {
  /// The left operand's rows and depth in one vector.
  Patch Vector;
  /// A tile of the result stays in Vectors x Columns registers.
  unsigned Vectors = 1, Columns = 1;
  /// Whether a vector that a short column leaves room in goes on with the next.
  bool Packs = false;

  unsigned rows() const { return Vectors * Vector.Rows; }
};

/// The lanes of the narrowest vector for \p Count elements, at most \p Limit.
unsigned fitLanes(uint64_t Count, unsigned Limit);

/// Adds to \p Column those that follow it without a gap, out of \p Columns.
Patch widenToDense(const VectorUnit &Unit, Patch Column, uint64_t Columns);

/// The ways to fill a vector from the left operand, by increasing depth.
llvm::SmallVector<Patch, 5> listPatches(const VectorUnit &Unit,
                                        ProductSize Size);

/// The most columns that a tile of \p Vectors can have without spilling.
/// With fixed sizes, later passes keep some operands in registers as well.
unsigned countFreeColumns(const VectorUnit &Unit, unsigned Vectors,
                          bool HasFixedSizes);

/// How many partial sums each of \p Accumulators should have, to hide the
/// latency of \p Steps dependent additions.
unsigned countPartialSums(const VectorUnit &Unit, unsigned Accumulators,
                          uint64_t Steps);

/// Cycles to compute a product and store it where \p Output is adjacent.
double estimateTiles(const VectorUnit &Unit, ProductSize Size, Tiling Tiles,
                     Patch Output);

/// Cycles to load a matrix in one arrangement and shuffle it into another.
double estimateRead(const VectorUnit &Unit, uint64_t Rows, uint64_t Columns,
                    Patch From, Patch To);

/// Cycles to copy a matrix from one arrangement to another.
double estimateCopy(const VectorUnit &Unit, uint64_t Rows, uint64_t Columns,
                    Patch From, Patch To);

/// Cycles of a good kernel, without a search for the best tile. All matrices
/// are column-major, and an operand may be the transpose of one.
double estimateQuickly(const VectorUnit &Unit, ProductShape Shape);

/// Cycles of a product in registers, whose vectors span several columns.
/// Infinite unless it is small.
double estimatePacked(const VectorUnit &Unit, ProductSize Size,
                      bool LeftTransposed, bool RightTransposed);

/// LLVM covers a column with whole vectors, then ever narrower ones.
double countLoweredVectors(const VectorUnit &Unit, uint64_t Rows);

/// Cycles of LLVM's own lowering of a product, and of a transpose.
double estimateLowering(const VectorUnit &Unit, ProductSize Size);
double estimateLoweredTranspose(const VectorUnit &Unit, uint64_t Rows,
                                uint64_t Columns);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_TILING_H
