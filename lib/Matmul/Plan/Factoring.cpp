//===- Factoring.cpp - Common factors of sums -----------------------------===//

#include "chainfold/Matmul/Plan/Layout.h"
#include "chainfold/Matmul/Plan/Lowering.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

/// Renames the summed indices of \p S so that its factor at \p Position is
/// \p Wanted, whose summed ones are \p Over, and removes both.
static std::optional<Summand> divideBy(const Summand &S, unsigned Position,
                                       const Expr &Wanted,
                                       const RangeList &Over, IndexSet Taken) {
  RangeList Own = rangesOf(S.Summed, S.Factors[Position]->FreeIndices);
  if (Own.size() != Over.size() || Own.size() > 3 || !S.Diagonals.empty() ||
      S.Factors[Position]->Size != Wanted->Size ||
      S.Factors[Position]->Place.Buffer != Wanted->Place.Buffer)
    return std::nullopt;
  IndexSupply Fresh;
  Fresh.reserve(Taken | indicesOf(Over));
  for (const Expr &Factor : S.Factors)
    Fresh.reserveBound(Factor);
  SmallDenseMap<AtomId, AtomId> Names;
  for (const Range &Each : S.Summed)
    Names[Each.Index] = Fresh.take();
  auto Places = to_vector(seq(Over.size()));
  do {
    for (auto [Each, Place] : zip(Own, Places))
      Names[Each.Index] = Over[Place].Index;
    Summand New = substitute(S, [&](AtomId Atom) {
      return Names.contains(Atom) ? std::optional(Polynomial::atom(Names[Atom]))
                                  : std::nullopt;
    });
    if (New.Factors[Position] != Wanted ||
        !all_of(Over, [&](const Range &Each) {
          return is_contained(New.Summed, Each);
        }))
      continue;
    New.Factors.erase(New.Factors.begin() + Position);
    New.Summed = rangesOf(New.Summed, ~indicesOf(Over));
    return New;
  } while (std::next_permutation(Places.begin(), Places.end()));
  return std::nullopt;
}

/// A*B + A*C is A*(B + C). Takes out the factor that saves the most.
bool Lowering::factorOnce(Summands &Terms, const RangeList &Ranges,
                          ElementType Type) {
  struct Factoring {
    double Gain = 0;
    Summand Outer;
    RangeList Ranges;
    SmallMapVector<size_t, Summand, 4> Quotients;
  } Best;
  SmallVector<std::optional<double>> Prices(Terms.size());
  for (auto [First, Model] : enumerate(Terms))
    for (const Expr &Factor : Model.Factors) {
      if (Effort > Limit || Factor->FreeIndices.none() ||
          Factor.contains(Op::Sum) || Model.Summed.empty() ||
          !Model.Diagonals.empty())
        continue;
      Factoring Tried{
          0,
          {1, {Factor}, rangesOf(Model.Summed, Factor->FreeIndices)},
          {},
          {}};
      IndexSet Needed;
      Effort += 3000 * Terms.size() * Model.Factors.size();
      for (size_t Other : seq(First, Terms.size()))
        for (unsigned Position : seq<unsigned>(Terms[Other].Factors.size()))
          if (std::optional<Summand> Quotient =
                  divideBy(Terms[Other], Position, Factor, Tried.Outer.Summed,
                           indicesOf(Ranges));
              Quotient && none_of(Quotient->Factors, [](const Expr &Part) {
                return Part.contains(Op::Sum);
              })) {
            Needed |= Quotient->freeIndices();
            Tried.Quotients.insert({Other, std::move(*Quotient)});
            break;
          }
      std::optional<RangeList> Inner =
          project(concatenate(Ranges, Tried.Outer.Summed), Needed);
      if (Tried.Quotients.size() < 2 || !Inner ||
          Inner->size() > (How.Weights.Matrices ? 2 : MaxRank))
        continue;
      Tried.Ranges = *Inner;
      // A term whose own order has no use for the inner sum stays out of it.
      Tried.Quotients.remove_if([&](const std::pair<size_t, Summand> &Each) {
        if (!Prices[Each.first])
          Prices[Each.first] = price(Terms[Each.first], Ranges);
        double Saved = *Prices[Each.first] - price(Each.second, *Inner);
        Tried.Gain += std::max(Saved, 0.0);
        return Saved <= 0;
      });
      if (Tried.Quotients.size() < 2)
        continue;
      // A stand-in for the inner sum, which changes when any of its terms does.
      Expr Inputs = Expr::whole(0, Type);
      for (const Summand &Quotient : make_second_range(Tried.Quotients))
        for (const Expr &Input : Quotient.Factors)
          if (runsOf(Input) > runsOf(Inputs))
            Inputs = Input;
      Summand Product = Tried.Outer;
      Product.Factors.push_back(Into.define(*Inner, Inputs, {}));
      Tried.Gain -=
          price(Product, Ranges) +
          How.Weights.Element * How.Sizes(countOf(*Inner)) / CostUnit +
          How.Weights.Statement;
      Into.Statements.pop_back();
      Earliest.erase(--Into.NextTensor);
      Placed = std::min(Placed, Into.Statements.size());
      auto Adding = [&](const RangeList &Over, double Runs) {
        return Runs * double(Tried.Quotients.size() - 1) *
               costOfLanes(LaneWork::Add, Over, How.Sizes, How.Weights);
      };
      Tried.Gain += Adding(Ranges, std::max(runsOf(Inputs), runsOf(Factor))) -
                    Adding(*Inner, runsOf(Inputs));
      if (Tried.Gain > Best.Gain)
        Best = std::move(Tried);
    }
  if (Best.Quotients.empty())
    return false;
  // With the sign outside, A*(C + D) - B*(C + D) shows its next factor.
  Summands Quotients;
  Best.Outer.Count = Best.Quotients.front().second.Count < 0 ? -1 : 1;
  for (const Summand &Each : make_second_range(Best.Quotients))
    Quotients.push_back(Each * Summand{Best.Outer.Count});
  sortForLayout(Best.Ranges, Quotients.front(), How.Sizes);
  Summand Inner{1, {lower(std::move(Quotients), Best.Ranges, Type)}};
  Expr Element = find(Inner, Best.Ranges);
  if (!Element) {
    Element = Into.define(Best.Ranges, Inner.Factors[0], How.Permits);
    remember(Inner, Best.Ranges, Element);
  }
  Best.Outer.Factors.push_back(Element);
  for (size_t Other : reverse(make_first_range(Best.Quotients)))
    Terms.erase(Terms.begin() + long(Other));
  Terms.push_back(std::move(Best.Outer));
  return true;
}
