//===- NormalForm.cpp - Statements as kernels want them -------------------===//

#include "chainfold/Matmul/Kernels/NormalForm.h"
#include "chainfold/Matmul/Kernels/Sums.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/IR/Instruction.h"
#include <map>

using namespace llvm;
using namespace chainfold;

SmallVector<AtomId> chainfold::findUnusedIndices(const Statement &S,
                                                 size_t Count) {
  IndexSet Used;
  forEachAtom(S, [&](AtomId Atom) {
    if (isIndex(Atom))
      Used.set(Atom);
  });
  SmallVector<AtomId> Unused;
  for (AtomId Index = 0; isIndex(Index) && Unused.size() < Count; ++Index)
    if (!Used[Index])
      Unused.push_back(Index);
  return Unused;
}

/// Gives \p Index the value \p New in \p Body and in the bounds of \p Ranges.
static void assign(RangeList &Ranges, Expr &Body, AtomId Index,
                   const Polynomial &New) {
  auto With = [&](AtomId Atom) {
    return Atom == Index ? std::optional(New) : std::nullopt;
  };
  for (Range &Each : Ranges) {
    Each.Begin = Each.Begin.substitute(With);
    Each.End = Each.End.substitute(With);
  }
  Body = substitute(Body, With);
}

/// Whether a step of \p Outer is a whole pass of \p Inner wherever they stand.
static bool areInProportion(const Range &Outer, const Range &Inner,
                            ArrayRef<Range> Ranges, const Expr &Body) {
  auto Differs = [&](const Polynomial &P) {
    auto Stride = [&](const Range &Along) {
      return P.divide(Polynomial::atom(Along.Index)).first;
    };
    return Stride(Outer) != Stride(Inner) * Inner.End;
  };
  auto Bounds = [&](const Range &Each) {
    return ((indicesOf(Each.Begin) | indicesOf(Each.End)) &
            indicesOf({Outer, Inner}))
        .any();
  };
  return Outer.isRectangular() && Inner.isRectangular() &&
         !(Outer.End * Inner.End).isTooLarge() && none_of(Ranges, Bounds) &&
         !Body.contains([&](const Expr &Part) {
           return Differs(Part->Place.Address) ||
                  Differs(Part->Place.Row.value_or(0)) ||
                  any_of(Part->Ranges, Bounds);
         });
}

static bool mergeTwo(RangeList &Ranges, Expr &Body, bool InAnyOrder) {
  for (size_t Outer : seq(Ranges.size()))
    for (size_t Inner : seq(Ranges.size()))
      if ((Inner == Outer + 1 || (InAnyOrder && Inner != Outer)) &&
          areInProportion(Ranges[Outer], Ranges[Inner], Ranges, Body)) {
        Ranges[Inner].End = Ranges[Inner].End * Ranges[Outer].End;
        assign(Ranges, Body, Ranges[Outer].Index, 0);
        Ranges.erase(Ranges.begin() + ptrdiff_t(Outer));
        return true;
      }
  return false;
}

static void simplifyRanges(RangeList &Ranges, Expr &Body, bool InAnyOrder,
                           size_t AtLeast) {
  for (size_t Position = 0; Position < Ranges.size();) {
    Range Own = Ranges[Position];
    // What becomes rectangular must not be empty.
    bool HasFixedShape = Own.isRectangular() || fixedExtent(Own) > 0U;
    if (HasFixedShape && !Own.Begin.isZero()) {
      Ranges[Position] = {Own.Index, 0, Own.extent()};
      assign(Ranges, Body, Own.Index, Polynomial::atom(Own.Index) + Own.Begin);
    }
    if (Own.extent() != 1 || Ranges.size() <= AtLeast) {
      ++Position;
      continue;
    }
    Ranges.erase(Ranges.begin() + ptrdiff_t(Position));
    assign(Ranges, Body, Own.Index, 0);
  }
  while (mergeTwo(Ranges, Body, InAnyOrder))
    continue;
}

namespace {
struct Summand {
  ExprList Factors;
  bool Subtracts;
};
} // namespace

static void collectFactors(const Expr &Value, ExprList &Factors) {
  if (!Value.is(Op::Multiply))
    return Factors.push_back(Value);
  collectFactors(Value[0], Factors);
  collectFactors(Value[1], Factors);
}

