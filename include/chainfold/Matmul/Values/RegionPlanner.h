//===- RegionPlanner.h - Plan llvm.matrix.* regions -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_REGIONPLANNER_H
#define CHAINFOLD_MATMUL_VALUES_REGIONPLANNER_H

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/BlockSites.h"
#include "chainfold/Matmul/Values/DagPlanner.h"
#include "chainfold/Support/MatmulOptions.h"

namespace chainfold {

/// Poses the regions of one function to the planner.
class RegionPlanner {
public:
  RegionPlanner(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                const MatmulOptions &Options);

  /// Adds the plan's nodes and scalars to \p Region.
  DagPlan plan(MatrixRegion &Region);
  const BlockSites &sites() const { return Short; }

private:
  SitedDag pose(MatrixRegion &Region) const;

  llvm::Function &F;
  llvm::FunctionAnalysisManager &AM;
  const MatmulOptions &Options;
  /// The same sites, if loops of unknown length are short and if they are long.
  BlockSites Short;
  std::optional<BlockSites> Long;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_REGIONPLANNER_H
