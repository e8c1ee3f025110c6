//===- PlanTree.cpp - Choosing the shape of a tree ------------------------===//

#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Constants.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// Outside a recurrence the processor hides a small gain, and the code
/// generator has its own balancing for short chains.
static constexpr unsigned MinCyclesSaved = 4;
/// How many more registers a new shape may hold.
static constexpr unsigned MaxExtraWaiting = 4;

static SmallVector<ShapeLeaf, 8> describeTerms(const Tree &T, Timing &Times,
                                               TreeWriter &Writer) {
  const Instruction &Root = *T.getRoot();
  SmallVector<ShapeLeaf, 8> Leaves;
  for (Term Each : T.Terms)
    Leaves.push_back({Times.getReady(Each.V, Root),
                      Writer.getPosition(Each.V, *Root.getParent()),
                      isa<Constant>(Each.V), Times.isCarried(Each.V, Root),
                      T.Op.canFuse(Each.V)});
  return Leaves;
}

/// Plans a shape in which ties go by the canonical order. A form that need not
/// be canonical first keeps neighbours together, which spares registers.
static ShapeCost planShortest(Tree &T, const CommuteContext &Context,
                              const ValueOrder &Order, Timing &Times,
                              TreeWriter &Writer) {
  auto GetPlace = [&](Term Each) {
    return Context.IsCanonical
               ? 0
               : Writer.getPosition(Each.V, *T.getRoot()->getParent());
  };
  sort(T.Terms, [&](Term A, Term B) {
    if (GetPlace(A) != GetPlace(B))
      return GetPlace(A) < GetPlace(B);
    return A.V == B.V ? A.IsNegated < B.IsNegated : Order.less()(A.V, B.V);
  });
  SmallVector<ShapeLeaf, 8> Leaves = describeTerms(T, Times, Writer);
  unsigned Latency = getLatency(*T.getRoot());
  T.Shape = planShape(Leaves, Latency);
  return measureShape(Leaves, T.Shape, Latency);
}

void commute::planTree(Tree &T, const CommuteContext &Context,
                       const ValueOrder &Order, Timing &Times,
                       TreeWriter &Writer) {
  erase_if(T.Terms, [](Term Each) { return !Each.V; });
  if (T.Terms.size() > 2)
    planShortest(T, Context, Order, Times, Writer);
  else
    T.Shape.assign(T.Terms.size() - 1, {0, 1});
}

unsigned commute::planFasterTree(Tree &T, CommuteContext &Context,
                                 const ValueOrder &Order, Timing &Times,
                                 TreeWriter &Writer) {
  if (T.Terms.size() < 3 || Context.Surroundings.savesSize())
    return 0;
  const Instruction &Root = *T.getRoot();
  unsigned Latency = getLatency(Root);
  bool IsRecurrence =
      any_of(T.Terms, [&](Term Each) { return Times.isCarried(Each.V, Root); });
  // Iterations of a loop overlap, so there only a recurrence is waited for.
  if (Context.getLoops().getLoopFor(Root.getParent())
          ? !IsRecurrence || !Times.mayLimitLoop(Root)
          : (T.Nodes.size() - 1) * Latency < MinCyclesSaved)
    return 0;

  ShapeCost Old =
      measureShape(describeTerms(T, Times, Writer), T.Shape, Latency);
  Tree Planned = T;
  ShapeCost New = planShortest(Planned, Context, Order, Times, Writer);
  if (New.Ready + (IsRecurrence ? 1 : MinCyclesSaved) > Old.Ready)
    return 0;
  if (New.Fused < Old.Fused || New.Waiting > Old.Waiting + MaxExtraWaiting) {
    Context.decline(Root, "NotFaster",
                    Twine("a shorter path would ") +
                        (New.Fused < Old.Fused ? "lose a fused multiply-add"
                                               : "need more registers"));
    return 0;
  }
  T = std::move(Planned);
  return Old.Ready - New.Ready;
}
