//===- Sweep.cpp - One pass over the values of a function -----------------===//
//
// Operands are visited before their users, so each value is put in its form
// knowing that everything it is computed from already is.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/Rewrites.h"
#include "llvm/ADT/TinyPtrVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// The most terms that a tree has when seen through parts with other users.
static constexpr size_t MaxExpandedTerms = 16;
/// How many equal values in other branches are passed over to find one that
/// dominates.
static constexpr size_t MaxRivals = 8;

static bool isOutOfOrder(const Instruction &I, const ValueOrder &Order) {
  if (int Sign = Order.compare(I.getOperand(0), I.getOperand(1)))
    return Sign > 0;
  const auto *Compare = dyn_cast<CmpInst>(&I);
  return Compare && Compare->getSwappedPredicate() < Compare->getPredicate();
}

static void swapOperands(Instruction &I) {
  if (auto *Compare = dyn_cast<CmpInst>(&I))
    return Compare->swapOperands();
  I.getOperandUse(0).swap(I.getOperandUse(1));
  auto *Call = dyn_cast<CallInst>(&I);
  if (!Call || Call->getAttributes().isEmpty())
    return;
  AttributeList Old = Call->getAttributes();
  SmallVector<AttributeSet, 3> OfArguments;
  for (unsigned N = 0; N < Call->arg_size(); ++N)
    OfArguments.push_back(Old.getParamAttrs(N < 2 ? 1 - N : N));
  Call->setAttributes(AttributeList::get(I.getContext(), Old.getFnAttrs(),
                                         Old.getRetAttrs(), OfArguments));
}

void commute::sortOperands(Instruction &I, ValueOrder &Order,
                             CommuteContext &Context) {
  if (canSwapOperands(I) && isOutOfOrder(I, Order) && Context.beginRewrite())
    swapOperands(I);
  Order.insert(I);
}

static SmallVector<Term, 2> getSortedTerms(const Tree &T) {
  SmallVector<Term, 2> Terms;
  copy_if(T.Terms, std::back_inserter(Terms), [](Term Each) { return Each.V; });
  sort(Terms);
  return Terms;
}

namespace {

/// A tree seen through those of its terms that are trees of the same kind.
struct Expansion {
  SmallVector<Term, 2> Terms; ///< Sorted by address.
  SmallVector<Instruction *, 1> PartNodes;
  /// An equal tree with other parts was merged into this one.
  bool IsAmbiguous = false;
};

class Sweep {
public:
  Sweep(CommuteContext &Context, ValueOrder &Order)
      : Context(Context), Order(Order), Pinned(Context),
        Times(Context.getLoops()) {}

  std::optional<std::vector<Tree>> run();

private:
  void visitOther(Instruction &I);
  void visitTree(Tree T);
  Expansion expand(const Tree &T) const;
  Expansion rewrite(Tree &T);
  void write(Tree &T, const TreeFlags &Flags, StringRef Name,
             const Twine &Message);
  bool mergeIntoEqual(Instruction &I, hash_code Hash,
                      function_ref<bool(Instruction &)> IsEqual,
                      function_ref<void(Instruction &)> Weaken);
  void weakenToMatch(unsigned Kept, const Tree &T, const Expansion &Whole);
  void rebuildAmbiguous();

  CommuteContext &Context;
  ValueOrder &Order;
  PinnedTrees Pinned;
  Timing Times;
  TreeWriter Writer;
  std::vector<Tree> Trees;
  std::vector<Expansion> Expansions;
  DenseMap<const Value *, unsigned> TreeAt;
  DenseMap<hash_code, TinyPtrVector<Instruction *>> Available;
  bool HasRegrouped = false;
};

} // namespace

/// Leaves \p Kept only the promises that \p Copy also makes.
static void intersectPromises(Instruction &Kept, const Instruction &Copy) {
  Kept.andIRFlags(&Copy);
  combineMetadataForCSE(&Kept, &Copy, /*DoesKMove=*/false);
}

