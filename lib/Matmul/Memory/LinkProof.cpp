//===- LinkProof.cpp - Doing without a temporary --------------------------===//
//
// In `T = A*B; ...; D = T*C` the first step can be put off, and T dropped, if
// the second reads exactly what the first leaves, nothing else reads that, and
// A and B do not change in between. Whatever cannot be proved becomes a test.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/LinkProof.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static bool isZeroFill(Instruction *I) {
  Value *Filling = nullptr;
  if (auto *Fill = dyn_cast<MemSetInst>(I))
    Filling = Fill->getValue();
  else if (auto *Store = dyn_cast<StoreInst>(I))
    Filling = Store->getValueOperand();
  auto *Known = dyn_cast_or_null<Constant>(Filling);
  return Known && Known->isNullValue();
}

/// The scaling in place that \p Write completes.
std::optional<Scaling> LinkProof::scalingBy(Instruction &Write) const {
  if (!isa<StoreInst>(Write))
    return Facts.describedFactor(Write) ? Scaling::from(Write, Facts)
                                        : std::nullopt;
  if (auto *Scaled = dyn_cast<BinaryOperator>(Write.getOperand(0)))
    for (Value *Operand : Scaled->operands())
      if (auto *Load = dyn_cast<LoadInst>(Operand))
        if (std::optional<Scaling> Found = Scaling::from(*Load, Facts))
          return Found;
  return std::nullopt;
}

std::string chainfold::describeCulprit(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || isa<IntrinsicInst>(I))
    return "the code";
  const Function *Callee = Call->getCalledFunction();
  return Callee ? "the call of " + demangle(Callee->getName()) : "the call";
}

/// No pointer into a heap object is live before its allocation. So where a path
/// may skip that, as std::vector's does for no elements, the old buffer is gone
/// before the paths part.
static Instruction *startOfLife(const Stay &Of, const DominatorTree &DT) {
  Instruction *Birth = Of.Temp.Birth;
  return Birth && isa<CallBase>(Of.Temp.Object)
             ? DT.findNearestCommonDominator(Birth, Of.Producer.Call)
             : Birth;
}

LinkProof::LinkProof(const Stay &Of, const StepsByCall &Steps,
                     MemoryFacts &Facts, Link &Found)
    : Stay(Of), Steps(Steps), Facts(Facts), Found(Found), Tests(Found.Tests),
      Build(Facts, &Consumer),
      Product{Producer.Result, Producer.elementBytes()},
      Fork(Facts.DT.findNearestCommonDominator(Producer.Call, &Consumer)),
      Interval(between(Fork, &Consumer)), Renewal(startOfLife(Of, Facts.DT)) {}

/// The tests under which \p Read is \p Written or its transpose, and which.
std::optional<std::pair<Conjunction, bool>>
LinkProof::matchShapes(const MatrixView &Written, const MatrixView &Read) {
  Conjunction Straight, Turned;
  bool MayBeStraight = Straight.add(Build.haveSameShape(Written, Read));
  if (Turned.add(Build.haveSameShape(Written.transposed(), Read)) &&
      (!MayBeStraight || Turned.Terms.size() < Straight.Terms.size()))
    return {{Turned, true}};
  if (MayBeStraight)
    return {{Straight, false}};
  return std::nullopt;
}

/// Whether \p I leaves \p Range alone after \p Since, given the tests added to
/// \p Into.
bool LinkProof::spares(Instruction &I, Instruction &Since,
                       const MemoryRange &Range, Conjunction &Into) {
  Value *Base = Facts.forward(Range.View.Base);
  if (!Facts.mayWrite(I, MemoryLocation::getBeforeOrAfter(Base)))
    return true;
  if (Conjunction More; Build.writesApart(I, Since, Range, Steps, More)) {
    Into.add(More);
    return true;
  }
  auto *Call = dyn_cast<CallBase>(&I);
  if (Value *Freed = Call ? getFreedOperand(Call, &Facts.TLI) : nullptr)
    return !Facts.mayOverlap(Freed, Base);
  return soleObject(Base, Facts.TLI) == Temp.Object &&
         !Temp.Fills.contains(&I) && !Temp.Accesses.contains(&I) &&
         !Temp.LifetimeMarkers.contains(&I) &&
         isHeapAllocation(Temp.Object, Facts.TLI);
}

bool LinkProof::holdsOnlyZerosSince(Instruction *Since, Conjunction &Into) {
  return all_of(between(Since, Producer.Call), [&](Instruction *I) {
    return isZeroFill(I) || spares(*I, *Since, Product, Into);
  });
}

/// Whether \p Fill, or calloc, leaves zeros wherever the producer adds.
bool LinkProof::startsFromZeros(Instruction *Fill) {
  Conjunction More;
  Instruction *Since = Fill;
  if (Fill != Temp.Object) {
    std::optional<Sweep> Zeros;
    if (isZeroFill(Fill))
      Zeros = Sweep::find(*Fill, *Producer.Call, Build, Facts);
    if (!Zeros || (!isa<MemSetInst>(Fill) && !Zeros->Outermost))
      return false;
    // std::vector sets its first element and then fills the rest.
    Instruction *First = Zeros->Start;
    for (Instruction *Head : Temp.Fills) {
      MatrixView Rest = Zeros->Range.View;
      std::optional<MemoryRange> Range = Build.filledBy(*Head);
      if (isa<StoreInst>(Head) && isZeroFill(Head) && Range && First == Fill &&
          Facts.DT.dominates(Head, Fill) &&
          Build.distance(Range->View.Base, Rest.Base) == Range->View.Rows) {
        First = Head;
        Zeros->Range =
            Build.bytes(Range->View.Base,
                        Build.builder().CreateAdd(Range->View.Rows, Rest.Rows));
      }
    }
    Since = Facts.DT.findNearestCommonDominator(First, Producer.Call);
    if (Since == Producer.Call ||
        !runsOnce(*Zeros->Start, Zeros->Outermost, *Since, *Producer.Call,
                  Build, More) ||
        !More.add(Build.isWithin(Product, Zeros->Range)))
      return false;
    More.add(Zeros->Tests);
  }
  // Where a phi joins calloc with null, only the path through calloc counts.
  if (!Facts.DT.dominates(Since, Producer.Call))
    Since = Facts.DT.findNearestCommonDominator(Since, Producer.Call);
  if (!holdsOnlyZerosSince(Since, More))
    return false;
  Tests.add(More);
  return true;
}

