//===- PlannerTest.cpp - Linking and planning against the interpreter -----===//
//
// CHAINFOLD_SEED and CHAINFOLD_COUNT choose other lists of statements.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Plan/Planner.h"
#include "RandomStatements.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "chainfold/Matmul/Link/Dataflow.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "chainfold/Matmul/Plan/Search.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace chainfold;

static unsigned setting(const char *Name, unsigned Default) {
  const char *Text = std::getenv(Name);
  return Text ? std::strtoul(Text, nullptr, 10) : Default;
}

static std::string listing(ArrayRef<Statement> Statements,
                           ArrayRef<bool> IsDead = {}) {
  std::string Text;
  for (auto [Position, S] : enumerate(Statements))
    Text += print(S, nullptr, true) +
            (!IsDead.empty() && IsDead[Position] ? " (dead)\n" : "\n");
  return Text;
}

/// A statement's instances may run in any order, so also from the last.
static Program backwards(Program Does) {
  for (Statement &S : Does.Statements)
    for (const Range &Over : S.Ranges) {
      if (!all_of(S.Ranges, std::mem_fn(&Range::isRectangular)) &&
          &Over != &S.Ranges.back())
        continue;
      auto Mirror = [&](AtomId Atom) -> std::optional<Polynomial> {
        if (Atom != Over.Index)
          return std::nullopt;
        return Over.Begin + Over.End - 1 - Polynomial::atom(Atom);
      };
      S.Output = substitute(S.Output, Mirror);
      S.Value = substitute(S.Value, Mirror);
    }
  return Does;
}

static bool runSlices(Machine &On, ArrayRef<Range> Slices,
                      const Program &Does) {
  if (Slices.empty())
    return On.run(Does);
  for (Integer Slice = On.valueOf(Slices[0].Begin);
       Slice < On.valueOf(Slices[0].End); ++Slice) {
    On.Atoms[Slices[0].Index] = int64_t(Slice);
    if (!runSlices(On, Slices.drop_front(), Does))
      return false;
  }
  return true;
}

static bool run(Machine &On, Schedule Does, bool IsBackwards) {
  for (const Scratch &Own : std::exchange(Does.Whole.Temporaries, {})) {
    On.Atoms[Own.Buffer] = int64_t(On.Memory.size());
    On.Memory.resize(On.Memory.size() + size_t(On.valueOf(Own.Bytes)), 0x5a);
  }
  return On.run(IsBackwards ? backwards(Does.Whole) : Does.Whole) &&
         runSlices(On, Does.Slices,
                   IsBackwards ? backwards(Does.Sliced) : Does.Sliced);
}

namespace {
/// How many lists were run in each way.
struct Tally {
  unsigned Lists = 0, Linked = 0, Planned = 0, Cheaper = 0, Sliced = 0;
};
} // namespace

