//===- Share.cpp - Parts that trees have in common ------------------------===//
//
// a + b + c and a + c + d become t + b and t + d, with t = a + c.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Algebra/CommonPairs.h"
#include "chainfold/Commute/Rewrites.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// The most terms that one tree may have in common with others.
static constexpr size_t MaxCommonTerms = 64;

namespace {

/// A tree that may share, and the slot of each of its terms that others have.
struct Candidate {
  Tree *T;
  SmallVector<std::pair<Value *, unsigned>, 4> Slots;
  bool IsChanged = false;

  unsigned &getSlot(Value *V) {
    return find_if(Slots, [&](auto Entry) { return Entry.first == V; })->second;
  }
};

/// Shares among trees of one operation.
class Sharer {
public:
  Sharer(CommuteContext &Context, const ValueOrder &Order, Timing &Times,
         TreeWriter &Writer)
      : Context(Context), Order(Order), Times(Times), Writer(Writer) {}

  /// Computes the common parts and edits the plans of the trees that use them.
  void run(ArrayRef<Tree *> Trees, SmallVectorImpl<Tree *> &Edited);

private:
  void findCandidates(ArrayRef<Tree *> Trees);
  std::vector<TermSum> describeCandidates();
  Value *share(const CommonPair &Pair);

  CommuteContext &Context;
  const ValueOrder &Order;
  Timing &Times;
  TreeWriter &Writer;
  SmallVector<Candidate, 0> Candidates;
  std::vector<Value *> Numbered;
};

} // namespace

void Sharer::findCandidates(ArrayRef<Tree *> Trees) {
  struct Holders {
    const Tree *First = nullptr, *Last = nullptr, *Listed = nullptr;
  };
  DenseMap<const Value *, Holders> HoldersOf;
  for (const Tree *T : Trees)
    for (Term Each : T->Terms)
      HoldersOf.try_emplace(Each.V, Holders{T}).first->second.Last = T;

  // Vectorisers want trees of one shape, but must gather arguments anyway.
  SmallPtrSet<const Value *, 8> FromArguments;
  auto MayShare = [&](Term Each) {
    return !Context.IsEarly || isa<Argument>(Each.V) ||
           FromArguments.contains(Each.V);
  };
  for (Tree *T : Trees) {
    if (Context.IsEarly && all_of(T->Terms, MayShare))
      FromArguments.insert(T->getRoot());
    Candidate New{T, {}};
    for (auto [Slot, Each] : enumerate(T->Terms)) {
      Holders &Of = HoldersOf[Each.V];
      // A constant is free where it is, as an immediate. A carried term would
      // put its partner's other operations on the recurrence.
      if (Of.First != Of.Last && MayShare(Each) &&
          std::exchange(Of.Listed, T) != T &&
          (Context.IsCanonical || !isa<Constant>(Each.V)) &&
          !Times.isCarried(Each.V, *T->getRoot()))
        New.Slots.emplace_back(Each.V, Slot);
    }
    if (New.Slots.size() > MaxCommonTerms)
      Context.decline(*T->getRoot(), "TooWide",
                      "parts are not shared: more than " +
                          Twine(MaxCommonTerms) +
                          " terms also occur in other trees",
                      Remarks::Missed);
    else if (New.Slots.size() > 1)
      Candidates.push_back(std::move(New));
  }
}

/// Sorts the candidates along the dominator tree, and numbers their terms in
/// the canonical order.
std::vector<TermSum> Sharer::describeCandidates() {
  const DominatorTree &Dominators = Context.getDominators();
  Dominators.updateDFSNumbers();
  auto GetScope = [&](const Candidate &C) {
    return Dominators.getNode(C.T->getRoot()->getParent());
  };
  stable_sort(Candidates, [&](const Candidate &A, const Candidate &B) {
    return GetScope(A)->getDFSNumIn() < GetScope(B)->getDFSNumIn();
  });

  DenseMap<const Value *, unsigned> Numbers;
  for (const Candidate &C : Candidates)
    for (auto [V, Slot] : C.Slots)
      if (Numbers.try_emplace(V).second)
        Numbered.push_back(V);
  sort(Numbered, Order.less());
  for (auto [Number, V] : enumerate(Numbered))
    Numbers[V] = Number;

  std::vector<TermSum> Sums;
  for (const Candidate &C : Candidates) {
    TermSum &Sum = Sums.emplace_back();
    for (auto [V, Slot] : C.Slots)
      Sum.Terms.push_back({Numbers[V], C.T->Terms[Slot].IsNegated});
    auto IsNotPast = [&](const Candidate &Other) {
      return GetScope(Other)->getDFSNumIn() < GetScope(C)->getDFSNumOut();
    };
    Sum.ScopeEnd = partition_point(Candidates, IsNotPast) - Candidates.begin();
  }
  return Sums;
}

/// Returns the value of \p Pair, or null if it was not computed.
Value *Sharer::share(const CommonPair &Pair) {
  Value *First = Numbered[Pair.First.Number];
  Value *Second = Numbered[Pair.Second.Number];
  Tree &Home = *Candidates[Pair.Sums.front()].T;
  if (!First || !Second ||
      !Context.beginRewrite(*Home.getRoot(), "Shared",
                            "computed a part of " + Twine(Pair.Sums.size()) +
                                " trees once"))
    return nullptr;

  TreeFlags Flags;
  for (unsigned Sum : Pair.Sums)
    Flags.add(Candidates[Sum].T->Nodes);
  Value *Part =
      Writer.joinWithin(Home, {First}, {Second, Pair.Second.IsNegated}, Flags)
          .V;
  for (unsigned Sum : Pair.Sums) {
    Candidate &C = Candidates[Sum];
    unsigned Slots[] = {C.getSlot(First), C.getSlot(Second)};
    Term Joined{Part, C.T->Terms[Slots[0]].IsNegated};
    C.Slots.emplace_back(Part, C.T->replaceTerms(Slots, Joined));
    C.IsChanged = true;
  }
  return Part;
}

void Sharer::run(ArrayRef<Tree *> Trees, SmallVectorImpl<Tree *> &Edited) {
  findCandidates(Trees);
  if (Candidates.size() < 2)
    return;
  std::vector<TermSum> Sums = describeCandidates();
  for (const CommonPair &Pair :
       findCommonPairs(std::move(Sums), Numbered.size()))
    Numbered.push_back(share(Pair));
  for (const Candidate &C : Candidates)
    if (C.IsChanged)
      Edited.push_back(C.T);
}

bool commute::shareParts(MutableArrayRef<Tree> Trees, const ValueOrder &Order,
                         CommuteContext &Context) {
  // Trees of two terms that have both in common are equal, and already merged.
  MapVector<decltype(TreeOperation().key()), SmallVector<Tree *>> ByOperation;
  for (Tree &T : Trees)
    if (T.Terms.size() > 2)
      ByOperation[T.Op.key()];
  for (Tree &T : Trees)
    if (auto *Group = ByOperation.find(T.Op.key()); Group != ByOperation.end())
      Group->second.push_back(&T);

  Timing Times(Context.getLoops());
  TreeWriter Writer;
  SmallVector<Tree *> Edited;
  for (auto &[Op, Group] : ByOperation)
    Sharer(Context, Order, Times, Writer).run(Group, Edited);
  // The trees are in one array, so this puts users first.
  sort(Edited, std::greater<>());
  for (Tree *T : Edited)
    Writer.write(*T, TreeFlags(T->Nodes));
  return !Edited.empty();
}
