//===- Packed.h - Small products in registers -------------------*- C++ -*-===//
//
// LLVM gives each column of a result its own vectors. A packed product fills
// each vector with as many columns as fit, and shuffles the operands to match:
// 4x4 floats take four multiply-adds of 512 bits instead of sixteen of 128.
// Every element adds the same terms in the same order as before.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_VALUES_PACKED_H
#define CHAINFOLD_MATMUL_VALUES_PACKED_H

#include "chainfold/Algebra/Tiling.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// A llvm.matrix.multiply, as if its values were column-major.
struct ValueProduct {
  explicit ValueProduct(llvm::Instruction &Call);

  /// Becomes the transposed product of the operands' transposes.
  void mirror();

  llvm::Instruction *Call;
  ProductSize Size;
  llvm::Value *Left, *Right;
  /// Whether that value holds the operand's transpose.
  bool LeftTransposed, RightTransposed;
};

/// Returns the result. Only the flags are taken from the call.
llvm::Value *writePacked(llvm::IRBuilderBase &Builder,
                         const ValueProduct &Product, const VectorUnit &Unit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_PACKED_H
