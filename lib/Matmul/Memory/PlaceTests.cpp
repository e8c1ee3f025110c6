//===- PlaceTests.cpp - Where a chain's order is decided ------------------===//

#include "chainfold/Matmul/Memory/ChainPlan.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/SkipTemporaries.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

std::optional<double> ChainPlan::constantWorkspace() const {
  if (!Sizes.empty() && Factors.size() > 2)
    return std::nullopt;
  double Bytes = 0;
  for (const PlannedProduct &Product : drop_end(Orders.front().Products)) {
    ProductNode Node = Graph[Product.Node];
    Bytes += double(Node.Rows.size()) * Node.Columns.size() *
                 double(last().elementBytes()) +
             WorkspaceAlignment;
  }
  return Bytes;
}

bool chainfold::canAllocate(const Module &M, const TargetLibraryInfo &TLI) {
  return isLibFuncEmittable(&M, &TLI, LibFunc_malloc) &&
         isLibFuncEmittable(&M, &TLI, LibFunc_free);
}

bool ChainPlan::mayUseHeap(const TargetLibraryInfo &TLI) const {
  std::optional<double> Bytes = constantWorkspace();
  return (!Bytes || *Bytes > MaxStackWorkspace) &&
         canAllocate(*last().Call->getModule(), TLI);
}

Error chainfold::addOwnTests(const MemoryStep &Step, Scalar Alpha,
                             ConditionBuilder &Build, Conjunction &Tests) {
  if (!Tests.add(Build.isWellFormed(Step)))
    return refuse("the call", Step.Call, " is empty or invalid");
  if (Alpha.Real && !Tests.add(Build.negate(Build.isZero(Alpha))))
    return refuse("the call", Step.Call, " has an alpha of zero");
  uint64_t Bytes = Step.elementBytes();
  for (const MatrixOperand *Operand : Step.operands())
    if (Step.IsCopy && Build.isSameAddress(Operand->Base, Step.Result.Base)
            ? !Tests.add(Build.haveSameShape(Step.Result, *Operand))
            : !Tests.add(
                  Build.areDisjoint({Step.Result, Bytes}, {*Operand, Bytes})))
      return refuse("the call", Step.Call, " overwrites its own operand");
  return Error::success();
}

static Expected<Conjunction>
collectTests(const StepTree &Tree, bool WithLastAlpha, MemoryFacts &Facts) {
  const MemoryStep &Last = *Tree.Step;
  ConditionBuilder Build(Facts, Last.Call);
  Conjunction Tests;
  for (const StepTree *Node : Tree.nodes()) {
    Scalar Alpha = WithLastAlpha || Node != &Tree ? Node->alpha() : Scalar();
    if (Error Why = addOwnTests(*Node->Step, Alpha, Build, Tests))
      return Why;
    if (Node->Consumed) {
      Tests.add(Node->Consumed->ShapeTests);
      Tests.add(Node->Consumed->Tests);
    }
  }
  // A diagonal term is added by loops that walk upwards from each Base.
  for (const StepTree *Producer : Tree.Producers)
    if (Producer && Producer->Consumed->Distributes == Distribution::Diagonal)
      for (const MatrixOperand *View : {&Last.Left, &Last.Right, &Last.Result})
        if (View->StartsAtLowest &&
            !Tests.add(Build.compare(CmpInst::ICMP_SGT, View->RowStride,
                                     Build.builder().getInt64(0))))
          return refuse("a vector has a negative increment");
  for (const MemoryRange &Input : Tree.inputs())
    if (!Tests.add(Build.areDisjoint({Last.Result, Input.ElementBytes}, Input)))
      return refuse("the result overwrites an input of an earlier step");
  return Tests;
}

