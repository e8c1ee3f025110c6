//===- MemoryStep.h - One product through memory ----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_MEMORYSTEP_H
#define CHAINFOLD_MATMUL_MEMORY_MEMORYSTEP_H

#include "chainfold/Matmul/MatrixView.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/InstrTypes.h"
#include <string>

namespace chainfold {

/// Marks the calls that were emitted for a chain or kept as its fallback.
constexpr const char *OrderedCallAttribute = "chainfold-ordered";

/// A factor of the element type. Imaginary is null unless that is complex.
struct Scalar {
  llvm::Value *Real = nullptr, *Imaginary = nullptr;

  static Scalar get(llvm::Type *Element, bool IsComplex, unsigned Number);
  /// Whether this is a constant of that value.
  bool isZero() const;
  bool isOne() const;
};

struct MatrixOperand : MatrixView {
  bool Conjugated = false;
  /// Base is the lowest address even under a negative stride, as in BLAS.
  bool StartsAtLowest = false;

  MatrixOperand transposed() const {
    return {MatrixView::transposed(), Conjugated, StartsAtLowest};
  }
};

/// The bytes from the lowest to the highest element of a view.
struct MemoryRange {
  MatrixOperand View;
  uint64_t ElementBytes;
};

/// Result = Alpha * Left * Right + Beta * Result. A Beta of zero reads nothing.
struct MemoryProduct {
  MatrixOperand Left, Right, Result;
  Scalar Alpha, Beta;
  /// If this has a Base, Beta scales it instead. Its strides may be zero.
  MatrixOperand Addend = {};
};

/// Holds when `Left Predicate Right`, for integers or floating-point values.
struct Comparison {
  llvm::CmpInst::Predicate Predicate;
  llvm::Value *Left, *Right;
};

/// A call that computes a product, if its sizes are positive and its Conditions
/// hold. In any case it writes only to the object of Result, keeps none of its
/// pointers, and reads nothing if a size is not positive. Its value is unused,
/// and each Base is one of its arguments or an offset from one.
struct MemoryStep : MemoryProduct {
  llvm::CallBase *Call = nullptr;
  /// For complex elements, the type of one part.
  llvm::Type *Element = nullptr;
  bool IsComplex = false;
  /// They include that no two elements of Result have one address.
  llvm::SmallVector<Comparison, 4> Conditions;
  /// Whether it may access more than its views when the Conditions fail.
  bool MayStray = false;
  /// For the writer to combine.
  llvm::FastMathFlags Flags;
  /// Arguments without a role, which new calls may be given too.
  llvm::SmallVector<llvm::Value *, 1> Others;
  /// Why the step may not be regrouped. Empty if it may.
  std::string Refusal;
  /// It works element by element, and counts only on the way to a product.
  /// Right is an identity matrix with a null Base. Result may be the same view
  /// as Left or Addend.
  bool IsCopy = false;
  /// If set, it also adds this to the diagonal of Result. No writer does that,
  /// so such a step can only be distributed over.
  llvm::Value *Diagonal = nullptr;
  /// A variable that it may write too, but only if the Conditions fail.
  llvm::Value *Status = nullptr;

  /// Whether it copies adjacent elements, and so a matrix of any shape.
  bool isFlatCopy() const;
  bool onlyTransposes() const;
  /// Whether it is a copy that may add another matrix.
  bool isSum() const { return IsCopy && !Beta.isZero(); }
  /// The views that it reads, other than Result.
  llvm::SmallVector<const MatrixOperand *, 4> operands() const;
  uint64_t elementBytes() const;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_MEMORYSTEP_H
