//===- KernelForms.cpp - Programs that one function can serve -------------===//

#include "chainfold/Matmul/Write/KernelForms.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;
using namespace chainfold;

/// Passes the accesses and the lists of ranges of \p S through the callbacks.
static void changeParts(Statement &S, function_ref<void(Access &)> OnAccess,
                        function_ref<void(RangeList &)> OnRanges) {
  OnRanges(S.Ranges);
  OnAccess(S.Output);
  S.Value = S.Value.transform([&](const Expr &Part) {
    if (!Part.is(Op::Load) && !Part.is(Op::Sum))
      return Part;
    ExprNode Copy = *Part;
    if (Part.is(Op::Load))
      OnAccess(Copy.Place);
    else
      OnRanges(Copy.Ranges);
    return Expr(std::move(Copy));
  });
}

static bool isTemporary(AtomId Atom, const Program &Does) {
  return any_of(Does.Temporaries,
                [&](const Scratch &Own) { return Own.Buffer == Atom; });
}

std::vector<AtomId> chainfold::renumber(Program &Does) {
  SmallSetVector<AtomId, 16> Symbols;
  for (const Statement &S : Does.Statements)
    forEachAtom(S, [&](AtomId Atom) {
      if (!isIndex(Atom) && !isTemporary(Atom, Does))
        Symbols.insert(Atom);
    });
  SmallDenseMap<AtomId, AtomId, 32> New;
  for (AtomId Atom : Symbols)
    New.insert({Atom, FirstSymbol + New.size()});
  for (Scratch &Own : Does.Temporaries)
    Own.Buffer =
        New.insert({Own.Buffer, FirstSymbol + New.size()}).first->second;

  for (Statement &S : Does.Statements) {
    SmallDenseMap<AtomId, AtomId, 8> Indices;
    forEachAtom(S, [&](AtomId Atom) {
      if (isIndex(Atom))
        Indices.insert({Atom, Indices.size()});
    });
    S = substitute(S, [&](AtomId Atom) {
      return Polynomial::atom(isIndex(Atom) ? Indices.at(Atom) : New.at(Atom));
    });
  }
  return {Symbols.begin(), Symbols.end()};
}

std::vector<std::pair<AtomId, Polynomial>>
chainfold::dropOffsets(Program &Does) {
  MapVector<AtomId, Polynomial> Offsets;
  bool Fits = true;
  auto Rebase = [&](Access &Place) {
    if (isTemporary(Place.Buffer, Does))
      return;
    Polynomial &Bytes = Place.Row ? *Place.Row : Place.Address;
    Polynomial Offset = Bytes.substitute([](AtomId Atom) {
      return isIndex(Atom) ? std::optional(Polynomial()) : std::nullopt;
    });
    Bytes = Bytes - Offsets.insert({Place.Buffer, Offset}).first->second;
    Fits &= !Bytes.isTooLarge();
  };
  std::vector<Statement> Moved = Does.Statements;
  for (Statement &S : Moved)
    changeParts(S, Rebase, [](RangeList &) {});
  if (!Fits)
    return {};
  Does.Statements = std::move(Moved);
  return {Offsets.begin(), Offsets.end()};
}

std::vector<Polynomial> chainfold::abstractSizes(Statement &S, AtomId Fresh,
                                                 Integer MaxKept) {
  std::vector<Polynomial> Values;
  auto Abstract = [&](const Polynomial &Size) {
    if (Size.asConstant().value_or(Unbounded) <= std::max<Integer>(MaxKept, 1))
      return Size;
    Values.push_back(Size);
    return Polynomial::atom(Fresh + Values.size() - 1);
  };
  auto OnAccess = [&](Access &Place) {
    for (AtomId Index : Place.Address.atoms()) {
      if (!isIndex(Index))
        continue;
      // The new symbol must not be negative, so the sign stays outside it.
      Polynomial Stride = Place.stride(Index);
      Integer Unit = Place.Type.bytes();
      if (Stride.terms().front().Coefficient < 0)
        Unit = -Unit;
      auto [Elements, Rest] = Stride.divide(Unit);
      if (Rest.isZero() && !Elements.countSubtracted() &&
          Elements.constantTerm() >= 0)
        Place.Address = Place.Address.divide(Polynomial::atom(Index)).second +
                        Abstract(Elements) * Unit * Polynomial::atom(Index);
    }
  };
  changeParts(S, OnAccess, [&](RangeList &Ranges) {
    for (Range &Each : Ranges)
      if (Each.isRectangular() && Each.Begin.isZero())
        Each.End = Abstract(Each.End);
  });
  return Values;
}

Polynomial chainfold::volumeOf(ArrayRef<Range> Ranges) {
  Polynomial Volume = 1;
  for (const Range &Each : Ranges) {
    auto [Least, Greatest] = boundsOf(Polynomial::atom(Each.Index), Ranges);
    Volume = Volume * (Greatest - Least + 1);
  }
  return Volume;
}