static void checkList(unsigned Seed, ElementType Type, bool IsStrict,
                      Tally &Seen) {
  RandomStatements List(Seed, Type, IsStrict);
  std::vector<Statement> Written;
  Conditions Holds;
  for (const Statement &S : List.Statements) {
    Written.push_back(normalize(S));
    Holds.append(impliedConditions({{S}}));
  }
  ++Seen.Lists;
  Dataflow Flow = link(Written, List.IsDead);
  for (; Flow.Needed; Flow = link(Written, List.IsDead)) {
    ASSERT_TRUE(List.IsDead[*Flow.Needed]);
    List.IsDead[*Flow.Needed] = false;
  }
  Holds.append(Flow.Holds);

  // The first is the graph as it was linked.
  Graph Protected = Flow.Linked;
  protectInputs(Protected, Flow.Linked);
  std::vector<Plan> Plans(1);
  static_cast<Schedule &>(Plans[0]) = layOut(Protected, Sample());
  CostWeights Weights =
      Seed % 2 ? CostWeights() : CostWeights::multiplications();
  // Where the written code is dear, every list has a plan to check.
  Polynomial Cost = costOf(Written, Weights) * (Seed % 3 ? 1 : 100);
  append_range(Plans,
               plan(Flow.Linked, {Weights, Cost, nullptr, Seed % 5 == 0}));
  ASSERT_LE(Plans.size(), 1 + MaxPlans);
  // Slices pay only for large sizes, but must be right for all.
  Sample Huge;
  Huge.Default = 1e5;
  for (size_t Number : seq<size_t>(1, Plans.size())) {
    Plan Again = Plans[Number];
    static_cast<Schedule &>(Again) = layOut(Again.Steps, Huge);
    if (!Again.Slices.empty())
      Plans.push_back(std::move(Again));
  }

  bool IsLinked = false, IsPlanned = false, IsCheaper = false, IsSliced = false;
  for (bool IsBackwards : {false, true}) {
    Machine Before = List.input(), Expected = Before;
    if (!Before.holds(Holds))
      continue;
    ASSERT_TRUE(Expected.run({List.Statements})) << "seed " << Seed;
    if (List.isTooLarge(Expected))
      continue;
    IsLinked |= any_of(Flow.Linked.Statements, [](const Statement &S) {
      return isTensor(S.Output.Buffer);
    });
    uint64_t AsLinked = 0;
    for (auto [Number, Each] : enumerate(Plans)) {
      Machine Actual = Before;
      if (!Actual.holds(Each.Holds))
        continue;
      ASSERT_TRUE(run(Actual, Each, IsBackwards) &&
                  List.agree(Expected, Actual))
          << "seed " << Seed << ", plan " << Number
          << (IsBackwards ? ", backwards\n" : "\n")
          << listing(List.Statements, List.IsDead) << "becomes\n"
          << listing(Each.Whole.Statements) << "and for each slice\n"
          << listing(Each.Sliced.Statements);
      IsPlanned |= Number > 0;
      AsLinked = Number ? AsLinked : Actual.Multiplications;
      IsCheaper |= Actual.Multiplications < AsLinked;
      IsSliced |= !Each.Slices.empty();
    }
  }
  Seen.Linked += IsLinked;
  Seen.Planned += IsPlanned;
  Seen.Cheaper += IsCheaper;
  Seen.Sliced += IsSliced;
}

static void checkLists(unsigned First, ElementType Type, bool IsStrict) {
  First += setting("CHAINFOLD_SEED", 0);
  Tally Seen;
  for (unsigned Seed : seq(First, First + setting("CHAINFOLD_COUNT", 200)))
    checkList(Seed, Type, IsStrict, Seen);
  std::printf("%u lists: %u linked, %u planned, %u cheaper, %u sliced\n",
              Seen.Lists, Seen.Linked, Seen.Planned, Seen.Cheaper, Seen.Sliced);
  EXPECT_GE(Seen.Linked, Seen.Lists * 0.6);
  EXPECT_GE(Seen.Planned, Seen.Lists * (IsStrict ? 0.3 : 0.5));
  EXPECT_GE(Seen.Cheaper, Seen.Lists * (IsStrict ? 0 : 0.35));
  EXPECT_GT(Seen.Sliced, 0U);
}

TEST(Planner, KeepsIntegerResults) {
  checkLists(0, ElementType::integer(32), false);
}

TEST(Planner, KeepsRealResults) {
  checkLists(100000, ElementType::real(64), false);
}

TEST(Planner, KeepsComplexResults) {
  checkLists(200000, ElementType::complex(64), false);
}

TEST(Planner, KeepsEveryBitWithoutPermission) {
  checkLists(300000, ElementType::real(64), true);
}

/// From left to right, through temporaries.
static std::vector<Statement> chainOf(ArrayRef<Polynomial> Sizes) {
  ElementType Type = ElementType::integer(8);
  auto Element = [&](unsigned Matrix, const Range &Row, const Range &Column) {
    return Access{FirstSymbol + 100 + Matrix,
                  Polynomial::atom(Row.Index) * Column.End +
                      Polynomial::atom(Column.Index),
                  Type};
  };
  std::vector<Statement> Chain;
  for (unsigned Step : seq<unsigned>(1, Sizes.size() - 1)) {
    Range I{0, 0, Sizes[0]}, J{1, 0, Sizes[Step + 1]}, K{2, 0, Sizes[Step]};
    Chain.push_back({{I, J},
                     Element(2 * Step, I, J),
                     Expr::sumOf({K}, Expr::whole(0, Type),
                                 Expr::load(Element(2 * Step - 2, I, K)) *
                                     Expr::load(Element(2 * Step - 1, K, J)))});
  }
  return Chain;
}

