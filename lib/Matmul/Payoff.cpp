//===- Payoff.cpp - Whether a rewrite is worth it -------------------------===//

#include "chainfold/Matmul/Payoff.h"
#include "chainfold/Matmul/ConstantZeros.h"
#include "chainfold/Matmul/Write/Report.h"

using namespace llvm;
using namespace chainfold;

constexpr Integer MinMeanSize = 5;
constexpr size_t MaxBlocksBetween = 64;
/// Below this many iterations and results, plain scalar loops are the fastest.
constexpr Integer MinVectorWork = 60;
/// In instructions. Longer loops are not copied for tiny sizes.
constexpr unsigned MaxTinyCopy = 128;
/// Straight-line code has narrower vectors than a kernel.
constexpr Integer UnrolledTermCost = 4;
constexpr size_t MaxUnrolledPerFunction = 2048;

Polynomial Payoff::writtenCost(const Chain &Of) {
  Polynomial Cost;
  for (const BoundStep *Step : Of.Steps)
    Cost +=
        costOf(Step->first().Does.Statements,
               Step->IsPlain ? CostWeights{Weights.Element, 0, 0} : Weights);
  return Cost * Of.Runs;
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

std::vector<Plan> Payoff::plan(const Chain &Of, const CallWriter &Writer) {
  auto CanWrite = [&](const Plan &Candidate) {
    return !losesLibrary(Candidate, Writer);
  };
  // Whatever is linked saves a pass over memory, which may be little beside a
  // product.
  bool Saves =
      Of.Steps.size() > 1 || !Of.Steps.back()->first().Does.Temporaries.empty();
  return chainfold::plan(Of.Linked,
                         {Weights, writtenCost(Of),
                          Writer.empty() && Writer.isStandard()
                              ? nullptr
                              : function_ref<bool(const Plan &)>(CanWrite),
                          Saves, Of.allocates()});
}

bool Payoff::weigh(Rewrite &New, std::vector<Plan> &Plans) {
  const Chain &Of = New.Of;
  Polynomial WrittenCost = writtenCost(Of);
  if (!isDisabled(Feature::Kernels) && New.Calls.isStandard() &&
      UnrolledTerms < MaxUnrolledPerFunction)
    New.Sparse = dropConstantZeros(Of, Around);
  if (New.Sparse &&
      CostUnit * UnrolledTermCost * New.Sparse->Terms <
          Sample()(Plans.empty() ? WrittenCost : Plans.front().Cost)) {
    UnrolledTerms += New.Sparse->Terms;
    // The plan only tells what is read and written.
    Plans.assign(1, {});
    static_cast<Schedule &>(Plans[0]) =
        layOut(Plans[0].Steps = Of.Linked, Sample());
    Plans[0].Whole.Temporaries = Plans[0].Sliced.Temporaries = {};
    return true;
  }
  New.Sparse.reset();
  if (Plans.empty())
    return false;
  // A step's own kernel takes scalars out of its sum.
  if (ArrayRef<Statement> Old = Of.Steps.back()->first().Does.Statements,
      Planned = Plans[0].Steps.Statements;
      Of.Steps.size() == 1 && Old.size() == 1 && Planned.size() == 1 &&
      hasProduct(Planned[0]) &&
      iterationsOf(Old[0]) == iterationsOf(Planned[0]) &&
      readBy(Old[0]).size() == readBy(Planned[0]).size())
    return false;
  bool IsReordered = savesMultiplications(Of.Linked, Plans);
  if (none_of(Plans, [&](const Plan &Each) {
        return isCertain(WrittenCost - Each.Cost);
      }))
    New.CostToBeat = WrittenCost;
  bool Allocates = Of.allocates(),
       IsLoops = all_of(Of.Steps, [](const BoundStep *Step) {
         return Step->Does.From == Origin::Loops;
       });
  // Tests and calls are dear beside tiny loops, and less so where they spare an
  // allocation or multiplications.
  Polynomial Margin =
      WrittenCost -
      CostUnit *
          (MinTestedCost /
               (Allocates || (IsReordered && !WrittenCost.asConstant()) ? 4
                                                                        : 1) +
           CostWeights().Statement * Of.Steps.size());
  if (IsLoops && Allocates && !Margin.asConstant())
    New.Pays.NotNegative.push_back(Margin);
  if (IsLoops && !Allocates) {
    auto IsFaster = [&](const Statement &S) {
      return Kernels.whenFaster(S, Around.Facts.F).has_value();
    };
    bool HasKernel = any_of(concat<const Statement>(Plans[0].Whole.Statements,
                                                    Plans[0].Sliced.Statements),
                            IsFaster);
    if (Of.Steps.size() == 1 && !IsReordered && !HasKernel)
      return false;
    std::optional<Integer> Gain = (WrittenCost - Plans[0].Cost).asConstant();
    bool IsSure = Of.Holds.empty()
                      ? HasKernel || IsReordered
                      : IsReordered && Gain > CostUnit * MinTestedCost / 4;
    if (!WrittenCost.asConstant() || !IsSure)
      New.Pays.NotNegative.push_back(Margin);
    if (!New.Pays.simplify())
      return false;
  }
  // Weighing several plans takes longer than a library takes for tiny matrices.
  if (New.CostToBeat && New.Pays.empty()) {
    Polynomial Excess;
    for (AtomId Size : WrittenCost.atoms())
      Excess += Polynomial::atom(Size) - MinMeanSize;
    New.Pays.NotNegative.push_back(Excess);
  }
  New.KeepsWritten = New.CostToBeat || !New.Pays.empty();
  return true;
}

std::optional<Conditions>
Payoff::whenKernelsPay(ArrayRef<Statement> Statements) {
  std::optional<Conditions> Pays;
  double Heaviest = 0;
  for (const Statement &S : Statements)
    if (double Cost = Sample()(costOf(S, {})); Cost > Heaviest)
      if (std::optional<Conditions> Faster =
              Kernels.whenFaster(S, Around.Facts.F)) {
        Pays = Faster;
        Heaviest = Cost;
      }
  if (Pays)
    erase_if(Pays->NotNegative,
             [](const Polynomial &P) { return indicesOf(P).any(); });
  return Pays;
}

std::optional<Conditions> Payoff::whenKernelsPay(const BoundStep &Step,
                                                 const Program &Does,
                                                 const CallWriter *Library) {
  auto HasSum = [](const Statement &S) { return S.Value.contains(Op::Sum); };
  if (Library) {
    const Statement &Main = Does.Statements.front();
    return HasSum(Main) ? std::optional(Conditions{
                              {Library->smallnessOf(Main)}, {}, {}, {}, {}})
                        : std::nullopt;
  }
  if (Step.Does.From == Origin::Library && !isDisabled(Feature::Kernels) &&
      any_of(Does.Statements, hasProduct))
    return Conditions();
  // Copies that the source does in one pass are not split into several.
  if (Does.Statements.size() > 1 && none_of(Does.Statements, HasSum))
    return std::nullopt;
  return whenKernelsPay(Does.Statements);
}

/// Whether a path from \p First goes on without \p Last, other than to fail.
static bool mayGoAround(const BasicBlock *First, const BasicBlock *Last) {
  SmallSetVector<const BasicBlock *, 16> Reached;
  Reached.insert(First);
  for (size_t Next = 0; Next < Reached.size(); ++Next) {
    if (Reached[Next] == Last)
      continue;
    const Instruction *End = Reached[Next]->getTerminator();
    if (isa<ReturnInst>(End) || Next > MaxBlocksBetween)
      return true;
    for (const BasicBlock *After : successors(End))
      if (After == First)
        return true;
      else if (!After->isEHPad())
        Reached.insert(After);
  }
  return false;
}

bool Payoff::hasOptionalStep(const Rewrite &New) const {
  const BasicBlock *Last = New.Of.last().getParent();
  // Not counted are tests of sizes and pointers, which guard against no work.
  bool TestsFlag = any_of(
      concat<const PreviewAction>(New.Sizes, New.Tests),
      [](const PreviewAction &Action) {
        auto *Test = dyn_cast_or_null<ICmpInst>(Action.Subject);
        return Action.What == PreviewAction::Kind::Require &&
               !(Test && (Test->isRelational() ||
                          Test->getOperand(0)->getType()->isPointerTy()));
      });
  return any_of(New.Of.Steps, [&](const BoundStep *Step) {
    const BasicBlock *Own = Step->At->getParent();
    return !Around.Facts.DT.dominates(Own, Last) ||
           (TestsFlag && mayGoAround(Own, Last));
  });
}

bool Payoff::mayFallBack(const Rewrite &New) const {
  if (hasOptionalStep(New))
    return true;
  bool MayLackRoom = !New.HeapMargin || !New.HeapMargin->isZero();
  size_t OwnSeparations = 0;
  for (const BoundStep *Step : New.Of.Steps)
    OwnSeparations += Step->first().Holds.Apart.size();
  return New.CostToBeat || (New.KeepsWritten && New.Pays.empty()) ||
         (MayLackRoom && any_of(New.Plans,
                                [](const PlacedPlan &Each) {
                                  return !Each.PooledBytes.asConstant();
                                })) ||
         New.Of.Holds.Apart.size() > OwnSeparations ||
         !New.Of.Holds.Zero.empty();
}

bool chainfold::hasScalarCopy(const BoundStep &Step) {
  auto *Call = dyn_cast<CallInst>(Step.At);
  return Call && isDescribedCall(*Call) && Step.Does.From == Origin::Loops &&
         Call->getCalledFunction()->getInstructionCount() <= MaxTinyCopy;
}

std::optional<Polynomial> chainfold::whenNotTiny(const BoundStep &Step) {
  const Statement &Main = *max_element(
      Step.first().Does.Statements, [](const Statement &A, const Statement &B) {
        return strideRank(iterationsOf(A)) < strideRank(iterationsOf(B));
      });
  Polynomial Work = iterationsOf(Main) + countOf(Main.Ranges);
  // LLVM vectorises a sum that may be regrouped, which pays from a few terms
  // on.
  Main.Value.contains([&](const Expr &Part) {
    if (Part.is(Op::Sum) && permissionOf(Main).Regroup &&
        Part->Ranges.back().isRectangular())
      Work += Part->Ranges.back().extent() * countOf(Part->Ranges.back());
    return Part.is(Op::Sum);
  });
  Polynomial Margin = (Work - CostUnit * MinVectorWork).tightened();
  // Other versions have other sizes.
  return hasScalarCopy(Step) && Step.Does.Versions.size() == 1 &&
                 !Margin.isTooLarge() && !Margin.asConstant() &&
                 Margin.constantTerm() < 0
             ? std::optional(Margin)
             : std::nullopt;
}
