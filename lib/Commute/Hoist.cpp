//===- Hoist.cpp - Loop-invariant terms -----------------------------------===//
//
// In a loop, (a + x) + b becomes x + t, with t = a + b computed before it.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/LoopRegisters.h"
#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// A shorter loop may yet be unrolled. Its hoisted values would then all be
/// live at once, and hide the parts that the copies have in common.
static constexpr unsigned MinEarlyTrips = 16;
/// Splitting a part saves one operation in the loop, and costs one before it
/// for each user.
static constexpr unsigned MaxSplitUsers = 4;

namespace {
/// The terms of one tree that do not change in its innermost loop.
struct Invariants {
  SmallVector<unsigned, 2> Slots;
  BasicBlock *Before = nullptr;
};

/// Decides whether loops gain by more invariants.
class HoistBudget {
public:
  explicit HoistBudget(CommuteContext &Context) : Context(Context) {}
  /// Asks for \p Count values in place of the invariant terms of \p T.
  bool grant(const Tree &T, const Invariants &Of, unsigned Count);

private:
  CommuteContext &Context;
  DenseMap<const Loop *, LoopRegisters> Registers;
};
} // namespace

bool HoistBudget::grant(const Tree &T, const Invariants &Of, unsigned Count) {
  // The canonical form is the same for every target.
  if (Context.IsCanonical)
    return true;
  Instruction &Root = *T.getRoot();
  const Loop *L = Context.getLoops().getLoopFor(Root.getParent());
  if (Context.IsEarly) {
    unsigned Trips = Context.AM.getResult<ScalarEvolutionAnalysis>(Context.F)
                         .getSmallConstantMaxTripCount(L);
    if (Trips && Trips < MinEarlyTrips)
      return false;
  }
  SmallVector<const Value *> Replaced;
  for (unsigned Slot : Of.Slots)
    Replaced.push_back(T.Terms[Slot].V);
  auto &TTI = Context.AM.getResult<TargetIRAnalysis>(Context.F);
  if (Count <= MaxSplitUsers &&
      Registers.try_emplace(L, *L, TTI)
          .first->second.tryExchange(T.Op.Ty, Count, Replaced))
    return true;
  Context.decline(
      Root, "NoRegister",
      "invariant terms stay in the loop: it has no register to spare");
  return false;
}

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
                             HoistBudget &Budget, CommuteContext &Context) {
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
        !Part->hasNUses(Uses) || !Budget.grant(T, Of, Uses) ||
        !Context.beginRewrite())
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

  HoistBudget Budget(Context);
  TreeWriter Writer;
  bool Changed = false;
  for (auto [T, Of] : zip(reverse(Trees), reverse(Found))) {
    if (Of.Slots.size() < 2 || !hasVariable(T, Of) || !Budget.grant(T, Of, 1) ||
        !Context.beginRewrite(*T.getRoot(), "Hoisted",
                              "joined " + Twine(Of.Slots.size()) +
                                  " invariant terms before the loop",
                              Remarks::Gain))
      continue;
    TreeFlags Flags(T.Nodes);
    Term Group;
    for (unsigned Slot : Of.Slots)
      Group = Writer.joinAtEnd(*Of.Before, T, Group, T.Terms[Slot], Flags);
    T.replaceTerms(Of.Slots, Group);
    Writer.write(T, Flags);
    Changed = true;
  }
  return Changed || (!Context.Surroundings.savesSize() &&
                     splitSharedParts(Trees, Found, Budget, Context));
}
