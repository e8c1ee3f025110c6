//===- MatrixDag.cpp - The llvm.matrix operations of a region -------------===//

#include "chainfold/Matmul/Read/MatrixDag.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

SmallVector<NodeId, 2> MatrixNode::operands() const {
  SmallVector<NodeId, 2> Operands;
  for (NodeId Operand : {Left, Right})
    if (Operand != NoNode)
      Operands.push_back(Operand);
  return Operands;
}

NodeId MatrixDag::intern(const MatrixNode &Node) {
  auto [It, IsNew] =
      Ids.try_emplace({unsigned(Node.Kind), Node.Rows, Node.Columns, Node.Left,
                       Node.Right, Node.Input},
                      Nodes.size());
  if (IsNew)
    Nodes.push_back(Node);
  return It->second;
}

NodeId MatrixDag::leaf(unsigned Input, uint32_t Rows, uint32_t Columns) {
  return intern({NodeKind::Leaf, Rows, Columns, NoNode, NoNode, Input});
}

NodeId MatrixDag::product(NodeId Left, NodeId Right) {
  return intern(
      {NodeKind::Product, Nodes[Left].Rows, Nodes[Right].Columns, Left, Right});
}

NodeId MatrixDag::transpose(NodeId Operand) {
  const MatrixNode &Node = Nodes[Operand];
  if (Node.Kind == NodeKind::Transpose)
    return Node.Left;
  return intern({NodeKind::Transpose, Node.Columns, Node.Rows, Operand});
}

NodeId MatrixDag::scale(NodeId Operand, unsigned Scalar) {
  const MatrixNode &Node = Nodes[Operand];
  return intern(
      {NodeKind::Scale, Node.Rows, Node.Columns, Operand, NoNode, Scalar});
}

NodeId MatrixDag::negate(NodeId Operand) {
  const MatrixNode &Node = Nodes[Operand];
  return intern({NodeKind::Negate, Node.Rows, Node.Columns, Operand});
}

NodeId MatrixDag::sum(NodeId Left, NodeId Right) {
  const MatrixNode &Node = Nodes[Left];
  return intern({NodeKind::Sum, Node.Rows, Node.Columns, Left, Right});
}

NodeId MatrixDag::difference(NodeId Left, NodeId Right) {
  const MatrixNode &Node = Nodes[Left];
  return intern({NodeKind::Difference, Node.Rows, Node.Columns, Left, Right});
}

NodeId MatrixDag::copy(NodeId Id, const DenseMap<NodeId, NodeId> &Changes) {
  MatrixNode Node = Nodes[Id];
  for (NodeId *Operand : {&Node.Left, &Node.Right})
    if (*Operand != NoNode && Changes.contains(*Operand))
      *Operand = Changes.at(*Operand);
  return Node.Kind == NodeKind::Transpose ? transpose(Node.Left) : intern(Node);
}

std::vector<NodeId> MatrixDag::reachable(ArrayRef<NodeId> Roots,
                                         const DenseSet<NodeId> &Given) const {
  std::vector<NodeId> Found;
  DenseSet<NodeId> Seen;
  auto Visit = [&](NodeId Id) {
    if (!Given.contains(Id) && Seen.insert(Id).second)
      Found.push_back(Id);
  };
  for_each(Roots, Visit);
  for (size_t Next = 0; Next < Found.size(); ++Next)
    for_each(Nodes[Found[Next]].operands(), Visit);
  sort(Found);
  return Found;
}