/// Replaces \p I with an equal value that dominates it, once that is weakened
/// to be poison no more often, or else makes \p I available to later values.
bool Sweep::mergeIntoEqual(Instruction &I, hash_code Hash,
                           function_ref<bool(Instruction &)> IsEqual,
                           function_ref<void(Instruction &)> Weaken) {
  TinyPtrVector<Instruction *> &Rivals = Available[Hash];
  for (Instruction *Rival : ArrayRef<Instruction *>(Rivals).take_back(MaxRivals))
    if (IsEqual(*Rival) &&
        Context.getDominators().dominates(Rival->getParent(), I.getParent()) &&
        Context.beginRewrite(I, "Merged", "reused an equal value")) {
      Weaken(*Rival);
      Writer.replace(I, *Rival);
      return HasRegrouped = true;
    }
  Rivals.push_back(&I);
  return false;
}

void Sweep::visitOther(Instruction &I) {
  sortOperands(I, Order, Context);
  if (!Context.IsCanonical || !isPure(I))
    return;
  const auto *Compare = dyn_cast<CmpInst>(&I);
  const auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I);
  mergeIntoEqual(
      I,
      hash_combine(I.getOpcode(), I.getType(),
                   Compare ? Compare->getPredicate() : 0,
                   Shuffle ? Shuffle->getShuffleMaskForBitcode() : nullptr,
                   hash_combine_range(I.value_op_begin(), I.value_op_end())),
      [&](Instruction &Rival) { return Rival.isIdenticalToWhenDefined(&I); },
      [&](Instruction &Rival) { intersectPromises(Rival, I); });
}

Expansion Sweep::expand(const Tree &T) const {
  Expansion Whole;
  for (Term Each : T.Terms) {
    if (!Each.V)
      continue;
    auto Part = TreeOperation::of(Each.V) == T.Op ? TreeAt.find(Each.V)
                                                  : TreeAt.end();
    const Expansion *Inner =
        Part == TreeAt.end() ? nullptr : &Expansions[Part->second];
    if (Whole.Terms.size() + (Inner ? Inner->Terms.size() : 1) >
        MaxExpandedTerms)
      return {getSortedTerms(T), {}};
    if (!Inner) {
      Whole.Terms.push_back(Each);
      continue;
    }
    for (Term Inside : Inner->Terms)
      Whole.Terms.push_back({Inside.V, Inside.IsNegated != Each.IsNegated});
    append_range(Whole.PartNodes, Inner->PartNodes);
    append_range(Whole.PartNodes, Trees[Part->second].Nodes);
  }
  sort(Whole.Terms);
  return Whole;
}

void Sweep::write(Tree &T, const TreeFlags &Flags, StringRef Name,
                  const Twine &Message) {
  Instruction &OldRoot = *T.getRoot();
  bool WasTree = T.Nodes.size() > 1;
  if (!isAsPlanned(T) && Context.beginRewrite(OldRoot, Name, Message)) {
    Writer.write(T, Flags);
    for (Instruction *Node : T.Nodes)
      Times.inheritRecurrence(*Node, OldRoot);
    HasRegrouped = true;
  }
  // Flags that hold in just one bracketing would tell spellings apart.
  if (Context.IsCanonical && WasTree)
    for (Instruction *Node : T.Nodes)
      if (Flags.restrict(*Node))
        Context.noteChange();
}

/// Gives \p T its terms and shape, and returns its expansion.
Expansion Sweep::rewrite(Tree &T) {
  const size_t WrittenTerms = T.Terms.size();
  TreeFlags Flags(T.Nodes);
  simplifyTerms(T, Order);
  Expansion Whole = expand(T);

  bool NeedsShape = Context.IsCanonical;
  if (!Whole.PartNodes.empty()) {
    // With t = a + b, t - a is b even though t has other users.
    Tree Flat{T.Op, Whole.Terms, {}, {T.getRoot()}};
    simplifyTerms(Flat, Order);
    if (size_t Count = Flat.countTerms(); Count < Whole.Terms.size()) {
      if (Count < T.countTerms() + Context.IsCanonical) {
        Flags.add(Whole.PartNodes);
        T.Terms = Flat.Terms;
        NeedsShape = true;
      }
      // A term that cancels can still be poison, so it stays in the identity.
      Whole = {getSortedTerms(T), {}};
    }
  }

  if (NeedsShape)
    planTree(T, Context, Order, Times, Writer);
  if (size_t Count = T.countTerms(); Count < WrittenTerms)
    write(T, Flags, "Simplified",
          "reduced a tree from " + Twine(WrittenTerms) + " terms to " +
              Twine(Count));
  else if (Context.IsCanonical)
    write(T, Flags, "Regrouped", "put a tree in canonical form");
  else if (planFasterTree(T, Context, Order, Times, Writer))
    write(T, Flags, "Shortened", "shortened the critical path of a tree");
  return Whole;
}

