//===- ReadLanes.cpp - Only the lanes of a product that are read ----------===//

#include "chainfold/Matmul/Values/ReadLanes.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MatrixBuilder.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// Of a smaller product, LLVM drops what is not read.
constexpr unsigned MinLanes = 32, MaxDepth = 64;

using Subscripts = SmallVector<unsigned>;

static int laneOf(unsigned Row, unsigned Column, MatrixShape Size) {
  return int(hasRowMajorIntrinsics() ? Row * Size.Columns + Column
                                     : Column * Size.Rows + Row);
}

static std::pair<unsigned, unsigned> placeOf(unsigned Lane, MatrixShape Size) {
  return hasRowMajorIntrinsics()
             ? std::pair(Lane / Size.Columns, Lane % Size.Columns)
             : std::pair(Lane % Size.Rows, Lane / Size.Rows);
}

/// Empty unless all users take constant lanes of \p Matrix alone.
static SmallSetVector<unsigned, 16> findReadLanes(Instruction &Matrix) {
  SmallSetVector<unsigned, 16> Lanes;
  for (User *U : Matrix.users()) {
    auto *Shuffle = dyn_cast<ShuffleVectorInst>(U);
    auto *Lane = isa<ExtractElementInst>(U)
                     ? dyn_cast<ConstantInt>(U->getOperand(1))
                     : nullptr;
    if (Lane && Lane->getValue().ult(countLanes(&Matrix)))
      Lanes.insert(Lane->getZExtValue());
    else if (!Shuffle || !isa<PoisonValue>(Shuffle->getOperand(1)))
      return {};
    else
      for (int Each : Shuffle->getShuffleMask())
        if (unsigned(Each) < countLanes(&Matrix))
          Lanes.insert(Each);
  }
  return Lanes;
}

/// These rows and columns of \p Matrix. A product that has no other user takes
/// them from its operands.
static Value *takeBlock(Value *Matrix, MatrixShape Size, const Subscripts &Rows,
                        const Subscripts &Columns, IRBuilderBase &Builder,
                        unsigned Depth) {
  if (Rows.size() == Size.Rows && Columns.size() == Size.Columns)
    return Matrix;
  MatrixShape Block{uint32_t(Rows.size()), uint32_t(Columns.size())};
  std::optional<MatrixOperation> Op = matchMatrixOperation(Matrix);
  auto *I = dyn_cast<Instruction>(Matrix);
  if (Op && Op->Kind == NodeKind::Product && Op->Result == Size &&
      mayRegroup(*I) && Depth < MaxDepth &&
      (!Depth ||
       (I->hasOneUse() && I->getParent() == Builder.GetInsertBlock()))) {
    auto Inner = to_vector_of<unsigned>(seq(Op->Inner));
    Value *Left = takeBlock(Op->Operands[0], Op->operandShape(0), Rows, Inner,
                            Builder, Depth + 1),
          *Right = takeBlock(Op->Operands[1], Op->operandShape(1), Inner,
                             Columns, Builder, Depth + 1);
    CallInst *Product = MatrixBuilder(Builder).CreateMatrixMultiply(
        Left, Right, Block.Rows, Op->Inner, Block.Columns);
    Product->copyIRFlags(I);
    return Product;
  }
  SmallVector<int> Mask;
  for (unsigned Lane : seq(Block.Rows * Block.Columns)) {
    auto [Row, Column] = placeOf(Lane, Block);
    Mask.push_back(laneOf(Rows[Row], Columns[Column], Size));
  }
  return Builder.CreateShuffleVector(Matrix, Mask);
}

