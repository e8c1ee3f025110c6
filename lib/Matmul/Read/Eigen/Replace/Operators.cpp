//===- Operators.cpp - Eigen's operators on elements ----------------------===//

#include "chainfold/Matmul/Read/Eigen/Replace/Translator.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

void Translator::requireAtMost(const Polynomial &Size, int64_t Limit) {
  if (Limit)
    Translated.Holds.NotNegative.push_back(Polynomial(Limit) - Size);
}

Translator::View Translator::combine(const Node &Part, View Left, View Right) {
  Op Kind = Part.Kind == Form::Sum          ? Op::Add
            : Part.Kind == Form::Difference ? Op::Subtract
            : Part.Kind == Form::Times      ? Op::Multiply
                                            : Op::Divide;
  auto Promote = [Element = Part.Element](const Expr &Value) {
    if (Value->Type == Element)
      return Value;
    return Expr::apply(Op::Complex, {Value, Expr::whole(0, Value->Type)});
  };
  return {agree(Left.Rows, Right.Rows), agree(Left.Columns, Right.Columns),
          [=](const Polynomial &I, const Polynomial &J) {
            return Expr::apply(
                Kind, {Promote(Left.At(I, J)), Promote(Right.At(I, J))});
          },
          Kind == Op::Multiply && Part.isView()};
}

Translator::View Translator::multiply(const Node &Part, View Left, View Right) {
  agree(Left.Columns, Right.Rows);
  Polynomial Inner = Right.rows().asConstant() ? Right.rows() : Left.columns();
  View Product{Left.Rows, Right.Columns, nullptr, false};
  // A diagonal scales the rows or the columns. Its zeros take no part.
  if (Left.IsDiagonal || Right.IsDiagonal) {
    Product.At = [=](const Polynomial &I, const Polynomial &J) {
      const Polynomial &K = Left.IsDiagonal ? I : J;
      return Left.At(I, K) * Right.At(K, J);
    };
    return Product;
  }
  Left = store(Left, Part.Element);
  Right = store(Right, Part.Element);
  Polynomial Work = Left.rows() * Inner * Right.columns();
  if (Pays.OutweighingGain)
    WorkMargins.push_back(Polynomial(Pays.MostWork) - Work);
  else
    requireAtMost(Work, Pays.MostWork);
  requireAtMost(-Left.rows() * Right.columns(), -Pays.LeastElements);
  requireAtMost(-Work, -Pays.LeastWork);
  Product.At = [=, Index = FirstSumIndex + Sums++, Element = Part.Element](
                   const Polynomial &I, const Polynomial &J) {
    RangeList Ranges;
    Polynomial K = addRange(Ranges, Index, Inner);
    Expr Term = Left.At(I, K) * Right.At(K, J);
    return Ranges.empty() ? Term
                          : Expr::sumOf(Ranges, Expr::whole(0, Element), Term);
  };
  return Product;
}

/// An element of a triangular or self-adjoint view.
static Expr triangleAt(const Node &Part, const Polynomial &I,
                       const Polynomial &J, const Expr &Own,
                       const Expr &Mirrored) {
  Polynomial Depth = Part.Mode & Lower ? I - J : J - I;
  Expr Zero = Expr::whole(0, Part.Element), Outside = Zero, Diagonal;
  if (Part.Kind == Form::SelfAdjoint) {
    Outside = Mirrored;
    if (Part.Element.IsComplex) {
      Outside = Expr::apply(Op::Conjugate, {Mirrored});
      Diagonal =
          Expr::apply(Op::Complex, {Expr::apply(Op::RealPart, {Own}), Zero[1]});
    }
  } else if (Part.Mode & ZeroDiag) {
    Depth = Depth - 1;
  } else if (Part.Mode & UnitDiag) {
    Diagonal = Expr::whole(1, Part.Element);
  }
  if (!Diagonal)
    return Expr::choose(Op::IfNotNegative, Depth, Own, Outside);
  return Expr::choose(Op::IfNotNegative, Depth - 1, Own,
                      Expr::choose(Op::IfZero, Depth, Diagonal, Outside));
}

