//===- ProductGraph.cpp - Matrix expressions ------------------------------===//

#include "chainfold/Algebra/ProductGraph.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

SmallVector<NodeId, 2> ProductNode::operands() const {
  SmallVector<NodeId, 2> Operands;
  for (NodeId Operand : {Left, Right})
    if (Operand != NoNode)
      Operands.push_back(Operand);
  return Operands;
}

NodeId ProductGraph::intern(const ProductNode &Node) {
  auto [It, IsNew] =
      Ids.try_emplace({unsigned(Node.Kind), Node.Rows.Code, Node.Columns.Code,
                       Node.Left, Node.Right, Node.Input},
                      Nodes.size());
  if (IsNew)
    Nodes.push_back(Node);
  return It->second;
}

NodeId ProductGraph::leaf(unsigned Input, Extent Rows, Extent Columns) {
  return intern({NodeKind::Leaf, Rows, Columns, NoNode, NoNode, Input});
}

NodeId ProductGraph::product(NodeId Left, NodeId Right) {
  return intern(
      {NodeKind::Product, Nodes[Left].Rows, Nodes[Right].Columns, Left, Right});
}

NodeId ProductGraph::transpose(NodeId Operand) {
  const ProductNode &Node = Nodes[Operand];
  if (Node.Kind == NodeKind::Transpose)
    return Node.Left;
  return intern({NodeKind::Transpose, Node.Columns, Node.Rows, Operand});
}

NodeId ProductGraph::scale(NodeId Operand, unsigned Scalar) {
  const ProductNode &Node = Nodes[Operand];
  return intern(
      {NodeKind::Scale, Node.Rows, Node.Columns, Operand, NoNode, Scalar});
}

NodeId ProductGraph::negate(NodeId Operand) {
  const ProductNode &Node = Nodes[Operand];
  return intern({NodeKind::Negate, Node.Rows, Node.Columns, Operand});
}

NodeId ProductGraph::sum(NodeId Left, NodeId Right) {
  const ProductNode &Node = Nodes[Left];
  return intern({NodeKind::Sum, Node.Rows, Node.Columns, Left, Right});
}

NodeId ProductGraph::difference(NodeId Left, NodeId Right) {
  const ProductNode &Node = Nodes[Left];
  return intern({NodeKind::Difference, Node.Rows, Node.Columns, Left, Right});
}

std::vector<NodeId> ProductGraph::reachable(ArrayRef<NodeId> Roots) const {
  std::vector<NodeId> Found;
  DenseSet<NodeId> Seen;
  auto Visit = [&](NodeId Id) {
    if (Seen.insert(Id).second)
      Found.push_back(Id);
  };
  for_each(Roots, Visit);
  for (size_t Next = 0; Next < Found.size(); ++Next)
    for_each(Nodes[Found[Next]].operands(), Visit);
  sort(Found);
  return Found;
}
