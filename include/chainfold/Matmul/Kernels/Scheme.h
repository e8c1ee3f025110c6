//===- Scheme.h - Which indices a tile spans --------------------*- C++ -*-===//
//
// Of a statement's indices, one goes down a tile's rows and one across its
// columns. The others are loops around the tiles. Every pair is estimated from
// the strides of the loads and from how often each loaded vector is used.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_SCHEME_H
#define CHAINFOLD_MATMUL_KERNELS_SCHEME_H

#include "chainfold/Matmul/Kernels/Sums.h"
#include "chainfold/Matmul/Kernels/Tile.h"

namespace chainfold {

struct Scheme {
  RangeList Batches;
  Range Rows, Columns;
  TiledStatement Tiled;
  /// The parts of the terms that all columns share, if they are worth copying
  /// to a panel because their rows are apart.
  ExprList Gathered;
  /// For their panels.
  uint64_t StackBytes = 0;
  /// An estimate for one step of one element's sums.
  double Cycles = 0;

  /// Whether vectors run along the terms of the sums.
  bool isDot() const { return Tiled.Tiles.Vector.Columns > 1; }
};

/// Along what a vector's lanes run.
enum class Direction : uint8_t {
  Rows,
  Terms,
  Elements, ///< The output as it lies in memory, through several columns.
  None
};

struct SchemeOptions {
  /// For a panel. With too few there is none.
  uint64_t StackBytes = 0;
  std::optional<Direction> Only = std::nullopt;
  bool IsCompact = false;
};

/// \p S is in normal form. Returns nothing if no tile can compute it.
std::optional<Scheme> chooseScheme(const Statement &S, const VectorUnit &Unit,
                                   SchemeOptions Options);

/// The largest parts of the terms of \p Tiled's only sum that depend on the row
/// and the term, and not on the column. None unless a panel can hold them.
ExprList findSharedOperands(const TiledStatement &Tiled);
/// The rows and terms for which those parts are evaluated.
Domain findSharedDomain(const TiledStatement &Tiled);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_SCHEME_H
