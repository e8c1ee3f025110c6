//===- Conditions.cpp - When statements describe code ---------------------===//

#include "chainfold/Matmul/Model/Description.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

void Conditions::append(const Conditions &Other) {
  append_range(NotNegative, Other.NotNegative);
  append_range(Zero, Other.Zero);
  append_range(NotZero, Other.NotZero);
  append_range(Apart, Other.Apart);
  append_range(DistinctRows, Other.DistinctRows);
}

bool Conditions::empty() const {
  return NotNegative.empty() && Zero.empty() && NotZero.empty() &&
         Apart.empty() && DistinctRows.empty();
}

/// Drops each element that an earlier one makes redundant.
template <typename T, typename SameT>
static void dropRepeats(std::vector<T> &List, SameT IsSame) {
  std::vector<T> Kept;
  for (T &Each : List)
    if (none_of(Kept, [&](T &Earlier) { return IsSame(Earlier, Each); }))
      Kept.push_back(std::move(Each));
  List = std::move(Kept);
}

static bool isSameRegion(const Region &A, const Region &B) {
  return A.Place == B.Place && A.Ranges == B.Ranges;
}

bool Conditions::simplify() {
  bool MayHold = true;
  erase_if(Zero, [&](Polynomial &P) {
    MayHold &= !P.isTooLarge() && (P.isZero() || !P.asConstant());
    if (!P.terms().empty() && P.terms().front().Coefficient < 0)
      P = -P;
    return P.isZero();
  });
  dropRepeats(Zero, std::equal_to<>());

  erase_if(NotNegative, [&](Polynomial &P) {
    P = P.tightened();
    MayHold &= !P.isTooLarge() && P.asConstant().value_or(0) >= 0;
    return P.asConstant().has_value();
  });
  dropRepeats(NotNegative, [&](Polynomial &Kept, const Polynomial &P) {
    MayHold &= (Kept + P).asConstant().value_or(0) >= 0;
    std::optional<Integer> Margin = (P - Kept).asConstant();
    if (Margin && *Margin < 0)
      Kept = P;
    return Margin.has_value();
  });

  erase_if(NotZero, [&](const Scan &Test) {
    MayHold &= !Test.Ranges.empty() || !Test.Value.isWhole(0);
    return Test.Value.is(Op::Constant) && !Test.Value.isWhole(0);
  });
  dropRepeats(NotZero, [](const Scan &A, const Scan &B) {
    return A.Value == B.Value && A.Ranges == B.Ranges;
  });
  dropRepeats(Apart, [](Separation &Kept, const Separation &Other) {
    bool IsSame = (isSameRegion(Kept.First, Other.First) &&
                   isSameRegion(Kept.Second, Other.Second)) ||
                  (isSameRegion(Kept.First, Other.Second) &&
                   isSameRegion(Kept.Second, Other.First));
    Kept.MayCoincide &= !IsSame || Other.MayCoincide;
    return IsSame;
  });
  dropRepeats(DistinctRows, isSameRegion);
  return MayHold;
}

Conditions chainfold::substitute(const Conditions &Tests, Substitution With) {
  Conditions New = Tests;
  auto Update = [&](Region &Elements) {
    Elements.Place = substitute(Elements.Place, With);
    Elements.Ranges = substitute(Elements.Ranges, With);
  };
  for (Polynomial &P : concat<Polynomial>(New.NotNegative, New.Zero))
    P = P.substitute(With);
  for (Scan &Test : New.NotZero)
    Test = {substitute(Test.Ranges, With), substitute(Test.Value, With)};
  for (Separation &Pair : New.Apart) {
    Update(Pair.First);
    Update(Pair.Second);
  }
  for_each(New.DistinctRows, Update);
  return New;
}

std::vector<Polynomial> chainfold::stridingSymbols(const Region &Elements) {
  std::vector<Polynomial> Found;
  auto AddFrom = [&](const Polynomial &P) {
    for (const Term &Each : P.terms())
      if (any_of(Each.Atoms, isIndex))
        for (AtomId Atom : Each.Atoms)
          if (!isIndex(Atom))
            Found.push_back(Polynomial::atom(Atom));
  };
  AddFrom(Elements.Place.Address);
  AddFrom(Elements.Place.Row.value_or(0));
  for (const Range &Each : Elements.Ranges) {
    AddFrom(Each.Begin);
    AddFrom(Each.End);
  }
  return Found;
}

Conditions chainfold::whenDistinct(const Region &Elements) {
  Conditions Tests;
  const Access &Place = Elements.Place;
  if (Place.Row)
    Tests.DistinctRows.push_back(Elements);
  // Each stride steps over all that the smaller ones reach.
  SmallVector<std::pair<Polynomial, Polynomial>, 4> Dimensions;
  for (const Range &Each : reverse(Elements.Ranges)) {
    Polynomial Span = extentOf(Each.Index, Elements.Ranges) - 1,
               Stride = Place.stride(Each.Index);
    if (Span.isZero() || (Place.Row && Place.Row->mentions(Each.Index)))
      continue;
    if (Stride.terms().empty())
      Tests.Zero.push_back(Span);
    else
      Dimensions.push_back(
          {Stride.terms().front().Coefficient < 0 ? -Stride : Stride, Span});
  }
  stable_sort(Dimensions, [&](const auto &A, const auto &B) {
    return strideRank(A.first) < strideRank(B.first);
  });
  Polynomial Reached = Place.Type.bytes();
  for (const auto &[Stride, Span] : Dimensions) {
    Tests.NotNegative.push_back(Stride - Reached);
    Reached += Stride * Span;
  }
  return Tests;
}

Conditions chainfold::impliedConditions(const Program &Does) {
  Conditions Tests;
  auto IsScratch = [&](const Region &Elements) {
    return any_of(Does.Temporaries, [&](const Scratch &Own) {
      return Own.Buffer == Elements.Place.Buffer;
    });
  };
  for (const Statement &S : Does.Statements) {
    Tests.append(whenDistinct(writtenBy(S)));
    for (const Region &Elements : reachedBy(S)) {
      append_range(Tests.NotNegative, stridingSymbols(Elements));
      for (const Range &Each : Elements.Ranges)
        Tests.NotNegative.push_back(extentOf(Each.Index, Elements.Ranges) - 1);
      for (const Statement &Writer : Does.Statements) {
        Region Written = writtenBy(Writer);
        if (Written.Place.Buffer == Elements.Place.Buffer ||
            IsScratch(Written) || IsScratch(Elements))
          continue;
        const Access &Read = Elements.Place;
        bool MayCoincide = &Writer == &S && Elements.Ranges == S.Ranges &&
                           Read.Type.bytes() == S.Output.Type.bytes() &&
                           Read.indices() == S.Output.indices() && !Read.Row &&
                           !S.Output.Row;
        Tests.Apart.push_back({Written, Elements, MayCoincide});
      }
    }
  }
  // What is plainly false stays, for the caller to find.
  if (Conditions Simple = Tests; Simple.simplify())
    return Simple;
  return Tests;
}
