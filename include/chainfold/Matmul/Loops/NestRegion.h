//===- NestRegion.h - The code of one loop nest -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_NESTREGION_H
#define CHAINFOLD_MATMUL_LOOPS_NESTREGION_H

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

namespace chainfold {

/// Why code is not read as a product, as the end of a sentence. Null if it is.
using NestRefusal = const char *;

/// A product has three loops.
constexpr unsigned MaxNestDepth = 3;

/// Whether \p I fills a variable that nothing reads. flang copies the
/// descriptor of an allocatable array for each element.
bool isUnreadCopy(const llvm::Instruction &I);

/// What a phi in a loop's header starts as, or null if that varies.
llvm::Value *initialValue(const llvm::PHINode &Phi, const llvm::Loop &L);

/// Code with one entry that ends with a loop nest, and what stays the same
/// throughout it. Besides its exit it may have side exits, such as those of
/// failed bounds checks, and other nests that it may choose instead.
class NestRegion {
public:
  /// \p Start dominates \p Nest. A loop starts at its header's first phi.
  NestRegion(llvm::Instruction &Start, const llvm::Loop &Nest,
             llvm::DominatorTree &DT, llvm::LoopInfo &LI, llvm::AAResults &AA);

  /// Nothing else may be asked of a region that is refused.
  NestRefusal refusal() const { return Refusal; }

  llvm::Instruction &start() const { return Start; }
  const llvm::Loop &nest() const { return Nest; }
  llvm::BasicBlock *exit() const { return Exit; }
  /// In reverse post-order. The first may begin before start().
  llvm::ArrayRef<llvm::BasicBlock *> blocks() const {
    return Blocks.getArrayRef();
  }
  llvm::iterator_range<llvm::BasicBlock::iterator>
  instructionsOf(llvm::BasicBlock &Block) const;
  bool contains(const llvm::Value *V) const;
  /// Whether going from the region to \p Block is a side exit.
  bool isSideExit(llvm::BasicBlock *Block) const {
    return Block != Exit && !Blocks.contains(Block);
  }

  /// The innermost of the region's loops around \p Block, or null.
  const llvm::Loop *loopFor(const llvm::BasicBlock *Block) const;
  /// The region's loops around \p Block, innermost first.
  llvm::SmallVector<const llvm::Loop *, MaxNestDepth>
  loopsAround(const llvm::BasicBlock *Block) const;
  /// The loop in whose header \p V is a phi, or null.
  const llvm::Loop *carrierOf(const llvm::Value *V) const;
  /// The loop that the edge leaves, or null.
  const llvm::Loop *loopLeftBy(const llvm::BasicBlock *From,
                               const llvm::BasicBlock *To) const;
  /// The predecessors of \p Block other than by a back edge.
  llvm::SmallVector<llvm::BasicBlock *, 2>
  forwardPredecessors(llvm::BasicBlock *Block) const;

  /// Whether \p V has one value throughout, which can be had before start().
  bool isInvariant(const llvm::Value *V) const {
    return !contains(V) || Invariants.contains(V);
  }
  /// The first invariant that is computed as \p V is, from the same things.
  const llvm::Value *firstLike(const llvm::Value *V) const {
    const llvm::Value *First = Invariants.lookup(V);
    return First ? First : V;
  }
  /// Whether an invariant may be computed only if its block is going to run.
  bool needsGuard(const llvm::Instruction &I) const {
    return Guarded.contains(&I);
  }
  /// The loads that are invariant only if a test shows that no store hits them.
  llvm::ArrayRef<llvm::LoadInst *> overwritableLoads() const {
    return Overwritable;
  }
  /// Whether an invariant rests on such a test, so that the nest must still
  /// compute it for itself.
  bool isTentative(const llvm::Value *V) const { return Tentative.contains(V); }

private:
  NestRefusal findBlocks(llvm::DominatorTree &DT);
  NestRefusal findWrites(llvm::SmallVectorImpl<llvm::Instruction *> &Writes);
  void findInvariants(llvm::ArrayRef<llvm::Instruction *> Writes,
                      llvm::AAResults &AA);
  void addInvariant(const llvm::Instruction &I);
  bool isSpeculatable(const llvm::Instruction &I) const;
  bool isKnownOnEntry(const llvm::Value *V,
                      llvm::ArrayRef<const llvm::Loop *> Loops,
                      unsigned Depth = 0) const;
  bool isPredictable(llvm::BasicBlock *From, llvm::BasicBlock *To) const;
  void findTentative();
  bool leaksValues(llvm::DominatorTree &DT) const;

  llvm::Instruction &Start;
  const llvm::Loop &Nest;
  llvm::LoopInfo &LI;
  llvm::BasicBlock *Exit = nullptr;
  llvm::SmallSetVector<llvm::BasicBlock *, 16> Blocks;
  llvm::MapVector<const llvm::Value *, const llvm::Instruction *> Invariants;
  llvm::SmallPtrSet<const llvm::Value *, 16> Guarded, Tentative;
  /// Whether these blocks will run can be told before start().
  llvm::SmallPtrSet<const llvm::BasicBlock *, 16> Predictable;
  llvm::SmallVector<llvm::LoadInst *, 4> Overwritable;
  NestRefusal Refusal = nullptr;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_NESTREGION_H
