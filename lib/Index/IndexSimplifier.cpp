//===- IndexSimplifier.cpp - Rewriting index arithmetic -------------------===//

#include "chainfold/Index/IndexSimplifier.h"
#include "chainfold/Index/IndexRoots.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

#define DEBUG_TYPE "chainfold-index"

DEBUG_COUNTER(RewriteCounter, DEBUG_TYPE,
              "Controls which indices are rewritten");

static constexpr unsigned MaxRounds = 8;
static constexpr unsigned FirstReach = 24;
/// What a rewrite adds to the steps that a function may waste.
static constexpr int64_t StepsPerRewrite = MaxStepsPerRoot / 4;

static bool divides(const IndexStep &Step) {
  return Instruction::isIntDivRem(Step.Opcode);
}

/// Whether \p Step may be a call of a routine that the program does not use.
static bool mayNeedLibrary(const IndexStep &Step, const IndexContext &Context,
                           const Environment &Surroundings) {
  if (!divides(Step) && Step.Opcode != Instruction::Mul)
    return false;
  Type *Ty = Type::getIntNTy(Context.Root.getContext(), Step.Width);
  return !Surroundings.mayComputeIn(Ty) &&
         none_of(Context.Expression.values(), [&](Value *V) {
           auto *I = dyn_cast<BinaryOperator>(V);
           return I && I->getOpcode() == Step.Opcode && I->getType() == Ty &&
                  none_of(I->operands(), IsaPred<Constant>);
         });
}

static bool isWorthwhile(const IndexPlan &Plan, IndexGain Gain,
                         const IndexContext &Context,
                         const IndexOptions &Options) {
  if (Gain.DigitTime < 0 || (Options.SavesSize && Gain.Instructions < 0))
    return false;
  if (Plan.Steps[Plan.Result].Existing)
    return true;
  if (Options.Surroundings && any_of(Plan.Steps, [&](const IndexStep &Step) {
        return mayNeedLibrary(Step, Context, *Options.Surroundings);
      }))
    return false;
  // An address that no longer depends on a division is worth two additions even
  // if the division stays for another user: the loop may now vectorise.
  if (Gain.DigitTime > 0)
    return Gain.Time >= (Gain.DigitTime > 4 ? -2 : 0);

  // Mere regrouping may lose the flags and the digits that a later fold needs.
  if (count_if(Plan.Steps, divides) > int(isDivision(&Context.Root)))
    return false;
  if (!isDivision(&Context.Root) && Plan.countArithmetic() > 2 &&
      any_of(Context.Expression.values(), takesDigit))
    return false;
  bool TakesAnyGain = Options.IsThorough || !Plan.countArithmetic() ||
                      isDivision(&Context.Root);
  return Gain.Time > (TakesAnyGain ? 0 : 1);
}

std::optional<IndexPlan> chainfold::findBestPlan(IndexContext &Context,
                                                 const IndexOptions &Options) {
  std::optional<IndexPlan> Best;
  std::pair<int, int> BestScore;
  proposePlans(Context, [&](IndexPlan Plan) {
    IndexGain Gain = estimateGain(Plan, Context);
    std::pair Score(Gain.Time + Gain.DigitTime, Gain.Instructions);
    if (!isWorthwhile(Plan, Gain, Context, Options) ||
        (Best && Score <= BestScore) || !checkDivisions(Plan, Context))
      return false;
    Best = std::move(Plan);
    BestScore = Score;
    return !Best->countArithmetic();
  });
  return Best;
}

SmallVector<Instruction *> chainfold::findRoots(ArrayRef<BasicBlock *> Blocks,
                                                const IndexOptions &Options) {
  IndexRoots Roots(Options.IsThorough, Options.JoinsAddresses);
  for (BasicBlock *Block : Blocks)
    Roots.scan(*Block);
  SmallVector<Instruction *> Ordered;
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : *Block)
      if (Roots.contains(&I))
        Ordered.push_back(&I);
  return Ordered;
}

