//===- BindCall.cpp - A product as the arguments of a routine -------------===//

#include "chainfold/Matmul/Plan/Summands.h"
#include "chainfold/Matmul/Write/CallWriter.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// Strides are in elements.
struct View {
  Access Start;
  Polynomial Rows, Columns, RowStride, ColumnStride;
  bool IsConjugated = false;
  /// If only one triangle is read, the routine that takes such an operand.
  Formula Structure = Formula::Gemm;
  bool IsLower = false, HasUnitDiagonal = false;

  View transposed() const {
    return {Start,        Columns,   Rows,     ColumnStride,   RowStride,
            IsConjugated, Structure, !IsLower, HasUnitDiagonal};
  }
};

/// Result = Alpha * Left * Right + Rest.
struct Product {
  View Left, Right, Result;
  /// If only one triangle of the result is written.
  std::optional<bool> IsLower;

  Product transposed() const {
    return {Right.transposed(), Left.transposed(), Result.transposed(),
            IsLower ? std::optional(!*IsLower) : std::nullopt};
  }
};

class Binder {
public:
  Binder(const CallWriter::Callable &To, bool IsRowMajor)
      : Of(To.Of), IsRowMajor(IsRowMajor) {
    Bound.To = &To;
  }
  bool bind(const Product &P);

  CallWriter::Binding Bound;

private:
  Polynomial &number(Role Part) { return Bound.Numbers[unsigned(Part)]; }
  Access &start(Role Data) {
    return Bound.Starts[unsigned(Data) - unsigned(Role::A)];
  }
  bool bindStored(Role Data, Role Leading, const View &Stored);
  bool bindOperand(Role Data, Role Leading, Role Operation, bool IsTransposed,
                   const View &Operand);
  bool bindVector(Role Data, Role Increment, const View &Vector);
  bool bindStructured(const Product &P);

  const Routine &Of;
  bool IsRowMajor;
};
} // namespace

/// Passes a matrix that lies in the call's layout.
bool Binder::bindStored(Role Data, Role Leading, const View &Stored) {
  View Columns = IsRowMajor ? Stored.transposed() : Stored;
  Polynomial Stride =
      Columns.Columns == 1 ? Columns.Rows : Columns.ColumnStride;
  Conditions Valid;
  (Of.position(Leading) ? Valid.NotNegative : Valid.Zero)
      .push_back(Stride - Columns.Rows);
  if ((Columns.RowStride != 1 && Columns.Rows != 1) || !isPlausible(Valid) ||
      (Stride == 1 && Columns.Rows != 1))
    return false;
  Bound.Holds.append(Valid);
  start(Data) = Stored.Start;
  number(Leading) = Stride;
  return true;
}

bool Binder::bindOperand(Role Data, Role Leading, Role Operation,
                         bool IsTransposed, const View &Operand) {
  bool CanChoose = Of.position(Operation).has_value();
  number(Operation) = NoTrans;
  if (!Operand.IsConjugated && !IsTransposed &&
      bindStored(Data, Leading, Operand))
    return true;
  number(Operation) = Operand.IsConjugated ? ConjTrans : Trans;
  return (CanChoose || (IsTransposed && !Operand.IsConjugated)) &&
         bindStored(Data, Leading, Operand.transposed());
}

bool Binder::bindVector(Role Data, Role Increment, const View &Vector) {
  start(Data) = Vector.Start;
  Polynomial &Stride = number(Increment) =
      Vector.Rows == 1 ? 1 : Vector.RowStride;
  // With a negative increment, the routine is given the lowest address.
  if (Stride.asConstant().value_or(0) < 0)
    start(Data).Address +=
        Stride * (Vector.Rows - 1) * Vector.Start.Type.bytes();
  else
    Bound.Holds.NotNegative.push_back(Stride - 1);
  return !Vector.IsConjugated && (Of.position(Increment) || Stride == 1);
}

