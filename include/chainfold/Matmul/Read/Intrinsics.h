//===- Intrinsics.h - Read llvm.matrix.* code -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_INTRINSICS_H
#define CHAINFOLD_MATMUL_READ_INTRINSICS_H

#include "chainfold/Matmul/Read/MatrixDag.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/DerivedTypes.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/Instruction.h"
#include <optional>

namespace chainfold {

/// Matrix operations that are connected through their operands or leaves, with
/// at least one product among them.
struct MatrixRegion {
  struct Operation {
    llvm::Instruction *Inst;
    NodeId Node;
  };
  struct Result : Operation {
    /// The new value goes before this, which is at first the operation itself.
    llvm::Instruction *NeededAt;
  };
  struct Scalar {
    llvm::Value *V;
    bool Divides = false;
  };

  MatrixDag Dag;
  /// The flat vectors, by the Input of a Leaf node.
  std::vector<llvm::Value *> Leaves;
  /// By the Input of a Scale node.
  std::vector<Scalar> Scalars;
  /// Operands first. Equal operations have the same node.
  std::vector<Operation> Operations;
  /// The operations that something else uses, dominators first.
  std::vector<Result> Results;
  /// What all floating-point operations allow.
  llvm::FastMathFlags Flags = llvm::FastMathFlags::getFast();

  llvm::Type *elementType() const {
    return Leaves.front()->getType()->getScalarType();
  }
};

struct MatrixShape {
  uint32_t Rows = 0, Columns = 0;

  explicit operator bool() const { return Rows; }
  bool operator==(MatrixShape Other) const {
    return Rows == Other.Rows && Columns == Other.Columns;
  }
  /// A row and a column of the same length have the same lanes.
  bool fits(MatrixShape Other) const {
    return *this == Other || ((Rows == 1 || Columns == 1) &&
                              *this == MatrixShape{Other.Columns, Other.Rows});
  }
};

/// One instruction as matrix algebra. With a scalar and the kind Sum, it is
/// Scalar * Operands[0] + Operands[1].
struct MatrixOperation {
  NodeKind Kind;
  llvm::SmallVector<llvm::Value *, 2> Operands;
  MatrixRegion::Scalar Scalar{nullptr};
  MatrixShape Result =
      {}; ///< Lane-wise operations learn it from their neighbours.
  uint32_t Inner = 0;

  MatrixShape operandShape(unsigned Index) const {
    if (Kind == NodeKind::Product)
      return Index == 0 ? MatrixShape{Result.Rows, Inner}
                        : MatrixShape{Inner, Result.Columns};
    return Kind == NodeKind::Transpose
               ? MatrixShape{Result.Columns, Result.Rows}
               : Result;
  }
};

inline unsigned countLanes(const llvm::Value *Vector) {
  return llvm::cast<llvm::FixedVectorType>(Vector->getType())->getNumElements();
}

std::optional<MatrixOperation> matchMatrixOperation(llvm::Instruction &I);
inline std::optional<MatrixOperation> matchMatrixOperation(llvm::Value *V) {
  auto *I = llvm::dyn_cast_or_null<llvm::Instruction>(V);
  return I ? matchMatrixOperation(*I) : std::nullopt;
}
bool isMatrixProduct(const llvm::Instruction &I);
/// Whether \p I is floating-point arithmetic, not just a move or a sign change.
bool roundsResult(const llvm::Instruction &I);
/// What the permission to reorder products adds. It has no nnan or ninf, which
/// would remove the program's own tests of a result.
inline llvm::FastMathFlags algebraFlags() {
  llvm::FastMathFlags Flags;
  Flags.setAllowReassoc();
  Flags.setAllowContract();
  Flags.setNoSignedZeros();
  return Flags;
}
/// 0 * x is neither 0 nor harmless if x is infinite, NaN or negative.
inline bool mayDropZeros(llvm::FastMathFlags Flags) {
  return Flags.noNaNs() && Flags.noInfs() && Flags.noSignedZeros();
}
inline bool mayRegroup(const llvm::Instruction &I) {
  return !roundsResult(I) || I.hasAllowReassoc();
}

/// Finds the regions in the reachable blocks of \p F. An operation that
/// \p Admit rejects is a leaf, as is a value that is read with another shape.
std::vector<MatrixRegion>
readMatrixRegions(llvm::Function &F,
                  llvm::function_ref<bool(const llvm::Instruction &)> Admit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_INTRINSICS_H
