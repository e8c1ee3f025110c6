//===- ReorderSteps.cpp - Reorder any steps -------------------------------===//

#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Memory/ChainReport.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/RewriteChains.h"
#include "chainfold/Matmul/Memory/Snapshots.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

/// Linking takes quadratic time.
constexpr size_t MaxStepsPerFunction = 512;
/// Of a product, on the way to its consumer.
constexpr size_t MaxCopies = 4;

/// What rules out new blocks and cleanups in all of \p F.
static Error checkFunction(const Function &F, size_t Steps) {
  if (F.hasFnAttribute(Attribute::StrictFP))
    return refuse("the function uses strict floating point");
  if (Steps > MaxStepsPerFunction)
    return refuse("the function has more than " + Twine(MaxStepsPerFunction) +
                  " products");
  if (F.callsFunctionThatReturnsTwice() || F.isPresplitCoroutine())
    return refuse("the function calls setjmp or is a coroutine");
  Triple Target(F.getParent()->getTargetTriple());
  if (!F.doesNotThrow() || F.hasPersonalityFn())
    if (Target.isWindowsMSVCEnvironment() || Target.isWasm() ||
        (F.hasPersonalityFn() &&
         isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn()))))
      return refuse("exceptions on this target are not supported");
  if (F.getDataLayout().getAllocaAddrSpace() != 0)
    return refuse("the stack is in another address space");
  return Error::success();
}

namespace {
class ChainFinder {
public:
  ChainFinder(ArrayRef<MemoryStep> Steps, const ProductWriter &Writer,
              MemoryFacts &Facts, FunctionAnalysisManager &AM,
              const MatmulOptions &Options);
  /// The plans refer to the finder.
  std::vector<ChainPlan> run();

private:
  StepTree *findProducer(StepTree &Consumer, Value *Address,
                         Instruction *Reader);
  void link(StepTree &Consumer);
  bool canWeighAtRunTime(const MemoryStep &Step) const;
  Expected<ChainPlan> plan(const StepTree &Tree);
  void miss(const MemoryStep &Step, Error Why) {
    Misses.emplace_back(&Step, toString(std::move(Why)));
  }
  void planTrees(std::vector<ChainPlan> &Plans);
  void planSnapshots(std::vector<ChainPlan> &Plans);
  void planSums(std::vector<ChainPlan> &Plans);
  void addAround(ChainPlan Plan, std::vector<ChainPlan> &Plans);

  const ProductWriter &Writer;
  MemoryFacts &Facts;
  FunctionAnalysisManager &AM;
  const MatmulOptions &Options;
  StepsByCall StepOf;
  std::vector<StepTree> Trees;
  Linker Links;
  SmallPtrSet<Instruction *, 4> HeldBack;
  struct Pair {
    const MemoryStep *Producer, *Consumer;
    bool IsRight;
    SmallVector<Linker::Copy, 1> Copies;
  };
  Expected<ChainPlan> planSum(ArrayRef<const Pair *> Path,
                              const MemoryStep &Sum, Distribution Kind);
  /// The steps that read another's result.
  SmallVector<Pair, 0> Pairs;
  /// The steps of the chains that have more than one.
  SmallPtrSet<const MemoryStep *, 8> Chained;
  SmallVector<std::pair<const MemoryStep *, std::string>> Misses;
};
} // namespace

ChainFinder::ChainFinder(ArrayRef<MemoryStep> Steps,
                         const ProductWriter &Writer, MemoryFacts &Facts,
                         FunctionAnalysisManager &AM,
                         const MatmulOptions &Options)
    : Writer(Writer), Facts(Facts), AM(AM), Options(Options),
      Links(StepOf, Facts) {
  for (const MemoryStep &Step : Steps) {
    StepOf[Step.Call] = &Step;
    Trees.emplace_back().Step = &Step;
  }
}

/// The latest step before \p Reader, which is \p Consumer or comes earlier,
/// that writes at \p Address.
StepTree *ChainFinder::findProducer(StepTree &Consumer, Value *Address,
                                    Instruction *Reader) {
  ConditionBuilder Build(Facts, Consumer.Step->Call);
  SmallSetVector<Value *, 2> Objects =
      objectsOf(Facts.forward(Address), Facts.TLI);
  for (StepTree &Earlier : reverse(MutableArrayRef(Trees.data(), &Consumer))) {
    Value *Written = Earlier.Step->Result.Base;
    // A buffer in a field cannot be linked, but deserves its remark.
    auto *Field = dyn_cast<LoadInst>(Written);
    auto *Again = dyn_cast<LoadInst>(Address);
    if (!(Field && Again && Field->isIdenticalTo(Again)) &&
        (objectsOf(Facts.forward(Written), Facts.TLI) != Objects ||
         !Build.isSameAddress(Written, Address)))
      continue;
    if (mayPrecede(Earlier.Step->Call, Reader, Facts.DT))
      return &Earlier;
  }
  return nullptr;
}

