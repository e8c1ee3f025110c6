//===- MapShape.h - How a statement without sums lies in memory -*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_MAPSHAPE_H
#define CHAINFOLD_MATMUL_KERNELS_MAPSHAPE_H

#include "chainfold/Matmul/Model/Statement.h"

namespace chainfold {

/// The same statement, which has no sum, with the fewest ranges. They start at
/// zero, step forwards through the output, and have falling strides there.
/// Returns it as it is if they depend on each other, or the polynomials get too
/// large.
Statement normalizeMap(Statement S);

/// A normalised statement with rectangular ranges, and what its loops need to
/// know.
struct MapShape {
  explicit MapShape(Statement Normal);

  /// The bytes that move as one.
  unsigned cellBytes(const Access &Place) const {
    return Place.Type.bytes() * Cell;
  }
  /// Whether \p Index steps through adjacent cells, in either direction.
  bool isUnit(const Access &Place, AtomId Index) const;
  const Range &rangeOf(AtomId Index) const;
  /// The ranges that are not \p Taken, the outermost first. Those that step
  /// least far in the input and in the output take turns as the innermost.
  RangeList outerRanges(llvm::ArrayRef<AtomId> Taken) const;

  Statement S;
  std::vector<Access> Reads;
  /// How many adjacent elements of a plain move count as one.
  unsigned Cell = 1;
  /// The bytes of the widest cell, read, computed or written.
  unsigned Widest = 0;
  /// The index that steps least far in the output.
  AtomId Along = 0;
  /// The read that the loops follow beside the output, if there is any.
  std::optional<Access> Source;
  /// The index that steps least far there, if that is not Along.
  std::optional<AtomId> Across;
  /// Whether vectors can do the accesses and the operations.
  bool HasVectors = false;
  /// Whether an instance may run twice.
  bool IsIdempotent = true;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_MAPSHAPE_H
