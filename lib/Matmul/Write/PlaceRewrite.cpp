//===- PlaceRewrite.cpp - Where tests and temporaries go ------------------===//

#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Write/Rewrite.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

namespace {
class Placer {
public:
  Placer(Rewrite &New, Surroundings &Around, const Environment &Allows);
  Error run(std::vector<Plan> Plans);

private:
  void findUnneeded();
  bool isUsedAlike(const Temporary &Static) const;
  std::optional<Area> areaOf(const Temporary &Temp);
  void placeTemporaries(PlacedPlan &Each, SmallVectorImpl<Area> &Areas);
  Error placeWorkspace();
  SmallVector<Instruction *> decisionPoints() const;
  Error preview(Instruction *Point);
  bool followsDecision(const Temporary &Temp) const;

  Rewrite &New;
  Chain &Of;
  Surroundings &Around;
  MemoryFacts &Facts;
  const Environment &Allows;
  Instruction *First;
  SmallSetVector<AtomId, 16> Used;
  SmallVector<const Temporary *> Unneeded;
};
} // namespace

Placer::Placer(Rewrite &New, Surroundings &Around, const Environment &Allows)
    : New(New), Of(New.Of), Around(Around), Facts(Around.Facts), Allows(Allows),
      First(&Of.last()) {
  for (const BoundStep *Step : Of.Steps)
    if (!Of.replacesLoop())
      First = Facts.DT.findNearestCommonDominator(First, Step->At);
}

/// The allocation, unless it is free or has to stay.
static Instruction *costlyAllocation(const Temporary &Temp) {
  return Temp.MustExist ? nullptr : dyn_cast<CallBase>(Temp.Object);
}

void Placer::findUnneeded() {
  SmallPtrSet<const Value *, 8> Operands,
      Skipped(Of.IdleReaders.begin(), Of.IdleReaders.end());
  for (AtomId Atom : Used)
    if (Value *V = Around.Symbols.valueOf(Atom); V->getType()->isPointerTy())
      for (Value *Object : objectsOf(V, Facts.TLI))
        Operands.insert(Object);
  for (const BoundStep *Step : Of.Steps)
    Skipped.insert(Step->At);
  // A handle may share its object with a temporary.
  for (Value *Handle : New.Calls.handles())
    Operands.insert(soleObject(Handle, Facts.TLI));
  // A copy from another temporary may be rewritten as a part of its chain.
  auto MayJoinOther = [&](Instruction *Fill) {
    auto *Copy = dyn_cast<MemTransferInst>(Fill);
    return Copy && !Skipped.contains(Copy) && Around.stepAt(Copy) &&
           Facts.temporaryAt(Facts.forward(Copy->getRawSource()));
  };
  for (const Temporary *Temp : Of.Through)
    if (!Operands.contains(Temp->Object) &&
        none_of(Temp->Fills, MayJoinOther) &&
        all_of(Temp->Accesses,
               [&](Instruction *I) { return Skipped.contains(I); }))
      Unneeded.push_back(Temp);
}

/// Whether the steps use \p Static from a fixed place. Otherwise each thread
/// may have a part of its own.
bool Placer::isUsedAlike(const Temporary &Static) const {
  for (const BoundStep *Step : Of.Steps)
    for (const Statement &S : Step->first().Does.Statements)
      if (Value *Pointer = Around.pointerOf(writtenBy(S));
          Pointer && Facts.temporaryAt(Pointer) == &Static &&
          (!isa<Constant>(Pointer) ||
           !boundsOf(S.Output.Address, S.Ranges).first.asConstant()))
        return false;
  return true;
}

