//===- Trees.h - Read matrix expressions ------------------------*- C++ -*-===//
//
// Finds the expressions of llvm.matrix intrinsics that can each become one
// kernel, and where in memory their operands and results are.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_VALUES_TREES_H
#define CHAINFOLD_MATMUL_VALUES_TREES_H

#include "chainfold/Matmul/Values/Generator.h"
#include "llvm/Analysis/AliasAnalysis.h"

namespace chainfold {

/// A matrix that a tree uses and does not compute.
struct TreeLeaf {
  llvm::Value *Matrix;
  /// Whether Matrix is a load whose memory is unchanged at the tree's Site. If
  /// not, the leaf's view is dense and still needs a base.
  bool IsInMemory;
  /// Whether that memory may overlap the tree's output.
  bool MayOverlap = false;
};

/// Products and the operations around them, all in one block. Only the root
/// has users outside.
struct MatrixTree {
  MatrixDag Dag;
  KernelRules Rules;
  /// Points at Dag.
  KernelRequest Request;
  llvm::SmallVector<TreeLeaf, 4> Leaves;
  llvm::Instruction *Root = nullptr;
  /// Where the kernel goes: the store that it replaces, or else Root. In that
  /// case the output is dense and still needs a base.
  llvm::Instruction *Site = nullptr;
  /// The last product, which remarks point at.
  llvm::Instruction *Product = nullptr;
  /// Every operation that the kernel replaces, users first.
  llvm::SmallVector<llvm::Instruction *, 4> Operations;

  bool isStored() const { return Site != Root; }
};

/// Returns the trees of \p Block in the order of their roots.
llvm::SmallVector<std::unique_ptr<MatrixTree>>
readTrees(llvm::BasicBlock &Block, llvm::AAResults &AA);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_TREES_H
