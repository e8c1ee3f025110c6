//===- GeneralForm.cpp - Statements as the general product ----------------===//

#include "chainfold/Matmul/Kernels/GeneralForm.h"
#include "chainfold/Matmul/Kernels/NormalForm.h"
#include "chainfold/Matmul/Kernels/Storage.h"
#include "chainfold/Matmul/Kernels/Sums.h"
#include "chainfold/Matmul/Kernels/VectorUnits.h"
#include <cmath>

using namespace llvm;
using namespace chainfold;

/// What a run-time extent is taken to be.
static constexpr uint64_t AssumedExtent = 24;

namespace {

/// (-1)^Negates * Scale * Core, with one rounding. No Scale means 1.
struct Scaled {
  Expr Scale, Core;
  bool Negates = false;

  Scaled negated(bool If = true) const { return {Scale, Core, Negates != If}; }
  Expr factor() const {
    if (!Scale)
      return Expr::whole(Negates ? -1 : 1, Core->Type);
    return Negates ? Expr::apply(Op::Negate, {Scale}) : Scale;
  }
};

class Reader {
public:
  Reader(const Statement &S, GeneralProduct &Found) : S(S), Found(Found) {}

  bool read(const Expr &Sum);

private:
  bool chooseIndices(std::array<Expr, 2> &Factors);
  Scaled peel(const Expr &Value) const;
  bool readTerm(const Expr &Step, const std::array<Expr, 2> &Factors);
  bool readEnding(const Expr &Value, const Expr &Sum);
  bool readStart(const Expr &Start);
  bool isScalar(const Expr &Value) const {
    return (Value->FreeIndices & Tiled).none() && !Value.contains(Op::Sum) &&
           !readsOutput(Value, S.Output);
  }
  bool hasAdjacentRows(const Expr &Value) const {
    return Value.is(Op::Load) && !Value->Place.Row &&
           isContiguous(Value->Place, Found.Rows.Index);
  }
  /// Whether a product is added as the source does, if it \p IsFused there.
  bool roundsAlike(bool IsFused) const {
    return S.Permits.Fuse || IsFused == Found.Does.Fuses;
  }

  const Statement &S;
  GeneralProduct &Found;
  IndexSet Tiled;
  bool Subtracts = false;
};

} // namespace

static double assumeExtent(const Range &Over) {
  double Extent = 0;
  for (const Term &Each : Over.End.terms())
    Extent += double(Each.Coefficient) *
              std::pow(double(AssumedExtent), double(Each.Atoms.size()));
  return Extent;
}

/// Puts the factor with the rows first. The longest index that it lacks gives
/// the columns.
bool Reader::chooseIndices(std::array<Expr, 2> &Factors) {
  const auto *Rows = find_if(ArrayRef(S.Ranges), [&](const Range &Each) {
    return isContiguous(S.Output, Each.Index);
  });
  if (Rows == ArrayRef(S.Ranges).end())
    return false;
  if (Factors[1]->FreeIndices[Rows->Index])
    std::swap(Factors[0], Factors[1]);
  const Range *Columns = nullptr;
  for (const Range &Each : S.Ranges)
    if (!Factors[0]->FreeIndices[Each.Index] &&
        (!Columns || assumeExtent(Each) >= assumeExtent(*Columns)))
      Columns = &Each;
  if (!Columns || Columns == Rows || Factors[1]->FreeIndices[Rows->Index])
    return false;
  Found.Rows = *Rows;
  Found.Columns = *Columns;
  Tiled = indicesOf({*Rows, *Columns, Found.Depth});
  copy_if(S.Ranges, std::back_inserter(Found.Batches),
          [&](const Range &Each) { return !Tiled[Each.Index]; });
  return true;
}

Scaled Reader::peel(const Expr &Value) const {
  if (Value.is(Op::Negate))
    return peel(Value[0]).negated();
  if (!Value.is(Op::Multiply) || isScalar(Value[0]) == isScalar(Value[1]))
    return {{}, Value};
  const Expr &Scale = Value[isScalar(Value[1])];
  Scaled Inner = peel(Value[isScalar(Value[0])]);
  if (Scale.isWhole(1) || Scale.isWhole(-1))
    return Inner.negated(Scale.isWhole(-1));
  if (Inner.Scale && !Found.Does.Regroups)
    return {{}, Value};
  Inner.Scale = Inner.Scale ? Scale * Inner.Scale : Scale;
  return Inner;
}

