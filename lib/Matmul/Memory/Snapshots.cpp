//===- Snapshots.cpp - Putting a step off by copying ----------------------===//
//
// Unknown code between two steps may change the inputs of the first, and hide
// the sizes and the result of the second. But where another order pays, those
// inputs are small beside the work that they stand for:
//
//   if (worth it) Copies = copy(A, B); else gemm(A, B, T);
//   ...
//   if (Copies && tests) { gemm(B', C, Workspace); gemm(A', Workspace, D); }
//   else { if (Copies) gemm(A', B', T); gemm(T, C, D); }
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/Snapshots.h"
#include "chainfold/Matmul/Memory/RewriteChains.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

/// In multiplications. A byte takes about as long to copy as one of those.
constexpr double AllocationCost = 4096;

/// Whether regrouping saves more than copying \p Bytes costs. The consumer's
/// other size is \p Far; if that is null, it must pay for any size.
static Value *paysForCopy(const MemoryStep &Producer, Value *Far, Value *Bytes,
                          IRBuilderBase &B) {
  auto Real = [&](Value *Size) {
    return B.CreateSIToFP(Size, B.getDoubleTy());
  };
  auto Number = [&](double N) { return ConstantFP::get(B.getDoubleTy(), N); };
  Value *M = Real(Producer.Left.Rows), *K = Real(Producer.Left.Columns);
  Value *L = Real(Producer.Right.Columns), *Area = B.CreateFMul(M, L);
  // (M*K*L + M*L*Far) - (K*L*Far + M*K*Far), with room for a clear gain.
  Value *Inputs = B.CreateFMul(B.CreateFAdd(M, L), K);
  Value *Slope = B.CreateFSub(Area, B.CreateFMul(Inputs, Number(1.25)));
  Value *Work = B.CreateFMul(Area, K);
  Value *Saved =
      B.CreateFAdd(Work, Far ? B.CreateFMul(Slope, Real(Far)) : Slope);
  Value *Cost = B.CreateFAdd(Real(Bytes), Number(AllocationCost));
  Value *Pays = B.CreateFCmpOGT(Saved, Cost);
  return Far ? Pays : B.CreateAnd(Pays, B.CreateFCmpOGT(Slope, Number(0)));
}

static std::optional<Snapshot>
planSnapshot(const MemoryStep &Producer, Instruction &Consumer, Value *Far,
             const Link &Between, unsigned FirstFactor,
             const StepsByCall &Steps, MemoryFacts &Facts) {
  ConditionBuilder Build(Facts, Producer.Call);
  Snapshot Planned;
  for (bool IsRight : {false, true}) {
    const MatrixOperand &Operand = IsRight ? Producer.Right : Producer.Left;
    if (Operand.Base->getType()->getPointerAddressSpace())
      return std::nullopt;
    auto [Begin, End] = Build.bounds({Operand, Producer.elementBytes()},
                                     Build.builder().getInt64(0));
    Planned.Parts[IsRight] = {Begin, Build.builder().CreateSub(End, Begin),
                              FirstFactor +
                                  (IsRight != Between.ReadTransposed)};
  }
  Value *Bytes =
      Build.builder().CreateAdd(Planned.Parts[0].Bytes, Planned.Parts[1].Bytes);
  Conjunction Tests;
  if (errorToBool(addOwnTests(Producer, Producer.Alpha, Build, Tests)))
    return std::nullopt;
  Tests.add(Between.Tests);
  // Far may come later, so its pattern must not seem to be there already.
  IRBuilderBase &Later = Facts.scratchBefore(&Consumer);
  PreviewPlanner Planner(Producer.Call, Steps, Facts);
  if (!Tests.add(paysForCopy(Producer, Far, Bytes, Later)) ||
      !Planner.requireAll(Tests.Terms))
    return std::nullopt;
  Planned.Tests = Planner.take();
  return Planned;
}

