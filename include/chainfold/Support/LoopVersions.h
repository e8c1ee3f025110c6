//===- LoopVersions.h - Copies of a loop, behind tests ----------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_LOOPVERSIONS_H
#define CHAINFOLD_SUPPORT_LOOPVERSIONS_H

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

namespace chainfold {

/// Opens the edge from a loop's preheader, so that tests and copies can be put
/// before the loop, which becomes the fallback. Updates no analysis.
class LoopVersions {
public:
  /// \p L must be in simplified and LCSSA form.
  explicit LoopVersions(llvm::Loop &L);
  LoopVersions(const LoopVersions &) = delete;
  LoopVersions &operator=(const LoopVersions &) = delete;

  llvm::Loop &L;
  /// The loop's preheader from now on.
  llvm::BasicBlock *Fallback;
  /// At first at the end of the old preheader, which has no terminator.
  llvm::IRBuilder<> Builder;

  llvm::BasicBlock *addBlock(const llvm::Twine &Name);
  /// Goes on in a new block if \p Condition holds, and else in \p Otherwise.
  void require(llvm::Value *Condition, llvm::BasicBlock *Otherwise,
               const llvm::Twine &Name);
};

/// A copy of a loop that is entered from the builder's block and leaves through
/// the loop's exits.
class LoopCopy {
public:
  LoopCopy(LoopVersions &Versions, const llvm::Twine &Suffix);

  /// What \p V is in the copy.
  template <typename T> T *of(T *V) const {
    llvm::Value *Copy = Copies.lookup(V);
    return Copy ? llvm::cast<T>(Copy) : V;
  }

  llvm::BasicBlock *Preheader, *Header, *Latch;

private:
  llvm::ValueToValueMapTy Copies;
};

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_LOOPVERSIONS_H