/// A variable that still lives at the last step.
std::optional<Area> Placer::areaOf(const Temporary &Temp) {
  const DataLayout &DL = Facts.F.getDataLayout();
  auto *Variable = dyn_cast<AllocaInst>(Temp.Object);
  auto *Static = dyn_cast<GlobalVariable>(Temp.Object);
  if (Static && !Static->isThreadLocal() && isUsedAlike(Temp))
    return Area{
        Static,
        Integer(DL.getTypeAllocSize(Static->getValueType()).getFixedValue())};
  if (!Variable || Variable->getAllocatedType()->isScalableTy() ||
      !Facts.DT.dominates(Temp.Birth, &Of.last()) ||
      (Temp.Birth == Variable && !Temp.LifetimeMarkers.empty()) ||
      any_of(between(Temp.Birth, &Of.last()), [&](Instruction *I) {
        return Temp.LifetimeMarkers.contains(I) ||
               (!Variable->isStaticAlloca() &&
                match(I, m_Intrinsic<Intrinsic::stackrestore>()));
      }))
    return std::nullopt;
  return Area{Variable,
              Around.Symbols.integer(Variable->getArraySize(), Of.Holds) *
                  Integer(DL.getTypeAllocSize(Variable->getAllocatedType())
                              .getFixedValue())};
}

/// Takes the areas that it uses out of \p Areas.
void Placer::placeTemporaries(PlacedPlan &Each, SmallVectorImpl<Area> &Areas) {
  for (Program *Does : {&Each.Whole, &Each.Sliced}) {
    Polynomial Total;
    for (const Scratch &Own : Does->Temporaries)
      Total += Own.Bytes;
    if (Total.asConstant().value_or(Unbounded) <= MaxFusedBytes &&
        (Does == &Each.Sliced || Each.Slices.empty()) &&
        none_of(Does->Statements,
                [&](const Statement &S) { return New.Calls.needsCall(S); }))
      continue;
    for (const Scratch &Own : std::exchange(Does->Temporaries, {})) {
      auto *Fits = find_if(Areas, [&](const Area &Free) {
        return (Free.Bytes - Own.Bytes).asConstant().value_or(-1) >= 0;
      });
      if (Fits != Areas.end()) {
        Each.InAreas.push_back({Own.Buffer, Fits->Pointer});
        Areas.erase(Fits);
        continue;
      }
      Each.Pooled.push_back(Own);
      Each.PooledBytes += Own.Bytes + WorkspaceAlignment;
    }
  }
}

Error Placer::placeWorkspace() {
  SmallVector<Area> Areas;
  for (const Temporary *Temp : Unneeded)
    if (std::optional<Area> Free = areaOf(*Temp))
      Areas.push_back(*Free);
  stable_sort(Areas, [](const Area &A, const Area &B) {
    return strideRank(A.Bytes) < strideRank(B.Bytes);
  });
  // The workspace is given back before the function calls another of the
  // user's.
  New.StackBytes = Environment::MaxTemporaryBytes;
  Polynomial Work;
  bool Allocates = Of.allocates();
  for (const BoundStep *Step : Of.Steps) {
    New.StackBytes = std::max(
        New.StackBytes, Step->Does.StackBytes + Environment::MaxTemporaryBytes);
    Allocates |= Step->Does.Allocates;
    Work +=
        costOf(Step->first().Does.Statements, CostWeights::multiplications());
  }
  if (Of.replacesLoop())
    Work = costOf(Of.Linked.Statements, CostWeights::multiplications());
  // An input that lives longer keeps its part of the frame from later
  // variables.
  uint64_t Extended = 0;
  for (Instruction *I : Of.Releases)
    if (auto *Variable =
            I->isLifetimeStartOrEnd()
                ? dyn_cast<AllocaInst>(cast<CallBase>(I)->args().end()[-1])
                : nullptr)
      Extended += Variable->getAllocationSize(Facts.F.getDataLayout())
                      .value_or(TypeSize::getFixed(0))
                      .getKnownMinValue();
  uint64_t Freed = 0;
  for (const Temporary *Temp : Unneeded)
    if (auto *Variable = dyn_cast<AllocaInst>(Temp->Object))
      Freed += Variable->getAllocationSize(Facts.F.getDataLayout())
                   .value_or(TypeSize::getFixed(0))
                   .getKnownMinValue();
  if (Extended > Allows.stackBudget() + (Of.Holds.empty() ? Freed : 0))
    return refuse("keeping its inputs would grow the stack");

  bool Overflows = false, IsKnown = true;
  SmallVector<Area> Left = Areas;
  for (PlacedPlan &Each : New.Plans) {
    SmallVector<Area> Free = Areas;
    placeTemporaries(Each, Free);
    erase_if(Left, [&](const Area &Spare) {
      return is_contained(make_second_range(Each.InAreas), Spare.Pointer);
    });
    Overflows |=
        Each.PooledBytes.asConstant().value_or(Unbounded) > New.StackBytes;
    IsKnown &= Each.PooledBytes.asConstant().has_value();
  }
  if (!Overflows)
    return Error::success();
  if (!Left.empty() &&
      Left.back().Bytes.asConstant().value_or(Unbounded) > New.StackBytes)
    New.Spare = Left.back();
  if (IsKnown && New.Plans.size() == 1 &&
      (New.Spare.Bytes - New.Plans[0].PooledBytes).asConstant().value_or(-1) >=
          0)
    return Error::success();
  Polynomial Margin =
      Allocates ? 0 : Work - CostUnit * Environment::MinWorkForHeap;
  if (Allows.mayAllocate() && Margin.asConstant().value_or(0) >= 0 &&
      !Margin.isTooLarge())
    New.HeapMargin = Margin;
  else if (IsKnown && !(New.Spare.Pointer && !New.Spare.Bytes.asConstant()))
    return refuse("the new temporaries fit neither the stack nor what may be "
                  "allocated here");
  New.KeepsWritten |= !New.HeapMargin || !Allocates;
  return Error::success();
}