TEST(Planner, IsNearTheOptimumForRunTimeSizes) {
  std::mt19937 Random(1); // NOLINT(bugprone-random-generator-seed)
  constexpr unsigned Samples = 2000;
  for (unsigned Factors : seq(3U, 9U)) {
    std::vector<Polynomial> Symbols;
    for (unsigned Size : seq(Factors + 1))
      Symbols.push_back(Polynomial::atom(FirstSymbol + Size));
    std::vector<Statement> Chain = chainOf(Symbols);
    SmallVector<bool> IsDead(Chain.size(), true);
    IsDead.back() = false;
    Polynomial Written = costOf(Chain, {});
    std::vector<Plan> Plans = plan(link(Chain, IsDead).Linked, {{}, Written});
    EXPECT_LE(Plans.size(), MaxPlans);
    double Total = 0, Worst = 0;
    for (unsigned Round = 0; Round < Samples; ++Round) {
      Sample At;
      for (unsigned Size : seq(Factors + 1))
        At.Sizes[FirstSymbol + Size] =
            std::round(std::exp2(double(Random() % 1001) / 100));
      auto StepCost = [&](ChainStep Step) {
        double M = At(Symbols[Step.First]), K = At(Symbols[Step.Split + 1]),
               N = At(Symbols[Step.Last + 1]);
        CostWeights Weights;
        return CostUnit * (M * K * N + Weights.Statement +
                           Weights.Element * (M * K + K * N + M * N));
      };
      double Optimum = 0, Chosen = At(Written);
      for (ChainStep Step : orderChain(Factors, StepCost).steps())
        Optimum += StepCost(Step);
      for (const Plan &Each : Plans)
        Chosen = std::min(Chosen, At(Each.Cost));
      Total += Chosen / Optimum;
      Worst = std::max(Worst, Chosen / Optimum);
    }
    std::printf("%u factors: %zu plans, mean %.3f, worst %.2f\n", Factors,
                Plans.size(), Total / Samples, Worst);
    EXPECT_LE(Total / Samples, 1.05) << Factors;
    EXPECT_LE(Worst, 2) << Factors;
  }
}

TEST(Planner, StopsAtItsEffortWithTheBestSoFar) {
  // Each of 60 sums multiplies the last by a matrix and adds another.
  ElementType Type = ElementType::integer(8);
  Range I{0, 0, 64}, J{1, 0, 64}, K{2, 0, 64};
  AtomId Next = FirstSymbol;
  auto Input = [&](const Range &Row, const Range &Column) {
    return Expr::load(
        {Next++,
         Polynomial::atom(Row.Index) * 64 + Polynomial::atom(Column.Index),
         Type});
  };
  Graph Nested;
  Expr Last = Nested.define({I, J}, Input(I, J), {});
  auto Times = [&](const Expr &Start, const Expr &Right) {
    return Expr::sumOf({K}, Start,
                       substitute(Last, J.Index, Polynomial::atom(K.Index)) *
                           Right);
  };
  for (unsigned Step = 0; Step < 60; ++Step) {
    Expr Added = Input(I, J);
    Last = Nested.define({I, J}, Times(Added, Input(K, J)), {});
  }
  Range Only{1, 0, 1};
  Nested.Statements.push_back({{I, Only},
                               Input(I, Only)->Place,
                               Times(Expr::whole(0, Type), Input(K, Only))});

  Search Choices(Nested);
  Sample Sizes;
  double Written = Sizes(costOf(Nested.Statements, {})), Least = Written;
  Choices.run({Sizes, {}}, /*Trials=*/100000, /*MayRefuse=*/false,
              [&](const Trial &Tried) {
                double Cost = Sizes(costOf(Tried.Steps.Statements, {}));
                Least = std::min(Least, Cost);
                return Cost;
              });
  EXPECT_TRUE(Choices.wasCut());
  EXPECT_LT(Choices.effort(), 3 * Lowering::MaxEffort);
  EXPECT_LT(Least, 0.9 * Written);
}
