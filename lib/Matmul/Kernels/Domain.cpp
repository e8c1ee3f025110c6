//===- Domain.cpp - Sets of indices between affine bounds -----------------===//

#include "chainfold/Matmul/Kernels/Domain.h"
#include "chainfold/Matmul/Kernels/Loops.h"

using namespace llvm;
using namespace chainfold;

/// Zero if it is not a constant.
static Integer coefficientOf(AtomId Index, const Polynomial &Bound) {
  return Bound.divide(Polynomial::atom(Index)).first.asConstant().value_or(0);
}

Domain::Domain(ArrayRef<Range> Ranges) {
  for (const Range &Each : Ranges)
    add(Each);
}

void Domain::add(const Range &More) {
  Polynomial Index = Polynomial::atom(More.Index);
  Bounds.push_back(Index - More.Begin);
  Bounds.push_back(More.End - 1 - Index);
}

Domain Domain::about(AtomId Index) const {
  Domain Part;
  copy_if(Bounds, std::back_inserter(Part.Bounds),
          [&](const Polynomial &Bound) { return Bound.mentions(Index); });
  return Part;
}

bool Domain::ties(AtomId First, AtomId Second) const {
  return !about(First).about(Second).Bounds.empty();
}

bool Domain::hasUnitSteps(AtomId Index) const {
  return all_of(about(Index).Bounds, [&](const Polynomial &Bound) {
    return magnitude(coefficientOf(Index, Bound)) == 1;
  });
}

// Fourier and Motzkin's elimination, which is exact with unit coefficients.
Domain Domain::eliminate(AtomId Index) const {
  Domain Rest;
  for (const Polynomial &Lower : Bounds) {
    if (!Lower.mentions(Index))
      Rest.Bounds.push_back(Lower);
    if (coefficientOf(Index, Lower) <= 0)
      continue;
    for (const Polynomial &Upper : Bounds)
      if (coefficientOf(Index, Upper) < 0 && indicesOf(Lower + Upper).any())
        Rest.Bounds.push_back(Lower + Upper);
  }
  return Rest;
}

Domain Domain::atExtreme(const Range &Over, bool Greatest) const {
  Domain Extreme;
  for (const Polynomial &Bound : Bounds) {
    auto [Stride, Rest] = Bound.divide(Polynomial::atom(Over.Index));
    bool Grows = coefficientOf(Over.Index, Bound) > 0;
    Extreme.Bounds.push_back(
        Rest + Stride * (Grows == Greatest ? Over.End - 1 : Over.Begin));
  }
  return Extreme;
}

/// Adds \p New to lower limits (\p Sign 1) or upper ones (-1), unless it
/// differs from one of them by a constant. Then the tighter one stays.
static void addLimit(SmallVectorImpl<Polynomial> &Limits, const Polynomial &New,
                     int Sign) {
  for (Polynomial &Known : Limits)
    if (std::optional<Integer> Margin = (New - Known).asConstant()) {
      if (*Margin * Sign > 0)
        Known = New;
      return;
    }
  Limits.push_back(New);
}

IndexRun Domain::solve(AtomId Index, Emitter &Emit) const {
  IRBuilderBase &Builder = Emit.Builder;
  SmallVector<Polynomial, 2> Begins, Ends, Others;
  for (const Polynomial &Bound : Bounds) {
    auto [Stride, Rest] = Bound.divide(Polynomial::atom(Index));
    if (Stride == 1)
      addLimit(Begins, -Rest, 1);
    else if (Stride == -1)
      addLimit(Ends, Rest + 1, -1);
    else if (Rest.asConstant().value_or(-1) < 0)
      addLimit(Others, Rest, -1);
  }
  Value *First = Emit.polynomial(Begins.front()), *Count = nullptr;
  for (const Polynomial &Begin : drop_begin(Begins))
    First = createMax(Builder, First, Emit.polynomial(Begin));
  for (const Polynomial &End : Ends) {
    Value *Room = Begins.size() == 1
                      ? Emit.polynomial(End - Begins.front())
                      : Builder.CreateSub(Emit.polynomial(End), First);
    Count = Count ? createMin(Builder, Count, Room) : Room;
  }
  for (const Polynomial &Other : Others)
    Count = Builder.CreateSelect(Builder.CreateIsNeg(Emit.polynomial(Other)),
                                 Builder.getInt64(0), Count);
  return {First, Count};
}
