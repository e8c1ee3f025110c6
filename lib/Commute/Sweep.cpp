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
  // With two-address instructions, another order may take more copies.
  bool MayGrow = Context.Surroundings.savesSize() && !Context.IsCanonical;
  if (!MayGrow && canSwapOperands(I) && isOutOfOrder(I, Order) &&
      Context.beginRewrite())
    swapOperands(I);
  Order.insert(I);
}

/// Whether \p Root heads more than one operation, or may be a part of a tree
/// that does. LLVM's own passes have dealt with the rest.
static bool mayGain(const Instruction &Root, const TreeOperation &Op) {
  auto IsShared = [&](unsigned Side) {
    const Value *V = Root.getOperand(Side);
    return !isa<Constant>(V) && !V->hasOneUse();
  };
  return isNested(Root) || (IsShared(0) && IsShared(1)) ||
         any_of(Root.users(),
                [&](const User *U) { return TreeOperation::of(U) == Op; });
}

static SmallVector<Term, 2> getSortedTerms(const Tree &T) {
  SmallVector<Term, 2> Terms;
  copy_if(T.Terms, std::back_inserter(Terms), [](Term Each) { return Each.V; });
  sort(Terms, std::less<>());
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
      : Context(Context), Order(Order), Pinned(Context.getPinned()),
        Times(Context.getLoops()) {}

  std::optional<Forest> run();

private:
  void visitOther(Instruction &I);
  void visitTree(Tree T);
  Expansion expand(const Tree &T) const;
  bool simplifyThroughParts(Tree &T, Expansion &Whole, TreeFlags &Flags);
  bool rewrite(Tree &T, Expansion &Whole);
  bool write(Tree &T, const TreeFlags &Flags, StringRef Name,
             const Twine &Message, Remarks::Kind Kind = Remarks::Detail);
  bool mergeIntoEqual(Instruction &I, hash_code Hash,
                      function_ref<bool(Instruction &)> IsEqual,
                      function_ref<void(Instruction &)> Weaken);
  void weakenToMatch(unsigned Kept, const Tree &T, const Expansion &Whole);
  void rebuildAmbiguous();

  CommuteContext &Context;
  ValueOrder &Order;
  const PinnedTrees &Pinned;
  Timing Times;
  TreeWriter Writer;
  Forest Trees;
  SmallVector<Expansion, 0> Expansions;
  DenseMap<const Value *, unsigned> TreeAt;
  DenseMap<hash_code, TinyPtrVector<Instruction *>> Available;
  bool NeedsAnother = false;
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
  for (Instruction *Rival :
       ArrayRef<Instruction *>(Rivals).take_back(MaxRivals))
    if (IsEqual(*Rival) &&
        Context.getDominators().dominates(Rival->getParent(), I.getParent()) &&
        Context.beginRewrite(I, "Merged", "reused an equal value")) {
      Weaken(*Rival);
      Writer.replace(I, *Rival);
      return NeedsAnother = true;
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
                   Compare ? unsigned(Compare->getPredicate()) : 0,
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
    auto Part =
        TreeOperation::of(Each.V) == T.Op ? TreeAt.find(Each.V) : TreeAt.end();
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
  sort(Whole.Terms, std::less<>());
  return Whole;
}

/// Returns whether the IR is then as planned.
bool Sweep::write(Tree &T, const TreeFlags &Flags, StringRef Name,
                  const Twine &Message, Remarks::Kind Kind) {
  Instruction &OldRoot = *T.getRoot();
  const size_t OldSize = T.Nodes.size();
  if (!isAsPlanned(T)) {
    if (!Context.beginRewrite(OldRoot, Name, Message, Kind))
      return false;
    Writer.write(T, Flags);
    for (Instruction *Node : T.Nodes)
      Times.inheritRecurrence(*Node, OldRoot);
    // Another shape for the same terms enables nothing further, but only a
    // second sweep confirms that a form is canonical.
    NeedsAnother |= Context.IsCanonical || T.Nodes.size() != OldSize;
  }
  // Flags that hold in just one bracketing would tell spellings apart.
  auto Exceeds = [&](Instruction *Node) { return Flags.isExceededBy(*Node); };
  if (Context.IsCanonical && OldSize > 1 && any_of(T.Nodes, Exceeds) &&
      Context.beginRewrite())
    Flags.restrict(T.Nodes);
  return true;
}

/// With t = a + b, t - a is b even though t has other users. Gives \p T such
/// terms if they are fewer, and returns whether it did.
bool Sweep::simplifyThroughParts(Tree &T, Expansion &Whole, TreeFlags &Flags) {
  if (Whole.PartNodes.empty())
    return false;
  Tree Flat{T.Op, Whole.Terms, {}, {T.getRoot()}};
  simplifyTerms(Flat, Order);
  size_t Count = Flat.countTerms();
  if (Count == Whole.Terms.size())
    return false;
  bool IsBetter =
      Context.IsCanonical ? Count <= T.countTerms() : Count < T.countTerms();
  if (IsBetter) {
    Flags.add(Whole.PartNodes);
    T.Terms = Flat.Terms;
  }
  // A term that cancels can still be poison, so a tree that keeps one does not
  // equal a tree without it.
  Whole = {getSortedTerms(T), {}};
  return IsBetter;
}

/// Gives \p T its terms and shape, and \p Whole its expansion. Returns false
/// if the debug counter forbade that.
bool Sweep::rewrite(Tree &T, Expansion &Whole) {
  const size_t WrittenTerms = T.Terms.size();
  TreeFlags Flags(T.Nodes);
  simplifyTerms(T, Order);
  Whole = expand(T);
  if (simplifyThroughParts(T, Whole, Flags) || Context.IsCanonical)
    planTree(T, Context, Order, Times, Writer);

  if (size_t Count = T.countTerms(); Count < WrittenTerms)
    return write(T, Flags, "Simplified",
                 "reduced a tree from " + Twine(WrittenTerms) + " terms to " +
                     Twine(Count));
  if (Context.IsCanonical)
    return write(T, Flags, "Regrouped", "put a tree in canonical form");
  unsigned Saved = planFasterTree(T, Context, Order, Times, Writer);
  bool IsInLoop =
      Saved && Context.getLoops().getLoopFor(T.getRoot()->getParent());
  return !Saved ||
         write(T, Flags, "Shortened",
               Twine("shortened ") +
                   (IsInLoop ? "the loop's recurrence"
                             : "the critical path of a tree") +
                   "; estimated cycles saved: " + Twine(Saved),
               IsInLoop && Saved > 1 ? Remarks::Gain : Remarks::Detail);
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
      Flags.restrict(OfKept.PartNodes);
  }
  Flags.restrict(Trees[Kept].Nodes);
}

