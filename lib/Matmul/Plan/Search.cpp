//===- Search.cpp - Which tensors to multiply out -------------------------===//

#include "chainfold/Matmul/Plan/Search.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include <map>

using namespace llvm;
using namespace chainfold;

/// A tensor with several readers and more factors than this is always reused.
constexpr size_t MaxBypassedFactors = 32;

/// The load in \p Factor, under a change of precision or a conjugate.
static Expr loadIn(Expr Factor) {
  while (Factor.is(Op::Conjugate) ||
         (Factor.is(Op::Convert) && Factor->Type.IsFloat &&
          Factor[0]->Type.IsFloat))
    Factor = Expr(Factor[0]);
  return Factor.is(Op::Load) ? Factor : Expr();
}

void Search::define(const Statement &S) {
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

/// A tensor is a choice if it is a factor of a term. Sums and shared tensors
/// matter most, and come first.
void Search::findChoices() {
  SmallDenseMap<AtomId, unsigned> Readers;
  for (const Definition &Each : Definitions)
    for (const Summand &Term : Each.terms())
      for (const Expr &Factor : Term.Factors)
        if (Expr Read = loadIn(Factor))
          ++Readers[Read->Place.Buffer];
  size_t Results = Wanted.size();
  SmallDenseMap<AtomId, size_t> Factors;
  for (auto [Position, Each] : enumerate(Definitions)) {
    AtomId Tensor = Each.Written.Output.Buffer;
    Results += !isTensor(Tensor);
    IsOneNetwork &= Each.Terms && Each.Terms->size() <= 1;
    if (!Each.Terms || !isTensor(Tensor) || !Readers.contains(Tensor))
      continue;
    size_t Count = 0;
    for (const Summand &Term : *Each.Terms)
      for (const Expr &Factor : Term.Factors)
        Count += std::max<size_t>(
            loadIn(Factor) ? Factors.lookup(loadIn(Factor)->Place.Buffer) : 0,
            1);
    bool IsShared = Readers[Tensor] > 1 || is_contained(Wanted, Tensor);
    IsOneNetwork &= !IsShared;
    if (IsShared && Count > MaxBypassedFactors)
      continue;
    Factors[Tensor] = Count;
    Each.LastsUntil = Position + 1;
    while (Each.LastsUntil < Definitions.size() &&
           none_of(
               *Each.Terms,
               [&, &Each = Each](const Summand &Term) {
                 AtomId Buffer =
                     Definitions[Each.LastsUntil].Written.Output.Buffer;
                 return !isTensor(Buffer) && Term.reads(Buffer);
               }))
      ++Each.LastsUntil;
    // 0 * x is 0 only for a finite x.
    if (Permits.AssumeFinite ||
        (!Each.Terms->empty() && all_of(*Each.Terms, [](const Summand &Term) {
          return Term.Diagonals.empty();
        })))
      Choices.insert(IsShared || Each.Terms->size() > 1 ? Choices.begin()
                                                        : Choices.end(),
                     Position);
  }
  IsOneNetwork &= Results == 1;
}

Search::Search(const Graph &Written, ArrayRef<AtomId> Wanted)
    : Written(Written), Wanted(Wanted) {
  Names.NextTensor = Written.NextTensor;
  if (any_of(Written.Statements,
             [](const Statement &S) { return S.Value.contains(Op::Sum); }))
    for (const Statement &S : Written.Statements)
      define(S);
  findChoices();
}

bool Search::hasOrders() const {
  return !Choices.empty() || any_of(Definitions, [](const Definition &Each) {
    return Each.terms().size() > 1 ||
           (!Each.terms().empty() && Each.terms().front().Factors.size() > 2);
  });
}

/// What \p Factor, which reads the tensor of \p Source, stands for in \p User.
static Summands termsAt(const Search::Definition &Source, const Expr &Factor,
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

/// The definition at \p Position, with the tensors of \p Inlined multiplied out
/// as far as the limits allow.
Summands Search::expand(size_t Position, const Sources &Inlined,
                        Conditions &Holds) {
  const Definition &User = Definitions[Position];
  SmallDenseSet<const Definition *> Kept;
  auto SourceOf = [&](const Expr &Factor) -> const Definition * {
    Expr Read = loadIn(Factor);
    const Definition *Source =
        Read ? Inlined.lookup(Read->Place.Buffer) : nullptr;
    // A product that is summed in a wider type than its user's keeps that.
    return Source && !Kept.contains(Source) && Position <= Source->LastsUntil &&
                   Source->Type.Bits <= Factor->Type.Bits
               ? Source
               : nullptr;
  };
  Summands Work(User.Terms->rbegin(), User.Terms->rend()), Done;
  while (!Work.empty()) {
    Summand Next = std::move(Work.back());
    Work.pop_back();
    Effort += 5000 + 500 * Next.Factors.size();
    auto Factor = Effort > 2 * Lowering::MaxEffort
                      ? Next.Factors.end()
                      : find_if(Next.Factors, SourceOf);
    if (Factor == Next.Factors.end()) {
      if (resolveDiagonals(Next, User.Written.Ranges, Holds))
        Done.push_back(std::move(Next));
      continue;
    }
    const Definition *Source = SourceOf(*Factor);
    bool Failed = false;
    Summands Terms =
        termsAt(*Source, *Factor, Next, User.Written.Ranges, Failed);
    if (Failed || Work.size() + Done.size() + Terms.size() > MaxSummands ||
        any_of(Terms, [&](const Summand &Term) {
          return Next.Factors.size() + Term.Factors.size() > MaxFactors + 1 ||
                 Next.Summed.size() + Term.Summed.size() > MaxFactors;
        })) {
      Kept.insert(Source);
      Work.push_back(std::move(Next));
      continue;
    }
    long Place = Factor - Next.Factors.begin();
    for (const Summand &Term : reverse(Terms)) {
      // In place, so that a chain keeps its order.
      Summand New = Next * Term;
      std::rotate(New.Factors.begin() + Place + 1,
                  New.Factors.end() - long(Term.Factors.size()),
                  New.Factors.end());
      New.Factors.erase(New.Factors.begin() + Place);
      Work.push_back(std::move(New));
    }
  }
  return Done;
}

/// The definitions that are still needed, in their order.
std::vector<Search::Definition> Search::expandAll(const Sources &Inlined,
                                                  Conditions &Holds) {
  std::vector<Definition> Live;
  SmallDenseSet<AtomId> Needed(Wanted.begin(), Wanted.end());
  auto Note = [&](const Expr &Part) {
    return Needed.insert(Part->Place.Buffer), false;
  };
  for (size_t Position : reverse(seq(Definitions.size()))) {
    AtomId Buffer = Definitions[Position].Written.Output.Buffer;
    if (isTensor(Buffer) && !Needed.contains(Buffer))
      continue;
    Definition &Each = Live.emplace_back(Definitions[Position]);
    if (Each.Terms)
      Each.Terms = expand(Position, Inlined, Holds);
    else
      Each.Written.Value.contains(Note);
    for (const Summand &Term : Each.terms())
      for (const Expr &Factor : Term.Factors)
        Factor.contains(Note);
  }
  std::reverse(Live.begin(), Live.end());
  return Live;
}

/// The least that \p Judge makes of this choice.
double Search::tryChoice(const std::vector<bool> &Replaces,
                         Lowering::Settings How, bool MayRefuse,
                         Judgement Judge) {
  Sources Inlined;
  for (auto [Position, IsReplaced] : zip(Choices, Replaces))
    if (IsReplaced)
      Inlined[Definitions[Position].Written.Output.Buffer] =
          &Definitions[Position];
  Conditions Holds = Expanded;
  std::vector<Definition> Live = expandAll(Inlined, Holds);
  auto Lower = [&](bool Shares) {
    Trial New{{{}, Names.NextTensor, Written.Parts, {}}, Holds};
    Lowering Writer(New.Steps, How, Effort);
    for (const Definition &Each : Live)
      if (Shares && Each.Terms)
        Writer.expect(Each.Written.Ranges, *Each.Terms);
    if (Shares && !Writer.expectsRepeats())
      return HUGE_VAL;
    for (const Definition &Each : Live)
      if (Each.Terms)
        Writer.write(Each.Written.Ranges, Each.Written.Output, *Each.Terms,
                     Each.Type);
      else
        Writer.keep(Each.Written);
    New.IsGreedy = Writer.wasGreedy();
    return Judge(std::move(New));
  };
  double Cost = Lower(/*Shares=*/false);
  for (bool Transposes : {false, true})
    if (MayRefuse && Cost == HUGE_VAL) {
      How.UsesSymmetry = false;
      How.Transposes = Transposes;
      Cost = Lower(/*Shares=*/false);
    }
  return std::min(Cost, Lower(/*Shares=*/true));
}

/// Climbs from replacing the tensors that are products, all of them, and none.
void Search::run(Lowering::Settings How, unsigned Trials, bool MayRefuse,
                 Judgement Judge) {
  if (Definitions.empty())
    return;
  How.Permits = Permits;
  std::map<std::vector<bool>, double> Costs;
  auto CostOf = [&](const std::vector<bool> &Replaces) {
    auto [Known, IsNew] = Costs.try_emplace(Replaces, HUGE_VAL);
    if (IsNew && Costs.size() <= Trials && Effort <= Lowering::MaxEffort)
      Known->second = tryChoice(Replaces, How, MayRefuse, Judge);
    else
      WasCut |= IsNew && Effort > Lowering::MaxEffort;
    return Known->second;
  };
  std::vector<bool> Everything(Choices.size(), true), Products;
  // One network that has taken in everything is optimal as it is.
  if (IsOneNetwork && !MayRefuse && CostOf(Everything) != HUGE_VAL)
    return;
  for (size_t Position : Choices)
    Products.push_back(Definitions[Position].Terms->size() <= 1);
  std::vector<std::vector<bool>> Starts = {Products, Everything,
                                           std::vector<bool>(Choices.size())};
  for_each(Starts, CostOf);
  stable_sort(Starts, [&](const auto &A, const auto &B) {
    return CostOf(A) < CostOf(B);
  });
  for (std::vector<bool> &Replaces : Starts)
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
