//===- IndexRoots.h - Where index arithmetic may cancel ---------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXROOTS_H
#define CHAINFOLD_INDEX_INDEXROOTS_H

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Instructions.h"

namespace chainfold {

/// How many addresses, from \p Last up, it takes to join those that step by one
/// variable, as in m[i][i]. Zero if none do.
unsigned countLinksOnOneVariable(const llvm::GetElementPtrInst &Last);

/// Picks the instructions that are worth reading into the index form, from the
/// shape of the code alone: a division of something put together, and a place
/// where two parts of one value meet again.
class IndexRoots {
public:
  /// With \p IsThorough, also picks what LLVM's own passes would have
  /// simplified. With \p JoinsAddresses, also those of a diagonal.
  IndexRoots(bool IsThorough, bool JoinsAddresses)
      : IsThorough(IsThorough), JoinsAddresses(JoinsAddresses) {}

  /// Finds the roots that depend on what \p Block divides.
  void scan(llvm::BasicBlock &Block);
  bool empty() const { return Roots.empty(); }
  bool contains(const llvm::Instruction *I) const { return Roots.contains(I); }

private:
  void follow(llvm::Instruction &Seed);

  bool IsThorough, JoinsAddresses;
  llvm::SmallPtrSet<const llvm::Instruction *, 16> Reached, Roots;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXROOTS_H
