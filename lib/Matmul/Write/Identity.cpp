//===- Identity.cpp - Products with an identity matrix --------------------===//

#include "chainfold/Matmul/Write/Identity.h"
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

void chainfold::emitScaledAdd(MatrixView Result, Value *Factor,
                              MatrixView Added, IRBuilderBase &Builder) {
  if (match(Result.ColumnStride, m_One())) {
    Result = Result.transposed();
    Added = Added.transposed();
  }
  Type *Element = Factor->getType();
  emitLoop(Result.Columns, Builder, [&](PHINode *Column) {
    emitLoop(Result.Rows, Builder, [&](PHINode *Row) {
      Value *Target = addressOf(Result, Element, Row, Column, Builder);
      Value *Old = Builder.CreateLoad(Element, Target);
      Value *Term = Builder.CreateLoad(
          Element, addressOf(Added, Element, Row, Column, Builder));
      Builder.CreateStore(
          Element->isIntegerTy()
              ? Builder.CreateAdd(Old, Builder.CreateMul(Factor, Term))
              : Builder.CreateFAdd(Old, Builder.CreateFMul(Factor, Term)),
          Target);
      return Builder.getTrue();
    });
    return Builder.getTrue();
  });
}