namespace {
class Simplifier {
public:
  Simplifier(IndexAnalyses &Analyses, const IndexOptions &Options)
      : Analyses(Analyses), Options(Options) {}
  bool run(ArrayRef<BasicBlock *> Blocks);

private:
  bool runRound(ArrayRef<Instruction *> Roots);
  bool simplifyAll(ArrayRef<WeakVH> Roots, SmallVectorImpl<WeakVH> *Postponed);
  bool simplify(Instruction &Root, SmallVectorImpl<WeakVH> *Postponed);
  bool rewrite(const IndexPlan &Plan, IndexContext &Context);
  void report(const IndexPlan &Plan, IndexContext &Context);
  void explainMiss(IndexContext &Context);
  void explain(Instruction &Root);
  void reportLimit(Instruction &Root, StringRef Message);

  IndexAnalyses &Analyses;
  const IndexOptions &Options;
  WorkBudget Total{0};
  SmallVector<WeakVH> Worklist;
};
} // namespace

/// Only a division that goes is more than an analysis remark.
void Simplifier::report(const IndexPlan &Plan, IndexContext &Context) {
  Instruction &Root = Context.Root;
  int Divisions = estimateGain(Plan, Context).Divisions;
  if (Divisions > 0)
    Options.Report(Remarks::Gain, "Simplified", Root,
                   "simplified an index, which no longer needs " +
                       Twine(Divisions) +
                       (Divisions == 1 ? " division" : " divisions"));
  else
    Options.Report(Remarks::Detail, "Simplified", Root, "simplified an index");
  // What is left of a division may no longer show that it nearly cancelled.
  if (isDivision(&Root) && any_of(Plan.Steps, divides))
    explainMiss(Context);
}

void Simplifier::explainMiss(IndexContext &Context) {
  // The reader spends steps, and a rewrite must not depend on remarks.
  WorkBudget Budget(MaxStepsPerRoot);
  IndexContext Fresh(Context.Root, IndexContext::RootIsNotPoison, Analyses,
                     Budget);
  std::string Facts = findMissingFacts(Fresh);
  if (!Facts.empty())
    Options.Report(Remarks::Missed, "Unproved", Context.Root,
                   "a division stays: removing it needs " + Facts);
}

bool Simplifier::rewrite(const IndexPlan &Plan, IndexContext &Context) {
  std::optional<SmallVector<Value *>> ToFreeze =
      findValuesToFreeze(Plan, Context);
  if (!ToFreeze || !counterAllows(RewriteCounter))
    return false;
  Instruction &Root = Context.Root;
  if (Options.Report)
    report(Plan, Context);
  Total.spend(-StepsPerRewrite);
  Value *Replacement = writePlan(Plan, Context);
  // An extension may now undo a truncation.
  if (isa<TruncInst>(Replacement))
    for (User *Next : Root.users())
      if (isa<SExtInst, ZExtInst>(Next) && hasIndexType(Next))
        Worklist.push_back(Next);
  Root.replaceAllUsesWith(Replacement);
  for (Value *V : *ToFreeze)
    freezeEverywhere(V);
  RecursivelyDeleteTriviallyDeadInstructions(&Root);
  return true;
}

/// An assumption is kept for its information, which is gone once it is decided.
static bool isAssumed(const Instruction &I) {
  return isa<ICmpInst>(I) &&
         any_of(I.users(), [](const User *U) { return isa<AssumeInst>(U); });
}

bool Simplifier::simplify(Instruction &Root,
                          SmallVectorImpl<WeakVH> *Postponed) {
  if (Root.use_empty() || isAssumed(Root) ||
      !Analyses.DT.isReachableFromEntry(Root.getParent()))
    return false;
  // At the end of a long chain, the nearest instructions are often enough.
  for (unsigned Reach : {FirstReach, IndexExpression::MaxInstructions}) {
    if (Total.isSpent())
      break;
    int64_t Allowed = std::min(MaxStepsPerRoot, Total.left());
    WorkBudget Budget(Allowed);
    IndexContext Context(Root, IndexContext::RootIsNotPoison, Analyses, Budget,
                         Reach, nullptr, Options.Failed);
    std::optional<IndexPlan> Plan;
    if (!Context.HasFailedBefore)
      Plan = findBestPlan(Context, Options);
    if (!Plan && Options.Failed &&
        (Allowed == MaxStepsPerRoot || !Budget.isSpent()))
      Options.Failed->Fingerprints.insert(Context.Fingerprint);
    if (!Plan && !Total.spend(Allowed - Budget.left()))
      reportLimit(Root, "left the remaining indices of this function as they "
                        "are: it has reached the limit on work");
    if (Plan && !Plan->countArithmetic())
      return rewrite(*Plan, Context);
    if (Context.IsCut && Reach == FirstReach)
      continue;
    if (Plan && !Postponed)
      return rewrite(*Plan, Context);
    // A longer sum may yet cancel outright, with the flags that this one has.
    if (Plan)
      Postponed->push_back(&Root);
    break;
  }
  return false;
}

