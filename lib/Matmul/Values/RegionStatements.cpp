//===- RegionStatements.cpp - Matrix values as statements -----------------===//

#include "chainfold/Matmul/Values/RegionStatements.h"

using namespace llvm;
using namespace chainfold;

RegionStatements chainfold::describeNodes(const MatrixRegion &Region,
                                          ArrayRef<NodeId> Nodes) {
  const ProductGraph &Graph = Region.Graph;
  ElementType Type{Region.elementType()->isFloatingPointTy(),
                   Region.elementType()->getScalarSizeInBits()};
  RegionStatements Read;
  auto SymbolOf = [&](NodeId Id, bool IsScalar) -> AtomId {
    std::pair Key(Id, IsScalar);
    if (!is_contained(Read.Symbols, Key))
      Read.Symbols.push_back(Key);
    return FirstSymbol + (find(Read.Symbols, Key) - Read.Symbols.begin());
  };
  auto At = [&](NodeId Id, AtomId Row, AtomId Column) {
    if (Graph[Id].Kind == NodeKind::Transpose) {
      Id = Graph[Id].Left;
      std::swap(Row, Column);
    }
    auto Index = [](AtomId Atom, Extent Size) {
      return Size.isOne() ? Polynomial() : Polynomial::atom(Atom);
    };
    ProductNode Node = Graph[Id];
    Polynomial Lane = Index(Row, Node.Rows) * Polynomial(Node.Columns.size()) +
                      Index(Column, Node.Columns);
    return Access{SymbolOf(Id, false), Lane * Polynomial(Type.bytes()), Type};
  };
  auto Over = [](RangeList &Ranges, AtomId Index, Extent Size) {
    if (!Size.isOne())
      Ranges.push_back({Index, 0, Size.size()});
  };

  enum : AtomId { Row, Column, Inner };
  for (NodeId Id : Nodes) {
    ProductNode Node = Graph[Id];
    auto Lane = [&](NodeId Operand) {
      return Expr::load(At(Operand, Row, Column));
    };
    Statement S;
    switch (Node.Kind) {
    case NodeKind::Leaf:
    case NodeKind::Transpose:
      continue;
    case NodeKind::Product: {
      RangeList Summed;
      Over(Summed, Inner, Graph[Node.Left].Columns);
      Expr Left = Expr::load(At(Node.Left, Row, Inner));
      S.Value = Left * Expr::load(At(Node.Right, Inner, Column));
      if (!Summed.empty())
        S.Value = Expr::sumOf(Summed, Expr::whole(0, Type), S.Value);
      break;
    }
    case NodeKind::Scale:
      S.Value = Expr::symbol(SymbolOf(Id, true), Type);
      S.Value = S.Value * Lane(Node.Left);
      break;
    case NodeKind::Negate:
      S.Value = Expr::apply(Op::Negate, {Lane(Node.Left)});
      break;
    case NodeKind::Sum:
    case NodeKind::Difference:
      S.Value = Expr::apply(Node.Kind == NodeKind::Sum ? Op::Add : Op::Subtract,
                            {Lane(Node.Left), Lane(Node.Right)});
      break;
    }
    Over(S.Ranges, Row, Node.Rows);
    Over(S.Ranges, Column, Node.Columns);
    S.Output = At(Id, Row, Column);
    Read.Does.Statements.push_back(std::move(S));
  }
  return Read;
}
