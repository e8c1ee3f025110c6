//===- TreeShape.cpp - Bracketing an associative operation ----------------===//

#include "chainfold/Algebra/TreeShape.h"
#include "llvm/ADT/STLExtras.h"
#include <optional>

using namespace llvm;
using namespace chainfold;

namespace {
struct Operand {
  unsigned Ready, Index;
};
} // namespace

/// Joins all of \p Queue as Huffman's algorithm does, and leaves only the
/// result in it. Joins become ready in the order made, so need no sorting.
static void joinEarliestFirst(SmallVectorImpl<Operand> &Queue, unsigned Latency,
                              unsigned NumLeaves, TreeShape &Shape) {
  if (Queue.size() < 2)
    return;
  stable_sort(Queue, [](Operand A, Operand B) { return A.Ready < B.Ready; });
  const size_t Given = Queue.size();
  size_t NextGiven = 0, NextMade = Given;
  auto Take = [&] {
    bool GivenIsFirst =
        NextGiven < Given && (NextMade == Queue.size() ||
                              Queue[NextGiven].Ready <= Queue[NextMade].Ready);
    return Queue[GivenIsFirst ? NextGiven++ : NextMade++];
  };
  for (size_t Left = Given; Left > 1; --Left) {
    Operand Early = Take(), Late = Take();
    Queue.push_back({Late.Ready + Latency, NumLeaves + unsigned(Shape.size())});
    Shape.push_back({Early.Index, Late.Index});
  }
  Queue.erase(Queue.begin(), Queue.end() - 1);
}

TreeShape chainfold::planShape(ArrayRef<ShapeLeaf> Leaves, unsigned Latency) {
  TreeShape Shape;
  SmallVector<Operand, 16> Queue;
  auto Enqueue = [&](unsigned Index) {
    Queue.push_back({Leaves[Index].Ready, Index});
  };
  auto JoinQueue = [&] {
    joinEarliestFirst(Queue, Latency, Leaves.size(), Shape);
  };

  for (auto [Index, Leaf] : enumerate(Leaves))
    if (!Leaf.IsConstant && !Leaf.IsCarried)
      Enqueue(Index);
  JoinQueue();
  for (auto [Index, Leaf] : enumerate(Leaves))
    if (Leaf.IsConstant) {
      Enqueue(Index);
      JoinQueue();
    }
  // What is not carried can be computed while earlier iterations still run.
  if (!Queue.empty())
    Queue.front().Ready = 0;
  for (auto [Index, Leaf] : enumerate(Leaves))
    if (Leaf.IsCarried)
      Enqueue(Index);
  JoinQueue();
  return Shape;
}

ShapeCost chainfold::measureShape(ArrayRef<ShapeLeaf> Leaves,
                                  ArrayRef<Join> Shape, unsigned Latency) {
  ShapeCost Cost;
  SmallVector<ShapeLeaf, 16> Values(Leaves);
  // A leaf adds a waiting value; a join, made as soon as it can be, takes one.
  SmallVector<std::pair<unsigned, int>, 16> Events;
  for (const ShapeLeaf &Leaf : Leaves)
    Events.emplace_back(Leaf.Position, 1);

  for (Join J : Shape) {
    ShapeLeaf Left = Values[J.Left], Right = Values[J.Right], Result;
    auto [IsCarried, Ready] = std::max(std::pair(Left.IsCarried, Left.Ready),
                                       std::pair(Right.IsCarried, Right.Ready));
    Result.IsCarried = IsCarried;
    Result.Ready = Ready + Latency;
    Result.Position = std::max(Left.Position, Right.Position);
    Values.push_back(Result);
    Events.emplace_back(Result.Position, -1);
    Cost.Fused += Left.IsFusable || Right.IsFusable;
  }
  Cost.Ready = Values.back().Ready;

  // Joins sort before the leaves of the same position, so no peak is false.
  sort(Events);
  int Waiting = 0;
  for (auto [Position, Change] : Events) {
    Waiting += Change;
    Cost.Waiting = std::max<int>(Cost.Waiting, Waiting);
  }
  return Cost;
}
