//===- Picture.cpp - Statements for Graphviz ------------------------------===//

#include "chainfold/Matmul/Model/Picture.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace chainfold;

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

void chainfold::draw(raw_ostream &OS, StringRef Title,
                     ArrayRef<Statement> Statements, SymbolNamer NameOf) {
  OS << "  subgraph " << quoteForDot("cluster " + Title)
     << " {\n    label=" << quoteForDot(Title) << ";\n";
  unsigned Nodes = 0;
  auto AddNode = [&](StringRef Label, StringRef Shape) {
    std::string Node = quoteForDot(Title + " " + Twine(Nodes++));
    OS << "    " << Node << " [label=" << quoteForDot(Label)
       << ", shape=" << Shape << "];\n";
    return Node;
  };
  DenseMap<AtomId, std::string> Writers;
  for (const Statement &S : Statements) {
    std::string Node =
        AddNode(print(normalize(S), NameOf, /*ShowRanges=*/true), "box");
    SmallSetVector<AtomId, 4> Inputs;
    for (const Region &Read : readBy(S))
      Inputs.insert(Read.Place.Buffer);
    for (AtomId Buffer : Inputs) {
      if (!Writers.contains(Buffer))
        Writers[Buffer] = AddNode(NameOf(Buffer), "ellipse");
      OS << "    " << Writers[Buffer] << " -> " << Node << ";\n";
    }
    Writers[S.Output.Buffer] = Node;
  }
  OS << "  }\n";
}