static void collectSummands(const Expr &Value, bool Subtracts,
                            SmallVectorImpl<Summand> &Found) {
  if (Value.is(Op::Add) || Value.is(Op::Subtract)) {
    collectSummands(Value[0], Subtracts, Found);
    collectSummands(Value[1], Subtracts != Value.is(Op::Subtract), Found);
  } else if (!Value.is(Op::Partial)) {
    Found.push_back({{}, Subtracts});
    collectFactors(Value, Found.back().Factors);
  }
}

/// Multiplies those with the same \p Outer indices first. A tile has few of
/// each such product.
static Expr multiplyInGroups(ExprList Factors, const IndexSet &Outer) {
  stable_sort(Factors, [&](const Expr &Left, const Expr &Right) {
    return (Left->FreeIndices & Outer).any() <
           (Right->FreeIndices & Outer).any();
  });
  ExprList Groups;
  for (const Expr &Factor : Factors) {
    Expr *Group = find_if(Groups, [&](const Expr &Each) {
      IndexSet Own = Each->FreeIndices & Outer;
      return Own == (Factor->FreeIndices & Outer) || Own.none();
    });
    if (Group == Groups.end())
      Groups.push_back(Factor);
    else
      *Group = *Group * Factor;
  }
  Expr Whole = Groups.front();
  for (const Expr &Group : drop_begin(Groups))
    Whole = Whole * Group;
  return Whole;
}

static Expr regroup(const Expr &Sum, Permission Permits) {
  SmallVector<Summand, 2> Summands;
  collectSummands(Sum[1], false, Summands);
  IndexSet Own = indicesOf(Sum->Ranges);
  // Start + sum of a * t = Start + a * sum of t
  ExprList Scalars;
  if (Summands.size() == 1 && Summands[0].Factors.size() > 2 &&
      (Permits.IgnoreZeroSign || !Sum->Type.IsFloat) &&
      all_of(Sum->Ranges, std::mem_fn(&Range::isRectangular))) {
    ExprList &Factors = Summands[0].Factors;
    auto Varies = [&](const Expr &Each) {
      return (Each->FreeIndices & Own).any();
    };
    Expr *Rest = std::stable_partition(Factors.begin(), Factors.end(), Varies);
    if (Rest != Factors.begin()) {
      Scalars.assign(Rest, Factors.end());
      Factors.erase(Rest, Factors.end());
    }
  }
  Expr Step = Expr::partial(Sum->Type);
  for (const Summand &Each : Summands)
    Step =
        Expr::apply(Each.Subtracts ? Op::Subtract : Op::Add,
                    {Step, multiplyInGroups(Each.Factors, Sum->FreeIndices)});
  if (Scalars.empty())
    return Expr::sum(Sum->Ranges, Sum[0], Step);
  Expr Scaled = multiplyInGroups(Scalars, Sum->FreeIndices) *
                Expr::sum(Sum->Ranges, Expr::whole(0, Sum->Type), Step);
  return Sum[0].isWhole(0) ? Scaled : Sum[0] + Scaled;
}

/// The longest range goes innermost, unless another is adjacent in more loads.
static void orderRanges(RangeList &Ranges, const Expr &Step) {
  auto Merit = [&](const Range &Each) {
    uint64_t Extent = std::min<uint64_t>(fixedExtent(Each).value_or(8), 8);
    return std::pair(Extent, count_if(findAll(Step, Op::Load), [&](auto &Load) {
                       return Load->Place.stride(Each.Index) ==
                              Load->Type.bytes();
                     }));
  };
  if (all_of(Ranges, std::mem_fn(&Range::isRectangular)))
    stable_sort(Ranges, [&](const Range &Left, const Range &Right) {
      return Merit(Left) < Merit(Right);
    });
}

Statement chainfold::normalize(Statement S, bool FusesMultiplyAdd) {
  S.Value = S.Value.transform([&](const Expr &Part) {
    // With permission to fuse, tiles put the two operations together again.
    if (Part.is(Op::MultiplyAdd) &&
        (!FusesMultiplyAdd || S.Permits.Fuse || !Part->Type.IsFloat ||
         Part->Type.IsComplex))
      return Part[2] + Part[0] * Part[1];
    if (!Part.is(Op::Sum))
      return Part;
    bool Regroups = mayRegroup(Part, S.Permits);
    RangeList Ranges = Part->Ranges;
    Expr Step = Part[1];
    simplifyRanges(Ranges, Step, Regroups, 1);
    if (!Regroups)
      return Expr::sum(Ranges, Part[0], Step);
    orderRanges(Ranges, Step);
    Expr Sum = Expr::sum(Ranges, Part[0], Step);
    return Step.contains(Op::MultiplyAdd) ? Sum : regroup(Sum, S.Permits);
  });
  // The output takes part as if it were loaded.
  Expr Both = Expr::load(S.Output) + S.Value;
  simplifyRanges(S.Ranges, Both, /*InAnyOrder=*/true, 0);
  S.Output = Both[0]->Place;
  S.Value = Both[1];
  return S;
}

