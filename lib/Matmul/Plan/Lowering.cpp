//===- Lowering.cpp - Sums of products as pairwise products ---------------===//

#include "chainfold/Matmul/Plan/Lowering.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

static bool reads(const Summand &S, AtomId Buffer) {
  return any_of(S.Factors,
                [&](const Expr &Factor) { return Factor.reads(Buffer); });
}

static RangeList rangesOf(const RangeList &Ranges, IndexSet Indices) {
  RangeList Kept;
  copy_if(Ranges, std::back_inserter(Kept),
          [&](const Range &Each) { return Indices[Each.Index]; });
  return Kept;
}

static RangeList join(RangeList Outer, const RangeList &Inner) {
  append_range(Outer, Inner);
  return Outer;
}

/// The factors of \p S in \p Subset, summed over the indices that only they
/// have.
static Summand partOf(const Summand &S, uint64_t Subset) {
  Summand Part;
  IndexSet Inside, Outside;
  for (auto [Position, Factor] : enumerate(S.Factors)) {
    (Subset >> Position & 1 ? Inside : Outside) |= Factor->FreeIndices;
    if (Subset >> Position & 1)
      Part.Factors.push_back(Factor);
  }
  Part.Summed = rangesOf(S.Summed, Inside & ~Outside);
  return Part;
}

/// Lets a range end where a factor that is masked with zeros does.
static void applyMasks(Summand &S, const RangeList &Around) {
  RangeList All = join(Around, S.Summed);
  for (Expr &Factor : S.Factors)
    while (Factor.is(Op::IfNotNegative) && Factor[1].isWhole(0) &&
           !S.Summed.empty()) {
      Range &Over = S.Summed.back();
      auto [Sign, Rest] =
          Factor->Place.Address.divide(Polynomial::atom(Over.Index));
      Polynomial &Bound = Sign == 1 ? Over.Begin : Over.End;
      Polynomial New = Sign == 1 ? -Rest : Rest + 1;
      if (magnitude(Sign.asConstant().value_or(0)) != 1 ||
          boundsOf((New - Bound) * Sign, All).first.asConstant().value_or(-1) <
              0)
        break;
      Bound = New;
      Factor = Expr(Factor[0]);
    }
}

/// The sum of the product, as it stands.
static Expr spell(Summand S, const RangeList &Around, ElementType Type,
                  bool MayMask) {
  if (MayMask)
    applyMasks(S, Around);
  Expr Product;
  for (const Expr &Factor : S.Factors)
    Product = Product ? Product * Factor : Factor;
  if (!Product)
    Product = Expr::whole(1, Type);
  return S.Summed.empty()
             ? Product
             : Expr::sumOf(S.Summed, Expr::whole(0, Type), Product);
}