/// The places from which more and more of the old work can be skipped, the
/// earliest first.
SmallVector<Instruction *> Placer::decisionPoints() const {
  SmallVector<Instruction *> Points = {First};
  auto Add = [&](Instruction *Work) {
    Instruction *Point = Facts.DT.findNearestCommonDominator(First, Work);
    for (Loop *Around = nullptr;
         (Around = Facts.loops().getLoopFor(Point->getParent())) &&
         !Around->contains(First);)
      Point =
          Facts.DT[Around->getHeader()]->getIDom()->getBlock()->getTerminator();
    if (!is_contained(Points, Point))
      Points.push_back(Point);
  };
  for (const Temporary *Temp : Unneeded) {
    if (Instruction *Allocation = costlyAllocation(*Temp))
      Add(Allocation);
    for_each(Temp->Fills, Add);
  }
  sort(Points, [&](Instruction *A, Instruction *B) {
    return A != B && Facts.DT.findNearestCommonDominator(A, B) == A;
  });
  return Points;
}

Error Placer::preview(Instruction *Point) {
  Instruction &Last = Of.last();
  if (Point != &Last &&
      (canReach(&Last, &Last, Point) || readsMemory(Of.Holds)))
    return refuse("a loop uses the product more than once");
  // There is room to hold back one pointer for each.
  for (Instruction *Free : Of.Releases)
    if (!Free->isLifetimeStartOrEnd() && canReach(Free, Free, Point))
      return refuse("a loop", Free, " may free an input between the steps");
  InstructionSet Interval = between(Point, &Last);
  if (Point != &Last)
    Interval.insert(Point);
  for (Instruction *I : Interval)
    if (New.HeapMargin && Facts.isBarrier(*I) && !Around.stepAt(I))
      return refuse(describeCulprit(*I), I,
                    " stands between the steps, and no work moves across it");

  PreviewPlanner Planner(Point, Around);
  bool IsKnown =
      all_of(New.Pays.NotNegative,
             [&](const Polynomial &P) { return Planner.compute(P); }) &&
      Planner.compute(New.CostToBeat.value_or(0)) &&
      all_of(New.Plans, [&](const PlacedPlan &Each) {
        return (New.Plans.size() == 1 && !New.CostToBeat) ||
               Planner.compute(Each.Cost);
      });
  New.Sizes = Planner.take();
  for (const BoundStep *Step : drop_end(Of.Steps))
    if (!Of.replacesLoop() &&
        !Facts.DT.dominates(Step->At->getParent(), Last.getParent()) &&
        !(IsKnown = IsKnown && Planner.requireRunning(*Step->At, Last)) &&
        !Planner.obstacle())
      return refuse("the product", Step->At,
                    " is not computed on every path to its use");
  // What others will see may be put off only if nothing can come in between.
  if (Of.FirstVisible)
    IsKnown = IsKnown && Planner.requireReaching(Last, *Of.FirstVisible);
  IsKnown = IsKnown && Planner.require(Of.Holds) &&
            Planner.compute(New.Spare.Bytes) &&
            Planner.compute(New.HeapMargin.value_or(0)) &&
            all_of(New.Plans, [&](const PlacedPlan &Each) {
              return Planner.compute(Each.PooledBytes);
            });
  New.Carried.clear();
  for (AtomId Atom : Used)
    if (!Facts.DT.dominates(Around.Symbols.valueOf(Atom), &Last)) {
      IsKnown = IsKnown && Planner.compute(Polynomial::atom(Atom));
      New.Carried.push_back(Atom);
    }
  New.Tests = Planner.take();
  if (!IsKnown)
    return refuse("a run-time test needs the value computed",
                  Planner.obstacle(), " before the first step");
  New.Point = Point;
  return Error::success();
}