/// A plain copy of an input may be there to avoid an overlap, so it stays.
static bool mayDisappear(const StepTree &Tree) {
  return !Tree.Step->IsCopy || Tree.Producers[0] || Tree.Step->onlyTransposes();
}

void ChainFinder::link(StepTree &Consumer) {
  const MemoryStep &Step = *Consumer.Step;
  for (bool IsRight : {false, true}) {
    if (IsRight && Step.IsCopy)
      break;
    Value *Address = (IsRight ? Step.Right : Step.Left).Base;
    Instruction *Reader = Step.Call;
    SmallVector<Linker::Copy, 1> Copies;
    StepTree *Producer = nullptr;
    while (!(Producer = findProducer(Consumer, Address, Reader)) &&
           Copies.size() < MaxCopies) {
      std::optional<Linker::Copy> Copy = Links.findCopy(Address, *Reader);
      if (!Copy)
        break;
      Copies.push_back(*Copy);
      Address = Copy->Source;
      Reader = Copy->Call;
    }
    if (Producer)
      Pairs.push_back({Producer->Step, &Step, IsRight, Copies});
    if (!Producer || !mayDisappear(*Producer) || Step.isSum())
      continue;
    if (Error Why = Links.link(*Producer, Copies, Consumer, IsRight))
      miss(Step, std::move(Why));
  }
}

/// Run-time costs are doubles. Integer code for a target without those may be
/// linked with no library that emulates them.
bool ChainFinder::canWeighAtRunTime(const MemoryStep &Step) const {
  if (!Step.Element->isIntegerTy())
    return true;
  const auto &TTI = AM.getResult<TargetIRAnalysis>(Facts.F);
  return !Facts.F.hasFnAttribute(Attribute::NoImplicitFloat) &&
         TTI.getFPOpCost(Type::getDoubleTy(Facts.F.getContext())) <
             TargetTransformInfo::TCC_Expensive;
}

Expected<ChainPlan> ChainFinder::plan(const StepTree &Tree) {
  Expected<ChainPlan> Plan =
      chooseOrders(Tree, Writer, Facts, Options.CountFlops);
  if (!Plan || Plan->Orders.empty())
    return Plan;
  if (Plan->Factors.size() > 2 && !Plan->Sizes.empty() &&
      !canWeighAtRunTime(*Tree.Step))
    return refuse("weighing run-time sizes needs floating-point hardware");
  for (Instruction *Release : Plan->Releases)
    if (HeldBack.contains(Release) && !Release->isLifetimeStartOrEnd())
      return refuse("another chain holds back the free", Release);
  if (Error Why = placeTests(*Plan, Tree, StepOf, Facts))
    return Why;
  if (Plan->DecisionPoint && Environment(Facts.F, AM, Options.Slot).savesSize())
    return refuse("run-time tests would grow a function optimised for size");
  return Plan;
}

static void dissolve(StepTree &Tree) {
  for (StepTree *Producer : Tree.Producers)
    if (Producer) {
      dissolve(*Producer);
      Tree.unlink(*Producer);
    }
}

void ChainFinder::planTrees(std::vector<ChainPlan> &Plans) {
  for (StepTree &Tree : reverse(Trees)) {
    if (Tree.Step->IsCopy || Tree.Step->Diagonal) {
      if (!Tree.Consumed && Tree.Producers[0])
        Tree.unlink(*Tree.Producers[0]);
      continue;
    }
    while (!Tree.Consumed && (Tree.Producers[0] || Tree.Producers[1] ||
                              Writer.beatsWrittenCalls(Tree.Step))) {
      Expected<ChainPlan> Plan = plan(Tree);
      if (!Plan) {
        miss(*Tree.Step, Plan.takeError());
        // What this step consumes may still be reordered without it.
        StepTree *Producer = Tree.Producers[Tree.Producers[1] != nullptr];
        if (!Producer)
          break;
        Tree.unlink(*Producer);
      } else if (Plan->Steps.size() > 1 && !Tree.Step->Refusal.empty()) {
        reportPlan(*Plan, AM, Options);
        dissolve(Tree);
      } else {
        bool Rewrites =
            !Options.PrintTo && !Plan->Orders.empty() && mayRewriteChain();
        if (Rewrites || Options.PrintTo)
          reportPlan(*Plan, AM, Options);
        if (Rewrites) {
          HeldBack.insert(Plan->Releases.begin(), Plan->Releases.end());
          if (Plan->Steps.size() > 1)
            Chained.insert(Plan->Steps.begin(), Plan->Steps.end());
          Plans.push_back(std::move(*Plan));
        }
        break;
      }
    }
  }
}

/// Adds a chain whose fallback runs the plans that its steps have alone.
void ChainFinder::addAround(ChainPlan Plan, std::vector<ChainPlan> &Plans) {
  reportPlan(Plan, AM, Options);
  erase_if(Misses, [&](auto &Miss) {
    return is_contained(drop_begin(Plan.Steps), Miss.first);
  });
  Chained.insert(Plan.Steps.begin(), Plan.Steps.end());
  HeldBack.insert(Plan.Releases.begin(), Plan.Releases.end());
  Plans.insert(Plans.begin(), std::move(Plan));
}

