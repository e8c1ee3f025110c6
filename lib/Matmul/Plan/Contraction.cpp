//===- Contraction.cpp - One product in its cheapest order ----------------===//

#include "chainfold/Matmul/Plan/Lowering.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

struct Lowering::Node {
  /// What it computes, from the factors of the whole.
  Summand Part;
  Expr Value = {};
  Join Operands = {};
  double Runs = 1;
  bool IsNeeded = false;
  /// Whether others use it too, or a product of it.
  bool IsShared = false, IsInShared = false;
  std::vector<Expr> Scalars = {};
  /// Whether its value has taken in a scalar.
  bool IsScaled = false;
};

/// How often \p Value is computed, if it is hoisted as far as it can be.
double Lowering::runsOf(const Expr &Value) {
  if (!How.When)
    return 1;
  const SiteTree &Sites = How.When->Sites;
  auto SiteOf = [&](const Expr &Whole) {
    SiteId Site = SiteTree::Root;
    forEachAtom(Whole, [&](AtomId Atom) {
      Site = Sites.later(Site, Earliest.lookup(Atom));
    });
    return Site;
  };
  for (const Statement &S : drop_begin(Into.Statements, Placed)) {
    SiteId Site = SiteOf(S.Value);
    Earliest.try_emplace(S.Output.Buffer, Site);
  }
  Placed = Into.Statements.size();
  return Sites.weight(Sites.cheapest(SiteOf(Value), Needed));
}

static AtomId rowOf(const Expr &Matrix) {
  return subscriptOf(Matrix->Place, 0).asAtom().value_or(0);
}

Network Lowering::networkOf(const Summand &S, const RangeList &Ranges) {
  Network Net;
  Net.Weights = How.Weights;
  Net.MaxElements = How.MaxElements;
  Net.MaxExact /= Effort > Limit ? 2 : 1;
  Net.Output = indicesOf(Ranges);
  Net.Row = Ranges.empty() ? 0 : Ranges.front().Index;
  RangeList All = concatenate(Ranges, S.Summed);
  IndexSet Known = indicesOf(All);
  for (const Expr &Factor : S.Factors)
    Net.Factors.push_back({Factor->FreeIndices & Known, keyOf(Factor),
                           runsOf(Factor),
                           How.Weights.Matrices ? rowOf(Factor) : 0});
  for (const Range &Each : All) {
    Net.Indices.resize(std::max<size_t>(Net.Indices.size(), Each.Index + 1));
    Net.Indices[Each.Index] = {How.Sizes.extentOf(Each.Index, All),
                               keyOf(Each.Index, S.Factors)};
  }
  Effort += 3000 * S.Factors.size();
  return Net;
}

Order Lowering::order(const Summand &S, const RangeList &Ranges) {
  Network Net = networkOf(S, Ranges);
  Net.Reused = Shared.table().empty() ? nullptr : &Shared.table();
  Order Best = orderNetwork(Net);
  Effort += 25 * Best.Tried;
  return Best;
}

double Lowering::price(const Summand &S, const RangeList &Ranges) {
  Summand Tensors = withoutScalars(S);
  return Tensors.Factors.empty() ? 0 : order(Tensors, Ranges).Cost;
}

void Lowering::expect(const RangeList &Ranges, const Summands &Terms) {
  for (const Summand &Each : Terms)
    if (Summand Tensors = withoutScalars(Each); Tensors.Factors.size() > 1)
      Shared.expect(networkOf(Tensors, Ranges));
}

/// Where scaling is a step of its own, it goes to the value on which it costs
/// least, short of one that it would keep from being hoisted or shared.
void Lowering::placeScalars(MutableArrayRef<Node> Nodes, const RangeList &All,
                            std::vector<Expr> &Scalars) {
  if (!How.Weights.Matrices)
    return;
  erase_if(Scalars, [&](const Expr &Scalar) {
    double Runs = runsOf(Scalar), Least = HUGE_VAL;
    Node *Host = &Nodes.back();
    for (Node &Each : reverse(Nodes)) {
      if (&Each != &Nodes.back() &&
          (!Each.IsNeeded || Each.IsInShared || Each.Runs < Runs))
        continue;
      double Cost =
          std::max(Each.Runs, Runs) *
          costOfLanes(LaneWork::Scale, rangesOf(All, Each.Part.freeIndices()),
                      How.Sizes, How.Weights);
      if (Cost < Least) {
        Least = Cost;
        Host = &Each;
      }
    }
    Host->Scalars.push_back(Scalar);
    return Host != &Nodes.back();
  });
}

/// Writes all steps of \p S but the last, which it returns. It may take some of
/// \p Scalars in.
Summand Lowering::contract(const Summand &S, const RangeList &Ranges,
                           ElementType Type, std::vector<Expr> &Scalars) {
  Order Best = order(S, Ranges);
  WasGreedy |= Best.IsGreedy;
  size_t Count = S.Factors.size();
  std::vector<Node> Nodes;
  std::vector<SmallBitVector> Members;
  for (auto [Position, Factor] : enumerate(S.Factors)) {
    Members.emplace_back(Count).set(Position);
    Nodes.push_back({{1, {Factor}}, Factor, {}, runsOf(Factor)});
  }
  for (Join Step : Best.Steps) {
    Members.push_back(Members[Step.Left] | Members[Step.Right]);
    Nodes.push_back({Members.back().all() ? S : partOf(S, Members.back()),
                     {},
                     Step,
                     std::max(Nodes[Step.Left].Runs, Nodes[Step.Right].Runs)});
  }
  RangeList All = concatenate(Ranges, S.Summed);
  auto Around = [&](const Node &Each) {
    return rangesOf(All, ~indicesOf(Each.Part.Summed));
  };

  Nodes.back().IsNeeded = true;
  for (Node &Each : reverse(drop_begin(Nodes, Count))) {
    if (!Each.IsNeeded || (Each.Value = find(Each.Part, Around(Each))))
      continue;
    Node &Left = Nodes[Each.Operands.Left], &Right = Nodes[Each.Operands.Right];
    Each.IsShared = Shared.isRepeated(Each.Part);
    Left.IsNeeded = Right.IsNeeded = true;
    Left.IsInShared = Right.IsInShared =
        Each.IsShared || Each.IsInShared ||
        (Left.Part.Factors.size() > 1 && keyOf(Left.Part) == keyOf(Right.Part));
  }
  placeScalars(Nodes, All, Scalars);

  for (Node &Each : Nodes) {
    bool IsLast = &Each == &Nodes.back();
    if (Each.IsNeeded && !Each.Value) {
      const Node &Left = Nodes[Each.Operands.Left],
                 &Right = Nodes[Each.Operands.Right];
      Summand Pair{
          1,
          {Left.Value, Right.Value},
          rangesOf(Each.Part.Summed, ~indicesOf(Left.Part.Summed) &
                                         ~indicesOf(Right.Part.Summed))};
      if (IsLast && !Each.IsShared)
        return Pair;
      Each.Value = tensorFor(Pair, Around(Each), Type);
      Each.IsScaled = Left.IsScaled || Right.IsScaled;
      if (!Each.IsScaled && Each.Part.Factors.size() > 2 &&
          Each.Value.is(Op::Load))
        remember(Each.Part, Around(Each), Each.Value);
    }
    if (!IsLast && !Each.Scalars.empty()) {
      Each.Scalars.push_back(Each.Value);
      Each.Value = tensorFor({1, Each.Scalars}, Around(Each), Type);
      Each.IsScaled = true;
    }
  }
  return {1, {Nodes.back().Value}};
}
