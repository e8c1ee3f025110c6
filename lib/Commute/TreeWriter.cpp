//===- TreeWriter.cpp - From a planned tree to IR -------------------------===//

#include "chainfold/Commute/TreeWriter.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

Term commute::joinTerms(Term A, Term B, NodeMaker MakeNode) {
  if (!A.V || !B.V)
    return A.V ? A : B;
  if (A.IsNegated && !B.IsNegated)
    std::swap(A, B);
  return {MakeNode(A.IsNegated != B.IsNegated, A.V, B.V), A.IsNegated};
}

static Value *evaluate(const Tree &T, NodeMaker MakeNode) {
  SmallVector<Term, 16> Values(T.Terms.begin(), T.Terms.end());
  for (Join J : T.Shape)
    Values.push_back(joinTerms(Values[J.Left], Values[J.Right], MakeNode));
  assert(!Values.back().IsNegated && "a tree has a term that is not negated");
  return Values.back().V;
}

namespace {
/// Finds the node of a tree that joins two values.
class NodeTable {
public:
  explicit NodeTable(const Tree &T) {
    for (Instruction *Node : T.Nodes)
      at(Node->getOpcode() != T.Op.Opcode, Node->getOperand(0),
         Node->getOperand(1)) = Node;
  }

  Instruction *&at(bool Subtracts, Value *A, Value *B) {
    if (!Subtracts && std::less<>()(B, A))
      std::swap(A, B);
    return Nodes[{{A, Subtracts}, B}];
  }

private:
  SmallDenseMap<std::pair<PointerIntPair<Value *, 1>, Value *>, Instruction *,
                8>
      Nodes;
};
} // namespace

bool commute::isAsPlanned(const Tree &T) {
  NodeTable Table(T);
  bool IsComplete = true;
  Value *Result = evaluate(T, [&](bool Subtracts, Value *A, Value *B) {
    Instruction *Node = IsComplete ? Table.at(Subtracts, A, B) : nullptr;
    IsComplete = Node;
    return Node ? Node : A;
  });
  return IsComplete && Result == T.getRoot();
}

static Instruction *create(const Tree &T, bool Subtracts, Value *A, Value *B,
                           const TreeFlags &Flags, Instruction &Before) {
  Instruction *Node;
  if (auto *Model = dyn_cast<CallInst>(T.getRoot())) {
    auto *Call = CallInst::Create(Model->getCalledFunction(), {A, B}, "",
                                  Before.getIterator());
    Call->setTailCallKind(Model->getTailCallKind());
    Node = Call;
  } else {
    auto Opcode = Instruction::BinaryOps(T.Op.Opcode);
    if (Subtracts)
      Opcode =
          Opcode == Instruction::Add ? Instruction::Sub : Instruction::FSub;
    Node = BinaryOperator::Create(Opcode, A, B, "", Before.getIterator());
  }
  Flags.setOn(*Node);
  Node->setDebugLoc(Before.getDebugLoc());
  return Node;
}

unsigned TreeWriter::getPosition(const Value *V, const BasicBlock &Block) {
  const auto *I = dyn_cast<Instruction>(V);
  if (!I || I->getParent() != &Block)
    return 0;
  if (!Positions.contains(&Block.back())) {
    unsigned Position = 0;
    for (const Instruction &Each : Block)
      Positions[&Each] = Position += 2;
  }
  return Positions.lookup(I);
}

void TreeWriter::sortNodes(Tree &T) {
  if (T.Nodes.size() < 3)
    return;
  const BasicBlock &Block = *T.getRoot()->getParent();
  stable_sort(T.Nodes, [&](Instruction *A, Instruction *B) {
    return getPosition(A, Block) < getPosition(B, Block);
  });
}

void TreeWriter::placeBefore(Instruction &Node, Instruction &Next) {
  unsigned Position = (getPosition(&Next, *Next.getParent()) - 1) | 1;
  Node.moveBefore(*Next.getParent(), Next.getIterator());
  Positions[&Node] = Position;
}

/// A new node takes the place of the first old one after its operands, so that
/// terms wait no longer than they must.
Instruction *TreeWriter::createWithin(const Tree &T, bool Subtracts, Value *A,
                                      Value *B, const TreeFlags &Flags) {
  const BasicBlock &Block = *T.getRoot()->getParent();
  unsigned Last = std::max(getPosition(A, Block), getPosition(B, Block));
  Instruction *Before =
      *partition_point(ArrayRef(T.Nodes).drop_back(), [&](Instruction *Old) {
        return getPosition(Old, Block) <= Last;
      });
  Instruction *Node = create(T, Subtracts, A, B, Flags, *Before);
  placeBefore(*Node, *Before);
  return Node;
}

Term TreeWriter::joinWithin(Tree &T, Term A, Term B, const TreeFlags &Flags) {
  sortNodes(T);
  return joinTerms(A, B, [&](bool Subtracts, Value *X, Value *Y) {
    return createWithin(T, Subtracts, X, Y, Flags);
  });
}

Term TreeWriter::joinAtEnd(BasicBlock &Block, const Tree &T, Term A, Term B,
                           const TreeFlags &Flags) {
  return joinTerms(A, B, [&](bool Subtracts, Value *X, Value *Y) {
    Instruction *Node = create(T, Subtracts, X, Y, Flags, Block.back());
    Node->updateLocationAfterHoist();
    return Node;
  });
}

void TreeWriter::write(Tree &T, const TreeFlags &Flags) {
  sortNodes(T);
  NodeTable Table(T);
  SmallSetVector<Instruction *, 8> Used;
  Instruction *LastMade = nullptr;
  Value *Result = evaluate(T, [&](bool Subtracts, Value *A, Value *B) {
    Instruction *&Node = Table.at(Subtracts, A, B);
    if (!Node)
      LastMade = Node = createWithin(T, Subtracts, A, B, Flags);
    Used.insert(Node);
    return Node;
  });

  Instruction *OldRoot = T.getRoot();
  // The root keeps its place, so that trees keep their order.
  if (Result == LastMade) {
    placeBefore(*LastMade, *OldRoot);
    LastMade->takeName(OldRoot);
    LastMade->setDebugLoc(OldRoot->getDebugLoc());
  }
  if (Result != OldRoot)
    replace(*OldRoot, *Result);
  T.Nodes.assign(Used.begin(), Used.end());
}

void TreeWriter::replace(Instruction &Old, Value &New) {
  Old.replaceAllUsesWith(&New);
  Replaced.emplace_back(&Old);
}

TreeWriter::~TreeWriter() {
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Replaced);
}
