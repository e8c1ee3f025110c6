//===- Packed.h - Small products in registers -------------------*- C++ -*-===//
//
// LLVM gives each column of a result its own vectors. A packed product fills
// each vector with as many columns as fit, and shuffles the operands to match:
// 4x4 floats take four multiply-adds of 512 bits instead of sixteen of 128.
// Every element adds the same terms in the same order as before.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_KERNELS_PACKED_H
#define CHAINFOLD_KERNELS_PACKED_H

#include "chainfold/Algebra/Tiling.h"
#include "llvm/IR/Instruction.h"

namespace chainfold {

/// A llvm.matrix.multiply, as if its values were column-major.
struct ValueProduct {
  explicit ValueProduct(llvm::Instruction &Call);

  llvm::Instruction *Call;
  ProductSize Size;
  llvm::Value *Left, *Right;
  /// Whether that value holds the operand's transpose.
  bool LeftTransposed, RightTransposed;
};

/// Replaces and erases the call.
void writePacked(const ValueProduct &Product, const VectorUnit &Unit);

} // namespace chainfold

#endif // CHAINFOLD_KERNELS_PACKED_H
