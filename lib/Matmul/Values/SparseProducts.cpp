//===- SparseProducts.cpp - Products with many constant zeros -------------===//

#include "chainfold/Matmul/Values/SparseProducts.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace chainfold;
using namespace llvm::PatternMatch;

static constexpr unsigned MaxLanes = 16;

namespace {
struct Lane {
  Value *Vector;
  unsigned Index;
  /// The scalar that was put there, if that is known.
  Value *Known;

  bool isZero() const {
    return Known && match(Known, m_CombineOr(m_ZeroInt(), m_AnyZeroFP()));
  }
  bool isOne() const {
    return Known && match(Known, m_CombineOr(m_One(), m_FPOne()));
  }
  Value *get(IRBuilderBase &Builder) const {
    return Known ? Known : Builder.CreateExtractElement(Vector, Index);
  }
};
using Terms = SmallVector<std::pair<Lane, Lane>, 4>;
} // namespace

static Lane findLane(Value *Matrix, unsigned Index) {
  if (std::optional<MatrixOperation> Source = matchMatrixOperation(Matrix);
      Source && Source->Kind == NodeKind::Transpose) {
    auto [Rows, Columns] = Source->Result;
    Matrix = Source->Operands[0];
    Index = Index % Rows * Columns + Index / Rows;
  }
  return {Matrix, Index, findScalarElement(Matrix, Index)};
}

static Value *writeSum(const Terms &Sum, Type *Element,
                       IRBuilderBase &Builder) {
  bool IsFloat = Element->isFloatingPointTy();
  Value *Total = nullptr;
  for (auto [Left, Right] : Sum) {
    if (Left.isOne())
      std::swap(Left, Right);
    Value *Term = Left.get(Builder);
    if (!Right.isOne())
      Term = Builder.CreateBinOp(IsFloat ? Instruction::FMul : Instruction::Mul,
                                 Term, Right.get(Builder));
    Total =
        Total ? Builder.CreateBinOp(
                    IsFloat ? Instruction::FAdd : Instruction::Add, Total, Term)
              : Term;
  }
  return Total ? Total : Constant::getNullValue(Element);
}

static bool expand(Instruction &I) {
  std::optional<MatrixOperation> Product = matchMatrixOperation(I);
  if (!Product || !mayRegroup(I) || countLanes(&I) > MaxLanes ||
      any_of(Product->Operands,
             [](Value *Matrix) { return countLanes(Matrix) > MaxLanes; }))
    return false;
  unsigned Rows = Product->Result.Rows, Inner = Product->Inner, Left = 0;
  SmallVector<Terms, MaxLanes> Sums(countLanes(&I));
  for (auto [Index, Sum] : enumerate(Sums)) {
    for (unsigned Step : seq(Inner)) {
      Lane First = findLane(Product->Operands[0], Step * Rows + Index % Rows);
      Lane Second = findLane(Product->Operands[1], Index / Rows * Inner + Step);
      if (First.isZero() || Second.isZero())
        continue;
      Sum.emplace_back(First, Second);
      Left += !First.isOne() && !Second.isOne();
    }
  }
  if (2 * Left > Sums.size() * Inner)
    return false;

  IRBuilder<> Builder(&I);
  if (isa<FPMathOperator>(I))
    Builder.setFastMathFlags(I.getFastMathFlags());
  Value *Result = PoisonValue::get(I.getType());
  for (auto [Index, Sum] : enumerate(Sums))
    Result = Builder.CreateInsertElement(
        Result, writeSum(Sum, I.getType()->getScalarType(), Builder), Index);
  I.replaceAllUsesWith(Result);
  I.eraseFromParent();
  return true;
}

bool chainfold::expandSparseProducts(Function &F) {
  // The zeros of a result make the next product sparse.
  bool Changed = false;
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F))
    for (Instruction &I : make_early_inc_range(*Block))
      Changed |= isMatrixProduct(I) && expand(I);
  return Changed;
}
