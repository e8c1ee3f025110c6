//===- WriteDecision.cpp - Choosing an order at run time ------------------===//
//
// The cheapest ways out come first: tiny sizes, then no gain, then the tests.
// Costs and byte counts are doubles, so they cannot overflow.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/RewriteChains.h"
#include "chainfold/Matmul/Write/Diagonal.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

namespace {
class DecisionWriter {
public:
  DecisionWriter(const ChainPlan &Plan, IRBuilderBase &Builder,
                 BasicBlock *Done)
      : Plan(Plan), Builder(Builder), Tests(Builder, Done) {}

  /// Returns the choice, in a block that is reached only if it may be used.
  Value *choose(Value *Given);
  /// Gives up unless the second term of a sum pays. Returns whether its addend
  /// is the identity.
  Value *testAddend();
  /// Stores \p Choice in \p Chosen if there is room for its temporaries.
  void allocate(Value *Choice, AllocaInst *Chosen, AllocaInst *Heap,
                const TargetLibraryInfo &TLI);

private:
  Value *number(double Number) {
    return ConstantFP::get(Builder.getDoubleTy(), Number);
  }
  Value *size(Extent Size, unsigned Padding);
  Value *add(Value *Sum, Value *Term) {
    return Sum ? Builder.CreateFAdd(Sum, Term) : Term;
  }
  Value *cost(NodeId Order);
  Value *bytes(const PlannedOrder &Order);
  void leaveIfTiny();
  Value *paysWith(NodeId Term);

  const ChainPlan &Plan;
  IRBuilderBase &Builder;
  PreviewWriter Tests;
  DenseMap<std::pair<Value *, unsigned>, Value *> Sizes;
  DenseMap<NodeId, Value *> Costs;
  /// The cost of the chosen order, and the most that it may be.
  Value *Best = nullptr, *Limit = nullptr;
};
} // namespace

Value *DecisionWriter::size(Extent Size, unsigned Padding) {
  Value *&Known = Sizes[{Plan.size(Size), Padding}];
  if (!Known) {
    Known =
        Builder.CreateSIToFP(Tests.get(Plan.size(Size)), Builder.getDoubleTy());
    if (Padding)
      Known = Builder.CreateFAdd(Known, number(Padding));
  }
  return Known;
}

Value *DecisionWriter::cost(NodeId Order) {
  for (NodeId Id : Plan.Graph.reachable(Order)) {
    ProductNode Node = Plan.Graph[Id];
    if (Node.Kind == NodeKind::Leaf || Costs.contains(Id))
      continue;
    Value *Cost = size(Plan.Graph[Node.Left].Columns, Plan.Padding);
    for (Extent Outer : {Node.Rows, Node.Columns})
      Cost = Builder.CreateFMul(Cost, size(Outer, Plan.Padding));
    for (NodeId Operand : Node.operands())
      Cost = add(Costs.lookup(Operand), Cost);
    Costs[Id] = Cost;
  }
  return Costs.lookup(Order);
}

Value *DecisionWriter::bytes(const PlannedOrder &Order) {
  Value *Elements = nullptr;
  for (const PlannedProduct &Product : drop_end(Order.Products)) {
    ProductNode Node = Plan.Graph[Product.Node];
    Value *Rows = size(Node.Rows, 0);
    Elements = add(Elements, Builder.CreateFMul(Rows, size(Node.Columns, 0)));
  }
  Value *Data =
      Builder.CreateFMul(Elements, number(double(Plan.last().elementBytes())));
  return add(Data,
             number(double((Order.Products.size() - 1) * WorkspaceAlignment)));
}

void DecisionWriter::leaveIfTiny() {
  for (NodeId Id : Plan.Graph.reachable(Plan.Written))
    for (Extent Size : {Plan.Graph[Id].Rows, Plan.Graph[Id].Columns})
      if (Size.isConstant() && Size.size() >= SmallestReorderedSize)
        return;
  Value *Bits = Tests.get(Plan.Sizes.front());
  for (Value *Size : drop_begin(Plan.Sizes))
    Bits = Builder.CreateOr(Bits, Tests.get(Size));
  Tests.continueIf(
      Builder.CreateICmpSGE(Bits, Builder.getInt64(SmallestReorderedSize)));
}

Value *DecisionWriter::paysWith(NodeId Term) {
  if (Term == NoNode)
    return Builder.getFalse();
  return Builder.CreateFCmpOLE(add(Best, cost(Term)), Limit);
}

Value *DecisionWriter::testAddend() {
  MatrixView Addend = Plan.Sum->addend();
  for (Value **Part : {&Addend.Base, &Addend.Rows, &Addend.Columns,
                       &Addend.RowStride, &Addend.ColumnStride})
    *Part = Tests.get(*Part);
  Value *IsIdentity = emitIsIdentity(Addend, Plan.last().Element, Builder);
  Tests.continueIf(Builder.CreateOr(IsIdentity, paysWith(Plan.Sum->AsProduct)));
  return IsIdentity;
}

