//===- BlockSites.h - Blocks as sites for the planner -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_BLOCKSITES_H
#define CHAINFOLD_MATMUL_VALUES_BLOCKSITES_H

#include "chainfold/Algebra/SiteTree.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// The reachable blocks of a function as a site tree, weighted by how often
/// each runs per call.
class BlockSites {
public:
  /// A loop whose trip count is unknown, and not profiled, is taken to run
  /// \p UnknownTrips times.
  BlockSites(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
             double UnknownTrips);

  const SiteTree &tree() const { return Tree; }
  bool guessedTrips() const { return GuessedTrips; }
  llvm::BasicBlock *block(SiteId Site) const { return Blocks[Site]; }
  SiteId siteOf(const llvm::Instruction &I) const {
    return SiteOf.lookup(I.getParent());
  }
  /// The first site whose block can use \p V before its terminator.
  SiteId definitionSite(const llvm::Value *V) const;

  /// Where the result of \p I is needed: at \p I, or before \p Uses if those
  /// are rarer.
  llvm::Instruction *neededAt(llvm::Instruction &I,
                              llvm::ArrayRef<const llvm::Use *> Uses) const;

private:
  const llvm::DominatorTree &DT;
  SiteTree Tree;
  std::vector<llvm::BasicBlock *> Blocks;
  llvm::DenseMap<const llvm::BasicBlock *, SiteId> SiteOf;
  bool GuessedTrips = false;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_BLOCKSITES_H
