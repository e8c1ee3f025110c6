//===- Links.cpp - Linking steps through temporaries ----------------------===//
//
// In `T = A*B; ...; D = T*C` the first step can be put off, and T dropped, if
// the second reads exactly what the first leaves, nothing else reads that, and
// A and B do not change in between. Whatever cannot be proved becomes a test.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/Links.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Each link looks at pairs of them.
constexpr size_t MaxTemporaryUses = 256;
constexpr unsigned MaxInvarianceDepth = 64;

void StepTree::unlink(StepTree &Producer) {
  *find(Producers, &Producer) = nullptr;
  Producer.Through = nullptr;
  Producer.LinkTests = {};
}

SmallVector<const StepTree *> StepTree::nodes() const {
  SmallVector<const StepTree *> Nodes = {this};
  for (size_t Next = 0; Next < Nodes.size(); ++Next)
    for (const StepTree *Producer : Nodes[Next]->Producers)
      if (Producer)
        Nodes.push_back(Producer);
  std::reverse(Nodes.begin(), Nodes.end());
  return Nodes;
}

SmallVector<MemoryRange> StepTree::inputs() const {
  SmallVector<MemoryRange> Inputs;
  for (const StepTree *Node : nodes())
    for (bool IsRight : {false, true})
      if (!Node->Producers[IsRight])
        Inputs.push_back({IsRight ? Node->Step->Right : Node->Step->Left,
                          Node->Step->elementBytes()});
  return Inputs;
}

static bool isZeroFill(Instruction *I) {
  Value *Filling = nullptr;
  if (auto *Fill = dyn_cast<MemSetInst>(I))
    Filling = Fill->getValue();
  else if (auto *Store = dyn_cast<StoreInst>(I))
    Filling = Store->getValueOperand();
  auto *Known = dyn_cast_or_null<Constant>(Filling);
  return Known && Known->isNullValue();
}

/// The catch clauses and filters that apply to \p Call.
static SmallVector<Value *> caughtAround(CallBase &Call) {
  auto *Invoke = dyn_cast<InvokeInst>(&Call);
  if (!Invoke)
    return {};
  return to_vector(Invoke->getLandingPadInst()->operand_values());
}

static std::string describe(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || isa<IntrinsicInst>(I))
    return "the code";
  const Function *Callee = Call->getCalledFunction();
  return Callee ? "the call of " + demangle(Callee->getName()) : "the call";
}

namespace {
/// The proof for one producer and one operand of its consumer.
class LinkProof {
public:
  LinkProof(const StepsByCall &Steps, MemoryFacts &Facts, const Temporary &Temp,
            const MemoryStep &Producer, const MemoryStep &Consumer)
      : Steps(Steps), Facts(Facts), Temp(Temp), Producer(Producer),
        Consumer(Consumer), Build(Facts, Consumer.Call),
        Product{Producer.Result, Producer.elementBytes()},
        Interval(between(Producer.Call, Consumer.Call)) {}

  Error prove(const MatrixOperand &Operand, ArrayRef<MemoryRange> Inputs);

  Conjunction Tests;
  bool Transposed = false;

private:
  std::optional<std::pair<Conjunction, bool>>
  matchShapes(const MatrixView &Written, const MatrixView &Read);
  bool liesApart(const MemoryStep &Step, const MatrixOperand &View,
                 const MemoryRange &Range, Conjunction &Into);
  bool spares(Instruction &I, Instruction &Since, const MemoryRange &Range,
              Conjunction &Into);
  bool overwrites();
  bool startsFromZeros(Instruction *Fill);
  bool holdsOnlyZerosSince(Instruction *Since, Conjunction &Into);
  Error checkReader(Instruction &Reader, const MatrixOperand &Operand);
  bool readsOtherData(const MemoryStep &Reader, const MatrixOperand &View);
  bool isReplacedBy(Instruction &Writer, const MemoryStep &Reader,
                    const MatrixOperand &View);
  bool addLasting(const Conjunction &More);
  bool isLasting(Value *V, unsigned Depth = 0);
  bool mayFollow(Instruction *Reader, Instruction *Unless = nullptr);

