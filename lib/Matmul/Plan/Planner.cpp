//===- Planner.cpp - The cheapest way to compute a graph ------------------===//
//
// Each statement that may be regrouped becomes a sum of products, in which a
// tensor either stays a factor or is replaced by its own sum of products. That
// choice is searched, for some guesses of the sizes; Lowering does the rest.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Plan/Planner.h"
#include "chainfold/Matmul/Plan/Fusion.h"
#include "chainfold/Matmul/Plan/Lowering.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"
#include <map>
#include <random>

using namespace llvm;
using namespace chainfold;

/// Of the search for one guess of the sizes, and for all together.
constexpr unsigned MaxTrials = 48, MaxTrialsInAll = 160;
constexpr unsigned MaxGuessedSizes = 12, JudgingSamples = 96;
/// A new tensor may be this much larger than all that the source touches.
constexpr double MaxGrowth = 8, AlwaysFits = 1 << 20;
/// A plan must cost less than this share of the alternatives.
constexpr double Margin = 0.95, MarginOverPlans = 0.8;

namespace {
struct Definition {
  Statement Written;
  /// If it may be regrouped.
  std::optional<Summands> Terms = {};
  /// Of the arithmetic.
  ElementType Type = {};
};

struct Trial {
  Graph Steps;
  Conditions Holds;
  bool IsGreedy = false;
};

class Planner {
public:
  Planner(const Graph &Written, const PlanningRules &Rules);
  std::vector<Plan> run();

private:
  void define(const Statement &S);
  bool substituteTensor(std::vector<Definition> &All, size_t Position,
                        const SmallDenseSet<AtomId> &Inlined,
                        Conditions &Holds) const;
  Trial lower(const SmallDenseSet<AtomId> &Inlined,
              const Lowering::Settings &How) const;
  void search(const Sample &Sizes, unsigned Trials);
  std::optional<Plan> complete(Trial Tried, const Sample &Sizes) const;
  std::vector<Plan> select();

  const Graph &Written;
  const PlanningRules &Rules;
  /// Only hands out tensors.
  Graph Names;
  std::vector<Definition> Definitions;
  Conditions Expanded;
  Permission Permits = {true, true, true, true, true};
  /// The tensors that could be replaced by their definitions.
  SmallVector<AtomId> Choices;
  SmallSetVector<AtomId, 8> Sizes;
  /// Other symbols in extents, such as the start of a range, are taken as zero.
  Sample Typical;
  std::vector<Plan> Found;
  mutable uint64_t Effort = 0;
};
} // namespace

/// The load in \p Factor, under a change of precision or a conjugate.
static Expr loadIn(Expr Factor) {
  while (Factor.is(Op::Conjugate) ||
         (Factor.is(Op::Convert) && Factor->Type.IsFloat &&
          Factor[0]->Type.IsFloat))
    Factor = Expr(Factor[0]);
  return Factor.is(Op::Load) ? Factor : Expr();
}

void Planner::define(const Statement &S) {
  Definition New{S};
  if (permissionOf(S).Regroup) {
    SmallVector<std::tuple<Expr, RangeList, Expr>, 2> Extracted;
    auto Extract = [&](const Expr &Part, const RangeList &Around) {
      std::optional<RangeList> Ranges = project(Around, Part->FreeIndices);
      if (!Ranges || Ranges->size() > MaxRank)
        return Part;
      for (const auto &[Known, Over, Element] : Extracted)
        if (Known == Part && Over == *Ranges)
          return Element;
      Expr Element = Names.define(*Ranges, Part, S.Permits);
      Extracted.emplace_back(Part, *Ranges, Element);
      Statement Inner = std::move(Names.Statements.back());
      define(Inner);
      return Element;
    };
    Expr Value = S.Value;
    if (Value.is(Op::Convert) && Value->Type.IsFloat &&
        Value[0]->Type.IsFloat && Value[0]->Type.Bits > Value->Type.Bits)
      Value = Expr(Value[0]);
    Expander Algebra{permissionOf(S), IndexSupply(S), Extract};
    New.Terms = Algebra.expand(Value, S.Ranges);
    New.Type = Value->Type;
    Expanded.append(Algebra.Holds);
    Permits = Permits & permissionOf(S);
  }
  Definitions.push_back(std::move(New));
}

Planner::Planner(const Graph &Written, const PlanningRules &Rules)
    : Written(Written), Rules(Rules) {
  Names.NextTensor = Written.NextTensor;
  bool HasSums = any_of(Written.Statements, [](const Statement &S) {
    return S.Value.contains(Op::Sum);
  });
  for (const Statement &S : Written.Statements) {
    if (HasSums)
      define(S);
    for (const Region &Elements : reachedBy(S))
      for (const Range &Each : Elements.Ranges) {
        Polynomial Extent = Each.extent();
        for (const Term &Part : Extent.terms())
          for (AtomId Atom : Part.Atoms)
            if (!isIndex(Atom) && Part.Coefficient < 0)
              Typical.Sizes[Atom] = 0;
            else if (!isIndex(Atom))
              Sizes.insert(Atom);
      }
  }
  Sizes.remove_if([&](AtomId Atom) { return Typical.Sizes.contains(Atom); });
  for (const Definition &Each : Definitions)
    if (AtomId Tensor = Each.Written.Output.Buffer;
        Each.Terms && isTensor(Tensor) &&
        any_of(Definitions, [&](const Definition &User) {
          return User.Terms && any_of(*User.Terms, [&](const Summand &S) {
                   return any_of(S.Factors, [&](const Expr &Factor) {
                     return loadIn(Factor) &&
                            loadIn(Factor)->Place.Buffer == Tensor;
                   });
                 });
        }))
      Choices.push_back(Tensor);
}

