//===- Planner.cpp - The cheapest way to compute a graph ------------------===//
//
// Searches for some guesses of the sizes, gives the best plans memory, and
// keeps those that help.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Plan/Planner.h"
#include "chainfold/Matmul/Plan/Fusion.h"
#include "chainfold/Matmul/Plan/Search.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include <random>

using namespace llvm;
using namespace chainfold;

/// Of the searches for all guesses of the sizes.
constexpr unsigned MaxTrialsInAll = 160;
constexpr unsigned MaxGuessedSizes = 12, JudgingSamples = 96;
/// A new tensor may be this much larger than all that the source touches.
constexpr double MaxGrowth = 8, AlwaysFits = 1 << 20;
/// A plan must cost less than this share of the alternatives.
constexpr double Margin = 0.95, MarginOverPlans = 0.8;

namespace {
class Planner {
public:
  Planner(const Graph &Written, const PlanningRules &Rules);
  std::vector<Plan> run();

private:
  void search(const Sample &Sizes, unsigned Trials);
  std::optional<Plan> complete(Trial Tried, const Sample &Sizes) const;
  std::vector<Plan> select();

  const Graph &Written;
  const PlanningRules &Rules;
  Search Choices;
  SmallSetVector<AtomId, 8> Sizes;
  /// Other symbols in extents, such as the start of a range, are taken as zero.
  Sample Typical;
  std::vector<Plan> Found;
};
} // namespace

Planner::Planner(const Graph &Written, const PlanningRules &Rules)
    : Written(Written), Rules(Rules), Choices(Written) {
  for (const Statement &S : Written.Statements)
    for (const Region &Elements : reachedBy(S))
      for (const Range &Each : Elements.Ranges) {
        Polynomial Extent = Each.extent();
        for (const Term &Part : Extent.terms())
          for (AtomId Atom : Part.Atoms)
            if (!isIndex(Atom) &&
                none_of(Extent.terms(), [&](const Term &Other) {
                  return Other.Coefficient > 0 && Other.mentions(Atom);
                }))
              Typical.Sizes[Atom] = 0;
            else if (!isIndex(Atom))
              Sizes.insert(Atom);
      }
  Sizes.remove_if([&](AtomId Atom) { return Typical.Sizes.contains(Atom); });
}

std::optional<Plan> Planner::complete(Trial Tried, const Sample &Guess) const {
  Plan New;
  static_cast<Schedule &>(New) = layOut(Tried.Steps, Guess);
  New.Holds = std::move(Tried.Holds);
  New.Cost = costOf(Tried.Steps.Statements, Rules.Weights);
  New.Multiplications =
      costOf(Tried.Steps.Statements, CostWeights::multiplications());
  New.Steps = std::move(Tried.Steps);
  New.IsGreedy = Tried.IsGreedy;
  if (!serialize({{{New.Holds, New.Whole}, {{}, New.Sliced}}}) ||
      (Rules.CanWrite && !Rules.CanWrite(New)))
    return std::nullopt;
  return New;
}

void Planner::search(const Sample &Guess, unsigned Trials) {
  double Touched = 0;
  for (const Statement &S : Written.Statements)
    for (const Region &Elements : reachedBy(S))
      Touched +=
          Guess(countOf(Elements.Ranges, Elements.Place.indices())) / CostUnit;
  std::optional<Plan> Best;
  double Least = Guess(Rules.WrittenCost) * Margin;
  // Returns the cost, which is infinite if there is no code for it.
  auto Consider = [&](Trial Tried) {
    fuse(Tried.Steps, Guess);
    protectInputs(Tried.Steps, Written);
    double Cost = Guess(costOf(Tried.Steps.Statements, Rules.Weights));
    if (Cost >= Least)
      return Cost;
    std::optional<Plan> New = complete(std::move(Tried), Guess);
    if (!New)
      return HUGE_VAL;
    Best = std::move(New);
    return Least = Cost;
  };
  double Limit = Least;
  if (Rules.TakesAnyFusion)
    Least = Guess(Rules.WrittenCost);
  Consider({Written, {}});
  Least = Best ? std::min(Limit, Least * Margin) : Limit;
  Choices.run({Guess, Rules.Weights, std::max(Touched * MaxGrowth, AlwaysFits)},
              Trials, bool(Rules.CanWrite), Consider);
  if (Best &&
      none_of(Found, [&](const Plan &Old) { return Old.Cost == Best->Cost; }))
    Found.push_back(std::move(*Best));
}

/// Takes the plan that helps the most on random sizes, while one helps enough.
std::vector<Plan> Planner::select() {
  if (Found.size() < 2)
    return std::move(Found);
  std::minstd_rand Random; // NOLINT(bugprone-random-generator-seed)
  std::vector<Sample> Samples(JudgingSamples, Typical);
  std::vector<double> Least;
  for (Sample &Each : Samples) {
    for (AtomId Size : Sizes)
      Each.Sizes[Size] = std::exp2(double(Random() % 21) / 2);
    Least.push_back(Each(Rules.WrittenCost));
  }
  std::vector<Plan> Chosen;
  while (Chosen.size() < MaxPlans && !Found.empty()) {
    auto Gain = [&](const Plan &Candidate) {
      double Total = 0;
      for (auto [Each, Cost] : zip(Samples, Least))
        if (Each(Candidate.Cost) <
            Cost * (Chosen.empty() ? Margin : MarginOverPlans))
          Total += std::log(Cost / std::max(Each(Candidate.Cost), 1.0));
      return Total;
    };
    auto Next = std::max_element(
        Found.begin(), Found.end(),
        [&](const Plan &A, const Plan &B) { return Gain(A) < Gain(B); });
    if (!Chosen.empty() && Gain(*Next) <= 0)
      break;
    for (auto [Each, Cost] : zip(Samples, Least))
      Cost = std::min(Cost, Each(Next->Cost));
    Chosen.push_back(std::move(*Next));
    Found.erase(Next);
  }
  return Chosen;
}

std::vector<Plan> Planner::run() {
  // The order that suits the smallest size is within twice the optimum.
  ArrayRef<AtomId> Guessed =
      Sizes.getArrayRef().take_front(Choices.hasOrders() ? MaxGuessedSizes : 0);
  unsigned Trials = std::clamp<unsigned>(MaxTrialsInAll / (Guessed.size() + 1),
                                         Search::MinTrials, Search::MaxTrials);
  search(Typical, Trials);
  for (AtomId Smallest : Guessed) {
    Sample Guess = Typical;
    Guess.Sizes[Smallest] = 3;
    search(Guess, Trials);
  }
  std::vector<Plan> Chosen = select();
  if (Rules.OffersWrittenOrder && !Chosen.empty() && Chosen.size() < MaxPlans &&
      none_of(Chosen, [&](const Plan &Each) {
        return isCertain(Rules.WrittenCost - Each.Cost);
      })) {
    Trial Same{Written, {}};
    fuse(Same.Steps, Typical);
    protectInputs(Same.Steps, Written);
    if (std::optional<Plan> Last = complete(std::move(Same), Typical))
      Chosen.push_back(std::move(*Last));
  }
  return Chosen;
}

std::vector<Plan> chainfold::plan(const Graph &Written,
                                  const PlanningRules &Rules) {
  return Planner(Written, Rules).run();
}
