//===- Hoist.cpp - Loop-invariant terms -----------------------------------===//
//
// In a loop, (a + x) + b becomes x + t, with t = a + b computed before it.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

namespace {
/// The terms of one tree that do not change in its innermost loop.
struct Invariants {
  SmallVector<unsigned, 2> Slots;
  BasicBlock *Before = nullptr;
};
} // namespace

/// Finds none unless some terms vary and there is a place for the others.
static Invariants findInvariants(const Tree &T, CommuteContext &Context) {
  const BasicBlock *Block = T.getRoot()->getParent();
  const Loop *L = Context.getLoops().getLoopFor(Block);
  if (!L)
    return {};
  Invariants Found;
  for (auto [Slot, Each] : enumerate(T.Terms))
    if (L->isLoopInvariant(Each.V))
      Found.Slots.push_back(Slot);
  if (Found.Slots.empty() || Found.Slots.size() == T.Terms.size())
    return {};

  Found.Before = L->getLoopPredecessor();
  // The block before may be in a loop that has just ended.
  if (!Found.Before || !isa<BranchInst, SwitchInst>(Found.Before->back()) ||
      Context.getLoops().getLoopFor(Found.Before) != L->getParentLoop())
    return {};
  // A tree that some iterations skip may run less often than the loop starts.
  const BasicBlock *Latch = L->getLoopLatch();
  if (!Context.IsCanonical &&
      !(Latch && Context.getDominators().dominates(Block, Latch)))
    return {};
  return Found;
}

static bool hasVariable(const Tree &T, const Invariants &Found) {
  return any_of(Found.Slots,
                [&](unsigned Slot) { return !isa<Constant>(T.Terms[Slot].V); });
}

/// With s = x + a used only in s + b and s + c, gives each user its own s.
/// Then a + b and a + c hoist, and the loop has one operation fewer.
static bool splitSharedParts(ArrayRef<Tree> Trees, ArrayRef<Invariants> Found,
                             CommuteContext &Context) {
  DenseMap<const Value *, unsigned> AbsorbingUses;
  for (auto [T, Of] : zip(Trees, Found))
    for (Term Each : T.Terms)
      if (!Of.Slots.empty() && TreeOperation::of(Each.V) == T.Op &&
          cast<Instruction>(Each.V)->getParent() == T.getRoot()->getParent())
        ++AbsorbingUses[Each.V];

  bool Changed = false;
  for (auto [T, Of] : zip(Trees, Found)) {
    Instruction *Part = T.getRoot();
    unsigned Uses = AbsorbingUses.lookup(Part);
    // A part that was just copied into its users no longer has the uses
    // counted.
    if (T.Nodes.size() != 1 || !hasVariable(T, Of) || Uses < 2 ||
        any_of(
            T.Terms, [&](Term Each) { return AbsorbingUses.count(Each.V); }) ||
        !Part->hasNUses(Uses) || !Context.beginRewrite())
      continue;
    SmallVector<Use *> Users(make_pointer_range(Part->uses()));
    for (Use *U : drop_begin(Users)) {
      Instruction *Copy = Part->clone();
      Copy->insertInto(Part->getParent(), Part->getIterator());
      U->set(Copy);
    }
    Changed = true;
  }
  return Changed;
}

bool commute::hoistInvariants(MutableArrayRef<Tree> Trees,
                              CommuteContext &Context) {
  if (Context.getLoops().empty())
    return false;
  SmallVector<Invariants, 0> Found;
  for (const Tree &T : Trees)
    Found.push_back(findInvariants(T, Context));

  TreeWriter Writer;
  bool Changed = false;
  for (auto [T, Of] : zip(reverse(Trees), reverse(Found))) {
    if (Of.Slots.size() < 2 || !hasVariable(T, Of) ||
        !Context.beginRewrite(*T.getRoot(), "Hoisted",
                              "joined " + Twine(Of.Slots.size()) +
                                  " invariant terms before the loop"))
      continue;
    TreeFlags Flags(T.Nodes);
    Term Group;
    for (unsigned Slot : Of.Slots)
      Group = Writer.joinAtEnd(*Of.Before, T, Group, T.Terms[Slot], Flags);
    T.replaceTerms(Of.Slots, Group);
    Writer.write(T, Flags);
    Changed = true;
  }
  return Changed ||
         (!Context.SavesSize && splitSharedParts(Trees, Found, Context));
}
