//===- FunctionProducts.cpp - The steps of one function -------------------===//
//
// Chains come first, from the last step back. Then each step that may still run
// for ordinary inputs gets its own kernels.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/FunctionProducts.h"
#include "chainfold/Matmul/Link/Iterations.h"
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
/// In multiplications. A chain that costs less does not repay its tests.
constexpr Integer MinTestedCost = 640;
constexpr Integer MinMeanSize = 5;

/// A copy with more cases, such as a change of pixel format, gets no kernels.
constexpr size_t MaxCopyVersions = 2;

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
  std::vector<Plan> planChain(const Chain &Found, const CallWriter &Writer,
                              Polynomial &WrittenCost);
  void offerGain(const Chain &Found, const CallWriter &Writer);
  Error tryChain(Chain Found, ChainFinder &Finder, Surroundings &Around);
  void tryWholeLoop(const Chain &Body, Surroundings &Around);
  void skipRepeats(const BoundStep &Step, Surroundings &Around);
  std::optional<Conditions> whenKernelsPay(ArrayRef<Statement> Statements);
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

/// Whether a product of matrices, and for a declared function any sum, would be
/// left without its routine.
static bool losesLibrary(const Plan &Candidate, const CallWriter &Writer) {
  return any_of(concat<const Statement>(Candidate.Whole.Statements,
                                        Candidate.Sliced.Statements),
                [&](const Statement &S) {
                  if (!hasProduct(S) ||
                      (Writer.isStandard() && Writer.empty()) || Writer.bind(S))
                    return false;
                  return !Writer.isStandard() ||
                         (S.Ranges.size() > 1 &&
                          Writer.smallnessOf(S).asConstant().value_or(-1) < 0 &&
                          all_of(readBy(S), [&](const Region &Read) {
                            return Read.Place.indices() !=
                                       indicesOf(Read.Ranges) ||
                                   Read.Ranges == S.Ranges;
                          }));
                });
}

std::vector<Plan> StepRewriter::planChain(const Chain &Found,
                                          const CallWriter &Writer,
                                          Polynomial &WrittenCost) {
  CostWeights Weights =
      Options.CountFlops ? CostWeights::multiplications() : CostWeights();
  for (const BoundStep *Step : Found.Steps)
    for (const Statement &S : Step->first().Does.Statements)
      WrittenCost += costOf(
          S, Step->IsPlain ? CostWeights{Weights.Element, 0, 0} : Weights);
  WrittenCost = WrittenCost * Found.Runs;
  auto CanWrite = [&](const Plan &Candidate) {
    return !losesLibrary(Candidate, Writer);
  };
  // Whatever is linked saves a pass over memory, which may be little beside a
  // product.
  bool Saves = Found.Steps.size() > 1 ||
               !Found.Steps.back()->first().Does.Temporaries.empty();
  return plan(Found.Linked, {Weights, WrittenCost,
                             Writer.empty() && Writer.isStandard()
                                 ? nullptr
                                 : function_ref<bool(const Plan &)>(CanWrite),
                             Saves});
}

/// Says what the permission that is missing would gain.
void StepRewriter::offerGain(const Chain &Found, const CallWriter &Writer) {
  Chain Permitted = Found;
  for (Statement &S : Permitted.Linked.Statements)
    S.Permits = Permission::algebra();
  Polynomial WrittenCost;
  std::vector<Plan> Plans = planChain(Permitted, Writer, WrittenCost);
  if (Options.PrintTo && (Found.Steps.size() > 1 || !Plans.empty()))
    printChain(*Options.PrintTo, Permitted, Plans, WrittenCost, Symbols);
  if (savesMultiplications(Permitted.Linked, Plans))
    Said.emit(Remarks::Missed, "StepsNotPermitted", Found.last(),
              "could compute " +
                  describeGain(Permitted.Linked, Plans, Symbols.values()) +
                  "; permit it with -chainfold-reorder or CHAINFOLD_REORDER",
              AM);
}

