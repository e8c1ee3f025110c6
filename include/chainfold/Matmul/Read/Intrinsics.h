//===- Intrinsics.h - Read llvm.matrix.* code -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_INTRINSICS_H
#define CHAINFOLD_MATMUL_READ_INTRINSICS_H

#include "chainfold/Algebra/ProductGraph.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/Instruction.h"

namespace chainfold {

/// Matrix operations that are connected through their operands or leaves, with
/// at least one product among them.
struct MatrixRegion {
  struct Operation {
    llvm::Instruction *Inst;
    NodeId Node;
  };
  struct Scalar {
    llvm::Value *V;
    bool Divides = false;
  };

  ProductGraph Graph;
  /// The flat vectors, by the Input of a Leaf node.
  std::vector<llvm::Value *> Leaves;
  /// By the Input of a Scale node.
  std::vector<Scalar> Scalars;
  /// Operands first. Equal operations have the same node.
  std::vector<Operation> Operations;
  /// The operations that something else uses, in the same order.
  std::vector<Operation> Results;
  /// What all floating-point operations allow.
  llvm::FastMathFlags Flags = llvm::FastMathFlags::getFast();

  llvm::Type *elementType() const {
    return Leaves.front()->getType()->getScalarType();
  }
};

bool isMatrixProduct(const llvm::Instruction &I);
/// Whether \p I is floating-point arithmetic, not just a move or a sign change.
bool roundsResult(const llvm::Instruction &I);

/// Finds the regions in the reachable blocks of \p F. An operation that
/// \p Admit rejects is a leaf, as is a value that is read with another shape.
std::vector<MatrixRegion>
readMatrixRegions(llvm::Function &F,
                  llvm::function_ref<bool(const llvm::Instruction &)> Admit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_INTRINSICS_H
