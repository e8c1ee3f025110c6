//===- FunctionProducts.cpp - The steps of one function -------------------===//
//
// Chains come first, from the last step back. Then each step that may still run
// for ordinary inputs gets its own kernels.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/FunctionProducts.h"
#include "chainfold/Matmul/Link/Iterations.h"
#include "chainfold/Matmul/Payoff.h"
#include "chainfold/Matmul/Read/Steps.h"
#include "chainfold/Matmul/Write/Report.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

static cl::opt<bool> ReorderCalls(
    "chainfold-reorder-calls",
    cl::desc("Permit reordering floating-point library calls such as gemm"));

bool chainfold::isReorderingCalls() { return ReorderCalls; }

/// Of a chain's first steps that are left out in turn if it cannot be placed.
constexpr unsigned MaxRetries = 8;

namespace {
class StepRewriter {
public:
  StepRewriter(Function &F, const Declarations &Declared, KernelWriter &Kernels,
               Remarks &Said, FunctionAnalysisManager &AM,
               const MatmulOptions &Options)
      : F(F), Kernels(Kernels), Said(Said), AM(AM), Options(Options),
        Allows(F, AM, Options.Slot), Facts(F, AM), Symbols(Facts),
        Calls(findRoutineCalls(F, Declared)),
        MayReorderCalls(ReorderCalls || Declared.MayReorder.contains(&F)) {}
  bool run();

private:
  void offerGain(const Chain &Found, const CallWriter &Writer);
  Error tryChain(Chain Found, ChainFinder &Finder, Surroundings &Around);
  void tryWholeLoop(const Chain &Body, Surroundings &Around);
  void skipRepeats(const BoundStep &Step, Surroundings &Around);
  void rewriteAlone(const BoundStep &Step, Surroundings &Around);
  void miss(const Instruction &At, const Twine &Why);

  Function &F;
  KernelWriter &Kernels;
  Remarks &Said;
  FunctionAnalysisManager &AM;
  const MatmulOptions &Options;
  Environment Allows;
  MemoryFacts Facts;
  SymbolTable Symbols;
  RoutineCalls Calls;
  bool MayReorderCalls;
  std::vector<BoundStep> Steps;
  std::optional<Payoff> Pays;
  std::vector<Rewrite> Rewrites;
  /// The steps that no longer run for ordinary inputs, and those with a remark.
  SmallPtrSet<const BoundStep *, 16> Replaced, Reported;
};
} // namespace

void StepRewriter::miss(const Instruction &At, const Twine &Why) {
  if (Options.PrintTo)
    printMiss(*Options.PrintTo, At, ("not reordered: " + Why).str());
  Said.emit(Remarks::Missed, "StepsKept", At, "not reordered: " + Why, AM);
}

/// Says what the permission that is missing would gain.
void StepRewriter::offerGain(const Chain &Found, const CallWriter &Writer) {
  Chain Permitted = Found;
  for (Statement &S : Permitted.Linked.Statements)
    S.Permits = Permission::algebra();
  std::vector<Plan> Plans = Pays->plan(Permitted, Writer);
  if (Options.PrintTo && (Found.Steps.size() > 1 || !Plans.empty()))
    printChain(*Options.PrintTo, Permitted, Plans, Pays->writtenCost(Permitted),
               Symbols);
  if (savesMultiplications(Permitted.Linked, Plans))
    Said.emit(Remarks::Missed, "StepsNotPermitted", Found.last(),
              "could compute " +
                  describeGain(Permitted.Linked, Plans, Symbols.values()) +
                  "; permit it with -chainfold-reorder or CHAINFOLD_REORDER",
              AM);
}