bool chainfold::isCall(const Expr &Node) {
  if (!Node.is(Op::Opaque))
    return false;
  StringRef Name = Node->Name;
  if (Name.consume_front("llvm."))
    return any_of(std::array{"exp", "log", "pow", "sin", "cos", "tan", "asin",
                             "acos", "atan"},
                  [&](StringRef Family) { return Name.starts_with(Family); });
  return Name == "frem" || none_of(seq<unsigned>(1, Instruction::OtherOpsEnd),
                                   [&](unsigned Opcode) {
                                     return Name.split(' ').first ==
                                            Instruction::getOpcodeName(Opcode);
                                   });
}

std::optional<std::array<Statement, 2>>
chainfold::splitAfterSum(const Statement &S) {
  ExprList Sums = findSums(S.Value);
  if (Sums.size() != 1 || Sums[0]->Type != S.Output.Type ||
      !alwaysEvaluates(S.Value, Sums[0]) ||
      readsOutput(replacePart(S.Value, Sums[0], Expr::whole(0, S.Output.Type)),
                  S.Output))
    return std::nullopt;
  std::array Parts{S, S};
  Parts[0].Value = Sums[0];
  Parts[1].Value = replacePart(S.Value, Sums[0], Expr::load(S.Output));
  return Parts;
}

/// What \p Producer has left at \p Read, whose indices pass through \p Around.
/// Its sums take their indices from \p Unused.
static Expr findStored(const Statement &Producer, const Access &Read,
                       ArrayRef<Range> Around,
                       SmallVectorImpl<AtomId> &Unused) {
  std::map<AtomId, Polynomial> Renamed;
  for (const Range &Own : Producer.Ranges) {
    const Range *Same = find_if(Around, [&](const Range &Each) {
      return Each.Begin == Own.Begin && Each.End == Own.End &&
             Read.stride(Each.Index) == Producer.Output.stride(Own.Index);
    });
    if (Same == Around.end() && Own.extent() != 1)
      return {};
    Renamed[Own.Index] =
        Own.extent() == 1 ? Own.Begin : Polynomial::atom(Same->Index);
  }
  for (const Expr &Sum : findSums(Producer.Value))
    for (const Range &Own : Sum->Ranges) {
      if (Unused.empty() || !Own.isRectangular())
        return {};
      Renamed.try_emplace(Own.Index, Polynomial::atom(Unused.pop_back_val()));
    }
  auto With = [&](AtomId Atom) -> std::optional<Polynomial> {
    auto Found = Renamed.find(Atom);
    return Found == Renamed.end() ? std::nullopt : std::optional(Found->second);
  };
  return substitute(Producer.Output, With) == Read
             ? substitute(Producer.Value, With)
             : Expr();
}

std::optional<Statement> chainfold::inlineTemporaries(const Program &Does) {
  auto IsTemporary = [&](const Access &Place) {
    return any_of(Does.Temporaries, [&](const Scratch &Own) {
      return Own.Buffer == Place.Buffer;
    });
  };
  std::map<AtomId, Statement> Stored;
  Permission Permits = Does.Statements.back().Permits;
  for (const Statement &Given : Does.Statements) {
    Statement S = Given;
    Permits = Permits & S.Permits;
    SmallVector<AtomId> Unused = findUnusedIndices(S, FirstSymbol);
    for (const Region &Read : readBy(Given)) {
      if (!IsTemporary(Read.Place))
        continue;
      auto Producer = Stored.find(Read.Place.Buffer);
      Expr Value =
          Producer == Stored.end()
              ? Expr()
              : findStored(Producer->second, Read.Place, Read.Ranges, Unused);
      if (!Value || S.Value->Size + Value->Size > Expr::MaxNodes / 2)
        return std::nullopt;
      S.Value = replacePart(S.Value, Expr::load(Read.Place), Value);
      if (Value.contains(Op::Sum))
        Stored.erase(Producer);
    }
    if (IsTemporary(S.Output) == (&Given == &Does.Statements.back()))
      return std::nullopt;
    Stored[S.Output.Buffer] = S;
  }
  Statement Last = Stored[Does.Statements.back().Output.Buffer];
  Last.Permits = Permits;
  return Last;
}