/// Sorts \p Ranges for a tensor that holds \p S. Indices of all factors come
/// first; the others stay together, as they lie in their factor; and the last
/// is the one along which a factor is contiguous.
static void sortForLayout(RangeList &Ranges, const Summand &S,
                          const Sample &Sizes) {
  if (!all_of(Ranges, std::mem_fn(&Range::isRectangular)))
    return;
  auto StrideIn = [&](const Expr &Factor, AtomId Index) {
    double Stride = 0;
    Factor.contains([&](const Expr &Part) {
      if (!Part.is(Op::Load) || !Part->FreeIndices[Index])
        return false;
      Polynomial Bytes = Part->Place.stride(Index);
      Stride = Bytes.isZero() ? HUGE_VAL : std::abs(Sizes(Bytes));
      // The first dimension of a tensor has the highest mark.
      if (isTensor(Part->Place.Buffer) && !Bytes.terms().empty())
        Stride = Bytes.terms().front().Atoms[0];
      return true;
    });
    return Stride;
  };
  auto KeepsItsRows = [&](const Expr &Factor) {
    std::pair<double, bool> Least(HUGE_VAL, false);
    for (const Range &Each : concat<const Range>(Ranges, S.Summed))
      if (Factor->FreeIndices[Each.Index])
        Least = std::min(Least, {StrideIn(Factor, Each.Index),
                                 indicesOf(Ranges)[Each.Index]});
    return Least.second;
  };
  auto Key = [&](const Range &Each) {
    auto Has = [&](const Expr &Factor) {
      return Factor->FreeIndices[Each.Index];
    };
    auto Owner = find_if(S.Factors, Has);
    if (Owner == S.Factors.end())
      return std::tuple(false, false, 0L, 0.0);
    bool IsBatch = !S.Summed.empty() && count_if(S.Factors, Has) > 1;
    if (S.Summed.empty())
      Owner = std::max_element(S.Factors.begin(), S.Factors.end(),
                               [&](const Expr &A, const Expr &B) {
                                 return Has(A) * A->FreeIndices.count() <
                                        Has(B) * B->FreeIndices.count();
                               });
    return std::tuple(!IsBatch, !IsBatch && KeepsItsRows(*Owner),
                      long(Owner - S.Factors.begin()),
                      -StrideIn(*Owner, Each.Index));
  };
  stable_sort(Ranges,
              [&](const Range &A, const Range &B) { return Key(A) < Key(B); });
}

Expr Lowering::find(const Summand &S, RangeList Ranges) const {
  Effort += 5000 * S.Factors.size() + 100 * Computed.size();
  if (Effort > MaxEffort ||
      !all_of(Ranges, std::mem_fn(&Range::isRectangular)) ||
      none_of(Computed, [&](const Shared &Each) {
        return Each.Spelling.Factors.size() == S.Factors.size();
      }))
    return {};
  Summand Spelling = canonicalize(S, Ranges);
  auto IsSame = [](const Range &A, const Range &B) {
    return A.Begin == B.Begin && A.End == B.End;
  };
  for (const Shared &Each : Computed)
    if (Each.Spelling.isLike(Spelling) &&
        std::equal(Ranges.begin(), Ranges.end(), Each.Ranges.begin(),
                   Each.Ranges.end(), IsSame))
      return substitute(Each.Element,
                        [&](AtomId Atom) -> std::optional<Polynomial> {
                          for (auto [Old, New] : zip(Each.Ranges, Ranges))
                            if (Old.Index == Atom)
                              return Polynomial::atom(New.Index);
                          return std::nullopt;
                        });
  return {};
}

void Lowering::remember(const Summand &S, RangeList Ranges,
                        const Expr &Element) {
  if (!all_of(Ranges, std::mem_fn(&Range::isRectangular)))
    return;
  Summand Spelling = canonicalize(S, Ranges);
  Computed.push_back({std::move(Spelling), std::move(Ranges), Element});
}

void Lowering::keep(const Statement &S) {
  Effort += 30000 + 1000 * Into.Statements.size();
  Into.Statements.push_back(S);
  if (!isTensor(S.Output.Buffer))
    erase_if(Computed, [&](const Shared &Each) {
      return reads(Each.Spelling, S.Output.Buffer);
    });
}

/// A tensor for \p S, which needs no ordering; or else \p S itself.
Expr Lowering::tensorFor(const Summand &S, const RangeList &Around,
                         ElementType Type) {
  std::optional<RangeList> Ranges = project(Around, S.freeIndices());
  if (!Ranges || Ranges->size() > MaxRank)
    return spell(S, Around, Type, How.Permits.AssumeFinite);
  if (Expr Known = find(S, *Ranges))
    return Known;
  sortForLayout(*Ranges, S, How.Sizes);
  if (How.Transposes && Ranges->size() == 2 && Ranges->back().isRectangular())
    std::swap(Ranges->front(), Ranges->back());
  Expr Element = Into.define(
      *Ranges, spell(S, *Ranges, Type, How.Permits.AssumeFinite), How.Permits);
  Statement Plain = std::move(Into.Statements.back());
  Into.Statements.pop_back();
  if (!writeSymmetric(*Ranges, Plain.Output, {S}, Type))
    Into.Statements.push_back(std::move(Plain));
  remember(S, *Ranges, Element);
  return Element;
}