Error StepRewriter::tryChain(Chain Found, ChainFinder &Finder,
                             Surroundings &Around) {
  if (Found.Linked.Statements.empty())
    return Error::success();
  CallWriter Writer(Found.Steps, Calls, Allows.mayReplaceLibraries());
  Rewrite New{std::move(Found), std::move(Writer)};
  const Chain &Of = New.Of;
  bool IsFixed =
      any_of(Of.Steps, [](const BoundStep *Step) { return Step->IsFixed; });
  if (Options.PrintTo ||
      (Said.areWanted(F) &&
       (IsFixed || any_of(Of.Linked.Statements, [](const Statement &S) {
          return hasProduct(S) && !permissionOf(S).Regroup;
        })))) {
    offerGain(Of, New.Calls);
    if (Options.PrintTo)
      Finder.take(Of, nullptr);
  }
  if (Options.PrintTo || IsFixed)
    return Error::success();
  std::vector<Plan> Plans = Pays->plan(Of, New.Calls);
  if (!Pays->weigh(New, Plans))
    return Error::success();

  bool IsReordered = !New.Sparse && savesMultiplications(Of.Linked, Plans);
  std::string Gain = IsReordered && Said.areWanted(F)
                         ? describeGain(Of.Linked, Plans, Symbols.values())
                         : "";
  if (Error Why = placeRewrite(New, std::move(Plans), Around, Allows))
    return IsReordered || Of.Steps.size() > 1
               ? std::move(Why)
               : (consumeError(std::move(Why)), Error::success());
  if (!mayRewriteChain())
    return Error::success();
  if (New.Sparse)
    Said.emit(Remarks::Gain, "ZerosDropped", Of.last(),
              "left out the constant zeros and ones: " +
                  Twine(int64_t(costOf(Of.Linked.Statements,
                                       CostWeights::multiplications())
                                    .constantTerm() /
                                CostUnit)) +
                  " multiplications become " +
                  Twine(New.Sparse->Multiplications),
              AM);
  else if (IsReordered)
    Said.emit(Remarks::Gain, "StepsReordered", Of.last(),
              "computed " + Gain +
                  (New.CostToBeat && New.Plans.size() == 1
                       ? ", where that is less"
                       : ""),
              AM);
  else if (Said.areWanted(F) && Of.Steps.size() == 1)
    Said.emit(Remarks::Gain, "Kernel", Of.last(),
              "wrote a kernel for " +
                  describeStep(*Of.Steps.back(), Symbols, "; ", false),
              AM);
  else if (Said.areWanted(F))
    Said.emit(Remarks::Gain, "StepsFused", Of.last(),
              "computed " + Twine(Of.Steps.size()) + " steps as " +
                  Twine(New.Plans[0].Whole.Statements.size() +
                        New.Plans[0].Sliced.Statements.size()) +
                  ", ending with " +
                  describeStep(*Of.Steps.back(), Symbols, "; ", false),
              AM);
  New.KeepsWritten |= Pays->hasOptionalStep(New);
  drawChain(Of, New.Plans.front(), Symbols);
  Finder.take(Of, New.Point);
  Reported.insert(Of.Steps.begin(), Of.Steps.end());
  for (const BoundStep *Step : Of.Steps)
    if (!New.hasTests() ||
        (!Pays->mayFallBack(New) && Step->Does.Versions.size() == 1))
      Replaced.insert(Step);
  New.KeepsOnlyTiny =
      New.KeepsWritten && all_of(Of.Steps, [&](const BoundStep *Step) {
        return Step->IsPlain ||
               (Replaced.contains(Step) && hasScalarCopy(*Step));
      });
  Rewrites.push_back(std::move(New));
  return Error::success();
}

/// The loop stays as the fallback, and its steps get their own rewrites.
void StepRewriter::tryWholeLoop(const Chain &Body, Surroundings &Around) {
  if (Options.PrintTo || Body.Linked.Statements.empty() ||
      any_of(Body.Steps, [](const BoundStep *Step) { return Step->IsFixed; }))
    return;
  std::optional<Chain> Whole = liftOverLoop(Body, Around);
  if (!Whole)
    return;
  Rewrite New{std::move(*Whole),
              CallWriter(Body.Steps, Calls, Allows.mayReplaceLibraries())};
  Polynomial WrittenCost = Pays->writtenCost(New.Of);
  std::vector<Plan> Plans = Pays->plan(New.Of, New.Calls);
  if (Plans.empty() || !New.Calls.isStandard())
    return;
  auto Statements =
      concat<Statement>(Plans[0].Whole.Statements, Plans[0].Sliced.Statements);
  std::optional<Conditions> Sizes =
      New.Calls.empty() ? Pays->whenKernelsPay(to_vector<0>(Statements))
                        : Conditions();
  if (!Sizes)
    return;
  New.Pays = *Sizes;
  New.Pays.NotNegative.push_back(New.Of.Runs - 2);
  New.CostToBeat =
      WrittenCost.asConstant() ? std::nullopt : std::optional(WrittenCost);
  std::string Text =
      Said.areWanted(F) ? print(New.Of.Linked.Statements.back(), Symbols) : "";
  if (errorToBool(placeRewrite(New, std::move(Plans), Around, Allows)) ||
      !mayRewriteChain())
    return;
  Said.emit(Remarks::Gain, "LoopAsProduct", Body.last(),
            "computed all iterations at once, as " + Text, AM);
  Reported.insert(Body.Steps.begin(), Body.Steps.end());
  Rewrites.push_back(std::move(New));
}

void StepRewriter::skipRepeats(const BoundStep &Step, Surroundings &Around) {
  std::optional<Chain> Repeats = findRepeats(Step, Around);
  if (!Repeats || none_of(Step.first().Does.Statements, hasProduct))
    return;
  Rewrite New{std::move(*Repeats), CallWriter({}, Calls, false)};
  New.Pays.NotNegative = {costOf(Step.first().Does.Statements, {}) -
                          CostUnit * MinTestedCost};
  New.KeepsWritten = true;
  if (errorToBool(placeRewrite(New, {Plan()}, Around, Allows)) ||
      !mayRewriteChain())
    return;
  Said.emit(Remarks::Gain, "ComputedOnce", *Step.At,
            "computed " + describeStep(Step, Symbols, "; ", false) +
                " only in the first iteration",
            AM);
  Rewrites.push_back(std::move(New));
}

