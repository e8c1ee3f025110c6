//===- Fusion.cpp - Tensors that need no memory ---------------------------===//

#include "chainfold/Matmul/Plan/Fusion.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

constexpr unsigned MaxFusedNodes = Expr::MaxNodes / 4, MaxRecomputedNodes = 7;

/// Whether reading \p Value costs no more than reading a copy of it.
static bool isFree(const Expr &Value) {
  return !Value.contains([&](const Expr &Part) {
    if (Part.is(Op::Convert))
      return Part[0]->Type.bytes() > Part->Type.bytes();
    return !is_contained({Op::Load, Op::Constant, Op::Symbol, Op::Conjugate},
                         Part->Kind) &&
           (Value->FreeIndices.any() || Part.is(Op::Sum) ||
            Part.is(Op::Opaque) || Value.contains(Op::Load));
  });
}

/// Whether an element takes less time to compute again than to store and load.
static bool isCheap(const Expr &Value) {
  unsigned Loads = 0;
  return Value->Size <= MaxRecomputedNodes &&
         !Value.contains([&](const Expr &Part) {
           return (Part.is(Op::Load) && ++Loads > 1) || Part->Type.IsComplex ||
                  is_contained({Op::Sum, Op::Divide, Op::Opaque}, Part->Kind);
         });
}

static bool tryToFuse(Graph &G, size_t Position, const Sample &Sizes) {
  const Statement &Producer = G.Statements[Position];
  AtomId Tensor = Producer.Output.Buffer;
  bool HasSum = Producer.Value.contains(Op::Sum),
       IsFree = isFree(Producer.Value), IsStale = false,
       IsBroadcast = isCheap(Producer.Value);
  Permission Permits = permissionOf(Producer);
  SmallVector<std::pair<size_t, Statement>, 2> Changed;
  double Evaluations = 0;
  for (size_t Later : seq(Position + 1, G.Statements.size())) {
    const Statement &S = G.Statements[Later];
    if (S.Output.Buffer == Tensor)
      return false;
    if (S.Value.reads(Tensor)) {
      if (IsStale ||
          (HasSum && (S.Value.contains(Op::Sum) ||
                      (Permits.Regroup && !permissionOf(S).Regroup))))
        return false;
      // A broadcast writes an element each time that it computes one.
      IsBroadcast &=
          S.Value->Size <= MaxRecomputedNodes && !S.Value.contains(Op::Sum);
      IndexSupply Fresh(S);
      SmallVector<std::pair<Region, Expr>, 1> Seen;
      bool IsGuarded = false;
      Statement New{
          S.Ranges, S.Output,
          mapLoads(
              S.Value, S.Ranges,
              [&](const Region &Read) {
                if (Read.Place.Buffer != Tensor)
                  return Expr::load(Read.Place);
                IsGuarded |= Read.IsPartial;
                for (const auto &[Known, Value] : Seen)
                  if (Known.Place == Read.Place && Known.Ranges == Read.Ranges)
                    return Value;
                Evaluations += Sizes(countOf(Read.Ranges));
                return Seen
                    .emplace_back(Read, valueAt(Producer, Read.Place, Fresh))
                    .second;
              }),
          Permits & permissionOf(S)};
      if (Fresh.isExhausted() || New.Value->Size > MaxFusedNodes ||
          (HasSum && IsGuarded))
        return false;
      Changed.emplace_back(Later, std::move(New));
    }
    IsStale |= Producer.Value.reads(S.Output.Buffer);
  }
  if (!IsFree && !IsBroadcast && Evaluations > Sizes(countOf(Producer.Ranges)))
    return false;
  for (auto &[Later, New] : Changed)
    G.Statements[Later] = std::move(New);
  return true;
}

void chainfold::fuse(Graph &G, const Sample &Sizes) {
  G.prune();
  for (size_t Position = 0; Position < G.Statements.size();) {
    AtomId Buffer = G.Statements[Position].Output.Buffer;
    bool IsMirrored =
        Position && G.Statements[Position - 1].Output.Buffer == Buffer;
    if (isTensor(Buffer) && !IsMirrored && tryToFuse(G, Position, Sizes))
      G.Statements.erase(G.Statements.begin() + long(Position));
    else
      ++Position;
  }
}
