//===- WriteIntrinsics.cpp - Write a plan as llvm.matrix.* ----------------===//

#include "chainfold/Matmul/Values/WriteIntrinsics.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MatrixBuilder.h"

using namespace llvm;
using namespace chainfold;

namespace {
class IntrinsicWriter {
public:
  IntrinsicWriter(const MatrixRegion &Region, const Placement &Plan,
                  const BlockSites &Sites);
  /// Emits what \p Root lacks, where \p Result is needed or in dominators.
  Value *write(NodeId Root, const MatrixRegion::Result &Result);
  /// What the users of \p Result get in place of it.
  Value *output(Value *V, const MatrixRegion::Result &Result);

private:
  Value *create(const MatrixNode &Node);
  Value *input(Value *V, MatrixShape Shape = {});

  const MatrixRegion &Region;
  const Placement &Plan;
  const BlockSites &Sites;
  bool IsFloat;
  IRBuilder<> Builder;
  DenseMap<NodeId, Value *> Values;
  DenseMap<NodeId, DebugLoc> WrittenAt;
  SmallPtrSet<Value *, 16> Replaced;
};
} // namespace

IntrinsicWriter::IntrinsicWriter(const MatrixRegion &Region,
                                 const Placement &Plan, const BlockSites &Sites)
    : Region(Region), Plan(Plan), Sites(Sites),
      IsFloat(Region.elementType()->isFloatingPointTy()),
      Builder(Region.elementType()->getContext()) {
  // A new intermediate can overflow where no written one did.
  FastMathFlags Flags = Region.Flags;
  Flags.setNoNaNs(false);
  Flags.setNoInfs(false);
  Builder.setFastMathFlags(Flags);
  for (auto [Inst, Node] : Region.Operations) {
    WrittenAt.try_emplace(Node, Inst->getDebugLoc());
    Replaced.insert(Inst);
  }
}

Value *IntrinsicWriter::input(Value *V, MatrixShape Shape) {
  // Regrouping reads a lane more often, and each read of undef may differ.
  bool MayBeUndef = !IsFloat && !isGuaranteedNotToBeUndef(V);
  // LLVM's lowering moves a transpose into the operation below it without
  // checking that their shapes agree. It does not look through a freeze.
  std::optional<MatrixOperation> Source = matchMatrixOperation(V);
  bool MayBeReshaped =
      Replaced.contains(V) || (Source && !(Source->Result == Shape));
  return MayBeUndef || MayBeReshaped ? Builder.CreateFreeze(V) : V;
}

Value *IntrinsicWriter::output(Value *V, const MatrixRegion::Result &Result) {
  // The lowering also folds a transpose into a user of any shape.
  std::optional<MatrixOperation> Last = matchMatrixOperation(V);
  if (!Last || Last->Kind != NodeKind::Transpose ||
      none_of(Result.Inst->users(), [&](User *U) {
        return !Replaced.contains(U) && matchMatrixOperation(U);
      }))
    return V;
  Builder.SetInsertPoint(Result.NeededAt);
  return Builder.CreateFreeze(V);
}

Value *IntrinsicWriter::create(const MatrixNode &Node) {
  auto ValueOf = [&](NodeId Id) {
    return Id == NoNode ? nullptr : Values.lookup(Id);
  };
  Value *Left = ValueOf(Node.Left), *Right = ValueOf(Node.Right);
  uint32_t Rows = Node.Rows, Columns = Node.Columns;
  MatrixBuilder Matrices(Builder);
  switch (Node.Kind) {
  case NodeKind::Leaf:
    return input(Region.Leaves[Node.Input], {Rows, Columns});
  case NodeKind::Product:
    return Matrices.CreateMatrixMultiply(
        Left, Right, Rows, Region.Dag[Node.Left].Columns, Columns);
  case NodeKind::Transpose:
    return Node.isVector()
               ? Left
               : Matrices.CreateMatrixTranspose(Left, Columns, Rows);
  case NodeKind::Scale: {
    MatrixRegion::Scalar Scalar = Region.Scalars[Node.Input];
    Value *Splat = Builder.CreateVectorSplat(Rows * Columns, input(Scalar.V));
    return Builder.CreateBinOp(Scalar.Divides ? Instruction::FDiv
                               : IsFloat      ? Instruction::FMul
                                              : Instruction::Mul,
                               Left, Splat);
  }
  case NodeKind::Negate:
    return IsFloat ? Builder.CreateFNeg(Left) : Builder.CreateNeg(Left);
  case NodeKind::Sum:
    return Matrices.CreateAdd(Left, Right);
  case NodeKind::Difference:
    return Matrices.CreateSub(Left, Right);
  }
  llvm_unreachable("unknown node kind");
}

Value *IntrinsicWriter::write(NodeId Root, const MatrixRegion::Result &Result) {
  SmallVector<NodeId> Stack{Root};
  while (!Stack.empty()) {
    NodeId Id = Stack.back();
    MatrixNode Node = Region.Dag[Id];
    SmallVector<NodeId, 2> Operands = Node.operands();
    auto *Missing = find_if(
        Operands, [&](NodeId Operand) { return !Values.contains(Operand); });
    if (Missing != Operands.end()) {
      Stack.push_back(*Missing);
      continue;
    }
    Stack.pop_back();
    if (Values.contains(Id))
      continue;
    BasicBlock *Block = Sites.block(Plan.SiteOf.lookup(Id));
    Builder.SetInsertPoint(Block == Result.NeededAt->getParent()
                               ? Result.NeededAt
                               : Block->getTerminator());
    Builder.SetCurrentDebugLocation(
        WrittenAt.contains(Id) ? WrittenAt[Id] : Result.Inst->getDebugLoc());
    Value *Created = create(Node);
    Values[Id] = Created;
  }
  return Values[Root];
}

bool chainfold::canWriteIntrinsics(const MatrixRegion &Region,
                                   const Placement &Plan,
                                   const BlockSites &Sites) {
  auto IsCallBr = [](const Value *V) { return isa<CallBrInst>(V); };
  return none_of(Region.Leaves, IsCallBr) &&
         none_of(
             Region.Scalars,
             [&](MatrixRegion::Scalar Scalar) { return IsCallBr(Scalar.V); }) &&
         none_of(make_second_range(Plan.SiteOf), [&](SiteId Site) {
           return isa<CatchSwitchInst>(Sites.block(Site)->getTerminator());
         });
}

void chainfold::writeIntrinsics(const MatrixRegion &Region,
                                const Placement &Plan, const BlockSites &Sites,
                                SmallVectorImpl<WeakTrackingVH> &OldSplats) {
  IntrinsicWriter Writer(Region, Plan, Sites);
  // One result may be a leaf of another, so none is replaced until all exist.
  SmallVector<WeakTrackingVH> Replacements;
  for (auto [Result, Node] : zip(Region.Results, Plan.Results))
    Replacements.push_back(Writer.output(Writer.write(Node, Result), Result));
  for (auto [Result, Replacement] : zip(Region.Results, Replacements)) {
    if (isa<Instruction>(Replacement) && !Replacement->hasName())
      Replacement->takeName(Result.Inst);
    Result.Inst->replaceAllUsesWith(Replacement);
  }

  for (const MatrixRegion::Operation &Operation : reverse(Region.Operations)) {
    for (Value *Operand : Operation.Inst->operands())
      if (isa<ShuffleVectorInst>(Operand))
        OldSplats.push_back(Operand);
    Operation.Inst->eraseFromParent();
  }
}
