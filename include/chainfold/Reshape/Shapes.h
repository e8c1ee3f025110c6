//===- Shapes.h - The matrix shapes that flat vectors are given -*- C++ -*-===//

#ifndef CHAINFOLD_RESHAPE_SHAPES_H
#define CHAINFOLD_RESHAPE_SHAPES_H

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/ValueHandle.h"

namespace chainfold {

/// The transposes of a function that matter for their shape. A shape spreads
/// from a matrix intrinsic through the binary operators next to it.
struct ShapedTransposes {
  /// Turn one product's column into another's row, or back. They move no lane,
  /// but without them the products would meet in a reshape, which ends a chain.
  llvm::SmallPtrSet<llvm::Instruction *, 4> JoiningProducts;
  /// Next to a reshape. LLVM's matrix lowering folds a transpose into its
  /// neighbours without comparing their shapes, so these are not safe with it.
  llvm::SmallVector<llvm::WeakVH> AtReshapes;
};

ShapedTransposes findShapedTransposes(llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_RESHAPE_SHAPES_H
