//===- Packed.cpp - Small products in registers ---------------------------===//

#include "chainfold/Matmul/Values/Packed.h"
#include "chainfold/Matmul/Kernels/Storage.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/Generator.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/Analysis/VectorUtils.h"

using namespace llvm;
using namespace chainfold;

/// Replaces \p Matrix by its operand if it is a transpose of that \p Shape.
static bool skipTranspose(Value *&Matrix, MatrixShape Shape) {
  std::optional<MatrixOperation> Op = matchMatrixOperation(Matrix);
  if (!Op || Op->Kind != NodeKind::Transpose || !(Op->Result == Shape))
    return false;
  Matrix = Op->Operands[0];
  return true;
}

ValueProduct::ValueProduct(Instruction &Call)
    : Call(&Call), Left(Call.getOperand(0)), Right(Call.getOperand(1)) {
  MatrixOperation Op = *matchMatrixOperation(Call);
  Size = {Op.Result.Rows, Op.Inner, Op.Result.Columns};
  LeftTransposed = skipTranspose(Left, Op.operandShape(0));
  RightTransposed = skipTranspose(Right, Op.operandShape(1));
  if (hasRowMajorIntrinsics())
    mirror();
}

// (A*B)^T = B^T * A^T
void ValueProduct::mirror() {
  std::swap(Size.Rows, Size.Columns);
  std::swap(Left, Right);
  std::swap(LeftTransposed, RightTransposed);
}

/// Cuts \p Matrix into whole vectors.
static Pieces split(IRBuilderBase &Builder, const VectorUnit &Unit,
                    Value *Matrix, int Rows, int Columns, bool Transposed) {
  auto Lanes = int(Unit.LoweringLanes);
  // The backend would take a load of an odd size apart into scalars.
  auto *Load = dyn_cast<LoadInst>(Matrix);
  bool Reloads = Load && Load->isSimple() && !isPowerOf2_32(Rows * Columns);
  Pieces Vectors;
  for (int First = 0; First < Rows * Columns; First += Lanes) {
    int Count = std::min(Lanes, Rows * Columns - First);
    Piece &Part = Vectors.emplace_back();
    for (int Index = First; Index < First + Count; ++Index)
      Part.Cells.push_back(Transposed ? Cell{Index / Columns, Index % Columns}
                                      : Cell{Index % Rows, Index / Rows});
    Part.Cells.resize(Lanes);
    if (!Reloads)
      Part.Vector = Builder.CreateShuffleVector(
          Matrix, createSequentialMask(First, Count, Lanes - Count));
  }
  if (!Reloads)
    return Vectors;
  IRBuilder<> AtLoad(Load);
  ElementType Element = laneTypeOf(Load->getType()->getScalarType());
  Polynomial Row = Polynomial::atom(0), Column = Polynomial::atom(1);
  Access Place{FirstSymbol,
               (Transposed ? Row * Columns + Column : Column * Rows + Row) *
                   Element.bytes(),
               Element};
  Emitter Emit(AtLoad, Load->getPointerOperand());
  KernelContext Context(Emit, Unit, {}, Padding::Any,
                        commonAlignment(Load->getAlign(), Element.bytes()));
  TiledStatement Whole{Place, {}, 0, 1, {}, {}};
  Value *Zero = AtLoad.getInt64(0);
  Tile All{Context,
           Whole,
           {TileAxis{0, Zero, unsigned(Rows)},
            TileAxis{1, Zero, unsigned(Columns)}, TileAxis()}};
  Storage(All, Place).load(Vectors);
  return Vectors;
}

Value *chainfold::writePacked(IRBuilderBase &Builder,
                              const ValueProduct &Product,
                              const VectorUnit &Unit) {
  Instruction &Call = *Product.Call;
  IRBuilderBase::FastMathFlagGuard Guard(Builder);
  bool IsInteger = Call.getType()->isIntOrIntVectorTy();
  if (!IsInteger)
    Builder.setFastMathFlags(Call.getFastMathFlags());
  auto AddTerm = [&](Value *X, Value *Y, Value *Sum) -> Value * {
    if (Sum && Builder.getFastMathFlags().allowContract())
      return Builder.CreateIntrinsic(Intrinsic::fmuladd, X->getType(),
                                     {X, Y, Sum});
    Value *Term =
        IsInteger ? Builder.CreateMul(X, Y) : Builder.CreateFMul(X, Y);
    if (!Sum)
      return Term;
    return IsInteger ? Builder.CreateAdd(Sum, Term)
                     : Builder.CreateFAdd(Sum, Term);
  };

  auto Rows = int(Product.Size.Rows), Depth = int(Product.Size.Depth);
  auto Columns = int(Product.Size.Columns);
  auto Lanes = int(fitLanes(Product.Size.Rows * Columns, Unit.LoweringLanes));
  Pieces Left =
      split(Builder, Unit, Product.Left, Rows, Depth, Product.LeftTransposed);
  Pieces Right = split(Builder, Unit, Product.Right, Depth, Columns,
                       Product.RightTransposed);
  SmallVector<Value *, 4> Sums;
  for (int First = 0; First < Rows * Columns; First += Lanes) {
    Pieces Lefts(Depth), Rights(Depth);
    // Spare lanes go on with the rows, so that vectors can share shuffles. They
    // repeat the last column, and so raise no exception of their own.
    for (int Term = 0; Term < Depth; ++Term)
      for (int Index = First; Index < First + Lanes; ++Index) {
        Lefts[Term].Cells.push_back({Index % Rows, Term});
        Rights[Term].Cells.push_back(
            Index < Rows * Columns || !IsInteger
                ? Cell{Term, std::min(Index / Rows, Columns - 1)}
                : Cell());
      }
    rearrange(Builder, Left, Lefts);
    rearrange(Builder, Right, Rights);
    Value *Sum = nullptr;
    for (auto [X, Y] : zip(Lefts, Rights))
      Sum = AddTerm(X.Vector, Y.Vector, Sum);
    Sums.push_back(Sum);
  }
  Value *All = Sums.size() == 1 ? Sums[0] : concatenateVectors(Builder, Sums);
  return keepFirstLanes(Builder, All, Rows * Columns);
}