/// The forms with one operand, which pick or change its elements.
Translator::View Translator::select(const Node &Part, View Whole,
                                    Value *Object) {
  if (Part.Kind == Form::AsDiagonal)
    Whole = store(Whole, Part.Element);
  View Result = Whole;
  View::Elements At = Whole.At;
  auto &NotNegative = Translated.Holds.NotNegative;
  switch (Part.Kind) {
  case Form::Negated:
  case Form::Conjugated:
    if (Part.Kind == Form::Conjugated && !Part.Element.IsComplex)
      break;
    Result.At = [At, Kind = Part.Kind == Form::Negated ? Op::Negate
                                                       : Op::Conjugate](
                    const Polynomial &I, const Polynomial &J) {
      return Expr::apply(Kind, {At(I, J)});
    };
    break;
  case Form::Transposed:
    return Whole.transposed();
  case Form::Block: {
    Polynomial Top = getNumber(Part.FirstRow, Object);
    Polynomial Left = getNumber(Part.FirstColumn, Object);
    Result.Rows = getSize(Part.Rows, Part.RowCount, Object);
    Result.Columns = getSize(Part.Columns, Part.ColumnCount, Object);
    NotNegative.insert(NotNegative.end(),
                       {Top, Left, Whole.rows() - Top - Result.rows(),
                        Whole.columns() - Left - Result.columns()});
    Result.At = [=](const Polynomial &I, const Polynomial &J) {
      return At(I + Top, J + Left);
    };
    break;
  }
  case Form::AsDiagonal: {
    bool IsColumn = Part.Operands[0].Columns.Exact == 1;
    Result.Rows = Result.Columns = IsColumn ? Whole.Rows : Whole.Columns;
    Result.IsDiagonal = true;
    Result.At = [=, Element = Part.Element](const Polynomial &I,
                                            const Polynomial &J) {
      return Expr::choose(Op::IfZero, I - J, IsColumn ? At(I, 0) : At(0, I),
                          Expr::whole(0, Element));
    };
    break;
  }
  case Form::DiagonalOf: {
    int64_t Top = std::max<int64_t>(-Part.Mode, 0), Left = Top + Part.Mode;
    auto Less = [&](const Polynomial &Size, int64_t Skipped) {
      return Builder.CreateSub(valueOf(Size), Builder.getInt64(Skipped));
    };
    Result.Rows =
        Part.Rows.isFixed()
            ? Polynomial(Part.Rows.Exact)
            : Polynomial::atom(addSymbol(Builder.CreateBinaryIntrinsic(
                  Intrinsic::smin, Less(Whole.rows(), Top),
                  Less(Whole.columns(), Left))));
    Result.Columns = 1;
    Result.IsDiagonal = false;
    Result.At = [=](const Polynomial &I, const Polynomial &) {
      return At(I + Top, I + Left);
    };
    break;
  }
  case Form::Total:
    Result.Rows = 1;
    Result.IsCheap = false;
    Result.At = [=, Index = FirstSumIndex + Sums++, Element = Part.Element](
                    const Polynomial &, const Polynomial &) {
      RangeList Ranges;
      Expr Term = At(addRange(Ranges, Index, Whole.rows()), 0);
      return Ranges.empty()
                 ? Term
                 : Expr::sumOf(Ranges, Expr::whole(0, Element), Term);
    };
    break;
  case Form::SelfAdjoint:
    agree(Whole.Rows, Whole.Columns);
    [[fallthrough]];
  case Form::Triangular:
    requireAtMost(Whole.rows(), Part.Kind == Form::Triangular
                                    ? Pays.MostTriangleRows
                                    : Pays.MostSymmetricRows);
    Result.At = [At, &Part](const Polynomial &I, const Polynomial &J) {
      return triangleAt(Part, I, J, At(I, J), At(J, I));
    };
    break;
  default:
    break;
  }
  return Result;
}
