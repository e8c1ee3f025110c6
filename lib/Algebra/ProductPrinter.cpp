//===- ProductPrinter.cpp - Show a product graph --------------------------===//

#include "chainfold/Algebra/ProductPrinter.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxFormulaOperations = 60;

static std::string formatShape(const ProductNode &Node) {
  if (!Node.Rows.isConstant() || !Node.Columns.isConstant())
    return "";
  return formatv("[{0}x{1}]", Node.Rows.size(), Node.Columns.size());
}

static StringRef infixSign(NodeKind Kind) {
  return Kind == NodeKind::Sum ? "+" : Kind == NodeKind::Difference ? "-" : "*";
}

static std::string format(const ProductGraph &Graph, NodeId Id, InputNamer Name,
                          unsigned &Budget) {
  ProductNode Node = Graph[Id];
  if (Node.Kind == NodeKind::Leaf)
    return Name(Node) + formatShape(Node);
  if (Budget == 0)
    return "...";
  --Budget;
  auto Operand = [&](NodeId Inner) {
    std::string Text = format(Graph, Inner, Name, Budget);
    bool IsTight =
        is_contained({NodeKind::Leaf, NodeKind::Transpose}, Graph[Inner].Kind);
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

std::string chainfold::formatFormula(const ProductGraph &Graph, NodeId Root,
                                     InputNamer Name) {
  unsigned Budget = MaxFormulaOperations;
  return format(Graph, Root, Name, Budget);
}

static std::string formatOperation(const ProductNode &Node, InputNamer Name) {
  switch (Node.Kind) {
  case NodeKind::Leaf:
    return Name(Node);
  case NodeKind::Transpose:
    return "transpose";
  case NodeKind::Negate:
    return "negate";
  case NodeKind::Scale:
    return "times " + Name(Node);
  default:
    return infixSign(Node.Kind).str();
  }
}

std::string chainfold::quoteForDot(const Twine &Text) {
  // Graphviz reads backslash escapes and HTML entities inside quotes.
  std::string Quoted;
  raw_string_ostream OS(Quoted);
  for (char C : Text.str())
    if (C == '\\')
      OS << "\\\\";
    else
      printHTMLEscaped(StringRef(&C, 1), OS);
  return '"' + Quoted + '"';
}

void chainfold::writeDotCluster(raw_ostream &OS, const ProductGraph &Graph,
                                ArrayRef<NodeId> Roots, StringRef Title,
                                InputNamer Name) {
  auto NameOf = [&](NodeId Id) { return quoteForDot(Title + " " + Twine(Id)); };
  OS << "  subgraph " << quoteForDot("cluster " + Title)
     << " {\n    label=" << quoteForDot(Title) << ";\n    ordering=out;\n";
  for (NodeId Id : Graph.reachable(Roots)) {
    ProductNode Node = Graph[Id];
    OS << "    " << NameOf(Id) << " [label="
       << quoteForDot(formatOperation(Node, Name) + " " + formatShape(Node))
       << (Node.Kind == NodeKind::Leaf ? ", shape=box];\n" : "];\n");
    for (NodeId Operand : Node.operands())
      OS << "    " << NameOf(Id) << " -> " << NameOf(Operand)
         << " [dir=back];\n";
  }
  OS << "  }\n";
}
