//===- TreeWriter.h - From a planned tree to IR -----------------*- C++ -*-===//

#ifndef CHAINFOLD_COMMUTE_TREEWRITER_H
#define CHAINFOLD_COMMUTE_TREEWRITER_H

#include "chainfold/Commute/Tree.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/ValueHandle.h"

namespace chainfold::commute {

/// Gives A + B, or A - B if \p Subtracts.
using NodeMaker = llvm::function_ref<llvm::Value *(
    bool Subtracts, llvm::Value *A, llvm::Value *B)>;

/// Either term may be null. Signs rise towards the root: -a + b is b - a, and
/// -a + -b is -(a + b).
Term joinTerms(Term A, Term B, NodeMaker MakeNode);

/// Whether the nodes of \p T already have its terms and shape.
bool isAsPlanned(const Tree &T);

/// Rewrites trees. What they leave unused is erased when the writer is
/// destroyed, so that until then no address is reused and no use count falls.
class TreeWriter {
public:
  ~TreeWriter();

  /// Makes the IR compute \p T as planned, reusing the nodes that still fit,
  /// and updates its nodes. None is left if the tree came down to one term.
  /// Trees that have the old root as a term must be written first.
  void write(Tree &T, const TreeFlags &Flags);

  /// Joins two terms as early as it can among the nodes of \p T.
  Term joinWithin(Tree &T, Term A, Term B, const TreeFlags &Flags);
  /// Joins two terms of \p T at the end of \p Block.
  Term joinAtEnd(llvm::BasicBlock &Block, const Tree &T, Term A, Term B,
                 const TreeFlags &Flags);

  void replace(llvm::Instruction &Old, llvm::Value &New);

  /// Rises through \p Block, and is 0 for a value from elsewhere.
  unsigned getPosition(const llvm::Value *V, const llvm::BasicBlock &Block);

  /// Lists the nodes of \p T in the order of their block.
  void sortNodes(Tree &T);

private:
  void placeBefore(llvm::Instruction &Node, llvm::Instruction &Next);
  llvm::Instruction *createWithin(const Tree &T, bool Subtracts, llvm::Value *A,
                                  llvm::Value *B, const TreeFlags &Flags);

  /// Old instructions have even numbers. A new one has the odd number before
  /// the old one that it precedes. comesBefore() would renumber the block after
  /// every insertion.
  llvm::DenseMap<const llvm::Value *, unsigned> Positions;
  llvm::SmallVector<llvm::WeakTrackingVH> Replaced;
};

} // namespace chainfold::commute

#endif // CHAINFOLD_COMMUTE_TREEWRITER_H