/// The places from which more and more of the old work can be skipped, the
/// earliest first.
static SmallVector<Instruction *> decisionPoints(const ChainPlan &Plan,
                                                 const MemoryFacts &Facts) {
  Instruction *FirstStep = Plan.last().Call;
  for (const MemoryStep *Step : Plan.Steps)
    FirstStep = Facts.DT.findNearestCommonDominator(FirstStep, Step->Call);
  SmallVector<Instruction *> Points = {FirstStep};
  auto Add = [&](Instruction *Work) {
    Instruction *Point = Facts.DT.findNearestCommonDominator(FirstStep, Work);
    for (Loop *Around = nullptr;
         (Around = Facts.loops().getLoopFor(Point->getParent())) &&
         !Around->contains(FirstStep);)
      Point =
          Facts.DT[Around->getHeader()]->getIDom()->getBlock()->getTerminator();
    if (!is_contained(Points, Point))
      Points.push_back(Point);
  };
  for (const Temporary *Temp :
       findUnneeded(&Plan, Facts.TLI, [](const Temporary &) { return true; })) {
    if (Instruction *Allocation = costlyAllocation(*Temp))
      Add(Allocation);
    for_each(Temp->Fills, Add);
  }
  sort(Points, [&](Instruction *A, Instruction *B) {
    return A != B && Facts.DT.findNearestCommonDominator(A, B) == A;
  });
  return Points;
}

bool chainfold::previewTests(ChainPlan &Plan, const Conjunction &Tests,
                             PreviewPlanner &Planner) {
  if (!all_of(Plan.Sizes, [&](Value *Size) { return Planner.compute(Size); }))
    return false;
  Plan.SizePreview = Planner.take();
  if (!Planner.requireAll(Tests.Terms))
    return false;
  if (const std::optional<SumTerm> &Sum = Plan.Sum;
      Sum && Sum->testsIdentity() &&
      !Planner.computeContents({Sum->addend(), Sum->Step->elementBytes()},
                               *Sum->Step->Call))
    return false;
  Plan.TestPreview = Planner.take();
  return true;
}

static Error place(const Conjunction &Tests, ChainPlan &Plan,
                   const StepsByCall &Steps, MemoryFacts &Facts) {
  std::optional<double> Bytes = Plan.constantWorkspace();
  if (Bytes > MaxStackWorkspace && !Plan.mayUseHeap(Facts.TLI))
    return refuse(
        "the new temporaries need malloc, which is not built in here");
  auto Frees = to_vector(make_filter_range(Plan.Releases, [](Instruction *I) {
    return !I->isLifetimeStartOrEnd();
  }));
  if (Bytes && *Bytes <= MaxStackWorkspace && Tests.Terms.empty() &&
      Frees.empty() && !Plan.Sum)
    return Error::success();

  Instruction *Last = Plan.last().Call, *Obstacle = nullptr;
  for (Instruction *Point : decisionPoints(Plan, Facts)) {
    if (canReach(Last, Last, Point) && Point != Last)
      continue;
    // There is room to hold back one pointer for each.
    for (Instruction *Free : Frees)
      if (canReach(Free, Free, Point))
        return refuse("a loop", Free, " may free an input between the steps");
    PreviewPlanner Planner(Point, Steps, Facts);
    if (previewTests(Plan, Tests, Planner)) {
      Plan.DecisionPoint = Point;
      return Error::success();
    }
    Obstacle = Planner.obstacle();
  }
  return refuse("a run-time test needs the value computed", Obstacle,
                " before the first step");
}

Error chainfold::placeTests(ChainPlan &Plan, const StepTree &Tree,
                            const StepsByCall &Steps, MemoryFacts &Facts) {
  Expected<Conjunction> Tests =
      collectTests(Tree, /*WithLastAlpha=*/true, Facts);
  if (!Tests)
    return Tests.takeError();
  Error Why = place(*Tests, Plan, Steps, Facts);
  if (Why && Plan.Sum) {
    if (Plan.Sum->AsProduct == NoNode)
      return Why;
    // The addend may come too late to be tested.
    consumeError(std::move(Why));
    Plan.Sum->AsIdentity = NoNode;
    return place(*Tests, Plan, Steps, Facts);
  }
  if (!Why || !isa<Instruction>(Tree.alpha().Real))
    return Why;
  // The last call of every order takes that alpha, and may see to a zero
  // itself.
  consumeError(std::move(Why));
  return place(cantFail(collectTests(Tree, /*WithLastAlpha=*/false, Facts)),
               Plan, Steps, Facts);
}
