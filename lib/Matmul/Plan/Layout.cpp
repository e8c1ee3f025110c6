//===- Layout.cpp - Memory for the tensors that remain --------------------===//

#include "chainfold/Matmul/Plan/Layout.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

/// A slice must be worth its calls, in multiplications.
constexpr double MinSliceCost = 600;
/// Temporaries of this size stay in the cache, and gain nothing from slices.
constexpr double MaxCachedBytes = 128 * 1024;

void chainfold::sortForLayout(RangeList &Ranges, const Summand &S,
                              const Sample &Sizes) {
  if (!areRectangular(Ranges))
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

static bool isInPlace(const Region &Read, const Statement &S) {
  return Read.Place == S.Output && Read.Ranges == S.Ranges;
}

void chainfold::protectInputs(Graph &G, const Graph &Written) {
  for (Statement &S : std::exchange(G.Statements, {})) {
    auto IsSafe = [&](const Region &Read) {
      if (Read.Place.Buffer != S.Output.Buffer || isInPlace(Read, S) ||
          (S.Value.is(Op::Load) && !S.Ranges.empty() &&
           !S.Ranges.back().isRectangular() &&
           is_contained(G.Mirrors, S.Output)))
        return true;
      return any_of(Written.Statements, [&](const Statement &Old) {
        return Old.Output == S.Output && Old.Ranges == S.Ranges &&
               any_of(readBy(Old), [&](const Region &Proved) {
                 return (!Proved.IsPartial || Old.Value == S.Value) &&
                        Proved.Place == Read.Place &&
                        Proved.Ranges == Read.Ranges;
               });
      });
    };
    if (!isTensor(S.Output.Buffer) && !all_of(readBy(S), IsSafe)) {
      Expr Element = G.define(S.Ranges, S.Value, S.Permits);
      S.Value = Element;
    }
    G.Statements.push_back(std::move(S));
  }
}

static void changeAccesses(MutableArrayRef<Statement> Statements,
                           function_ref<Access(const Access &)> Change) {
  for (Statement &S : Statements) {
    S.Output = Change(S.Output);
    S.Value = S.Value.transform([&](const Expr &Part) {
      return Part.is(Op::Load) ? Expr::load(Change(Part->Place)) : Part;
    });
  }
}

/// T = X; Out = T + Y becomes Out = X; Out += Y.
static void addInPlace(std::vector<Statement> &Statements) {
  for (size_t Position = Statements.size(); Position-- > 1;) {
    Statement &S = Statements[Position], &Before = Statements[Position - 1];
    Access Partial = Before.Output;
    auto IsElsewhere = [&](const Statement &Other) {
      return any_of(reachedBy(Other), [&](const Region &Each) {
        if (Each.Place.Buffer == Partial.Buffer)
          return (&Other != &S && &Other != &Before) || Each.Place != Partial ||
                 Each.Ranges != S.Ranges;
        return Each.Place.Buffer == S.Output.Buffer &&
               (&Other == &S || &Other == &Before) && !isInPlace(Each, S);
      });
    };
    if (!isTensor(Partial.Buffer) || Before.Ranges != S.Ranges ||
        Partial.Type != S.Output.Type || S.Value.is(Op::Load) ||
        S.Value.contains([&](const Expr &Part) {
          return Part->Place.Buffer == S.Output.Buffer;
        }) ||
        any_of(Statements, IsElsewhere))
      continue;
    Access Result = S.Output;
    changeAccesses(
        MutableArrayRef(Statements).slice(Position - 1, 2),
        [&](const Access &Place) { return Place == Partial ? Result : Place; });
  }
}

namespace {
/// The bounding box of a tensor.
struct Shape {
  SmallVector<Polynomial, 4> Begins, Extents;
  ElementType Type;
  /// The dimensions that a slice fixes.
  IndexSet Fixed;
  bool IsSliced = false;

  Polynomial bytes() const {
    Polynomial Total = Type.bytes();
    for (auto [Dimension, Extent] : enumerate(Extents))
      if (!Fixed[Dimension])
        Total = Total * Extent;
    return Total;
  }
  Polynomial address(const Access &Place) const {
    Polynomial Address, Stride = Type.bytes();
    for (size_t Dimension : reverse(seq(Extents.size())))
      if (!Fixed[Dimension]) {
        Address += Stride * (subscriptOf(Place, Dimension) - Begins[Dimension]);
        Stride = Stride * Extents[Dimension];
      }
    return Address;
  }
};
using Shapes = SmallMapVector<AtomId, Shape, 8>;
} // namespace

static Shapes findShapes(ArrayRef<Statement> Statements) {
  Shapes Found;
  for (const Statement &S : Statements) {
    if (!isTensor(S.Output.Buffer) || Found.contains(S.Output.Buffer))
      continue;
    Shape &New = Found[S.Output.Buffer];
    New.Type = S.Output.Type;
    for (unsigned Dimension : seq<unsigned>(S.Ranges.size())) {
      auto [Least, Greatest] =
          boundsOf(subscriptOf(S.Output, Dimension), S.Ranges);
      New.Begins.push_back(Least);
      New.Extents.push_back(Greatest - Least + 1);
    }
  }
  return Found;
}

/// Moves the index \p Over of the last statement out of it, and out of the
/// tensors that it reaches as a whole subscript. The other statements go to
/// \p Whole, so nothing but the last may write memory.
static bool slice(std::vector<Statement> &Sliced, std::vector<Statement> &Whole,
                  const Range &Over, AtomId Name, Shapes &Of) {
  SmallDenseMap<AtomId, unsigned> Dimensions;
  SmallDenseSet<AtomId> Entire;
  std::vector<Statement> Inside, Outside;
  const Statement &Last = Sliced.back();
  for (const Statement &S : reverse(Sliced)) {
    AtomId Buffer = S.Output.Buffer;
    std::optional<AtomId> Index;
    if (Buffer == Last.Output.Buffer && S.Output == Last.Output)
      Index = Over.Index;
    else if (!isTensor(Buffer) ||
             (Dimensions.contains(Buffer) && Entire.contains(Buffer)))
      return false;
    else if (Dimensions.contains(Buffer) &&
             !(Index = subscriptOf(S.Output, Dimensions[Buffer]).asAtom()))
      return false;
    auto Own = find_if(S.Ranges,
                       [&](const Range &Each) { return Each.Index == Index; });
    if (Index && (Own == S.Ranges.end() || Own->Begin != Over.Begin ||
                  Own->End != Over.End))
      return false;
    for (const Region &Read : readBy(S)) {
      AtomId From = Read.Place.Buffer;
      if (From == Last.Output.Buffer &&
          (!Index || *Index != Over.Index || Read.Place != Last.Output))
        return false;
      if (!isTensor(From) || !Of.contains(From))
        continue;
      auto Ranks = seq<unsigned>(Of[From].Extents.size());
      auto Moves = [&](unsigned Dimension) {
        return Index && subscriptOf(Read.Place, Dimension).mentions(*Index);
      };
      auto Dimension = find_if(Ranks, Moves);
      if (Dimension == Ranks.end())
        Entire.insert(From);
      else if (subscriptOf(Read.Place, *Dimension).asAtom() != Index ||
               Dimensions.try_emplace(From, *Dimension).first->second !=
                   *Dimension)
        return false;
    }
    if (!Index) {
      Outside.push_back(S);
      continue;
    }
    Statement New = S;
    New.Ranges.erase(New.Ranges.begin() + (Own - S.Ranges.begin()));
    Inside.push_back(substitute(New, [&](AtomId Atom) {
      return Atom == Index ? std::optional(Polynomial::atom(Name))
                           : std::nullopt;
    }));
  }
  if (!Outside.empty() && Name != FirstSymbol - 1)
    return false;
  for (const Statement &S : Whole)
    Dimensions.erase(S.Output.Buffer);
  for (auto [Tensor, Dimension] : Dimensions) {
    Of[Tensor].Fixed.set(Dimension);
    Of[Tensor].IsSliced = true;
  }
  Sliced.assign(Inside.rbegin(), Inside.rend());
  Whole.insert(Whole.end(), Outside.rbegin(), Outside.rend());
  return !Dimensions.empty();
}

static Polynomial totalBytes(const Shapes &Of) {
  Polynomial Total;
  for (const auto &[Tensor, Each] : Of)
    Total += Each.bytes();
  return Total;
}

/// Makes the outermost summed index of the last statement its first, to be
/// sliced at once. Returns what must then be written before the slices.
static std::optional<Statement> openSum(std::vector<Statement> &Statements) {
  Statement &Last = Statements.back();
  auto Conflicts = [&](const Statement &S) {
    Statement Rest{S.Ranges, {}, &S == &Last ? S.Value[1] : S.Value};
    return (&S != &Last && !isTensor(S.Output.Buffer)) ||
           any_of(readBy(Rest), [&](const Region &Read) {
             return Read.Place.Buffer == Last.Output.Buffer;
           });
  };
  if (!Last.Value.is(Op::Sum) || Last.Value->Ranges.size() < 2 ||
      !Last.Value->Ranges.front().isRectangular() ||
      any_of(Statements, Conflicts) ||
      Last.Value[0].contains(
          [](const Expr &Part) { return isTensor(Part->Place.Buffer); }))
    return std::nullopt;
  Statement Start{Last.Ranges, Last.Output, Last.Value[0], Last.Permits};
  Last.Ranges.insert(Last.Ranges.begin(), Last.Value->Ranges.front());
  Last.Value = Expr::sum(ArrayRef(Last.Value->Ranges).drop_front(),
                         Expr::load(Last.Output), Last.Value[1]);
  return Start;
}

/// Slices over the indices of the result that no operand of a product is reused
/// along, or that leave products which are still whole matrices.
static void findSlices(Schedule &Into, Shapes &Of, const Sample &Sizes) {
  std::vector<Statement> Sliced = Into.Whole.Statements, Whole;
  while (!Sliced.back().Ranges.empty() && Into.Slices.size() < 3) {
    Polynomial Bytes = totalBytes(Of);
    if (Bytes.asConstant() ? *Bytes.asConstant() <= MaxFusedBytes
                           : Sizes(Bytes) <= MaxCachedBytes)
      break;
    auto Try = [&](bool OpensSum) {
      Shapes Smaller = Of;
      std::vector<Statement> Inner = Sliced, Outer = Whole;
      std::optional<Statement> Start = OpensSum ? openSum(Inner) : std::nullopt;
      Range Over = Inner.back().Ranges.front();
      AtomId Name = FirstSymbol - 1 - Into.Slices.size();
      if (OpensSum != Start.has_value() || !Over.isRectangular() ||
          !slice(Inner, Outer, Over, Name, Smaller))
        return false;
      double Cost = Sizes(costOf(Inner, {})) / CostUnit,
             Count = Sizes.extentOf(Over.Index, Over);
      // What stays outside the slices does not excuse their cost.
      double Before =
          Sizes(costOf(Sliced, {}) + costOf(Whole, {}) - costOf(Outer, {})) /
          CostUnit;
      bool IsMatrix = Inner.back().Ranges.size() >= 2;
      if (Cost < MinSliceCost || Cost * Count > Before * (IsMatrix ? 2 : 1.2))
        return false;
      if (Start && Start->Value != Expr::load(Start->Output))
        Outer.push_back(*Start);
      Into.Slices.push_back({Name, Over.Begin, Over.End});
      Sliced = std::move(Inner);
      Whole = std::move(Outer);
      Of = std::move(Smaller);
      return true;
    };
    if (!Try(false)) {
      if (Into.Slices.empty())
        Try(true);
      break;
    }
  }
  if (Into.Slices.empty())
    return;
  Into.Whole.Statements = std::move(Whole);
  Into.Sliced.Statements = std::move(Sliced);
}

/// Lists the temporaries of \p Does. With \p Shares, one that is dead takes the
/// next that fits.
static void assignMemory(Program &Does, Shapes &Of, bool Shares,
                         SmallDenseMap<AtomId, AtomId> &Homes) {
  for (auto [Position, S] : enumerate(Does.Statements)) {
    AtomId Tensor = S.Output.Buffer;
    if (!isTensor(Tensor) || Homes.contains(Tensor))
      continue;
    Polynomial Bytes = Of[Tensor].bytes();
    auto Free = find_if(Does.Temporaries, [&, Position = Position](
                                              const Scratch &Old) {
      return Shares && (Old.Bytes - Bytes).asConstant().value_or(-1) >= 0 &&
             none_of(drop_begin(Does.Statements, Position),
                     [&](const Statement &Later) {
                       return any_of(reachedBy(Later), [&](const Region &Each) {
                         return Homes.lookup(Each.Place.Buffer) == Old.Buffer;
                       });
                     });
    });
    Homes[Tensor] = Free == Does.Temporaries.end() ? Tensor : Free->Buffer;
    if (Homes[Tensor] == Tensor)
      Does.Temporaries.push_back({Tensor, Bytes});
  }
}

Schedule chainfold::layOut(Graph G, const Sample &Sizes) {
  auto IsSmall = [](const Shapes &Of) {
    return totalBytes(Of).asConstant().value_or(Unbounded) <= MaxFusedBytes;
  };
  if (!IsSmall(findShapes(G.Statements)))
    addInPlace(G.Statements);
  Shapes Of = findShapes(G.Statements);
  Schedule New{{std::move(G.Statements)}, {}, {}};
  if (!Of.empty())
    findSlices(New, Of, Sizes);
  SmallDenseMap<AtomId, AtomId> Homes;
  assignMemory(New.Whole, Of, New.Slices.empty() && !IsSmall(Of), Homes);
  assignMemory(New.Sliced, Of, !IsSmall(Of), Homes);
  for (Program *Does : {&New.Whole, &New.Sliced})
    changeAccesses(Does->Statements, [&](Access Place) {
      if (isTensor(Place.Buffer))
        return Access{Homes[Place.Buffer], Of[Place.Buffer].address(Place),
                      Place.Type};
      if (Place.Buffer >= FirstPart)
        Place.Buffer = G.Parts[Place.Buffer - FirstPart];
      return Place;
    });
  return New;
}