/// What \p Factor, which reads the tensor of \p Source, stands for in \p User.
static Summands termsAt(const Definition &Source, const Expr &Factor,
                        const Summand &User, const RangeList &Around,
                        bool &Failed) {
  Summands Terms;
  Access Read = loadIn(Factor)->Place;
  for (const Summand &Each : *Source.Terms) {
    IndexSupply Fresh;
    Fresh.reserve(indicesOf(Around) | indicesOf(User.Summed));
    for (const Expr &Other : User.Factors)
      Fresh.reserveBound(Other);
    SmallDenseMap<AtomId, Polynomial, 8> New;
    for (auto [Dimension, Over] : enumerate(Source.Written.Ranges))
      New[Over.Index] = subscriptOf(Read, Dimension);
    Summand Term =
        substitute(Each, [&](AtomId Atom) -> std::optional<Polynomial> {
          if (!isIndex(Atom))
            return std::nullopt;
          auto [Known, IsNew] = New.try_emplace(Atom);
          return IsNew ? Known->second = Polynomial::atom(Fresh.take())
                       : Known->second;
        });
    for (Expr Outer = Factor; !Outer.is(Op::Load); Outer = Expr(Outer[0]))
      if (Outer.is(Op::Conjugate))
        Term = conjugate(std::move(Term));
    Terms.push_back(Source.Type == Factor->Type
                        ? std::move(Term)
                        : convert(std::move(Term), Factor->Type));
    Failed |= Fresh.isExhausted();
  }
  return Terms;
}

/// Multiplies out the tensors of \p Inlined in the definition at \p Position.
bool Planner::substituteTensor(std::vector<Definition> &All, size_t Position,
                               const SmallDenseSet<AtomId> &Inlined,
                               Conditions &Holds) const {
  Definition &User = All[Position];
  auto SourceOf = [&](const Expr &Factor) -> const Definition * {
    Expr Read = loadIn(Factor);
    if (!Read || !Inlined.contains(Read->Place.Buffer))
      return nullptr;
    auto Source = find_if(All, [&](const Definition &Each) {
      return Each.Written.Output.Buffer == Read->Place.Buffer;
    });
    // Its inputs must last, and 0 * x is 0 only for a finite x.
    for (const Definition &Between :
         make_range(Source + 1, All.begin() + long(Position)))
      for (const Summand &Each : *Source->Terms)
        if (any_of(Each.Factors, [&](const Expr &Input) {
              return Input.reads(Between.Written.Output.Buffer);
            }))
          return nullptr;
    // A product that is summed in a wider type than its user's keeps that.
    bool IsNarrowed = Source->Type.Bits > Factor->Type.Bits;
    return IsNarrowed || (Source->Terms->empty() && !Permits.AssumeFinite)
               ? nullptr
               : &*Source;
  };
  Summands Work(User.Terms->rbegin(), User.Terms->rend()), Done;
  bool Failed = false;
  while (!Work.empty() && !Failed) {
    Summand Next = std::move(Work.back());
    Work.pop_back();
    Effort += 2000 * Next.Factors.size();
    auto Factor = find_if(Next.Factors, SourceOf);
    if (Factor == Next.Factors.end()) {
      if (resolveDiagonals(Next, User.Written.Ranges, Holds))
        Done.push_back(std::move(Next));
      continue;
    }
    long Place = Factor - Next.Factors.begin();
    Summands Terms =
        termsAt(*SourceOf(*Factor), *Factor, Next, User.Written.Ranges, Failed);
    for (const Summand &Term : reverse(Terms)) {
      // In place, so that a chain keeps its order.
      Summand New = Next * Term;
      std::rotate(New.Factors.begin() + Place + 1,
                  New.Factors.end() - long(Term.Factors.size()),
                  New.Factors.end());
      New.Factors.erase(New.Factors.begin() + Place);
      Failed |= New.Factors.size() > MaxFactors ||
                User.Written.Ranges.size() + New.Summed.size() > 64;
      Work.push_back(std::move(New));
    }
    Failed |= Work.size() + Done.size() > MaxSummands ||
              Effort > 2 * Lowering::MaxEffort;
  }
  if (!Failed)
    User.Terms = std::move(Done);
  return !Failed;
}