/// Whether the producer's result owes nothing to the temporary's contents.
bool LinkProof::overwrites() {
  if (Tests.add(Build.isZero(Producer.Beta)))
    return true;
  for (Value *Part : {Producer.Beta.Real, Producer.Beta.Imaginary})
    if (Part && !isa<ConstantInt>(Part) && !match(Part, m_Finite()))
      return false;
  Constant *Initial = getInitialValueOfAllocation(
      Temp.Object, &Facts.TLI, Type::getInt8Ty(Facts.F.getContext()));
  if (Initial && Initial->isNullValue() && startsFromZeros(Temp.Birth))
    return true;
  return any_of(Temp.Fills,
                [&](Instruction *Fill) { return startsFromZeros(Fill); });
}

/// Moves a scaling of the whole product into its alpha.
Error LinkProof::absorb(Instruction &Write) {
  std::optional<Scaling> Scales = scalingBy(Write);
  if (!Scales)
    return refuse("the temporary is changed", &Write);
  Expected<Value *> Factor = Scales->factor(Producer, Consumer, Facts, Tests);
  if (!Factor)
    return Factor.takeError();
  Found.Alpha.Real = Build.builder().CreateFMul(Found.Alpha.Real, *Factor);
  Found.Scalings.push_back(*Scales);
  return Error::success();
}

/// Whether \p I only ends the life of an object, which may as well end later.
bool LinkProof::canWait(Instruction &I) const {
  auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Known;
  return match(&I, m_Intrinsic<Intrinsic::lifetime_end>()) ||
         (Call && Call->doesNotThrow() && Facts.TLI.getLibFunc(*Call, Known) &&
          isLibFreeFunction(Call->getCalledFunction(), Known) &&
          getFreedOperand(Call, &Facts.TLI) && Call->getType()->isVoidTy());
}

void LinkProof::findDiagonalUpdates() {
  for (Instruction *I : Interval)
    if (Temp.Fills.contains(I))
      if (LoadInst *Old =
              addsToDiagonal(*I, Shape, Producer, Build, Facts, Tests))
        Updates.insert({I, Old});
}

Error LinkProof::prove(ArrayRef<MemoryRange> Inputs) {
  if (Interval.contains(&Consumer))
    return refuse("a loop uses the product more than once");
  if (Fork != Producer.Call) {
    if (!Operand || mayFollow(Producer.Call) ||
        !runsOnce(*Producer.Call, nullptr, *Fork, Consumer, Build, Tests))
      return refuse("the product", Producer.Call,
                    " is not computed on every path to its use");
    Interval.remove_if(
        [&](Instruction *I) { return !canReach(Producer.Call, I, Fork); });
    Found.IsConditional = true;
  }
  if (Operand && !Steps.lookup(&Consumer)->isFlatCopy()) {
    auto Shapes = matchShapes(Shape, *Operand);
    if (!Shapes)
      return refuse(
          "the temporary is read with another shape than it is written");
    Found.ShapeTests = Shapes->first;
    Found.ReadTransposed = Shapes->second;
  } else if (!Tests.add(Build.isWithin(
                 {{Shape}, Product.ElementBytes},
                 Operand ? MemoryRange{*Operand, Product.ElementBytes}
                         : *Build.readBy(Consumer)))) {
    return refuse("only a part of the temporary is copied", &Consumer);
  }

  if (Found.Distributes == Distribution::Diagonal) {
    findDiagonalUpdates();
    if (Updates.empty() && !Producer.Diagonal)
      return refuse("nothing is added to the diagonal");
  }
  for (Instruction *Reader : Temp.Accesses)
    if (Error Why =
            Updates.contains(Reader) ? Error::success() : checkReader(*Reader))
      return Why;
  for (Instruction *I : reverse(Interval)) {
    if (!Updates.contains(I) && !spares(*I, *Producer.Call, Product, Tests))
      if (Error Why = absorb(*I))
        return Why;
    for (const MemoryRange &Input : Inputs) {
      if (spares(*I, *Producer.Call, Input, Tests))
        continue;
      if (!canWait(*I))
        return refuse(describeCulprit(*I), I,
                      " may change an input between the steps");
      Found.Releases.insert(I);
    }
  }
  // A copy lies in neither interval, and may still run: T = M*B; M = T.
  for (const MemoryRange &Input : Inputs)
    if (!Operand && !spares(Consumer, *Producer.Call, Input, Tests))
      return refuse("the copy", &Consumer,
                    " overwrites an input of an earlier step");
  Found.Through.push_back(&Temp);
  if (Found.Distributes != Distribution::Addend && !overwrites())
    return refuse("the call", Producer.Call,
                  " adds to a temporary that is not known to hold zeros");
  return Error::success();
}
