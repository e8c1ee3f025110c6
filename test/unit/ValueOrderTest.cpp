//===- ValueOrderTest.cpp - The order is strict, total and stable ---------===//

#include "chainfold/Commute/ValueOrder.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/NoFolder.h"
#include "llvm/IR/Verifier.h"
#include "gtest/gtest.h"
#include <random>

using namespace llvm;
using namespace chainfold;

/// A loop and an unreachable cycle, drawn from so few operations that many
/// values agree for a long way or entirely.
static Function &makeRandomFunction(Module &M, unsigned Seed) {
  std::mt19937 Random(Seed);
  IRBuilder<NoFolder> B(M.getContext());
  Type *Int = B.getInt32Ty();
  Function *F =
      Function::Create(FunctionType::get(B.getVoidTy(), {Int, Int}, false),
                       Function::ExternalLinkage, "f", M);
  SmallVector<Value *> Values = {F->getArg(0), F->getArg(1), B.getInt32(1),
                                 B.getInt32(-1), PoisonValue::get(Int)};
  SmallVector<Constant *> Globals;
  for (const char *Name : {"named", "", ""}) {
    Globals.push_back(new GlobalVariable(M, Int, /*isConstant=*/false,
                                         GlobalValue::PrivateLinkage,
                                         B.getInt32(0), Name));
    Values.push_back(ConstantExpr::getPtrToInt(Globals.back(), Int));
  }

  auto Pick = [&] {
    size_t Window = Random() % 4 ? 3 : Values.size();
    return Values[Values.size() - 1 - Random() % Window];
  };
  auto Fill = [&] {
    for (unsigned N = 0; N < 25; ++N) {
      Value *X = Pick(), *Y = Pick();
      unsigned Kind = Random() % 8;
      for (unsigned Copies = 1 + Random() % 2; Copies; --Copies)
        Values.push_back(
            Kind == 0   ? B.CreateLoad(Int, Globals[Random() % Globals.size()])
            : Kind == 1 ? B.CreateBinaryIntrinsic(Intrinsic::smax, X, Y)
            : Kind == 2 ? B.CreateSelect(B.CreateICmpULT(X, Y), X, Y)
                        : B.CreateAdd(X, Y));
    }
  };
  auto AddBlock = [&] { return BasicBlock::Create(M.getContext(), "", F); };

  BasicBlock *Entry = AddBlock(), *Loop = AddBlock();
  B.SetInsertPoint(Entry);
  B.CreateBr(Loop);
  B.SetInsertPoint(Loop);
  for (unsigned N = 0; N < 3; ++N)
    Values.push_back(B.CreatePHI(Int, 2));
  Fill();
  for (PHINode &Phi : Loop->phis()) {
    Phi.addIncoming(F->getArg(0), Entry);
    Phi.addIncoming(Pick(), Loop);
  }
  B.CreateBr(Loop);

  B.SetInsertPoint(AddBlock());
  auto *Cycle = cast<Instruction>(B.CreateAdd(Values[0], Values[1]));
  Values.push_back(Cycle);
  Fill();
  Cycle->setOperand(0, Cycle);
  Cycle->setOperand(1, Values.back());
  B.CreateRetVoid();
  EXPECT_FALSE(verifyFunction(*F, &errs()));
  return *F;
}

static SmallVector<Value *> listValues(Function &F) {
  SetVector<Value *> Values;
  for (Instruction &I : instructions(F)) {
    Values.insert(I.value_op_begin(), I.value_op_end());
    Values.insert(&I);
  }
  return SmallVector<Value *>(Values.getArrayRef());
}

/// How many values come before each.
static SmallVector<size_t> getRanks(ArrayRef<Value *> Values,
                                    const ValueOrder &Order) {
  return map_to_vector(Values, [&](Value *V) -> size_t {
    return count_if(Values, [&](Value *W) { return Order.less()(W, V); });
  });
}

// A relation is a strict total order exactly when it agrees with the ranks and
// gives no two values the same rank.
TEST(ValueOrder, IsStrictAndTotal) {
  for (unsigned Seed = 0; Seed < 40; ++Seed) {
    LLVMContext Context;
    Module M("test", Context);
    Function &F = makeRandomFunction(M, Seed);
    SmallVector<Value *> Values = listValues(F);
    ValueOrder Order(F);
    SmallVector<size_t> Ranks = getRanks(Values, Order);
    for (auto [A, RankA] : zip(Values, Ranks))
      for (auto [B, RankB] : zip(Values, Ranks)) {
        int Sign = Order.compare(A, B);
        ASSERT_EQ(Sign < 0, RankA < RankB) << "seed " << Seed;
        ASSERT_EQ(Sign > 0, RankA > RankB) << "seed " << Seed;
        ASSERT_EQ(Sign == 0, A == B) << "seed " << Seed;
      }
  }
}

TEST(ValueOrder, IgnoresNamesAddressesUseListsAndFlags) {
  for (unsigned Seed = 0; Seed < 20; ++Seed) {
    LLVMContext Context, OtherContext;
    Module M("test", Context), Other("other", OtherContext);
    Function &F = makeRandomFunction(M, Seed);
    Function &Copy = makeRandomFunction(Other, Seed);
    std::mt19937 Random(Seed);
    for (Instruction &I : instructions(Copy)) {
      I.reverseUseList();
      if (!I.getType()->isVoidTy())
        I.setName("v" + Twine(unsigned(Random())));
      if (isa<BinaryOperator>(I))
        I.setHasNoSignedWrap(Random() % 2);
    }
    EXPECT_EQ(getRanks(listValues(F), ValueOrder(F)),
              getRanks(listValues(Copy), ValueOrder(Copy)));
  }
}
