//===- Rewrites.h - The steps of chainfold-commute --------------*- C++ -*-===//

#ifndef CHAINFOLD_COMMUTE_REWRITES_H
#define CHAINFOLD_COMMUTE_REWRITES_H

#include "chainfold/Commute/Timing.h"
#include "chainfold/Commute/TreeWriter.h"
#include "chainfold/Commute/ValueOrder.h"
#include "chainfold/Support/Environment.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Twine.h"
#include "llvm/IR/PassManager.h"

namespace llvm {
class DominatorTree;
} // namespace llvm

namespace chainfold::commute {

/// The most terms that a tree has when seen through parts with other users.
constexpr size_t MaxExpandedTerms = 16;

/// Asks the debug counter about the next rewrite.
bool mayRewrite();

/// The trees whose form the code generator depends on: the arithmetic of
/// addresses, and conditions that it may split into branches. Regrouping them
/// could lose an addressing mode or a flag that loop optimisations need.
class PinnedTrees {
public:
  explicit PinnedTrees(llvm::ArrayRef<llvm::BasicBlock *> Blocks);
  bool contains(const llvm::Instruction &Root) const {
    return Pinned.contains(&Root);
  }

private:
  llvm::DenseSet<const llvm::Instruction *> Pinned;
};

/// One run of the pass on one function. Analyses are fetched on first use.
class CommuteContext {
public:
  CommuteContext(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
                 PipelineSlot Slot, Remarks &Said);

  const llvm::DominatorTree &getDominators();
  const llvm::LoopInfo &getLoops();
  /// None in the canonical form. It holds until beginStep() follows a rewrite.
  const PinnedTrees &getPinned();
  void beginStep();

  /// Whether the debug counter allows the next rewrite, which must then be
  /// made.
  bool beginRewrite();
  /// The same, with a remark.
  bool beginRewrite(const llvm::Instruction &At, llvm::StringRef Name,
                    const llvm::Twine &Message,
                    Remarks::Kind Kind = Remarks::Detail);
  /// Says why something is left as it is.
  void decline(const llvm::Instruction &At, llvm::StringRef Name,
               const llvm::Twine &Message,
               Remarks::Kind Kind = Remarks::Detail) {
    Said.emit(Kind, Name, At, Message, AM);
  }
  bool hasChanged() const { return HasChanged; }

  llvm::Function &F;
  llvm::FunctionAnalysisManager &AM;
  /// Every tree gets its one form. Otherwise it is regrouped only for a gain.
  const bool IsCanonical;
  /// The vectorisers and the unroller are still to come.
  const bool IsEarly;
  const Environment Surroundings;
  /// The reachable blocks, each after those that dominate it.
  llvm::SmallVector<llvm::BasicBlock *> Blocks;

private:
  const llvm::DominatorTree *Dominators = nullptr;
  const llvm::LoopInfo *Loops = nullptr;
  std::optional<PinnedTrees> Pinned;
  Remarks &Said;
  bool HasChanged = false, IsPinnedStale = false;
};

/// Puts the operands of \p I in order if they commute, and adds it to \p Order.
void sortOperands(llvm::Instruction &I, ValueOrder &Order,
                  CommuteContext &Context);

/// Simplifies and shapes each tree, computes equal values once, sorts operands
/// and fills \p Order. Returns the trees that may be regrouped, or nothing if
/// terms changed and so another sweep is due.
std::optional<Forest> sweepTrees(CommuteContext &Context, ValueOrder &Order);

/// Plans for the terms of \p T the shape with the shortest path.
void planTree(Tree &T, const CommuteContext &Context, const ValueOrder &Order,
              Timing &Times, TreeWriter &Writer);

/// The same if that is a gain over the present shape. Returns the cycles
/// that it saves.
unsigned planFasterTree(Tree &T, CommuteContext &Context,
                        const ValueOrder &Order, Timing &Times,
                        TreeWriter &Writer);

/// Joins the loop-invariant terms of each tree before its loop. Returns whether
/// anything changed, which leaves \p Trees out of date.
bool hoistInvariants(llvm::MutableArrayRef<Tree> Trees,
                     CommuteContext &Context);

/// Computes the parts that trees have in common once. Returns as above.
bool shareParts(llvm::MutableArrayRef<Tree> Trees, const ValueOrder &Order,
                CommuteContext &Context);

/// The roots of the trees of integers that \p IsWanted, each after those that
/// it uses. Begins a step.
llvm::SmallVector<llvm::Instruction *>
findIntegerRoots(CommuteContext &Context,
                 llvm::function_ref<bool(const llvm::Instruction &)> IsWanted);

/// Joins the constant of a tree to a term where that takes no operation.
/// Returns whether anything changed.
bool placeConstants(CommuteContext &Context);

/// Adds up the multiples of each value in a sum. Returns as above.
bool collectLikeTerms(CommuteContext &Context);

/// Puts the independent instructions of each block in a canonical order.
void scheduleBlocks(CommuteContext &Context);

} // namespace chainfold::commute

#endif // CHAINFOLD_COMMUTE_REWRITES_H
