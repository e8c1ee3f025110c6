//===- TreeShape.h - Bracketing an associative operation --------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_TREESHAPE_H
#define CHAINFOLD_ALGEBRA_TREESHAPE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace chainfold {

/// One application of the operation. In a tree of N leaves, an index below N
/// names a leaf and the index N + K names join K.
struct Join {
  unsigned Left, Right;
};

/// The joins of a tree, each after its operands.
using TreeShape = llvm::SmallVector<Join, 2>;

struct ShapeLeaf {
  /// The cycle at which the value is known. For a carried leaf it counts from
  /// the start of the recurrence.
  unsigned Ready = 0;
  /// Where the value is defined; 0 if it is there from the start.
  unsigned Position = 0;
  bool IsConstant = false;
  /// Depends on what the tree gave in an earlier iteration of a loop.
  bool IsCarried = false;
  /// A product that can fuse with the addition that takes it.
  bool IsFusable = false;
};

/// Brackets \p Leaves, of which there is at least one, for the shortest path:
/// the two values that are ready first are joined first, and ties go by index.
/// Constants come after other leaves, and carried leaves last of all.
TreeShape planShape(llvm::ArrayRef<ShapeLeaf> Leaves, unsigned Latency);

struct ShapeCost {
  /// When the result is known. With carried leaves, only their paths count.
  unsigned Ready = 0;
  /// Joins that absorb a product.
  unsigned Fused = 0;
  /// The most values that wait for a later leaf at one time.
  unsigned Waiting = 0;
};

ShapeCost measureShape(llvm::ArrayRef<ShapeLeaf> Leaves,
                       llvm::ArrayRef<Join> Shape, unsigned Latency);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_TREESHAPE_H