/// One operand is symmetric or triangular. trmm multiplies its result in place,
/// so the other is not passed.
bool Binder::bindStructured(const Product &P) {
  bool IsLeft = P.Left.Structure == Of.Computes;
  const View &Special = IsLeft ? P.Left : P.Right,
             &Dense = IsLeft ? P.Right : P.Left;
  if (P.IsLower || Special.Structure != Of.Computes ||
      Dense.Structure != Formula::Gemm ||
      !bindOperand(Role::A, Role::Lda, Role::TransA, /*IsTransposed=*/false,
                   Special))
    return false;
  number(Role::Side) = IsLeft ? LeftSide : RightSide;
  number(Role::Uplo) =
      Special.IsLower == (number(Role::TransA) == NoTrans) ? Lower : Upper;
  number(Role::Diag) = Special.HasUnitDiagonal ? Unit : NonUnit;
  number(Role::M) = P.Result.Rows;
  number(Role::N) = P.Result.Columns;
  return bindStored(Role::C, Role::Ldc, P.Result) &&
         (Of.Computes == Formula::Trmm ||
          (!Dense.IsConjugated && bindStored(Role::B, Role::Ldb, Dense)));
}

bool Binder::bind(const Product &P) {
  number(Role::Layout) = IsRowMajor ? RowMajor : ColumnMajor;
  if (Of.position(Role::Side))
    return bindStructured(P);
  if (P.Left.Structure != Formula::Gemm || P.Right.Structure != Formula::Gemm)
    return false;
  if (P.IsLower.has_value() != (Of.Computes == Formula::Syrk) ||
      !bindOperand(Role::A, Role::Lda, Role::TransA, Of.TransposesA, P.Left))
    return false;
  number(Role::M) = P.Left.Rows;
  number(Role::K) = P.Left.Columns;
  number(Role::N) = Of.IsForVectors ? P.Left.Columns : P.Right.Columns;
  if (Of.IsForVectors) {
    if (number(Role::TransA) != NoTrans)
      std::swap(number(Role::M), number(Role::N));
    return P.Result.Columns == 1 && bindVector(Role::B, Role::Ldb, P.Right) &&
           bindVector(Role::C, Role::Ldc, P.Result);
  }
  if (P.IsLower) {
    number(Role::Uplo) = *P.IsLower ? Lower : Upper;
    return !P.Left.IsConjugated && !P.Right.IsConjugated &&
           P.Left.Start == P.Right.Start &&
           P.Left.RowStride == P.Right.ColumnStride &&
           P.Left.ColumnStride == P.Right.RowStride &&
           bindStored(Role::C, Role::Ldc, P.Result);
  }
  return bindOperand(Role::B, Role::Ldb, Role::TransB, Of.TransposesB,
                     P.Right) &&
         bindStored(Role::C, Role::Ldc, P.Result);
}

/// Leaves in \p Factor the element of the one triangle that it reads, if it is
/// symmetric or zero in the other.
static void readStructure(Expr &Factor, const Range &Rows, const Range &Columns,
                          View &Into) {
  if (!Factor.is(Op::IfNotNegative) || !Rows.isRectangular() ||
      Rows.Begin != Columns.Begin || Rows.End != Columns.End)
    return;
  Polynomial Below =
      Polynomial::atom(Rows.Index) - Polynomial::atom(Columns.Index);
  auto IsOnDiagonal = [&](const Expr &Test) {
    return Test->Place.Address == Below || Test->Place.Address == -Below;
  };
  Expr Mirrored =
      substitute(Factor[0], [&](AtomId Atom) -> std::optional<Polynomial> {
        if (Atom != Rows.Index && Atom != Columns.Index)
          return std::nullopt;
        return Polynomial::atom(Atom ^ Rows.Index ^ Columns.Index);
      });
  if (!IsOnDiagonal(Factor) || (!Factor[1].isWhole(0) && Factor[1] != Mirrored))
    return;
  Into.Structure = Factor[1].isWhole(0) ? Formula::Trmm : Formula::Symm;
  Into.IsLower = Factor->Place.Address == Below;
  Factor = Expr(Factor[0]);
  Into.HasUnitDiagonal = Into.Structure == Formula::Trmm &&
                         Factor.is(Op::IfZero) && IsOnDiagonal(Factor) &&
                         Factor[0].isWhole(1);
  if (Into.HasUnitDiagonal)
    Factor = Expr(Factor[1]);
}

