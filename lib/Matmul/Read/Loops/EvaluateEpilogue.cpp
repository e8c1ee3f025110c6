//===- EvaluateEpilogue.cpp - The memory that an epilogue reaches ---------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"

using namespace llvm;
using namespace chainfold;

/// Larger accesses are ranges of bytes.
static constexpr uint64_t MaxElementBytes = 16;

/// Stores the sum, notes the addresses, and moves on to the next iteration.
bool Evaluator::runEpilogue(Edge &At) {
  const Epilogue &Later = *Region.epilogue();
  if (any_of(Frames, [](const Frame &Each) { return Each.OpenBranches; }))
    return fail("it stores only under a condition");
  for (BasicBlock *Block : Region.blocks())
    for (Instruction &I : *Block)
      if (Region.isInEpilogue(I) && isa<LoadInst>(I) && Region.isFollowed(I) &&
          !Region.isInvariant(&I) && !execute(I))
        return false;
  for (const Epilogue::Touch &Each : Later.Touches) {
    Symbolic Start = valueOf(Each.Pointer);
    if (Start.Kind != Symbolic::Pointer || Tree.Private.contains(Start.Buffer))
      return fail("an address depends on the data");
    Touch New{{{Start.Buffer, Start.P + Each.Offset, ElementType::integer(8),
                Start.Row},
               {},
               Each.IsPartial},
              Each.Writes};
    if (Each.Bytes <= MaxElementBytes) {
      New.Place.Type.Bits *= Each.Bytes;
    } else {
      New.Ranges = {{addIndex(), 0, Each.Bytes}};
      New.Place.Address += Polynomial::atom(New.Ranges[0].Index);
    }
    Frames.back().Touches.push_back(std::move(New));
  }
  if (Later.Sum) {
    auto Places =
        placesOf(Later.Store->getPointerOperand(), Later.Sum->getType());
    Expr Total = numberOf(Later.Sum);
    if (Why)
      return false;
    assign(Places.front(), Total);
  }
  At = {nullptr, Later.Latch};
  return runBlock(At);
}

/// Whether \p Later meets the other accesses to its buffer only within one
/// iteration, and there finds what the source has left.
bool Evaluator::keepsItsOrder(const Touch &Later) {
  const Access &Own = Later.Place;
  if (!isAffine({{Later.Ranges, Own, Expr::load(Own)}}))
    return false;
  bool Meets = false, IsSame = true;
  auto Note = [&](const Access &Place) {
    if (Place.Buffer != Own.Buffer)
      return;
    Meets = true;
    IsSame &= Place.Address == Own.Address && Place.Row == Own.Row &&
              Place.Type.bytes() <= Own.Type.bytes();
  };
  forEachNode(Tree.Nodes, [&](TreeNode &Node) {
    if (Node.Over)
      return;
    Note(Node.Does.Output);
    if (Later.Writes)
      for (const chainfold::Region &Read : readBy(Node.Does))
        Note(Read.Place);
  });
  return !Meets || (IsSame && (Later.Writes || !Region.epilogue()->Sum) &&
                    guessDistinct(Later, {}, Tree.Assumed));
}
