//===- RegionStatements.h - Matrix values as statements ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_REGIONSTATEMENTS_H
#define CHAINFOLD_MATMUL_VALUES_REGIONSTATEMENTS_H

#include "chainfold/Matmul/Model/Statement.h"
#include "chainfold/Matmul/Read/Intrinsics.h"

namespace chainfold {

/// Each matrix is a dense buffer of rows, as one writes it on paper.
struct RegionStatements {
  /// One for each operation. A transpose is only another way to read.
  Program Does;
  /// For each symbol from FirstSymbol on, the node whose matrix it is, or the
  /// Scale node whose scalar it is.
  std::vector<std::pair<NodeId, bool>> Symbols;
};

/// The statements that compute \p Nodes, which come after their operands.
RegionStatements describeNodes(const MatrixRegion &Region,
                               llvm::ArrayRef<NodeId> Nodes);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_REGIONSTATEMENTS_H