/// Prepares the tree numbered \p Kept to stand for \p T.
void Sweep::weakenToMatch(unsigned Kept, const Tree &T,
                          const Expansion &Whole) {
  Instruction &KeptRoot = *Trees[Kept].getRoot();
  if (KeptRoot.isIdenticalToWhenDefined(T.getRoot()))
    return intersectPromises(KeptRoot, *T.getRoot());

  TreeFlags Flags(T.Nodes);
  if (getSortedTerms(Trees[Kept]) != getSortedTerms(T)) {
    Expansion &OfKept = Expansions[Kept];
    Flags.add(Whole.PartNodes);
    Flags.add(OfKept.PartNodes);
    // Which of the two comes first in a block must not decide the form.
    if (Context.IsCanonical && KeptRoot.getParent() == T.getRoot()->getParent())
      OfKept.IsAmbiguous = true;
    else
      for (Instruction *Node : OfKept.PartNodes)
        Flags.restrict(*Node);
  }
  for (Instruction *Node : Trees[Kept].Nodes)
    Flags.restrict(*Node);
}

void Sweep::visitTree(Tree T) {
  bool IsPinned = Pinned.contains(*T.getRoot());
  Expansion Whole = IsPinned ? Expansion() : rewrite(T);
  Writer.sortNodes(T);
  for (Instruction *Node : T.Nodes)
    sortOperands(*Node, Order, Context);
  if (IsPinned || T.Nodes.empty())
    return;

  hash_code Hash = hash_combine(T.Op.Opcode, T.Op.Callee);
  for (Term Each : Whole.Terms)
    Hash = hash_combine(Hash, Each.V, Each.IsNegated);
  auto IsEqual = [&](Instruction &Rival) {
    auto It = TreeAt.find(&Rival);
    return It != TreeAt.end() && Trees[It->second].Op == T.Op &&
           Expansions[It->second].Terms == Whole.Terms;
  };
  if (mergeIntoEqual(*T.getRoot(), Hash, IsEqual, [&](Instruction &Rival) {
        weakenToMatch(TreeAt.lookup(&Rival), T, Whole);
      }))
    return;
  TreeAt[T.getRoot()] = Trees.size();
  Trees.push_back(std::move(T));
  Expansions.push_back(std::move(Whole));
}

/// Writes such trees without their parts. Sharing then chooses among those.
void Sweep::rebuildAmbiguous() {
  for (auto [T, Whole] : zip(reverse(Trees), reverse(Expansions)))
    if (Whole.IsAmbiguous) {
      T.Terms = Whole.Terms;
      planTree(T, Context, Order, Times, Writer);
      Writer.write(T, TreeFlags(T.Nodes));
    }
}

std::optional<std::vector<Tree>> Sweep::run() {
  for (BasicBlock *Block : Context.Blocks)
    for (Instruction &I : *Block) {
      std::optional<TreeOperation> Op = TreeOperation::of(&I);
      if (!Op)
        visitOther(I);
      else if (!isInnerNode(I, *Op))
        visitTree(readTree(I, *Op));
    }
  rebuildAmbiguous();
  if (HasRegrouped)
    return std::nullopt;
  return std::move(Trees);
}

std::optional<std::vector<Tree>> commute::sweepTrees(CommuteContext &Context,
                                                       ValueOrder &Order) {
  return Sweep(Context, Order).run();
}
