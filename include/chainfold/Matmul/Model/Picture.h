//===- Picture.h - Statements for Graphviz ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MODEL_PICTURE_H
#define CHAINFOLD_MATMUL_MODEL_PICTURE_H

#include "chainfold/Matmul/Model/Printer.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

namespace chainfold {

/// Writes a cluster of a Graphviz graph: a node for each statement, in index
/// notation, with an edge from whatever it reads.
void draw(llvm::raw_ostream &OS, llvm::StringRef Title,
          llvm::ArrayRef<Statement> Statements, SymbolNamer NameOf);

/// A Graphviz string that shows \p Text as it is.
std::string quoteForDot(const llvm::Twine &Text);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MODEL_PICTURE_H