void StepRewriter::rewriteAlone(const BoundStep &Step, Surroundings &Around) {
  for (const Version &Each : Step.Does.Versions) {
    Rewrite New{{{&Step}, {}, Each.Holds, {}, {}, {}, nullptr},
                CallWriter(&Step, Calls, Allows.mayReplaceLibraries())};

    std::optional<Conditions> Sizes = Pays->whenKernelsPay(
        Step, Each.Does, Calls.contains(Step.At) ? &New.Calls : nullptr);
    if (!Sizes || !Symbols.fold(New.Pays = *Sizes))
      continue;
    New.KeepsWritten = !New.Pays.empty() || readsMemory(Each.Holds) ||
                       Step.Does.Versions.size() > 1 ||
                       !Each.Holds.NotZero.empty() || !Each.Holds.Zero.empty();
    New.Calls.assumeSmall();
    Plan AsWritten;
    AsWritten.Whole = Each.Does;
    if (Error Why = placeRewrite(New, {AsWritten}, Around, Allows)) {
      Said.emit(Remarks::Missed, "NoKernel", *Step.At,
                "no kernel: " + toString(std::move(Why)), AM);
      continue;
    }
    if (!mayRewriteChain())
      return;
    // Through a table of rows, a scalar copy is no faster than the fallback.
    if (!New.Pays.empty() && New.Sizes.empty() && !readsMemory(Each.Holds))
      New.NotTiny = whenNotTiny(Step);
    if (Reported.insert(&Step).second && Said.areWanted(F))
      Said.emit(
          Remarks::Gain, "Kernel", *Step.At,
          "wrote a kernel for " + describeStep(Step, Symbols, "; ", false), AM);
    Rewrites.push_back(std::move(New));
  }
}

/// What rules out new blocks and cleanups in all of \p F.
static StringRef findObstacle(const Function &F) {
  Triple Target(F.getParent()->getTargetTriple());
  if (F.hasFnAttribute(Attribute::StrictFP))
    return "the function uses strict floating point";
  if (F.callsFunctionThatReturnsTwice() || F.isPresplitCoroutine())
    return "the function calls setjmp or is a coroutine";
  if ((!F.doesNotThrow() || F.hasPersonalityFn()) &&
      (Target.isWindowsMSVCEnvironment() || Target.isWasm() ||
       (F.hasPersonalityFn() &&
        isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn())))))
    return "exceptions on this target are not supported";
  return "";
}

bool StepRewriter::run() {
  Steps = readSteps(Calls, {Allows.mayReorderProducts(), MayReorderCalls},
                    Symbols, Facts, [&](CallBase &Call, Error Why) {
                      Said.emit(
                          Calls.size() > 1 ? Remarks::Missed : Remarks::Detail,
                          "StepsKept", Call,
                          "not reordered: " + toString(std::move(Why)), AM);
                    });
  auto IsRead = [](const BoundStep &Step) { return !Step.IsPlain; };
  if (none_of(Steps, IsRead))
    return false;
  if (StringRef Why = findObstacle(F);
      !Why.empty() || !Allows.mayCallKernels()) {
    miss(*find_if(Steps, IsRead)->At,
         Why.empty() ? "the function is optimised for size, or may call no "
                       "code of the plugin's"
                     : Why);
    return false;
  }
  if (Options.PrintTo)
    for (const BoundStep &Step : make_filter_range(Steps, IsRead))
      printStep(*Options.PrintTo, Step, Symbols);

  Surroundings Around(Steps, Symbols, Facts);
  Pays.emplace(Around, Kernels,
               Options.CountFlops ? CostWeights::multiplications()
                                  : CostWeights());
  ChainFinder Finder(Around);
  for (const BoundStep &Last : reverse(Steps)) {
    SmallPtrSet<const BoundStep *, 8> Excluded;
    for (unsigned Tries = 0; Tries < MaxRetries && !Finder.isTaken(Last) &&
                             (!Last.IsPlain || isa<MemTransferInst>(Last.At));
         ++Tries) {
      Chain Found = Finder.find(Last, Excluded);
      const BoundStep *First = Found.Steps.front();
      if (!Tries)
        tryWholeLoop(Found, Around);
      Error Why = any_of(make_pointee_range(Found.Steps), IsRead)
                      ? tryChain(std::move(Found), Finder, Around)
                      : Error::success();
      if (!Why)
        break;
      Finder.Misses.insert({&Last, toString(std::move(Why))});
      if (First == &Last)
        break;
      Excluded.insert(First);
    }
  }
  for (const auto &[Step, Why] : Finder.Misses)
    miss(*Step->At, Why);
  if (Options.PrintTo)
    return false;
  for (const BoundStep &Step : make_filter_range(Steps, IsRead)) {
    if (!Step.IsFixed && !Finder.isTaken(Step))
      skipRepeats(Step, Around);
    if (!Step.IsFixed && !Replaced.contains(&Step))
      rewriteAlone(Step, Around);
  }
  if (!Rewrites.empty())
    carryOut(Rewrites, Around, Kernels);
  return !Rewrites.empty();
}

bool chainfold::rewriteSteps(Function &F, const Declarations &Declared,
                             KernelWriter &Kernels, Remarks &Said,
                             FunctionAnalysisManager &AM,
                             const MatmulOptions &Options) {
  return StepRewriter(F, Declared, Kernels, Said, AM, Options).run();
}