/// A vector of these \p Lanes of \p Product, each as a sum of its own.
static Value *takeLanes(Instruction &Product, const MatrixOperation &Op,
                        ArrayRef<unsigned> Lanes, IRBuilderBase &Builder) {
  bool IsFloat = isa<FPMathOperator>(Product);
  IRBuilderBase::FastMathFlagGuard Guard(Builder);
  if (IsFloat)
    Builder.setFastMathFlags(Product.getFastMathFlags());
  Value *Total = nullptr;
  for (unsigned Step : seq(Op.Inner)) {
    SmallVector<int> Left, Right;
    for (unsigned Lane : Lanes) {
      auto [Row, Column] = placeOf(Lane, Op.Result);
      Left.push_back(laneOf(Row, Step, Op.operandShape(0)));
      Right.push_back(laneOf(Step, Column, Op.operandShape(1)));
    }
    Value *A = Builder.CreateShuffleVector(Op.Operands[0], Left),
          *B = Builder.CreateShuffleVector(Op.Operands[1], Right),
          *Term = Builder.CreateBinOp(
              IsFloat ? Instruction::FMul : Instruction::Mul, A, B);
    Total =
        Total ? Builder.CreateBinOp(
                    IsFloat ? Instruction::FAdd : Instruction::Add, Total, Term)
              : Term;
  }
  return Total;
}

/// Returns how many elements it still computes, or zero if all.
static unsigned restrictProduct(Instruction &Product) {
  std::optional<MatrixOperation> Op = matchMatrixOperation(Product);
  unsigned All = countLanes(&Product);
  if (!Op || !mayRegroup(Product) || All < MinLanes)
    return 0;
  SmallSetVector<unsigned, 16> Lanes = findReadLanes(Product);
  Subscripts Rows, Columns;
  for (unsigned Lane : Lanes) {
    Rows.push_back(placeOf(Lane, Op->Result).first);
    Columns.push_back(placeOf(Lane, Op->Result).second);
  }
  for (Subscripts *Each : {&Rows, &Columns}) {
    sort(*Each);
    Each->erase(std::unique(Each->begin(), Each->end()), Each->end());
  }
  // Scattered lanes are gathered one by one, which a kernel's vectors outrun.
  MatrixShape Block{uint32_t(Rows.size()), uint32_t(Columns.size())};
  bool IsScattered = 8 * Lanes.size() <= size_t(Block.Rows) * Block.Columns;
  if (Lanes.empty() || (!IsScattered && 2 * Block.Rows * Block.Columns > All) ||
      !mayRewriteChain())
    return 0;

  IRBuilder<> Builder(&Product);
  Value *Part =
      IsScattered ? takeLanes(Product, *Op, Lanes.getArrayRef(), Builder)
                  : takeBlock(&Product, Op->Result, Rows, Columns, Builder, 0);
  SmallVector<int> Mask(All, PoisonMaskElem);
  for (auto [Position, Lane] : enumerate(Lanes)) {
    auto [Row, Column] = placeOf(Lane, Op->Result);
    Mask[Lane] =
        IsScattered
            ? int(Position)
            : laneOf(lower_bound(Rows, Row) - Rows.begin(),
                     lower_bound(Columns, Column) - Columns.begin(), Block);
  }
  Product.replaceAllUsesWith(Builder.CreateShuffleVector(Part, Mask));
  return countLanes(Part);
}

bool chainfold::restrictToReadLanes(Function &F, FunctionAnalysisManager &AM,
                                    const MatmulOptions &Options) {
  SmallVector<WeakVH> Products;
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F))
    for (Instruction &I : *Block)
      if (isMatrixProduct(I))
        Products.push_back(&I);
  bool Changed = false;
  for (Value *Each : reverse(Products)) {
    auto *Product = cast_or_null<Instruction>(Each);
    unsigned Kept = Product ? restrictProduct(*Product) : 0;
    if (!Kept)
      continue;
    Options.remark(AM.getResult<OptimizationRemarkEmitterAnalysis>(F), [&] {
      return OptimizationRemark(MatmulPassName, "ReadLanes", Product)
             << "computed only the part that is read: "
             << ore::NV("Before", countLanes(Product)) << " elements become "
             << ore::NV("After", Kept);
    });
    RecursivelyDeleteTriviallyDeadInstructions(Product);
    Changed = true;
  }
  return Changed;
}