/// \p Factor as a matrix whose rows and columns are these ranges, of which one
/// may be missing.
static std::optional<View> viewOf(Expr Factor, const Range *Rows,
                                  const Range *Columns, ArrayRef<Range> All) {
  View Found;
  if (Rows && Columns)
    readStructure(Factor, *Rows, *Columns, Found);
  if ((Found.IsConjugated = Factor.is(Op::Conjugate)))
    Factor = Expr(Factor[0]);
  if (!Factor.is(Op::Load) || Factor->Place.Row)
    return std::nullopt;
  Found.Start = Factor->Place;
  for (auto [Over, Extent, Stride] :
       {std::tuple(Rows, &Found.Rows, &Found.RowStride),
        {Columns, &Found.Columns, &Found.ColumnStride}}) {
    *Extent = *Stride = 1;
    if (!Over)
      continue;
    auto [Least, Greatest] = boundsOf(Polynomial::atom(Over->Index), All);
    auto [Bytes, Rest] =
        Found.Start.Address.divide(Polynomial::atom(Over->Index));
    auto [Elements, Odd] = Bytes.divide(Factor->Type.bytes());
    if (Elements.isZero() || !Odd.isZero())
      return std::nullopt;
    Found.Start.Address = Rest + Bytes * Least;
    *Extent = Greatest - Least + 1;
    *Stride = Elements;
  }
  return (Found.Start.indices() & indicesOf(All)).any() ? std::nullopt
                                                        : std::optional(Found);
}

static Expr productOf(const Summand &Term, ElementType Type) {
  Expr Value = Expr::whole(Term.Count, Type);
  for (const Expr &Factor : Term.Factors)
    Value = Value.isWhole(1) ? Factor : Value * Factor;
  for (const Polynomial &P : Term.Diagonals)
    Value = Expr::choose(Op::IfZero, P, Value, Expr::whole(0, Type));
  return Value;
}

static std::optional<Product> readProduct(const Statement &S,
                                          const Summand &Term) {
  if (S.Ranges.size() > 2 || Term.Summed.size() != 1 ||
      Term.Factors.size() != 2 || !Term.Diagonals.empty())
    return std::nullopt;
  RangeList All = S.Ranges;
  All.push_back(Term.Summed.front());
  const Range *Rows = S.Ranges.empty() ? nullptr : &S.Ranges[0],
              *Columns = S.Ranges.size() < 2 ? nullptr : &S.Ranges[1];
  bool Swaps = Rows && !Term.Factors[0]->FreeIndices[Rows->Index];
  std::optional<View> Left =
                          viewOf(Term.Factors[Swaps], Rows, &All.back(), All),
                      Right = viewOf(Term.Factors[!Swaps], &All.back(), Columns,
                                     All),
                      Result = viewOf(Expr::load(S.Output), Rows, Columns, All);
  if (!Left || !Right || !Result || (Rows && !Rows->isRectangular()))
    return std::nullopt;
  Product Found{*Left, *Right, *Result, std::nullopt};
  if (!Columns || Columns->isRectangular())
    return Found;
  Polynomial Row = Polynomial::atom(Rows->Index);
  Found.IsLower = Columns->End == Row + 1;
  return *Columns == Range{Columns->Index, *Found.IsLower ? Rows->Begin : Row,
                           *Found.IsLower ? Row + 1 : Rows->End}
             ? std::optional(Found)
             : std::nullopt;
}

/// What a triangle multiplies in \p Term, at the place of the result.
static Expr denseOperandOf(const Statement &S, const Summand &Term) {
  bool IsSecond = Term.Factors[0].is(Op::IfNotNegative);
  const Expr &Dense = Term.Factors[IsSecond];
  AtomId Missing = S.Ranges[Dense->FreeIndices[S.Ranges[0].Index]].Index;
  return substitute(Dense, Term.Summed.front().Index,
                    Polynomial::atom(Missing));
}

/// Whether the call can pass its sizes, given what this adds to its conditions.
static bool fitSizes(CallWriter::Binding &Bound) {
  const Routine &Of = Bound.To->Of;
  for (unsigned Part : seq(RoleCount)) {
    if (!Of.Positions[Part] || !Routine::isSize(Role(Part)))
      continue;
    if ((Of.IsDeclared ? sizeBitsOf(*Bound.To->Model, Of) : Of.SizeBits) == 32)
      Bound.Holds.NotNegative.push_back(INT32_MAX - Bound.Numbers[Part]);
    // Roles may share a parameter, as in "m=n".
    for (unsigned Other : seq(Part))
      if (Of.Positions[Other] == Of.Positions[Part] &&
          Bound.Numbers[Other] != Bound.Numbers[Part])
        return false;
  }
  return isPlausible(Bound.Holds);
}

