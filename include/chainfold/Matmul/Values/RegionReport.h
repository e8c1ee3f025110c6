//===- RegionReport.h - Tell users about a plan -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_REGIONREPORT_H
#define CHAINFOLD_MATMUL_VALUES_REGIONREPORT_H

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/DagPlanner.h"
#include "chainfold/Matmul/Values/DagStatements.h"
#include "chainfold/Support/MatmulOptions.h"

namespace chainfold {

/// Describes one region and its plan. It must be used before the rewrite.
class RegionReport {
public:
  RegionReport(const MatrixRegion &Region, const DagPlan &Plan,
               const MatmulOptions &Options);

  void print(llvm::raw_ostream &OS);
  /// Also draws the region, if -chainfold-dot-dir asks for that.
  void remarkRewrite(llvm::OptimizationRemarkEmitter &ORE);
  void remarkMissingPermission(llvm::OptimizationRemarkEmitter &ORE);
  void remarkLimits(llvm::OptimizationRemarkEmitter &ORE);

private:
  std::string nameOf(const MatrixNode &Input);
  std::string nameOf(AtomId Atom, const DagStatements &Read);
  std::string formulas(llvm::ArrayRef<NodeId> Roots);
  void printStatements(llvm::raw_ostream &OS);
  void addOrders(llvm::DiagnosticInfoOptimizationBase &Remark);

  const MatrixRegion &Region;
  const DagPlan &Plan;
  const MatmulOptions &Options;
  /// The results that the plan changes, or all of them if it changes none.
  llvm::SmallVector<NodeId> Before, After;
  const llvm::Instruction *Where;
  llvm::DenseMap<unsigned, unsigned> LeafRanks, ScalarRanks, TemporaryRanks;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_REGIONREPORT_H
