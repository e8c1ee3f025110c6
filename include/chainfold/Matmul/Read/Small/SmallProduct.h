//===- SmallProduct.h - Functions that are one product ----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_SMALL_SMALLPRODUCT_H
#define CHAINFOLD_MATMUL_READ_SMALL_SMALLPRODUCT_H

#include "chainfold/Matmul/Read/Small/SymbolicCall.h"
#include "llvm/IR/InstrTypes.h"

namespace chainfold {

/// A function whose whole effect is one matrix product of at most 4x4x4.
/// Matrices are column-major: a row-major A*B reads as B^T * A^T.
struct SmallProduct {
  struct Operand {
    /// Where each lane comes from.
    llvm::SmallVector<InputElement, 16> Lanes;
    bool IsTransposed = false;
  };

  CallEffect Effect;
  unsigned Rows, Inner, Columns;
  Operand Left, Right;
  /// It has no Right, and its result is the square matrix Left, transposed.
  bool OnlyTransposes = false;
  /// The pointer argument that receives the result, unless it is returned.
  std::optional<unsigned> Output;
  /// Of the first lanes of the result. Any others are dropped.
  llvm::SmallVector<unsigned, 16> ResultOffsets;
  /// Its result is the lanes of Left, as one column, times the one of Right.
  bool OnlyScales = false;

  bool multiplies() const { return !OnlyTransposes && !OnlyScales; }
};

/// Also matches a scaling, and a transposition, taking its elements for
/// floating-point ones.
std::optional<SmallProduct> matchSmallProduct(CallEffect Effect,
                                              llvm::LLVMContext &Context);

/// The transform of a 3D point reads three rows of a 4x4 matrix. This has it
/// read all four and drop the last result, if \p Call passes that much, so that
/// the matrix can be the result of another product.
SmallProduct withWholeMatrix(SmallProduct Product, const llvm::CallBase &Call);

/// Replaces a call of such a function by llvm.matrix.multiply. If the function
/// relies on its output not overlapping an input, and \p MayOverlap lists that
/// argument, the call stays as the fallback of a run-time test.
void replaceByIntrinsic(llvm::CallBase &Call, const SmallProduct &Product,
                        llvm::ArrayRef<unsigned> MayOverlap);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_SMALL_SMALLPRODUCT_H