/// Whether \p Gain is positive for all sizes.
static bool isCertain(const Polynomial &Gain) {
  return !Gain.isTooLarge() && all_of(Gain.terms(), [](const Term &Each) {
    return Each.Coefficient > 0;
  });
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
  Polynomial WrittenCost;
  std::vector<Plan> Plans = planChain(Of, New.Calls, WrittenCost);
  if (Plans.empty())
    return Error::success();

  bool IsReordered = savesMultiplications(Of.Linked, Plans);
  if (none_of(Plans, [&](const Plan &Each) {
        return isCertain(WrittenCost - Each.Cost);
      }))
    New.CostToBeat = WrittenCost;
  // Tests and calls are dear beside tiny loops, but not beside an allocation.
  bool Allocates = any_of(Of.Through, [](const Temporary *Temp) {
    return isa<CallBase>(Temp->Object);
  });
  if (!Allocates && all_of(Of.Steps, [](const BoundStep *Step) {
        return Step->Does.From == Origin::Loops;
      })) {
    auto IsFaster = [&](const Statement &S) {
      return Kernels.whenFaster(S, F).has_value();
    };
    bool HasKernel = any_of(concat<Statement>(Plans[0].Whole.Statements,
                                              Plans[0].Sliced.Statements),
                            IsFaster);
    std::optional<Integer> Gain = (WrittenCost - Plans[0].Cost).asConstant();
    bool IsSure = Of.Holds.empty()
                      ? HasKernel || IsReordered
                      : IsReordered && Gain > CostUnit * MinTestedCost / 4;
    if (!WrittenCost.asConstant() || !IsSure)
      New.Pays.NotNegative.push_back(
          WrittenCost - CostUnit * (MinTestedCost +
                                    CostWeights().Statement * Of.Steps.size()));
    if (!New.Pays.simplify())
      return Error::success();
  }
  // Weighing several plans takes longer than a library takes for tiny matrices.
  if (New.CostToBeat && New.Pays.empty()) {
    Polynomial Margin;
    for (AtomId Size : WrittenCost.atoms())
      Margin += Polynomial::atom(Size) - MinMeanSize;
    New.Pays.NotNegative.push_back(Margin);
  }
  New.KeepsWritten = New.CostToBeat || !New.Pays.empty();
  std::string Gain = IsReordered && Said.areWanted(F)
                         ? describeGain(Of.Linked, Plans, Symbols.values())
                         : "";
  if (Error Why = placeRewrite(New, std::move(Plans), Around, Allows))
    return IsReordered || Of.Steps.size() > 1
               ? std::move(Why)
               : (consumeError(std::move(Why)), Error::success());
  if (!mayRewriteChain())
    return Error::success();
  if (IsReordered)
    Said.emit(Remarks::Gain, "StepsReordered", Of.last(),
              "computed " + Gain +
                  (New.CostToBeat && New.Plans.size() == 1
                       ? ", where that is less"
                       : ""),
              AM);
  else if (Said.areWanted(F))
    Said.emit(Remarks::Gain, "StepsFused", Of.last(),
              "computed " + Twine(Of.Steps.size()) + " steps as " +
                  Twine(New.Plans[0].Whole.Statements.size() +
                        New.Plans[0].Sliced.Statements.size()) +
                  ", ending with " +
                  describeStep(*Of.Steps.back(), Symbols, "; ", false),
              AM);
  drawChain(Of, New.Plans.front(), Symbols);
  Finder.take(Of, New.Point);
  Reported.insert(Of.Steps.begin(), Of.Steps.end());
  // Only sizes too small for any kernel are left to the written code.
  bool MayLose = New.CostToBeat || (New.KeepsWritten && New.Pays.empty()) ||
                 any_of(New.Plans, [](const PlacedPlan &Each) {
                   return !Each.PooledBytes.asConstant();
                 });
  size_t OwnSeparations = 0;
  for (const BoundStep *Step : Of.Steps)
    OwnSeparations += Step->first().Holds.Apart.size();
  MayLose |= Of.Holds.Apart.size() > OwnSeparations || !Of.Holds.Zero.empty();
  // In "if (!add) clear(C); C += A*B" the last step also runs alone.
  MayLose |= any_of(Of.Steps, [&](const BoundStep *Step) {
    return !Facts.DT.dominates(Step->At->getParent(), Of.last().getParent());
  });
  for (const BoundStep *Step : Of.Steps)
    if (!New.hasTests() || (!MayLose && Step->Does.Versions.size() == 1))
      Replaced.insert(Step);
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
  Polynomial WrittenCost;
  std::vector<Plan> Plans = planChain(New.Of, New.Calls, WrittenCost);
  if (Plans.empty() || !New.Calls.isStandard())
    return;
  auto Statements =
      concat<Statement>(Plans[0].Whole.Statements, Plans[0].Sliced.Statements);
  std::optional<Conditions> Pays =
      New.Calls.empty() ? whenKernelsPay(to_vector<0>(Statements))
                        : Conditions();
  if (!Pays)
    return;
  New.Pays = *Pays;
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

/// That of the heaviest statement that can gain.
std::optional<Conditions>
StepRewriter::whenKernelsPay(ArrayRef<Statement> Statements) {
  std::optional<Conditions> Pays;
  double Heaviest = 0;
  for (const Statement &S : Statements)
    if (double Cost = Sample()(costOf(S, {})); Cost > Heaviest)
      if (std::optional<Conditions> Faster = Kernels.whenFaster(S, F)) {
        Pays = Faster;
        Heaviest = Cost;
      }
  if (Pays)
    erase_if(Pays->NotNegative,
             [](const Polynomial &P) { return indicesOf(P).any(); });
  return Pays;
}

void StepRewriter::rewriteAlone(const BoundStep &Step, Surroundings &Around) {
  const auto *Routine = Calls.find(Step.At);
  for (const Version &Each : Step.Does.Versions) {
    Rewrite New{{{&Step}, {}, Each.Holds, {}, {}, {}, nullptr},
                CallWriter(&Step, Calls, Allows.mayReplaceLibraries())};
    std::optional<Conditions> Pays;
    const Statement &Main = Each.Does.Statements.front();
    if (Routine != Calls.end()) {
      if (Main.Value.contains(Op::Sum)) {
        Pays = Conditions{{New.Calls.smallnessOf(Main)}, {}, {}, {}, {}};
        // With run-time sizes, the tests cost as much as the call that they
        // spare.
        if (Polynomial Work = costOf(Main, CostWeights::multiplications());
            !Work.asConstant())
          Pays->NotNegative.push_back(Work - CostUnit * MinTestedCost / 4);
      }
    } else if (Step.Does.From == Origin::Library &&
               !isDisabled(Feature::Kernels) &&
               any_of(Each.Does.Statements, hasProduct)) {
      Pays = Conditions();
    } else if ((Each.Does.Statements.size() == 1 &&
                Step.Does.Versions.size() <= MaxCopyVersions) ||
               any_of(Each.Does.Statements, [](const Statement &S) {
                 return S.Value.contains(Op::Sum);
               })) {
      // Copies that the source does in one pass are not split into several.
      Pays = whenKernelsPay(Each.Does.Statements);
    }
    if (!Pays || !Symbols.fold(New.Pays = *Pays))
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
