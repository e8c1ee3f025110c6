//===- Shapes.cpp - The matrix shapes that flat vectors are given ---------===//

#include "chainfold/Reshape/Shapes.h"
#include "chainfold/Reshape/Lanes.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace chainfold {

static const IntrinsicInst *asProduct(const Value *V) {
  return asMatrixCall(V, Intrinsic::matrix_multiply);
}

static bool carriesShape(const Value *V) {
  return V->getType()->isVectorTy() &&
         (isa<BinaryOperator>(V) || asTranspose(V) || asProduct(V));
}

namespace {

/// What is known of the values that one shape spreads to.
struct Region {
  unsigned Rows = 0;
  bool Reshaped = false;
  bool FromProduct = false;
  bool ToProduct = false;
};

class Regions {
public:
  explicit Regions(Function &F) {
    for (Instruction &I : instructions(F))
      if (isa<BinaryOperator>(I))
        for (Value *Operand : I.operands())
          if (carriesShape(Operand))
            Classes.unionSets(&I, Operand);
  }

  Region &of(const Value *V) {
    return Known[Classes.getOrInsertLeaderValue(V)];
  }

  /// Notes that \p V is made or read as a matrix of \p Rows rows.
  Region &giveShape(const Value *V, unsigned Rows) {
    Region &R = of(V);
    R.Reshaped |= carriesShape(V) && R.Rows && R.Rows != Rows;
    R.Rows = Rows;
    return R;
  }

private:
  EquivalenceClasses<const Value *> Classes;
  DenseMap<const Value *, Region> Known;
};

} // namespace

ShapedTransposes findShapedTransposes(Function &F) {
  Regions All(F);
  SmallVector<Instruction *> Transposes;
  for (Instruction &I : instructions(F)) {
    if (const IntrinsicInst *Call = asTranspose(&I)) {
      if (countLanes(I.getType()) <= MaxLanes)
        Transposes.push_back(&I);
      All.giveShape(I.getOperand(0), getDimension(*Call, 1));
      All.giveShape(&I, getDimension(*Call, 2));
    } else if (const IntrinsicInst *Call = asProduct(&I)) {
      All.giveShape(I.getOperand(0), getDimension(*Call, 2)).ToProduct = true;
      All.giveShape(I.getOperand(1), getDimension(*Call, 3)).ToProduct = true;
      All.giveShape(&I, getDimension(*Call, 2)).FromProduct = true;
    }
  }

  ShapedTransposes Found;
  for (Instruction *Transpose : Transposes) {
    Region Before = All.of(Transpose->getOperand(0));
    Region After = All.of(Transpose);
    if (Before.Reshaped || After.Reshaped)
      Found.AtReshapes.emplace_back(Transpose);
    else if (Before.FromProduct && After.ToProduct &&
             (Before.Rows == 1 || After.Rows == 1))
      Found.JoiningProducts.insert(Transpose);
  }
  return Found;
}

} // namespace chainfold