/// Gives two steps that are in no longer chain a second chance.
void ChainFinder::planSnapshots(std::vector<ChainPlan> &Plans) {
  for (const auto &[Producer, Consumer, IsRight, Copies] : Pairs) {
    if (!Copies.empty() || Producer->IsCopy || Consumer->IsCopy ||
        Chained.contains(Producer) || Chained.contains(Consumer) ||
        !Consumer->Refusal.empty() || !canWeighAtRunTime(*Consumer))
      continue;
    std::optional<Link> Between = expectedToOptional(
        Links.linkWithoutInputs(*Producer, *Consumer, IsRight));
    std::optional<ChainPlan> Plan =
        Between ? planWithSnapshot(*Producer, *Consumer, IsRight, *Between,
                                   Writer, StepOf, Facts, Options.CountFlops)
                : std::nullopt;
    if (Plan && mayRewriteChain())
      addAround(std::move(*Plan), Plans);
  }
}

/// \p Path leads back from a product, through copies, to another.
Expected<ChainPlan> ChainFinder::planSum(ArrayRef<const Pair *> Path,
                                         const MemoryStep &Sum,
                                         Distribution Kind) {
  std::vector<StepTree> Nodes(Path.size() + 1);
  Nodes.front().Step = Path.back()->Producer;
  for (auto [Index, Each] : enumerate(reverse(Path))) {
    Nodes[Index + 1].Step = Each->Consumer;
    if (Error Why = Links.link(
            Nodes[Index], Each->Copies, Nodes[Index + 1], Each->IsRight,
            Each->Producer == &Sum ? Kind : Distribution::None))
      return Why;
    if (Nodes[Index].Consumed->IsConditional)
      return refuse("the term", Each->Producer->Call,
                    " is not computed on every path to its use");
  }
  return plan(Nodes.back());
}

/// Distributes products over sums: (A*B + W)*X = A*(B*X) + W*X.
void ChainFinder::planSums(std::vector<ChainPlan> &Plans) {
  DenseMap<const MemoryStep *, const Pair *> Feeding;
  for (const Pair &Last : Pairs) {
    if (Last.Consumer->IsCopy) {
      Feeding[Last.Consumer] = &Last;
      continue;
    }
    SmallVector<const Pair *> Path = {&Last};
    while (const Pair *Earlier = Feeding.lookup(Path.back()->Producer))
      Path.push_back(Earlier);
    // Beside a sum, a product with a Beta may add to zeros.
    const MemoryStep *First = Path.back()->Producer, *Sum = First;
    unsigned Sums = 0;
    for (const Pair *Each : Path)
      if (Each->Producer->isSum() && !Sums++)
        Sum = Each->Producer;
    if (First->IsCopy || Sums > 1 || !Last.Consumer->Refusal.empty() ||
        any_of(Path, [&](const Pair *Each) {
          return Chained.contains(Each->Producer) ||
                 Chained.contains(Each->Consumer);
        }))
      continue;
    // Without a sum step, linking has already said why it failed.
    std::optional<ChainPlan> Plan;
    if (Sums) {
      if (Error Why = planSum(Path, *Sum, Distribution::Addend).moveInto(Plan))
        miss(*Last.Consumer, std::move(Why));
    } else {
      if (is_contained(make_first_range(Misses), Last.Consumer))
        Plan = expectedToOptional(
            planSum(Path, *Last.Producer, Distribution::Diagonal));
      if (!Plan && !First->Beta.isZero())
        Plan = expectedToOptional(planSum(Path, *First, Distribution::Addend));
    }
    if (Plan && !Plan->Orders.empty() && mayRewriteChain())
      addAround(std::move(*Plan), Plans);
  }
}

std::vector<ChainPlan> ChainFinder::run() {
  std::vector<ChainPlan> Plans;
  if (Error Why = checkFunction(Facts.F, Trees.size())) {
    miss(*Trees.front().Step, std::move(Why));
  } else {
    for (StepTree &Tree : Trees)
      link(Tree);
    planTrees(Plans);
    if (!Options.PrintTo &&
        !Environment(Facts.F, AM, Options.Slot).savesSize()) {
      planSnapshots(Plans);
      planSums(Plans);
    }
  }
  for (const auto &[Step, Why] : Misses)
    reportRefusal(refuse(Why), *Step->Call, AM, Options);
  return Plans;
}

bool chainfold::reorderSteps(ArrayRef<MemoryStep> Steps, ProductWriter &Writer,
                             MemoryFacts &Facts, FunctionAnalysisManager &AM,
                             const MatmulOptions &Options) {
  if (Steps.empty())
    return false;
  ChainFinder Finder(Steps, Writer, Facts, AM, Options);
  std::vector<ChainPlan> Plans = Finder.run();
  if (!Plans.empty())
    rewriteChains(Plans, Writer, Facts);
  return !Plans.empty();
}
