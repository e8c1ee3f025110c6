//===- ProductGraph.h - Matrix expressions ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_PRODUCTGRAPH_H
#define CHAINFOLD_ALGEBRA_PRODUCTGRAPH_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include <cassert>
#include <cstdint>
#include <tuple>
#include <vector>

namespace chainfold {

/// A number of rows or columns: a constant, or one of the client's run-time
/// values, which it numbers.
class Extent {
public:
  static Extent constant(uint32_t Size) { return Extent(Size); }
  static Extent symbol(unsigned Index) { return Extent(-1 - int64_t(Index)); }

  bool isConstant() const { return Code >= 0; }
  bool isOne() const { return Code == 1; }
  uint32_t size() const {
    assert(isConstant() && "a run-time extent has no size yet");
    return Code;
  }
  unsigned symbolIndex() const {
    assert(!isConstant() && "a constant extent is no symbol");
    return -1 - Code;
  }
  bool operator==(Extent Other) const { return Code == Other.Code; }
  bool operator!=(Extent Other) const { return Code != Other.Code; }

private:
  friend class ProductGraph;
  explicit Extent(int64_t Code) : Code(Code) {}
  int64_t Code;
};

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

struct ProductNode {
  NodeKind Kind;
  Extent Rows, Columns;
  NodeId Left = NoNode, Right = NoNode;
  /// The client's number for the matrix of a Leaf or the scalar of a Scale.
  unsigned Input = 0;

  bool isVector() const { return Rows.isOne() || Columns.isOne(); }
  llvm::SmallVector<NodeId, 2> operands() const;
};

/// A DAG of matrix operations. Equal nodes are one node, and operands have
/// smaller numbers than their users.
class ProductGraph {
public:
  NodeId leaf(unsigned Input, Extent Rows, Extent Columns);
  NodeId product(NodeId Left, NodeId Right);
  /// The transpose of a transpose is the operand itself.
  NodeId transpose(NodeId Operand);
  NodeId scale(NodeId Operand, unsigned Scalar);
  NodeId negate(NodeId Operand);
  NodeId sum(NodeId Left, NodeId Right);
  NodeId difference(NodeId Left, NodeId Right);

  /// By value, since adding a node moves the others.
  ProductNode operator[](NodeId Id) const { return Nodes[Id]; }
  unsigned size() const { return Nodes.size(); }

  /// The nodes that \p Roots need, themselves included, operands first.
  std::vector<NodeId> reachable(llvm::ArrayRef<NodeId> Roots) const;

private:
  NodeId intern(const ProductNode &Node);

  std::vector<ProductNode> Nodes;
  llvm::DenseMap<
      std::tuple<unsigned, int64_t, int64_t, NodeId, NodeId, unsigned>, NodeId>
      Ids;
};

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_PRODUCTGRAPH_H