  const StepsByCall &Steps;
  MemoryFacts &Facts;
  const Temporary &Temp;
  const MemoryStep &Producer, &Consumer;
  ConditionBuilder Build;
  MemoryRange Product;
  InstructionSet Interval;
  DenseSet<Value *> Lasting;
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

/// A view says where a step reaches only if the step's conditions hold.
bool LinkProof::liesApart(const MemoryStep &Step, const MatrixOperand &View,
                          const MemoryRange &Range, Conjunction &Into) {
  return !Facts.mayOverlap(View.Base, Range.View.Base) ||
         (Into.add(Build.isWellFormed(Step)) &&
          Into.add(Build.areDisjoint({View, Step.elementBytes()}, Range)));
}

/// Whether \p I leaves \p Range alone after \p Since, given the tests added to
/// \p Into.
bool LinkProof::spares(Instruction &I, Instruction &Since,
                       const MemoryRange &Range, Conjunction &Into) {
  Value *Base = Facts.forward(Range.View.Base);
  if (!Facts.mayWrite(I, MemoryLocation::getBeforeOrAfter(Base)))
    return true;
  if (const MemoryStep *Step = Steps.lookup(&I))
    return liesApart(*Step, Step->Result, Range, Into);
  if (std::optional<MemoryRange> Written = Build.mayBeWrittenBy(I, Since))
    return Into.add(Build.areDisjoint(*Written, Range));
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
    if (!isa<MemSetInst>(Fill) || !isZeroFill(Fill))
      return false;
    MemoryRange Zeros = *Build.filledBy(*Fill);
    // std::vector sets its first element and then fills the rest.
    Instruction *First = Fill;
    for (Instruction *Head : Temp.Fills) {
      std::optional<MemoryRange> Range = Build.filledBy(*Head);
      if (isa<StoreInst>(Head) && isZeroFill(Head) && Range && First == Fill &&
          Facts.DT.dominates(Head, Fill) &&
          Build.distance(Range->View.Base, Zeros.View.Base) ==
              Range->View.Rows) {
        First = Head;
        Zeros = Build.bytes(Range->View.Base,
                            Facts.scratchBefore(Consumer.Call)
                                .CreateAdd(Range->View.Rows, Zeros.View.Rows));
      }
    }
    Since = Facts.DT.findNearestCommonDominator(First, Producer.Call);
    if (Since == Producer.Call || canReach(Fill, Fill, Since))
      return false;
    auto Outcomes =
        branchesToward(Since, Fill, [&](Instruction &, BasicBlock &Exit) {
          return &Exit.front() == Producer.Call ||
                 (&Exit.front() != Since &&
                  canReach(&Exit.front(), Producer.Call, Since));
        });
    if (!Outcomes || !More.add(Build.isWithin(Product, Zeros)))
      return false;
    for (auto [Condition, IsTrue] : *Outcomes)
      if (!More.add(IsTrue ? Condition : Build.negate(Condition)))
        return false;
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
  if (canReach(Producer.Call, Reader, {Temp.Birth, Unless}))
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
  auto *I = dyn_cast<Instruction>(V);
  if (!I || !Temp.Birth)
    return isa<Constant>(V) || Temp.Birth;
  bool IsPure =
      !isa<PHINode, AllocaInst, FreezeInst>(I) && !I->mayReadOrWriteMemory();
  if (Lasting.contains(I) || (!IsPure && !canReach(I, I, Temp.Birth)))
    return true;
  auto *Load = dyn_cast<LoadInst>(I);
  bool IsSteadyLoad = Load && Facts.DT.dominates(Temp.Birth, Load) &&
                      Facts.isUnchangedSince(Temp.Birth, *Load);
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

/// Whether \p Writer, which dominates \p Reader, always sets all of \p View. A
/// call that is empty or invalid sets nothing, and would expose the old
/// product.
bool LinkProof::isReplacedBy(Instruction &Writer, const MemoryStep &Reader,
                             const MatrixOperand &View) {
  Conjunction More;
  if (const MemoryStep *Step = Steps.lookup(&Writer)) {
    if (!Build.isSameAddress(Step->Result.Base, View.Base) ||
        Step->elementBytes() != Reader.elementBytes())
      return false;
    auto Shapes = matchShapes(Step->Result, View);
    if (!Shapes)
      return false;
    More = Shapes->first;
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
        Facts.DT.dominates(Writer, Reader.Call))
      Writers.push_back(Writer);
  sort(Writers, [&](Instruction *A, Instruction *B) {
    return A != B && Facts.DT.dominates(B, A);
  });
  if (any_of(Writers, [&](Instruction *Writer) {
        return isReplacedBy(*Writer, Reader, View);
      }))
    return true;
  Conjunction Apart;
  return liesApart(Reader, View, Product, Apart) && addLasting(Apart);
}

/// Checks that \p Reader sees the product through \p Operand or not at all.
Error LinkProof::checkReader(Instruction &Reader,
                             const MatrixOperand &Operand) {
  if (!mayFollow(&Reader))
    return Error::success();
  const MemoryStep *Step = Steps.lookup(&Reader);
  if (!Step)
    return refuse("the temporary is read", &Reader);
  for (const MatrixOperand *View : {&Step->Left, &Step->Right, &Step->Result}) {
    if (soleObject(View->Base, Facts.TLI) != Temp.Object)
      continue;
    if (View == &Operand) {
      if (mayFollow(Producer.Call) &&
          !isReplacedBy(*Producer.Call, *Step, *View))
        return refuse("the temporary outlives the call or the iteration, and "
                      "its sizes may differ next time");
      continue;
    }
    Conjunction Overwrites;
    if (View == &Step->Result && Overwrites.add(Build.isZero(Step->Beta)) &&
        addLasting(Overwrites))
      continue;
    if (!readsOtherData(*Step, *View))
      return refuse("the temporary is read", &Reader);
  }
  return Error::success();
}

Error LinkProof::prove(const MatrixOperand &Operand,
                       ArrayRef<MemoryRange> Inputs) {
  if (Interval.contains(Consumer.Call))
    return refuse("a loop uses the product more than once");
  // The new calls run, and throw, where the last step does.
  if (!Producer.Call->doesNotThrow() &&
      (Consumer.Call->doesNotThrow() ||
       caughtAround(*Producer.Call) != caughtAround(*Consumer.Call)))
    return refuse("the calls' exceptions are handled differently");
  auto Shapes = matchShapes(Producer.Result, Operand);
  if (!Shapes)
    return refuse(
        "the temporary is read with another shape than it is written");
  std::tie(Tests, Transposed) = *Shapes;

  for (Instruction *Reader : Temp.Accesses)
    if (Error Why = checkReader(*Reader, Operand))
      return Why;
  for (Instruction *I : reverse(Interval)) {
    if (!spares(*I, *Producer.Call, Product, Tests))
      return refuse("the temporary is changed", I);
    for (const MemoryRange &Input : Inputs)
      if (!spares(*I, *Producer.Call, Input, Tests))
        return refuse(describe(*I), I,
                      " may change an input between the steps");
  }
  if (!overwrites())
    return refuse("the call", Producer.Call,
                  " adds to a temporary that is not known to hold zeros");
  return Error::success();
}

Expected<const Temporary &> Linker::temporaryAt(Value *Pointer) {
  Value *Object = soleObject(Pointer, Facts.TLI);
  auto [Known, IsNew] = Temporaries.try_emplace(Object);
  if (IsNew && Object)
    Known->second = Temporary::find(Object, Facts.DT, Facts.TLI);
  if (!Known->second)
    return refuse("the product is stored in memory that this function does "
                  "not own, so it may be read elsewhere");
  Instruction *Escape = Known->second->Escape;
  if (isa_and_nonnull<CallBase>(Escape))
    return refuse("the temporary may be read by " + describe(*Escape), Escape);
  if (Escape)
    return refuse("the temporary's address escapes", Escape);
  if (Known->second->Accesses.size() + Known->second->Fills.size() >
      MaxTemporaryUses)
    return refuse("the temporary has more than " + Twine(MaxTemporaryUses) +
                  " uses");
  return *Known->second;
}

static Error checkLength(const StepTree &Producer, const StepTree &Consumer) {
  SmallVector<MemoryRange> Inputs = Producer.inputs();
  append_range(Inputs, Consumer.inputs());
  bool IsConstant = all_of(Inputs, [](const MemoryRange &Input) {
    return isa<ConstantInt>(Input.View.Rows) &&
           isa<ConstantInt>(Input.View.Columns);
  });
  unsigned Limit = IsConstant ? MaxConstantFactors : MaxRunTimeFactors;
  if (Inputs.size() - 1 > Limit)
    return refuse("the chain is split here, at " + Twine(Limit) + " factors");
  return Error::success();
}

Error Linker::link(StepTree &Producer, StepTree &Consumer, bool IsRight) {
  const MemoryStep &From = *Producer.Step, &To = *Consumer.Step;
  if (From.Element != To.Element || From.IsComplex != To.IsComplex)
    return refuse("the steps have different element types");
  if (From.Refusal.empty() != To.Refusal.empty())
    return refuse(From.Refusal + To.Refusal);
  Expected<const Temporary &> Temp = temporaryAt(From.Result.Base);
  if (!Temp)
    return Temp.takeError();
  const MatrixOperand &Operand = IsRight ? To.Right : To.Left;
  if (!ConditionBuilder(Facts, To.Call)
           .isSameAddress(From.Result.Base, Operand.Base) ||
      soleObject(Operand.Base, Facts.TLI) != Temp->Object)
    return refuse("the temporary's address escapes");
  LinkProof Proof(Steps, Facts, *Temp, From, To);
  if (Error Why = Proof.prove(Operand, Producer.inputs()))
    return Why;
  if (Error Why = checkLength(Producer, Consumer))
    return Why;

  Consumer.Producers[IsRight] = &Producer;
  Producer.Through = &*Temp;
  Producer.ReadTransposed = Proof.Transposed;
  Producer.LinkTests = std::move(Proof.Tests);
  return Error::success();
}