/// \p All receives the range of each of the network's indices.
Network Lowering::networkOf(const Summand &S, const RangeList &Ranges,
                            RangeList &All) const {
  Network Net;
  Net.Weights = How.Weights;
  Net.MaxElements = How.MaxElements;
  All = join(Ranges, S.Summed);
  Net.Factors.resize(S.Factors.size());
  for (auto [Bit, Each] : enumerate(ArrayRef(All).take_front(64))) {
    Net.Extents.push_back(How.Sizes.extentOf(Each.Index, All));
    Net.Output |= uint64_t(Bit < Ranges.size()) << Bit;
    for (auto [Indices, Factor] : zip(Net.Factors, S.Factors))
      Indices |= uint64_t(Factor->FreeIndices[Each.Index]) << Bit;
  }
  return Net;
}

Order Lowering::order(Network Net) const {
  size_t Count = Net.Factors.size();
  if (Effort > MaxEffort)
    Net.MaxExact = MaxExactFactors / 2;
  Effort += Count * Count * 1000 + uint64_t(Count <= Net.MaxExact
                                                ? 4 * std::pow(3, Count)
                                                : 4 * std::pow(Count, 4));
  return orderNetwork(Net);
}

static Summand withoutScalars(Summand S) {
  erase_if(S.Factors,
           [](const Expr &Factor) { return Factor->FreeIndices.none(); });
  return S;
}

double Lowering::price(const Summand &S, const RangeList &Ranges) const {
  Summand Tensors = withoutScalars(S);
  if (Tensors.Factors.empty())
    return 0;
  RangeList All;
  return order(networkOf(Tensors, Ranges, All)).Cost;
}