std::optional<CallWriter::Binding> CallWriter::bind(const Statement &S) const {
  ElementType Type = S.Output.Type;
  if (empty() || !S.Permits.Regroup || !S.Value.contains(Op::Sum) ||
      S.Value.contains(Op::Convert))
    return std::nullopt;
  // The indices of a slice are not the statement's own, and stay as they are.
  Expander Algebra{S.Permits, IndexSupply(S)};
  Algebra.Fresh.reserve(S.Value->FreeIndices | S.Output.indices());
  std::optional<Summands> Terms = Algebra.expand(S.Value, S.Ranges);
  auto IsSummed = [](const Summand &Each) { return !Each.Summed.empty(); };
  if (!Terms || count_if(*Terms, IsSummed) != 1 || !Algebra.Holds.empty())
    return std::nullopt;
  auto TakeScalars = [&](Summand &Term) {
    IndexSet Own = indicesOf(S.Ranges) | indicesOf(Term.Summed);
    auto IsScalar = [&](const Expr &Factor) {
      return (Factor->FreeIndices & Own).none() &&
             Factor != Expr::load(S.Output);
    };
    Summand Scalars{std::exchange(Term.Count, 1)};
    copy_if(Term.Factors, std::back_inserter(Scalars.Factors), IsScalar);
    erase_if(Term.Factors, IsScalar);
    return productOf(Scalars, Type);
  };
  Summand Term = *find_if(*Terms, IsSummed);
  erase_if(*Terms, IsSummed);
  Expr Alpha = TakeScalars(Term), Rest, Beta = Expr::whole(0, Type);
  std::optional<Product> Whole = readProduct(S, Term);
  if (!Whole || Alpha.contains(Op::Sum))
    return std::nullopt;
  for (const Summand &Each : *Terms)
    Rest = Rest ? Rest + productOf(Each, Type) : productOf(Each, Type);
  bool IsInPlace = Terms->empty();
  if (Terms->size() == 1) {
    Beta = TakeScalars(Terms->front());
    IsInPlace = Terms->front().isLike({1, {Expr::load(S.Output)}}) &&
                !Beta.contains(Op::Sum);
  }

  for (const Callable &To : Callables) {
    const Routine &Of = To.Of;
    bool PassesBeta =
        IsInPlace && (Of.position(Role::Beta) || Beta.isWhole(Of.Accumulates));
    bool Multiplies = Of.Computes == Formula::Trmm;
    if (Type != ElementType{true, Of.IsDouble ? 64U : 32U, Of.IsComplex} ||
        !(Of.position(Role::Alpha) || Alpha.isWhole(1)) ||
        !(Multiplies ? Terms->empty()
                     : PassesBeta || Of.position(Role::Beta) || Of.Accumulates))
      continue;
    // C^T = B^T * A^T is the same product.
    for (bool IsRowMajor : {true, false})
      for (const Product &Way : {*Whole, Whole->transposed()}) {
        Binder Passing(To, IsRowMajor);
        Binding &Bound = Passing.Bound;
        if ((!Of.position(Role::Layout) && IsRowMajor != Of.IsRowMajor) ||
            !Passing.bind(Way) || !fitSizes(Bound))
          continue;
        Bound.Alpha = Alpha;
        Bound.Sum = Expr::sumOf(Term.Summed, Expr::whole(0, Type),
                                Term.Factors[0] * Term.Factors[1]);
        Bound.Beta = PassesBeta ? Beta : Expr::whole(1, Type);
        if (Multiplies)
          Bound.Before =
              Statement{S.Ranges, S.Output, denseOperandOf(S, Term), S.Permits};
        else if (!PassesBeta)
          Bound.Before =
              Statement{S.Ranges, S.Output, Rest ? Rest : Expr::whole(0, Type),
                        S.Permits};
        return std::move(Bound);
      }
  }
  return std::nullopt;
}