Value *DecisionWriter::choose(Value *Given) {
  if (Given)
    Tests.continueIf(Given);
  Tests.write(Plan.SizePreview);
  Value *Choice = Builder.getInt32(1);
  if ((!Plan.Sizes.empty() && Plan.regroups()) || Plan.Sum) {
    if (!Plan.AlwaysReplace && !Plan.Sizes.empty())
      leaveIfTiny();
    Limit = Builder.CreateFMul(cost(Plan.Written), number(ClearGain));
    Best = Plan.AlwaysReplace ? Limit : cost(Plan.Orders.front().Root);
    for (auto [Index, Order] : drop_begin(enumerate(Plan.Orders))) {
      Value *Cost = cost(Order.Root);
      Value *IsBetter = Builder.CreateFCmpOLT(Cost, Best);
      Best = Builder.CreateSelect(IsBetter, Cost, Best);
      Choice =
          Builder.CreateSelect(IsBetter, Builder.getInt32(Index + 1), Choice);
    }
    if (const std::optional<SumTerm> &Sum = Plan.Sum)
      Tests.continueIf(paysWith(Sum->AsIdentity != NoNode ? Sum->AsIdentity
                                                          : Sum->AsProduct));
    else if (!Plan.AlwaysReplace)
      Tests.continueIf(Builder.CreateFCmpOLE(Best, Limit));
  }
  Tests.write(Plan.TestPreview);
  Tests.continueIf(Builder.getTrue());
  return Choice;
}

void DecisionWriter::allocate(Value *Choice, AllocaInst *Chosen,
                              AllocaInst *Heap, const TargetLibraryInfo &TLI) {
  Value *Bytes = bytes(Plan.Orders.front());
  for (auto [Index, Order] : drop_begin(enumerate(Plan.Orders))) {
    Value *IsChosen = Builder.CreateICmpEQ(Choice, Builder.getInt32(Index + 1));
    Bytes = Builder.CreateSelect(IsChosen, bytes(Order), Bytes);
  }
  Value *Fits = Builder.CreateFCmpOLE(Bytes, number(MaxStackWorkspace));
  Builder.CreateStore(Builder.CreateSelect(Fits, Choice, Builder.getInt32(0)),
                      Chosen);
  if (!Heap)
    return;

  // A library may number the elements of a matrix with an int.
  Module &M = *Heap->getModule();
  Type *SizeType = Builder.getIntNTy(TLI.getSizeTSize(M));
  double MaxBytes =
      std::min(double(INT32_MAX) * double(Plan.last().elementBytes()),
               double(maxIntN(SizeType->getIntegerBitWidth())));
  Value *IsModest = Builder.CreateFCmpOLT(Bytes, number(MaxBytes));
  Tests.continueIf(Builder.CreateAnd(IsModest, Builder.CreateNot(Fits)));
  Value *Memory = emitMalloc(Builder.CreateFPToSI(Bytes, SizeType), Builder,
                             M.getDataLayout(), &TLI);
  Builder.CreateStore(Memory, Heap);
  Builder.CreateStore(Builder.CreateSelect(Builder.CreateIsNull(Memory),
                                           Builder.getInt32(0), Choice),
                      Chosen);
}

BasicBlock *chainfold::openTests(Instruction &Point, IRBuilderBase &Builder) {
  BasicBlock *Start = Point.getParent();
  BasicBlock *Done = Start->splitBasicBlock(&Point, "chain.decided");
  Start->getTerminator()->eraseFromParent();
  Builder.SetInsertPoint(Start);
  return Done;
}

Decision chainfold::writeDecision(const ChainPlan &Plan, Value *Given,
                                  SmallVectorImpl<AllocaInst *> &Variables,
                                  const TargetLibraryInfo &TLI) {
  Instruction *Point = Plan.DecisionPoint;
  IRBuilder<> Builder(Plan.last().Call);
  if (!Point)
    return {Builder.getInt32(1), Builder.getTrue()};

  Function &F = *Point->getFunction();
  AllocaInst *Chosen = addVariable(F, Builder.getInt32Ty(), "chain.order");
  AllocaInst *Heap = nullptr;
  Variables.push_back(Chosen);
  if (Plan.mayUseHeap(TLI)) {
    Heap = addClearedVariable(F, Builder.getPtrTy(), "chain.heap");
    Variables.push_back(Heap);
  }

  BasicBlock *Done = openTests(*Point, Builder);
  Builder.CreateStore(Builder.getInt32(0), Chosen);
  DecisionWriter Writer(Plan, Builder, Done);
  Value *Choice = Writer.choose(Given);
  AllocaInst *AddsIdentity = nullptr;
  if (Plan.Sum && Plan.Sum->testsIdentity()) {
    AddsIdentity = addClearedVariable(F, Builder.getInt1Ty(), "chain.identity");
    Variables.push_back(AddsIdentity);
    Builder.CreateStore(Writer.testAddend(), AddsIdentity);
  }
  if (Plan.Factors.size() == 2)
    Builder.CreateStore(Choice, Chosen);
  else
    Writer.allocate(Choice, Chosen, Heap, TLI);
  Builder.CreateBr(Done);

  Builder.SetInsertPoint(Done, Done->begin());
  Choice = Builder.CreateLoad(Builder.getInt32Ty(), Chosen);
  return {Choice, Builder.CreateIsNotNull(Choice, "chain.reorders"), Heap,
          AddsIdentity ? Builder.CreateLoad(Builder.getInt1Ty(), AddsIdentity)
                       : nullptr};
}
