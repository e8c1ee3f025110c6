//===- Tree.h - Trees of one associative operation --------------*- C++ -*-===//

#ifndef CHAINFOLD_COMMUTE_TREE_H
#define CHAINFOLD_COMMUTE_TREE_H

#include "chainfold/Algebra/TreeShape.h"
#include "chainfold/Commute/ValueOrder.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/Instruction.h"
#include "llvm/IR/Intrinsics.h"
#include <optional>

namespace chainfold::commute {

/// An associative and commutative operation. Subtraction counts as addition.
struct TreeOperation {
  unsigned Opcode = 0;
  llvm::Intrinsic::ID Callee = llvm::Intrinsic::not_intrinsic;
  llvm::Type *Ty = nullptr;

  /// Nothing if \p V may not be regrouped.
  static std::optional<TreeOperation> of(const llvm::Value *V);

  auto key() const { return std::tuple(Opcode, Callee, Ty); }
  bool operator==(const TreeOperation &Other) const {
    return key() == Other.key();
  }
  bool isSum() const {
    return Opcode == llvm::Instruction::Add ||
           Opcode == llvm::Instruction::FAdd;
  }
  /// Whether this operation and \p Operand may become one multiply-add.
  bool canFuse(const llvm::Value *Operand) const;
};

/// The flags that hold for every bracketing of some operations.
class TreeFlags {
public:
  TreeFlags() = default;
  explicit TreeFlags(llvm::ArrayRef<llvm::Instruction *> Nodes) { add(Nodes); }

  /// Keeps what also holds with \p Nodes among the operations.
  void add(llvm::ArrayRef<llvm::Instruction *> Nodes);
  /// Gives a new node these flags.
  void setOn(llvm::Instruction &Node) const;
  /// Whether \p Node has other flags, or any attributes or metadata.
  bool isExceededBy(const llvm::Instruction &Node) const;
  /// Takes those from \p Nodes.
  void restrict(llvm::ArrayRef<llvm::Instruction *> Nodes) const;

private:
  llvm::FastMathFlags FastMath = llvm::FastMathFlags::getFast();
  bool NoUnsignedWrap = true, NoSignedWrap = true, IsDisjoint = true;
};

struct Term {
  llvm::Value *V = nullptr; ///< Null once the term is taken out of its tree.
  bool IsNegated = false;

  bool operator==(Term Other) const {
    return V == Other.V && IsNegated == Other.IsNegated;
  }
  /// By address: for finding equal terms, never for deciding on output.
  bool operator<(Term Other) const {
    return std::pair(V, IsNegated) < std::pair(Other.V, Other.IsNegated);
  }
};

/// Operations of one kind in one block, each but the root used only by another.
/// Terms and Shape start as what Nodes compute, and are edited to plan a
/// change.
struct Tree {
  TreeOperation Op;
  llvm::SmallVector<Term, 2> Terms;
  TreeShape Shape;
  /// Each after its operands.
  llvm::SmallVector<llvm::Instruction *, 1> Nodes;

  llvm::Instruction *getRoot() const { return Nodes.back(); }
  size_t countTerms() const;

  /// Puts \p Joined in place of the terms at \p Slots, and keeps the shape of
  /// the rest. Returns its slot, the one of them that is joined first.
  unsigned replaceTerms(llvm::ArrayRef<unsigned> Slots, Term Joined);
};

/// Trees, each after those that it uses.
using Forest = llvm::SmallVector<Tree, 0>;

/// Whether \p I is an operation that takes the result of one of its own kind.
bool isNested(const llvm::Instruction &I);

/// Whether \p I, an operation of kind \p Op, is in a tree and not its root.
bool isInnerNode(const llvm::Instruction &I, const TreeOperation &Op);

/// For a left shift by a constant, the power of two that it multiplies by.
std::optional<llvm::APInt> getShiftScale(const llvm::Value *V);

/// Reads the tree at \p Root, which is reachable.
Tree readTree(llvm::Instruction &Root, const TreeOperation &Op);

/// Folds constants, and drops or cancels repeated terms. At least one term is
/// left that is not negated.
void simplifyTerms(Tree &T, const ValueOrder &Order);

} // namespace chainfold::commute

#endif // CHAINFOLD_COMMUTE_TREE_H
