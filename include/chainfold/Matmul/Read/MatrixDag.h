//===- MatrixDag.h - The llvm.matrix operations of a region -----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_MATRIXDAG_H
#define CHAINFOLD_MATMUL_READ_MATRIXDAG_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVector.h"
#include <cstdint>
#include <tuple>
#include <vector>

namespace chainfold {

using NodeId = unsigned;
constexpr NodeId NoNode = ~0U;

enum class NodeKind : uint8_t {
  Leaf,
  Product,
  Transpose,
  Scale,
  Negate,
  Sum,
  Difference
};

struct MatrixNode {
  NodeKind Kind;
  uint32_t Rows, Columns;
  NodeId Left = NoNode, Right = NoNode;
  /// The client's number for the matrix of a Leaf or the scalar of a Scale.
  unsigned Input = 0;

  bool isVector() const { return Rows == 1 || Columns == 1; }
  llvm::SmallVector<NodeId, 2> operands() const;
};

/// A DAG of matrix operations. Equal nodes are one node, and operands have
/// smaller numbers than their users.
class MatrixDag {
public:
  NodeId leaf(unsigned Input, uint32_t Rows, uint32_t Columns);
  NodeId product(NodeId Left, NodeId Right);
  /// The transpose of a transpose is the operand itself.
  NodeId transpose(NodeId Operand);
  NodeId scale(NodeId Operand, unsigned Scalar);
  NodeId negate(NodeId Operand);
  NodeId sum(NodeId Left, NodeId Right);
  NodeId difference(NodeId Left, NodeId Right);

  /// By value, since adding a node moves the others.
  MatrixNode operator[](NodeId Id) const { return Nodes[Id]; }
  unsigned size() const { return Nodes.size(); }

  /// The nodes that \p Roots need, themselves included, operands first. Those
  /// that are \p Given need no others, and are left out.
  std::vector<NodeId> reachable(
      llvm::ArrayRef<NodeId> Roots,
      const llvm::DenseSet<NodeId> &Given = llvm::DenseSet<NodeId>()) const;
  /// The operation of \p Id on what \p Changes makes of its operands.
  NodeId copy(NodeId Id, const llvm::DenseMap<NodeId, NodeId> &Changes);
  /// Whether the node is a transpose that moves elements.
  bool isFlipped(NodeId Id) const {
    return Nodes[Id].Kind == NodeKind::Transpose && !Nodes[Id].isVector();
  }
  /// The node, or what it is the transpose of.
  NodeId untransposed(NodeId Id) const {
    return Nodes[Id].Kind == NodeKind::Transpose ? Nodes[Id].Left : Id;
  }

private:
  NodeId intern(const MatrixNode &Node);

  std::vector<MatrixNode> Nodes;
  llvm::DenseMap<
      std::tuple<unsigned, uint32_t, uint32_t, NodeId, NodeId, unsigned>,
      NodeId>
      Ids;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_MATRIXDAG_H