bool Reader::readTerm(const Expr &Step, const std::array<Expr, 2> &Factors) {
  Subtracts = Step.is(Op::Subtract);
  for (auto [Factor, Operand] :
       zip(Factors, std::array{&Found.Left, &Found.Right})) {
    Scaled Parts = peel(Factor);
    if (!Parts.Core.is(Op::Load) || Parts.Core->Place.Row ||
        Parts.Core->Place.Buffer == S.Output.Buffer ||
        !Parts.Core->FreeIndices[Found.Depth.Index])
      return false;
    Subtracts ^= std::exchange(Parts.Negates, false);
    *Operand = {Parts.factor(), Parts.Core->Place};
    Found.Does.Regroups &= !Parts.Scale;
  }
  auto CanCopy = [&](const ScaledAccess &Operand, const Range &Own) {
    return isContiguous(Operand.Place, Own.Index) ||
           isContiguous(Operand.Place, Found.Depth.Index);
  };
  return CanCopy(Found.Left, Found.Rows) &&
         (Found.Right.Scale.isWhole(1) || CanCopy(Found.Right, Found.Columns));
}

bool Reader::readEnding(const Expr &Value, const Expr &Sum) {
  Scaled Own = peel(Value), Other;
  bool IsFused = Value.is(Op::MultiplyAdd);
  if (IsFused) {
    Own = peel(Value[0] * Value[1]);
    Other = peel(Value[2]);
    // The factor that is no scalar must not have been rounded.
    if (Own.Core == Value[0] * Value[1] ||
        peel(Value[isScalar(Value[0])]).Scale)
      return false;
  } else if (Value.is(Op::Add) || Value.is(Op::Subtract)) {
    Own = peel(Value[0]);
    Other = peel(Value[1]).negated(Value.is(Op::Subtract));
  }
  if (Other.Core == Sum) {
    if (IsFused && Own.Scale)
      return false;
    IsFused = false;
    std::swap(Own, Other);
  }
  if (Own.Core != Sum || (Other.Core && (!hasAdjacentRows(Other.Core) ||
                                         (Own.Scale && !roundsAlike(IsFused)))))
    return false;
  Found.Out = {Own.factor(), S.Output};
  if (Other.Core)
    Found.Addend = {Other.factor(), Other.Core->Place};
  return true;
}

bool Reader::readStart(const Expr &Start) {
  bool IsZero =
      Start.isWhole(0) && (Start->Number == 0 || S.Permits.IgnoreZeroSign);
  // a * (s - sum) = -a * sum + a * s
  Scaled Parts = peel(Start);
  if (Found.Does.Regroups &&
      (IsZero || (!Found.Addend && hasAdjacentRows(Parts.Core)))) {
    if (!IsZero)
      Found.Addend = {Found.Out.Scale.isWhole(1)
                          ? Parts.factor()
                          : Found.Out.Scale * Parts.factor(),
                      Parts.Core->Place};
    if (std::exchange(Subtracts, false))
      Found.Out.Scale = Expr::apply(Op::Negate, {Found.Out.Scale});
    return true;
  }
  if (IsZero)
    return true;
  // The addend may be the output under another name.
  if (Found.Addend)
    return false;
  if (!hasAdjacentRows(Start)) {
    Found.Before = Statement{S.Ranges, S.Output, Start, S.Permits};
    return readStart(Expr::load(S.Output));
  }
  Found.Start = Start->Place;
  return true;
}

bool Reader::read(const Expr &Sum) {
  std::optional<std::array<Expr, 2>> Factors = factorsOf(Sum[1]);
  Found.Depth = Sum->Ranges.front();
  Found.Does = {Sum->Type, S.Permits.Fuse || Sum[1].is(Op::MultiplyAdd),
                S.Permits.Regroup && S.Permits.IgnoreZeroSign};
  if (!Factors || !chooseIndices(*Factors) || !readTerm(Sum[1], *Factors))
    return false;
  if (!readEnding(S.Value, Sum)) {
    std::optional<std::array<Statement, 2>> Parts = splitAfterSum(S);
    if (!Parts)
      return false;
    Found.After = Parts->back();
    Found.Out = {Expr::whole(1, Sum->Type), S.Output};
  }
  if (!readStart(Sum[0]))
    return false;
  if (Subtracts)
    Found.Left.Scale = Expr::apply(Op::Negate, {Found.Left.Scale});
  return true;
}

std::optional<GeneralProduct>
chainfold::readGeneralProduct(const Statement &Given, bool FusesMultiplyAdd) {
  ElementType Type = Given.Output.Type;
  if (!Type.IsFloat || Type.IsComplex || !hasKernels(Type) ||
      Given.Output.Row || Given.Ranges.size() < 2 ||
      Given.Value->Size > Expr::MaxNodes / 2 ||
      findSums(Given.Value).size() != 1)
    return std::nullopt;
  Statement S = normalize(Given, FusesMultiplyAdd);
  Expr Sum = findSums(S.Value).front();
  auto IsPlain = [](const Range &Each) {
    return Each.isRectangular() && Each.Begin.isZero();
  };
  GeneralProduct Found;
  if (Sum->Type != Type || Sum->Ranges.size() != 1 ||
      !IsPlain(Sum->Ranges.front()) || !all_of(S.Ranges, IsPlain) ||
      !Reader(S, Found).read(Sum))
    return std::nullopt;
  return Found;
}