/// The value of \p S but for its sign, with at most one sum in it.
Expr Lowering::lower(Summand S, const RangeList &Ranges, ElementType Type) {
  Summand Scalars;
  if (S.Count != 1 && S.Count != -1)
    Scalars.Factors.push_back(
        Expr::whole(S.Count < 0 ? int64_t(-uint64_t(S.Count)) : S.Count, Type));
  copy_if(S.Factors, std::back_inserter(Scalars.Factors),
          [](const Expr &Factor) { return Factor->FreeIndices.none(); });
  S = withoutScalars(std::move(S));
  S.Count = 1;
  std::vector<Polynomial> Diagonals;
  for (const Polynomial &P : std::exchange(S.Diagonals, {}))
    if ((indicesOf(P) & indicesOf(S.Summed)).any())
      S.Factors.push_back(Expr::choose(Op::IfZero, P, Expr::whole(1, Type),
                                       Expr::whole(0, Type)));
    else
      Diagonals.push_back(P);

  // An index of one factor alone is summed at once.
  RangeList All = join(Ranges, S.Summed);
  for (unsigned Position :
       seq<unsigned>(S.Factors.size() > 1 && S.Factors.size() <= MaxFactors
                         ? S.Factors.size()
                         : 0)) {
    Summand Alone = partOf(S, uint64_t(1) << Position);
    if (Alone.Summed.empty())
      continue;
    S.Factors[Position] =
        tensorFor(Alone, rangesOf(All, ~indicesOf(Alone.Summed)), Type);
    S.Summed = rangesOf(S.Summed, ~indicesOf(Alone.Summed));
  }

  if (S.Factors.size() > 2 && S.Factors.size() <= MaxFactors) {
    Network Net = networkOf(S, Ranges, All);
    for (unsigned Right :
         seq<unsigned>(Computed.empty() || S.Factors.size() > MaxExactFactors
                           ? 0
                           : S.Factors.size()))
      for (unsigned Left : seq(Right)) {
        uint64_t Pair = uint64_t(1) << Left | uint64_t(1) << Right;
        Summand Part = partOf(S, Pair);
        if (!Part.Summed.empty() &&
            find(Part, rangesOf(All, Part.freeIndices())))
          Net.Known.push_back(Pair);
      }
    Order Best = order(Net);
    WasGreedy |= Best.IsGreedy;
    SmallDenseMap<uint64_t, Expr> Values;
    for (auto [Position, Factor] : enumerate(S.Factors))
      Values[uint64_t(1) << Position] = Factor;
    RangeList Open = S.Summed;
    for (auto [Left, Right] : drop_end(Best.Steps)) {
      IndexSet Closed = indicesOf(partOf(S, Left | Right).Summed);
      Summand Pair{1, {Values[Left], Values[Right]}, rangesOf(Open, Closed)};
      Open = rangesOf(Open, ~Closed);
      Values[Left | Right] = tensorFor(Pair, join(Ranges, Open), Type);
    }
    S = {1,
         {Values[Best.Steps.back().first], Values[Best.Steps.back().second]},
         Open};
  }

  // A sum that does not need all the indices is not repeated for them.
  Expr Value =
      S.Summed.empty() ? Expr() : find(S, rangesOf(Ranges, S.freeIndices()));
  if (!Value && !S.Summed.empty() &&
      (!Diagonals.empty() || (indicesOf(Ranges) & ~S.freeIndices()).any()))
    Value = tensorFor(S, Ranges, Type);
  if (!Value && (!S.Factors.empty() || !S.Summed.empty()))
    Value = spell(S, Ranges, Type, How.Permits.AssumeFinite);
  if (Value)
    Scalars.Factors.push_back(Value);
  Value = spell(Scalars, Ranges, Type, false);
  for (const Polynomial &P : Diagonals)
    Value = Expr::choose(Op::IfZero, P, Value, Expr::whole(0, Type));
  return Value;
}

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
      if (Effort > MaxEffort || Factor->FreeIndices.none() ||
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
          project(join(Ranges, Tried.Outer.Summed), Needed);
      if (Tried.Quotients.size() < 2 || !Inner || Inner->size() > MaxRank)
        continue;
      Tried.Ranges = *Inner;
      for (auto &[Other, Quotient] : Tried.Quotients) {
        if (!Prices[Other])
          Prices[Other] = price(Terms[Other], Ranges);
        Tried.Gain += *Prices[Other] - price(Quotient, *Inner);
      }
      Graph Trial;
      Summand Product = Tried.Outer;
      Product.Factors.push_back(Trial.define(*Inner, Expr::whole(0, Type), {}));
      Tried.Gain -=
          price(Product, Ranges) +
          How.Weights.Element * How.Sizes(countOf(*Inner)) / CostUnit +
          How.Weights.Statement;
      if (Tried.Gain > Best.Gain)
        Best = std::move(Tried);
    }
  if (Best.Quotients.empty())
    return false;
  auto Quotients = to_vector<0>(make_second_range(Best.Quotients));
  sortForLayout(Best.Ranges, Quotients.front(), How.Sizes);
  Expr Inner =
      lower(Summands(Quotients.begin(), Quotients.end()), Best.Ranges, Type);
  Best.Outer.Factors.push_back(Into.define(Best.Ranges, Inner, How.Permits));
  for (size_t Other : reverse(make_first_range(Best.Quotients)))
    Terms.erase(Terms.begin() + long(Other));
  Terms.push_back(std::move(Best.Outer));
  return true;
}

