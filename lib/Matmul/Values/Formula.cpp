//===- Formula.cpp - Matrix operations as a formula -----------------------===//

#include "chainfold/Matmul/Values/Formula.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxFormulaOperations = 60;

static std::string formatShape(const MatrixNode &Node) {

  return formatv("[{0}x{1}]", Node.Rows, Node.Columns);
}

static StringRef infixSign(NodeKind Kind) {
  return Kind == NodeKind::Sum ? "+" : Kind == NodeKind::Difference ? "-" : "*";
}

static std::string format(const MatrixDag &Dag, NodeId Id, InputNamer Name,
                          unsigned &Budget) {
  MatrixNode Node = Dag[Id];
  if (Node.Kind == NodeKind::Leaf)
    return Name(Node) + formatShape(Node);
  if (Budget == 0)
    return "...";
  --Budget;
  auto Operand = [&](NodeId Inner) {
    std::string Text = format(Dag, Inner, Name, Budget);
    bool IsTight =
        is_contained({NodeKind::Leaf, NodeKind::Transpose}, Dag[Inner].Kind);
    return IsTight ? Text : "(" + Text + ")";
  };
  std::string Left = Operand(Node.Left);
  switch (Node.Kind) {
  case NodeKind::Transpose:
    return Left + "^T";
  case NodeKind::Negate:
    return "-" + Left;
  case NodeKind::Scale:
    return Name(Node) + " * " + Left;
  default:
    return (Left + " " + infixSign(Node.Kind) + " " + Operand(Node.Right))
        .str();
  }
}

std::string chainfold::formatFormula(const MatrixDag &Dag, NodeId Root,
                                     InputNamer Name) {
  unsigned Budget = MaxFormulaOperations;
  return format(Dag, Root, Name, Budget);
}