void Sweep::visitTree(Tree T) {
  bool IsPinned = Pinned.contains(*T.getRoot());
  if (IsPinned && T.Nodes.size() > 1)
    Context.decline(*T.getRoot(), "Pinned",
                    "not regrouped: it computes an address or a condition");
  Expansion Whole;
  bool IsRewritten = !IsPinned && rewrite(T, Whole);
  Writer.sortNodes(T);
  for (Instruction *Node : T.Nodes)
    sortOperands(*Node, Order, Context);
  if (!IsRewritten || T.Nodes.empty())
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

std::optional<Forest> Sweep::run() {
  for (BasicBlock *Block : Context.Blocks)
    for (Instruction &I : *Block) {
      std::optional<TreeOperation> Op = TreeOperation::of(&I);
      if (Op && isInnerNode(I, *Op))
        continue;
      if (Op && (Context.IsCanonical || mayGain(I, *Op)))
        visitTree(readTree(I, *Op));
      else
        visitOther(I);
    }
  rebuildAmbiguous();
  if (NeedsAnother)
    return std::nullopt;
  return std::move(Trees);
}

std::optional<Forest> commute::sweepTrees(CommuteContext &Context,
                                          ValueOrder &Order) {
  Context.beginStep();
  return Sweep(Context, Order).run();
}