/// Each statement adds one product to what is there.
Expr Lowering::lower(Summands Terms, const RangeList &Ranges,
                     ElementType Type) {
  while (Terms.size() > 1 && factorOnce(Terms, Ranges, Type))
    continue;
  SmallVector<std::pair<Expr, bool>> Parts;
  for (const Summand &Each : Terms)
    Parts.push_back({lower(Each, Ranges, Type), Each.Count < 0});
  stable_sort(Parts, [](const auto &A, const auto &B) {
    return std::pair(A.first.contains(Op::Sum), A.second) <
           std::pair(B.first.contains(Op::Sum), B.second);
  });
  Expr Total;
  for (const auto &[Value, IsNegative] : Parts) {
    if (Total && Total.contains(Op::Sum) && Ranges.size() <= MaxRank)
      Total = Into.define(Ranges, Total, How.Permits);
    if (!Total)
      Total = IsNegative ? Expr::apply(Op::Negate, {Value}) : Value;
    else if (!IsNegative && Value.is(Op::Sum) && Value[0].isWhole(0))
      Total = Expr::sum(Value->Ranges, Total, Value[1]);
    else
      Total = IsNegative ? Total - Value : Total + Value;
  }
  return Total ? Total : Expr::whole(0, Type);
}

/// If swapping two indices changes nothing, computes a triangle and mirrors it.
bool Lowering::writeSymmetric(const RangeList &Ranges, const Access &Output,
                              const Summands &Terms, ElementType Type) {
  if (!How.UsesSymmetry || Ranges.size() < 2 ||
      !all_of(Ranges, std::mem_fn(&Range::isRectangular)) ||
      any_of(Terms,
             [&](const Summand &Each) { return reads(Each, Output.Buffer); }))
    return false;
  const Range &Rows = Ranges.end()[-2], &Columns = Ranges.back();
  double Depth = 0, Side = How.Sizes.extentOf(Rows.Index, Ranges);
  for (const Summand &Each : Terms)
    if (Each.Factors.size() > 1 && !Each.Summed.empty())
      Depth += How.Sizes.extentOf(Each.Summed.back().Index, Each.Summed);
  if (Rows.Begin != Columns.Begin || Rows.End != Columns.End ||
      Depth * Side * (Side - How.Weights.Tile) / 2 <=
          2 * (How.Weights.Element * Side * Side + How.Weights.Statement))
    return false;
  auto Swap = [&](AtomId Atom) -> std::optional<Polynomial> {
    if (Atom != Rows.Index && Atom != Columns.Index)
      return std::nullopt;
    return Polynomial::atom(Atom ^ Rows.Index ^ Columns.Index);
  };
  Summands Difference = Terms;
  for (const Summand &Each : Terms)
    Difference.push_back(substitute(Each, Swap) * Summand{-1});
  combine(Difference);
  if (!Difference.empty())
    return false;
  RangeList Triangle = Ranges;
  Triangle.back().End = Polynomial::atom(Rows.Index) + 1;
  Expr Value = Expr::convert(lower(Terms, Triangle, Type), Output.Type, false);
  keep({Triangle, Output, Value, How.Permits});
  Triangle.back().End = Polynomial::atom(Rows.Index);
  Into.Mirrors.push_back(substitute(Output, Swap));
  keep({Triangle, Into.Mirrors.back(), Expr::load(Output), How.Permits});
  return true;
}

void Lowering::write(const RangeList &Ranges, const Access &Output,
                     Summands Terms, ElementType Type) {
  combine(Terms);
  bool IsShared = isTensor(Output.Buffer) && Type == Output.Type &&
                  Terms.size() == 1 && Terms[0].Count == 1 &&
                  !Terms[0].Summed.empty() &&
                  Terms[0].freeIndices() == indicesOf(Ranges);
  if (Expr Known = IsShared ? find(Terms[0], Ranges) : Expr())
    return keep({Ranges, Output, Known, How.Permits});
  if (!writeSymmetric(Ranges, Output, Terms, Type))
    keep({Ranges, Output,
          Expr::convert(lower(Terms, Ranges, Type), Output.Type, false),
          How.Permits});
  if (IsShared)
    remember(Terms[0], Ranges, Expr::load(Output));
}