/// Whether all its fills come after the decision.
bool Placer::followsDecision(const Temporary &Temp) const {
  auto Follows = [&](Instruction *I) {
    return Facts.DT.findNearestCommonDominator(New.Point, I) == New.Point;
  };
  if (!all_of(Temp.Fills, Follows))
    return false;
  if (Temp.Birth && Follows(Temp.Birth))
    return true;
  // Else a later run of the fallback might read what this run did not fill.
  return (Temp.Birth && !canReach(New.Point, New.Point, Temp.Birth)) ||
         all_of(Temp.Fills, [&](Instruction *Fill) {
           return Facts.DT.dominates(Fill, &Of.last());
         });
}

Error Placer::run(std::vector<Plan> Plans) {
  for (Plan &Each : Plans) {
    Of.Holds.append(Each.Holds);
    for (const Statement &S :
         concat<Statement>(Each.Whole.Statements, Each.Sliced.Statements)) {
      forEachAtom(Statement{Each.Slices, {}, S.Value},
                  [&](AtomId Atom) { Used.insert(Atom); });
      forEachAtom(S, [&](AtomId Atom) { Used.insert(Atom); });
      if (std::optional<CallWriter::Binding> Bound = New.Calls.bind(S))
        Of.Holds.append(Bound->Holds);
    }
    // An operand that was read in place before the result may now be read
    // later.
    Program All = Each.Whole;
    append_range(All.Statements, Each.Sliced.Statements);
    for (const Separation &Now : impliedConditions(All).Apart)
      for (Separation &Written : Of.Holds.Apart)
        Written.MayCoincide &=
            Now.MayCoincide ||
            Now.First.Place.Buffer != Written.First.Place.Buffer ||
            Now.Second.Place.Buffer != Written.Second.Place.Buffer;
    New.Plans.push_back({std::move(Each), {}, {}, {}});
  }
  Used.remove_if([&](AtomId Atom) {
    return isIndex(Atom) || isTensor(Atom) || !Around.Symbols.valueOf(Atom);
  });
  append_range(Of.Holds.Zero, New.Pays.Zero);
  if (!Around.Symbols.fold(Of.Holds) || !Around.Symbols.fold(New.Pays))
    return refuse("the result overwrites an input of an earlier step");
  if (!Of.replacesLoop())
    findUnneeded();
  if (Error Why = placeWorkspace())
    return Why;
  auto IsPossible = [&](Instruction *Point) {
    return Point != First && !errorToBool(preview(Point));
  };
  if (none_of(decisionPoints(), IsPossible))
    if (Error Why = preview(First))
      return Why;
  if (New.hasTests() && Allows.savesSize())
    return refuse("run-time tests would grow a function optimised for size");
  for (const Temporary *Temp : Unneeded)
    if (followsDecision(*Temp)) {
      Instruction *Allocation = costlyAllocation(*Temp);
      New.Unneeded.push_back(
          {Temp, Allocation && Facts.DT.findNearestCommonDominator(
                                   New.Point, Allocation) == New.Point});
    }
  return Error::success();
}

Error chainfold::placeRewrite(Rewrite &New, std::vector<Plan> Plans,
                              Surroundings &Around, const Environment &Allows) {
  return Placer(New, Around, Allows).run(std::move(Plans));
}
