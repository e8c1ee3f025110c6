//===- Formula.h - Graphs in matrix notation --------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_FORMULA_H
#define CHAINFOLD_MATMUL_WRITE_FORMULA_H

#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/ADT/DenseMap.h"

namespace chainfold {

/// Writes a graph as "(A'*B)*A", with a letter for each operand, in the order
/// of the source. A prime marks a matrix that is read against the layout of the
/// result, or of the first matrix if the result is a vector. Numbers are left
/// out, but for a factor of -1.
class FormulaWriter {
public:
  explicit FormulaWriter(const Graph &Written) : Text(write(Written)) {}
  /// Another way to the same results, with the same letters.
  std::string write(const Graph &G);

private:
  struct Frame;
  std::string write(const Statement &Result, const Graph &G);
  std::string write(const Expr &Value, Frame In);
  std::string writeLoad(const Access &Place, Frame In);
  std::string writeInfix(Expr Left, llvm::StringRef Sign, Expr Right, Frame In);

  llvm::SmallVector<std::pair<AtomId, Polynomial>> Operands;
  /// For the buffer of each result, whether its first factor has the columns.
  llvm::SmallDenseMap<AtomId, bool> ByColumns;
  /// Of the first product of the current result: whether its factors had to
  /// change places.
  std::optional<bool> WasSwapped;
  std::optional<bool> IsRowMajor;

public:
  const std::string Text;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_FORMULA_H