std::optional<ChainPlan> chainfold::planWithSnapshot(
    const MemoryStep &Producer, const MemoryStep &Consumer, bool IsRight,
    const Link &Between, const ProductWriter &Writer, const StepsByCall &Steps,
    MemoryFacts &Facts, bool CountFlops) {
  if (Between.IsConditional || !Between.Scalings.empty() ||
      !canAllocate(*Facts.F.getParent(), Facts.TLI) ||
      !Writer.canWrite(Producer, &Producer) ||
      !Writer.canPutOff(Producer, Consumer))
    return std::nullopt;
  StepTree First{&Producer, {}, Between}, Second{&Consumer, {}, {}};
  Second.Producers[IsRight] = &First;
  std::optional<ChainPlan> Plan =
      expectedToOptional(chooseOrders(Second, Writer, Facts, CountFlops));
  if (!Plan || !Plan->regroups())
    return std::nullopt;
  // The written order needs the temporary as it was, and has its own plans.
  if (std::exchange(Plan->AlwaysReplace, false))
    Plan->Orders.erase(Plan->Orders.begin());
  Plan->Temporaries.clear();

  Value *Far = IsRight ? Consumer.Left.Rows : Consumer.Right.Columns;
  if (!PreviewPlanner(Producer.Call, Steps, Facts).compute(Far))
    Far = nullptr;
  Plan->Deferred = planSnapshot(Producer, *Consumer.Call, Far, Between, IsRight,
                                Steps, Facts);
  ConditionBuilder Build(Facts, Consumer.Call);
  Conjunction Tests = Between.ShapeTests;
  PreviewPlanner Planner(Consumer.Call, Steps, Facts);
  if (!Plan->Deferred ||
      errorToBool(addOwnTests(Consumer, Consumer.Alpha, Build, Tests)) ||
      !previewTests(*Plan, Tests, Planner))
    return std::nullopt;
  Plan->DecisionPoint = Consumer.Call;
  return Plan;
}

/// Makes the orders of \p Plan read one factor at \p Base.
static void moveFactor(ChainPlan &Plan, unsigned Factor, Value *Base) {
  for (PlannedOrder &Order : Plan.Orders)
    for (PlannedProduct &Product : Order.Products) {
      ProductNode Node = Plan.Graph[Product.Node];
      for (auto [Id, View] :
           {std::pair(Node.Left, &Product.Left), {Node.Right, &Product.Right}})
        if (Plan.Graph[Id].Kind == NodeKind::Leaf &&
            Plan.Graph[Id].Input == Factor)
          View->Base = Base;
    }
}

TakenSnapshot chainfold::takeSnapshot(ChainPlan &Plan,
                                      const TargetLibraryInfo &TLI) {
  const MemoryStep &Step = *Plan.Steps.front();
  Module &M = *Step.Call->getModule();
  IRBuilder<> Builder(Step.Call);
  TakenSnapshot Taken{addClearedVariable(*Step.Call->getFunction(),
                                         Builder.getPtrTy(), "chain.copies"),
                      nullptr, Step};
  std::array<MatrixOperand *, 2> Operands = {&Taken.Product.Left,
                                             &Taken.Product.Right};
  const auto &[Parts, EarlyTests] = *Plan.Deferred;

  BasicBlock *Done = openTests(*Step.Call, Builder);
  PreviewWriter Tests(Builder, Done);
  Tests.write(EarlyTests);
  Tests.continueIf(Builder.getTrue());
  Value *Bytes = Builder.CreateAdd(Parts[0].Bytes, Parts[1].Bytes);
  Value *Memory = emitMalloc(
      Builder.CreateZExtOrTrunc(Bytes, Builder.getIntNTy(TLI.getSizeTSize(M))),
      Builder, M.getDataLayout(), &TLI);
  Tests.continueIf(Builder.CreateIsNotNull(Memory));
  Builder.CreateStore(Memory, Taken.Heap);
  std::array<Value *, 2> Offsets = {Builder.getInt64(0), Parts[0].Bytes};
  for (auto [Operand, Part, Offset] : zip(Operands, Parts, Offsets))
    Builder.CreateMemCpy(Builder.CreatePtrAdd(Memory, Offset), MaybeAlign(),
                         Builder.CreatePtrAdd(Operand->Base, Part.Begin),
                         MaybeAlign(), Part.Bytes);
  Builder.CreateBr(Done);

  Builder.SetInsertPoint(Done, Done->begin());
  Memory = Builder.CreateLoad(Builder.getPtrTy(), Taken.Heap);
  Taken.Exists = cast<Instruction>(Builder.CreateIsNotNull(Memory));
  for (auto [Operand, Part, Offset] : zip(Operands, Parts, Offsets)) {
    Operand->Base =
        Builder.CreatePtrAdd(Memory, Builder.CreateSub(Offset, Part.Begin));
    moveFactor(Plan, Part.Factor, Operand->Base);
  }
  return Taken;
}
