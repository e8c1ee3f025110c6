//===- TileValues.h - Expressions on a tile ---------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_TILEVALUES_H
#define CHAINFOLD_MATMUL_KERNELS_TILEVALUES_H

#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/Storage.h"
#include <deque>

namespace chainfold {

/// Evaluates expressions in the lanes of a tile's vectors. What does not depend
/// on an axis is computed once for all its positions, so each use must dominate
/// the later ones.
class TileValues {
public:
  explicit TileValues(const Tile &At) : At(At), Builder(At.Context.Builder) {}

  /// Returns a vector for each of \p Shape, whose own vectors are the values of
  /// Op::Partial.
  Carried evaluate(const Expr &Node, llvm::ArrayRef<Piece> Shape);
  /// Has \p Vector stand for \p Node in \p Cells from now on.
  void assume(const Expr &Node, const CellList &Cells, llvm::Value *Vector);

private:
  using Results = std::map<CellList, llvm::Value *>;

  size_t findResults(const Expr &Node);
  CellList project(const IndexSet &Indices, CellList Cells) const;
  Carried compute(const Expr &Node, llvm::ArrayRef<Piece> Shape);
  Carried load(const Access &Place, llvm::ArrayRef<Piece> Shape);
  Carried choose(const Expr &Node, llvm::ArrayRef<Piece> Shape);
  llvm::Value *computeLanes(const Expr &Node, const Piece &Part);
  Carried fuse(const Expr &Node, llvm::ArrayRef<Piece> Shape);

  const Tile &At;
  llvm::IRBuilderBase &Builder;
  std::deque<std::pair<Expr, Results>> Known;
  std::vector<Storage> Memories;
};

/// Returns the values of the Sum \p Node, given as for evaluate().
Carried writeSum(const Tile &At, TileValues &Around, const Expr &Node,
                 llvm::ArrayRef<Piece> Shape);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_TILEVALUES_H
