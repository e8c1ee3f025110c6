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

constexpr unsigned MaxInvarianceDepth = 64, MaxOptionDepth = 4;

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
static std::optional<Scaling> scalingBy(Instruction &Write,
                                        const MemoryFacts &Facts) {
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

namespace {
class LinkProof : Stay {
public:
  LinkProof(const Stay &Of, const StepsByCall &Steps, MemoryFacts &Facts,
            Link &Found)
      : Stay(Of), Steps(Steps), Facts(Facts), Found(Found), Tests(Found.Tests),
        Build(Facts, &Consumer),
        Product{Producer.Result, Producer.elementBytes()},
        Fork(Facts.DT.findNearestCommonDominator(Producer.Call, &Consumer)),
        Interval(between(Fork, &Consumer)), Renewal(startOfLife(Of, Facts.DT)) {
  }

  Error prove(ArrayRef<MemoryRange> Inputs);

private:
  std::optional<std::pair<Conjunction, bool>>
  matchShapes(const MatrixView &Written, const MatrixView &Read);
  bool spares(Instruction &I, Instruction &Since, const MemoryRange &Range,
              Conjunction &Into);
  bool overwrites();
  bool startsFromZeros(Instruction *Fill);
  bool holdsOnlyZerosSince(Instruction *Since, Conjunction &Into);
  Error checkReader(Instruction &Reader);
  bool readsBesideProduct(Instruction &Reader);
  bool isSwitchedOff(Instruction &Reader);
  Error absorb(Instruction &Write);
  bool canWait(Instruction &I) const;
  void findDiagonalUpdates();
  bool readsOtherData(const MemoryStep &Reader, const MatrixOperand &View);
  bool isReplacedBy(Instruction &Writer, const MemoryStep &Reader,
                    const MatrixOperand &View);
  bool addLasting(const Conjunction &More);
  bool isLasting(Value *V, unsigned Depth = 0);
  bool staysInPlace(const MatrixView &View);
  bool staysApart(const MatrixView &Read, const Conjunction &Apart);
  bool mayFollow(Instruction *Reader, Instruction *Unless = nullptr);

  const StepsByCall &Steps;
  MemoryFacts &Facts;
  Link &Found;
  Conjunction &Tests;
  ConditionBuilder Build;
  MemoryRange Product;
  /// The producer, or else the branch at which a path around it starts.
  Instruction *Fork;
  InstructionSet Interval;
  /// Nothing that runs after this sees an earlier product. Null if static.
  Instruction *Renewal;
  DenseSet<Value *> Lasting;
  /// The loads and stores that add to the diagonal, and still run.
  SmallPtrSet<Instruction *, 8> Updates;
};
} // namespace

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

/// Whether \p Reader can see this run of the producer, unless that runs first.
bool LinkProof::mayFollow(Instruction *Reader, Instruction *Unless) {
  if (canReach(Producer.Call, Reader, {Temp.Birth, Renewal, Unless}))
    return true;
  // A static variable keeps its contents until the function is entered again.
  Instruction *Entry = &Facts.F.getEntryBlock().front();
  return !Temp.Birth && (Entry == Reader ||
                         (Entry != Unless && canReach(Entry, Reader, Unless)));
}

/// Whether \p V has one value for as long as the temporary lives, so that one
/// test speaks for later iterations too.
bool LinkProof::isLasting(Value *V, unsigned Depth) {
  V = Facts.forward(V);
  if (V == Temp.Object ||
      match(V, m_Intrinsic<Intrinsic::threadlocal_address>()))
    return true;
  auto *I = dyn_cast<Instruction>(V);
  if (!I || !Temp.Birth)
    return isa<Constant>(V) || Temp.Birth;
  bool IsPure =
      !isa<PHINode, AllocaInst, FreezeInst>(I) && !I->mayReadOrWriteMemory();
  // What follows a loop around the chain runs once, but each iteration takes
  // its own preview of it.
  auto Follows = [&](Instruction *From, Instruction *To) {
    return canReach(From, To, {Temp.Birth, Renewal});
  };
  if (Lasting.contains(I) ||
      (!IsPure && !Follows(I, I) &&
       !(Follows(Producer.Call, Producer.Call) && Follows(Producer.Call, I))))
    return true;
  auto *Load = dyn_cast<LoadInst>(I);
  bool IsSteadyLoad = Load && Facts.DT.dominates(Renewal, Load) &&
                      Facts.isUnchangedSince(Renewal, *Load);
  if ((!IsPure && !IsSteadyLoad) || Depth == MaxInvarianceDepth ||
      !all_of(I->operands(),
              [&](Value *Operand) { return isLasting(Operand, Depth + 1); }))
    return false;
  Lasting.insert(I);
  return true;
}

bool LinkProof::addLasting(const Conjunction &More) {
  if (!all_of(More.Terms, [&](Value *Term) { return isLasting(Term); }))
    return false;
  Tests.add(More);
  return true;
}

bool LinkProof::staysInPlace(const MatrixView &View) {
  return all_of(ArrayRef{View.Base->stripInBoundsConstantOffsets(), View.Rows,
                         View.Columns, View.RowStride, View.ColumnStride},
                [&](Value *Part) { return isLasting(Part); });
}

/// Adds \p Apart, which compares \p Read with the product of one iteration. If
/// both move, as in `Next = Last + Size`, the read may see an earlier product.
bool LinkProof::staysApart(const MatrixView &Read, const Conjunction &Apart) {
  return (!mayFollow(Producer.Call) || staysInPlace(Product.View) ||
          staysInPlace(Read)) &&
         addLasting(Apart);
}

/// Whether \p Writer, which dominates \p Reader, always sets all of \p View. A
/// call that is empty or invalid sets nothing, and would expose the old
/// product.
bool LinkProof::isReplacedBy(Instruction &Writer, const MemoryStep &Reader,
                             const MatrixOperand &View) {
  Conjunction More;
  if (Reader.MayStray && &Writer != Producer.Call &&
      !More.add(Build.isWellFormed(Reader)))
    return false;
  if (const MemoryStep *Step = Steps.lookup(&Writer)) {
    if (!Build.isSameAddress(Step->Result.Base, View.Base) ||
        Step->elementBytes() != Reader.elementBytes())
      return false;
    if (Step->isFlatCopy()) {
      if (!More.add(Build.isWithin({View, Reader.elementBytes()},
                                   {Step->Result, Step->elementBytes()})))
        return false;
    } else if (auto Shapes = matchShapes(Step->Result, View)) {
      if (!More.add(Shapes->first.Terms))
        return false;
    } else {
      return false;
    }
    if (!More.add(Build.isWellFormed(*Step, {View.Rows, View.Columns})))
      return false;
  } else if (std::optional<MemoryRange> Filled = Build.filledBy(Writer);
             !Filled || !More.add(Build.isWithin({View, Reader.elementBytes()},
                                                 *Filled))) {
    return false;
  }
  return (&Writer == Producer.Call || !mayFollow(Reader.Call, &Writer)) &&
         addLasting(More);
}

bool LinkProof::readsOtherData(const MemoryStep &Reader,
                               const MatrixOperand &View) {
  // The nearest writer is the one that was meant.
  SmallVector<Instruction *> Writers;
  for (Instruction *Writer :
       concat<Instruction *const>(Temp.Accesses, Temp.Fills))
    if (Writer != Producer.Call && Writer != Reader.Call &&
        !scalingBy(*Writer, Facts) && Facts.DT.dominates(Writer, Reader.Call))
      Writers.push_back(Writer);
  sort(Writers, [&](Instruction *A, Instruction *B) {
    return A != B && Facts.DT.dominates(B, A);
  });
  if (any_of(Writers, [&](Instruction *Writer) {
        return isReplacedBy(*Writer, Reader, View);
      }))
    return true;
  Conjunction Apart;
  return Build.liesApart(Reader, View, Product, Apart) &&
         staysApart(View, Apart);
}

/// Whether a load or a copy reads other data in the temporary's object, such as
/// a size beside the elements or another slice of a workspace.
bool LinkProof::readsBesideProduct(Instruction &Reader) {
  Conjunction Apart;
  auto Reach = [&](Instruction &I, std::optional<MemoryRange> Once,
                   Conjunction &Into) {
    return Once ? Build.reachOf(I, *Once, *Producer.Call, Into) : Once;
  };
  std::optional<MemoryRange> Read = Reach(Reader, Build.readBy(Reader), Apart);
  if (!Read)
    return false;
  // Unless other data is put there, a test would only ever fail.
  auto Supplies = [&](Instruction *Writer) {
    Conjunction Unused;
    const MemoryStep *Step = Steps.lookup(Writer);
    std::optional<MemoryRange> Filled =
        Reach(*Writer, Build.filledBy(*Writer), Unused);
    return (Step || Filled) &&
           Build.isSameAddress(Step ? Step->Result.Base : Filled->View.Base,
                               Read->View.Base);
  };
  Value *Offset = Build.distance(Product.View.Base, Read->View.Base);
  Value *IsApart = Build.areDisjoint(*Read, Product);
  return Offset && Apart.add(IsApart) &&
         (isa<Constant>(IsApart) || match(Offset, m_Negative()) ||
          any_of(Temp.Fills, Supplies) || any_of(Temp.Accesses, Supplies)) &&
         staysApart(Read->View, Apart);
}

/// Whether \p Condition tests an option, such as a flag or an optional output,
/// and not a size of \p Step, which would tell nothing new.
static bool testsOption(Value *Condition, const MemoryStep &Step,
                        MemoryFacts &Facts, unsigned Depth = 0) {
  // LLVM merges a flag with the guard of the loop under it.
  Value *A = nullptr, *B = nullptr;
  if (Depth < MaxOptionDepth &&
      match(Condition, m_LogicalOp(m_Value(A), m_Value(B))))
    return testsOption(A, Step, Facts, Depth + 1) ||
           testsOption(B, Step, Facts, Depth + 1);
  Value *Option = Condition;
  if (!match(Condition, m_Trunc(m_Value(Option))) && isa<ICmpInst>(Condition))
    Option = cast<ICmpInst>(Condition)->getOperand(0);
  // A mask, or a range as in `Level > 0 && Level < 3`.
  if (match(Option, m_CombineOr(m_And(m_Value(A), m_ConstantInt()),
                                m_Add(m_Value(A), m_ConstantInt()))))
    Option = A;
  // A tolerance. A number that is loaded is more likely data.
  if (auto *Test = dyn_cast<FCmpInst>(Condition))
    return isa<Argument>(Test->getOperand(0));
  return isa<Argument, LoadInst>(Option) &&
         none_of(
             ArrayRef{Step.Left.Rows, Step.Left.Columns, Step.Right.Columns},
             [&](Value *Size) {
               match(Size, m_ZExtOrSExt(m_Value(Size)));
               return Facts.same(Size, Option);
             });
}

/// Whether a test can show that \p Reader does not run, as in `if (verbose)`.
bool LinkProof::isSwitchedOff(Instruction &Reader) {
  DomTreeNode *Node = Facts.DT[Reader.getParent()];
  for (unsigned Depth = 0;
       Node && Depth < MaxInvarianceDepth &&
       !Facts.DT.dominates(Node->getBlock(), Consumer.getParent());
       Node = Node->getIDom(), ++Depth) {
    auto *Branch =
        dyn_cast<BranchInst>(Node->getIDom()->getBlock()->getTerminator());
    if (!Branch || !Branch->isConditional() ||
        !testsOption(Branch->getCondition(), Producer, Facts))
      continue;
    for (bool IsTrue : {true, false}) {
      BasicBlockEdge Edge(Branch->getParent(), Branch->getSuccessor(!IsTrue));
      Conjunction Off;
      if (Edge.isSingleEdge() && Facts.DT.dominates(Edge, Reader.getParent()) &&
          Off.add(IsTrue ? Build.negate(Branch->getCondition())
                         : Branch->getCondition()) &&
          addLasting(Off)) {
        Found.IdleReaders.push_back(&Reader);
        return true;
      }
    }
  }
  return false;
}

/// Checks that \p Reader sees the product as its consumer or not at all.
Error LinkProof::checkReader(Instruction &Reader) {
  // What is scaled in place goes nowhere else.
  if (!mayFollow(&Reader) || Scaling::from(Reader, Facts))
    return Error::success();
  if (&Reader == &Consumer && !Operand)
    return mayFollow(Producer.Call)
               ? refuse("the temporary that is copied", &Reader,
                        " outlives the call or the iteration")
               : Error::success();
  // After a copy in place, the reader is a matter for that copy's own link.
  const MemoryStep *Step = Steps.lookup(&Reader),
                   *Next = Steps.lookup(&Consumer);
  if (!Step && Next && Next->IsCopy &&
      Build.isSameAddress(Next->Result.Base, Operand->Base) &&
      !mayFollow(Producer.Call) && !mayFollow(&Reader, &Consumer))
    return Error::success();
  if (!Step)
    return readsBesideProduct(Reader) || isSwitchedOff(Reader)
               ? Error::success()
               : refuse("the temporary is read", &Reader);
  SmallVector<const MatrixOperand *, 4> Views = Step->operands();
  Views.push_back(&Step->Result);
  erase_if(Views, [&](const MatrixOperand *View) {
    return soleObject(View->Base, Facts.TLI) != Temp.Object;
  });
  // A nest that is not always a product may read more than its views.
  if (Views.empty())
    return refuse("the temporary is read", &Reader);
  for (const MatrixOperand *View : Views) {
    if (View == Operand) {
      if (mayFollow(Producer.Call) &&
          !isReplacedBy(*Producer.Call, *Step, *View))
        return refuse("the temporary outlives the call or the iteration, and "
                      "its sizes may differ next time");
      continue;
    }
    Conjunction Overwrites;
    if (View == &Step->Result &&
        (Step->Addend.Base || Overwrites.add(Build.isZero(Step->Beta))) &&
        addLasting(Overwrites))
      continue;
    if (!readsOtherData(*Step, *View))
      return refuse("the temporary is read", &Reader);
  }
  return Error::success();
}

/// Moves a scaling of the whole product into its alpha.
Error LinkProof::absorb(Instruction &Write) {
  std::optional<Scaling> Scales = scalingBy(Write, Facts);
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

Error chainfold::proveStay(const Stay &Of, ArrayRef<MemoryRange> Inputs,
                           const StepsByCall &Steps, MemoryFacts &Facts,
                           Link &Into) {
  return LinkProof(Of, Steps, Facts, Into).prove(Inputs);
}