/// The index operations from which \p Roots are computed.
static SmallPtrSet<Value *, 32> findInner(ArrayRef<Instruction *> Roots) {
  SmallPtrSet<Value *, 32> Inner;
  SmallVector<Value *> Worklist(Roots.begin(), Roots.end());
  while (!Worklist.empty())
    for (Value *Operand : indexOperands(Worklist.pop_back_val()))
      if (isIndexOperation(Operand) && Inner.insert(Operand).second)
        Worklist.push_back(Operand);
  return Inner;
}

bool Simplifier::simplifyAll(ArrayRef<WeakVH> Roots,
                             SmallVectorImpl<WeakVH> *Postponed) {
  bool Changed = false;
  Worklist.assign(Roots.rbegin(), Roots.rend());
  while (!Worklist.empty())
    if (Value *Root = Worklist.pop_back_val())
      Changed |= simplify(*cast<Instruction>(Root), Postponed);
  return Changed;
}

/// Most round trips cancel outright, which one look at their end shows. The
/// rest is taken from the inside out, so that what is read stays small.
bool Simplifier::runRound(ArrayRef<Instruction *> Roots) {
  SmallPtrSet<Value *, 32> IsInner = findInner(Roots);
  SmallVector<WeakVH> Outer, Inner, Postponed;
  for (Instruction *Root : Roots)
    (IsInner.contains(Root) ? Inner : Outer).push_back(Root);
  // A sum that cancels takes its divisions with it.
  std::stable_partition(Inner.begin(), Inner.end(),
                        [](Value *Root) { return !takesDigit(Root); });
  bool Changed = simplifyAll(Outer, &Postponed);
  if (simplifyAll(Inner, &Postponed)) {
    Changed = true;
    simplifyAll(Outer, &Postponed);
  }
  return simplifyAll(Postponed, nullptr) || Changed;
}

void Simplifier::reportLimit(Instruction &Root, StringRef Message) {
  if (Options.ReportsMisses && Options.Report)
    Options.Report(Remarks::Detail, "Limit", Root, Message);
}

void Simplifier::explain(Instruction &Root) {
  WorkBudget Budget(MaxStepsPerRoot);
  IndexContext Context(Root, IndexContext::RootIsNotPoison, Analyses, Budget);
  if (findBestPlan(Context, Options) ||
      !Total.spend(MaxStepsPerRoot - Budget.left()))
    return;
  if (Context.IsCut || Budget.isSpent())
    reportLimit(Root, "left an index as it is: the expression is too large");
  else
    explainMiss(Context);
}

bool Simplifier::run(ArrayRef<BasicBlock *> Blocks) {
  bool Changed = false;
  SmallVector<Instruction *> Roots = findRoots(Blocks, Options);
  size_t Size = 0;
  for (const BasicBlock *Block : Blocks)
    Size += Block->size();
  // Each run leaves half for those after it, which see more once calls are
  // inlined.
  int64_t Allowed = getStepsInVain(Size);
  if (Options.WastedSteps)
    Allowed = (Allowed - *Options.WastedSteps) / 2;
  Total = WorkBudget(Allowed);
  for (unsigned Round = 0; Round < MaxRounds && runRound(Roots); ++Round) {
    Changed = true;
    Roots = findRoots(Blocks, Options);
  }
  if (Options.WastedSteps)
    *Options.WastedSteps += Allowed - Total.left();
  if (Options.ReportsMisses && Options.Report)
    for (Instruction *Root : Roots)
      if (!Total.isSpent())
        explain(*Root);
  return Changed;
}

bool chainfold::simplifyIndices(ArrayRef<BasicBlock *> Blocks,
                                IndexAnalyses &Analyses,
                                const IndexOptions &Options) {
  return Simplifier(Analyses, Options).run(Blocks);
}
