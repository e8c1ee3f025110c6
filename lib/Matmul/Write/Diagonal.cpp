//===- Diagonal.cpp - Products with a diagonal matrix ---------------------===//

#include "chainfold/Matmul/Write/Diagonal.h"
#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static BasicBlock *addBlock(IRBuilderBase &Builder) {
  return BasicBlock::Create(Builder.getContext(), "identity",
                            Builder.GetInsertBlock()->getParent());
}

/// Emits \p Body for each index below the positive \p Count, or until it
/// returns an i1 that is false.
static void emitLoop(Value *Count, IRBuilderBase &Builder,
                     function_ref<Value *(PHINode *Index)> Body) {
  BasicBlock *Before = Builder.GetInsertBlock(), *Header = addBlock(Builder);
  Builder.CreateBr(Header);
  Builder.SetInsertPoint(Header);
  PHINode *Index = Builder.CreatePHI(Count->getType(), 2);
  Index->addIncoming(Builder.getInt64(0), Before);
  Value *GoesOn = Body(Index);
  Value *Next = Builder.CreateNSWAdd(Index, Builder.getInt64(1));
  Index->addIncoming(Next, Builder.GetInsertBlock());
  BasicBlock *After = addBlock(Builder);
  Builder.CreateCondBr(
      Builder.CreateAnd(Builder.CreateICmpNE(Next, Count), GoesOn), Header,
      After);
  Builder.SetInsertPoint(After);
}

static Value *addressOf(const MatrixView &Matrix, Type *Element, Value *Row,
                        Value *Column, IRBuilderBase &Builder) {
  Value *Start = Builder.CreateGEP(
      Element, Matrix.Base, Builder.CreateMul(Column, Matrix.ColumnStride));
  return Builder.CreateGEP(Element, Start,
                           Builder.CreateMul(Row, Matrix.RowStride));
}

Value *chainfold::emitIsIdentity(MatrixView Matrix, Type *Element,
                                 IRBuilderBase &Builder) {
  if (match(Matrix.ColumnStride, m_One()))
    Matrix = Matrix.transposed();
  auto Differs = [&](Value *Row, Value *Column, unsigned Number) {
    return Builder.CreateCmp(
        Element->isIntegerTy() ? CmpInst::ICMP_NE : CmpInst::FCMP_UNE,
        Builder.CreateLoad(Element,
                           addressOf(Matrix, Element, Row, Column, Builder)),
        Scalar::get(Element, /*IsComplex=*/false, Number).Real);
  };
  BasicBlock *Start = Builder.GetInsertBlock();
  BasicBlock *Square = addBlock(Builder), *Done = addBlock(Builder);
  Builder.CreateCondBr(Builder.CreateICmpEQ(Matrix.Rows, Matrix.Columns),
                       Square, Done);
  Builder.SetInsertPoint(Square);

  // Each column has one element that is not zero, and a 1 on the diagonal.
  Type *Counter =
      Builder.getIntNTy(std::max(32U, Element->getScalarSizeInBits()));
  Value *Fits = nullptr;
  emitLoop(Matrix.Columns, Builder, [&](PHINode *Column) {
    Value *Count = nullptr;
    emitLoop(Matrix.Rows, Builder, [&](PHINode *Row) {
      PHINode *Before = Builder.CreatePHI(Counter, 2);
      Count = Builder.CreateAdd(
          Before, Builder.CreateZExt(Differs(Row, Column, 0), Counter));
      Before->addIncoming(ConstantInt::get(Counter, 0),
                          Row->getIncomingBlock(0));
      Before->addIncoming(Count, Builder.GetInsertBlock());
      return Builder.getTrue();
    });
    Value *HasOne = Builder.CreateICmpEQ(Count, ConstantInt::get(Counter, 1));
    Fits = Builder.CreateFreeze(Builder.CreateAnd(
        HasOne, Builder.CreateNot(Differs(Column, Column, 1))));
    return Fits;
  });
  BasicBlock *End = Builder.GetInsertBlock();
  Builder.CreateBr(Done);
  Builder.SetInsertPoint(Done);
  PHINode *IsIdentity = Builder.CreatePHI(Builder.getInt1Ty(), 2);
  IsIdentity->addIncoming(Builder.getFalse(), Start);
  IsIdentity->addIncoming(Fits, End);
  return IsIdentity;
}

MatrixView chainfold::diagonalOf(const MatrixView &Square,
                                 IRBuilderBase &Builder) {
  return {Square.Base, Square.Rows, Square.Columns,
          Builder.CreateAdd(Square.RowStride, Square.ColumnStride),
          Builder.getInt64(0)};
}

void chainfold::emitFillColumn(const MatrixView &Matrix, Value *Element,
                               IRBuilderBase &Builder) {
  emitLoop(Matrix.Rows, Builder, [&](PHINode *Row) {
    Builder.CreateStore(Element, addressOf(Matrix, Element->getType(), Row,
                                           Builder.getInt64(0), Builder));
    return Builder.getTrue();
  });
}

void chainfold::emitScaledAdd(MatrixView Result, Value *Factor,
                              MatrixView Added, MatrixView Weights,
                              IRBuilderBase &Builder) {
  if (match(Result.ColumnStride, m_One()) && !match(Result.Columns, m_One()))
    for (MatrixView *View : {&Result, &Added, &Weights})
      *View = View->transposed();
  Type *Element = Factor->getType();
  bool IsInteger = Element->isIntegerTy();
  auto Multiply = [&](Value *Left, Value *Right) {
    return IsInteger ? Builder.CreateMul(Left, Right)
                     : Builder.CreateFMul(Left, Right);
  };
  emitLoop(Result.Columns, Builder, [&](PHINode *Column) {
    auto Load = [&](const MatrixView &View, Value *Row) {
      return Builder.CreateLoad(Element,
                                addressOf(View, Element, Row, Column, Builder));
    };
    bool ScalesColumns = Weights.Base && match(Weights.RowStride, m_Zero());
    Value *Scale = ScalesColumns
                       ? Multiply(Factor, Load(Weights, Builder.getInt64(0)))
                       : Factor;
    emitLoop(Result.Rows, Builder, [&](PHINode *Row) {
      Value *Term = Multiply(Scale, Load(Added, Row));
      if (Weights.Base && !ScalesColumns)
        Term = Multiply(Term, Load(Weights, Row));
      LoadInst *Old = Load(Result, Row);
      Builder.CreateStore(IsInteger ? Builder.CreateAdd(Old, Term)
                                    : Builder.CreateFAdd(Old, Term),
                          Old->getPointerOperand());
      return Builder.getTrue();
    });
    return Builder.getTrue();
  });
}