Trial Planner::lower(const SmallDenseSet<AtomId> &Inlined,
                     const Lowering::Settings &How) const {
  Trial New{{{}, Names.NextTensor, Written.Parts, {}}, Expanded};
  std::vector<Definition> All = Definitions;
  for (size_t Position : seq(All.size()))
    if (All[Position].Terms)
      substituteTensor(All, Position, Inlined, New.Holds);

  SmallDenseSet<AtomId> Needed;
  auto IsNeeded = [&](const Definition &Each) {
    return !isTensor(Each.Written.Output.Buffer) ||
           Needed.contains(Each.Written.Output.Buffer);
  };
  auto Note = [&](const Expr &Part) {
    return Needed.insert(Part->Place.Buffer), false;
  };
  for (const Definition &Each : make_filter_range(reverse(All), IsNeeded))
    for (const Summand &Term :
         Each.Terms ? *Each.Terms : Summands{{1, {Each.Written.Value}}})
      for (const Expr &Factor : Term.Factors)
        Factor.contains(Note);

  Lowering Lower(New.Steps, How, Effort);
  for (const Definition &Each : make_filter_range(All, IsNeeded))
    if (Each.Terms)
      Lower.write(Each.Written.Ranges, Each.Written.Output, *Each.Terms,
                  Each.Type);
    else
      Lower.keep(Each.Written);
  New.IsGreedy = Lower.wasGreedy();
  return New;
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

/// Climbs from replacing all tensors, and from replacing those that are
/// products.
void Planner::search(const Sample &Guess, unsigned Trials) {
  double Touched = 0;
  for (const Statement &S : Written.Statements)
    for (const Region &Elements : reachedBy(S))
      Touched +=
          Guess(countOf(Elements.Ranges, Elements.Place.indices())) / CostUnit;
  Lowering::Settings How{
      Guess, Rules.Weights, std::max(Touched * MaxGrowth, AlwaysFits),
      true,  false,         Permits};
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
  std::map<std::vector<bool>, double> Costs;
  auto CostOf = [&](const std::vector<bool> &Replaces) {
    auto [Known, IsNew] = Costs.try_emplace(Replaces, HUGE_VAL);
    if (!IsNew || Costs.size() > Trials || Effort > Lowering::MaxEffort)
      return Known->second;
    SmallDenseSet<AtomId> Inlined;
    for (auto [Tensor, IsReplaced] : zip(Choices, Replaces))
      if (IsReplaced)
        Inlined.insert(Tensor);
    for (auto [UsesSymmetry, Transposes] :
         {std::pair(true, false), {false, false}, {false, true}}) {
      How.UsesSymmetry = UsesSymmetry;
      How.Transposes = Transposes;
      Known->second = Consider(lower(Inlined, How));
      if (Known->second != HUGE_VAL || !Rules.CanWrite)
        break;
    }
    return Known->second;
  };

  double Limit = Least;
  if (Rules.TakesAnyFusion)
    Least = Guess(Rules.WrittenCost);
  Consider({Written, {}});
  Least = Best ? std::min(Limit, Least * Margin) : Limit;
  std::vector<bool> Everything(Choices.size(), true), Products;
  for (AtomId Tensor : Choices)
    Products.push_back(find_if(Definitions, [&](const Definition &Each) {
                         return Each.Written.Output.Buffer == Tensor;
                       })->Terms->size() <= 1);
  std::vector<std::vector<bool>> Starts = {Products, Everything,
                                           std::vector<bool>(Choices.size())};
  if (Definitions.empty())
    Starts.clear();
  stable_sort(Starts, [&](const auto &A, const auto &B) {
    return CostOf(A) < CostOf(B);
  });
  for (std::vector<bool> &Replaces : Starts) {
    // One network that has taken in everything is optimal as it is.
    if (Products == Everything &&
        count_if(Written.Statements,
                 [](const Statement &S) {
                   return !isTensor(S.Output.Buffer);
                 }) == 1 &&
        Replaces == Everything && Best && !Rules.CanWrite &&
        Best->Steps.Statements.size() <= Written.Statements.size())
      break;
    for (bool Improved = true; std::exchange(Improved, false);)
      for (size_t Choice : seq(Choices.size())) {
        std::vector<bool> Other = Replaces;
        Other[Choice].flip();
        if (CostOf(Other) < CostOf(Replaces)) {
          Replaces = Other;
          Improved = true;
        }
      }
  }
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
  bool HasOrders = any_of(Definitions, [&](const Definition &Each) {
    return Each.Terms &&
           (!Choices.empty() || Each.Terms->size() > 1 ||
            (!Each.Terms->empty() && Each.Terms->front().Factors.size() > 2));
  });
  ArrayRef<AtomId> Guessed =
      Sizes.getArrayRef().take_front(HasOrders ? MaxGuessedSizes : 0);
  unsigned Trials =
      std::clamp<unsigned>(MaxTrialsInAll / (Guessed.size() + 1), 3, MaxTrials);
  search(Typical, Trials);
  for (AtomId Smallest : Guessed) {
    Sample Guess = Typical;
    Guess.Sizes[Smallest] = 3;
    search(Guess, Trials);
  }
  return select();
}

std::vector<Plan> chainfold::plan(const Graph &Written,
                                  const PlanningRules &Rules) {
  return Planner(Written, Rules).run();
}
