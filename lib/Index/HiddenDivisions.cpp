//===- HiddenDivisions.cpp - Divisions behind calls and branches ----------===//
//
// LLVM does not know div(), and cannot make a select of
//
//   x >= 0 ? x / n : -((n - 1 - x) / n)
//
// because neither division may be speculated. One division of the selected
// dividend traps exactly where the program did.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/HiddenDivisions.h"
#include "chainfold/Index/IndexExpression.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

/// Instructions on one side of a branch, apart from its end.
static constexpr unsigned MaxArmSize = 6;

/// Whether \p Ty is how a pair of \p Part is returned in registers.
static bool holdsPair(Type *Ty, IntegerType *Part) {
  return Ty->isIntegerTy(2 * Part->getBitWidth()) ||
         Ty == ArrayType::get(Part, 2) || Ty == StructType::get(Part, Part);
}

static bool isLibraryDivision(const CallInst &Call) {
  const Function *Callee = Call.getCalledFunction();
  if (!Callee || Call.arg_size() != 2 || !Callee->isDeclaration() ||
      !is_contained({"div", "ldiv", "lldiv", "imaxdiv"}, Callee->getName()))
    return false;
  // C leaves the order of the members open. These systems put quot first.
  Triple Target(Call.getModule()->getTargetTriple());
  if (!Target.isOSLinux() && !Target.isOSDarwin() && !Target.isOSFreeBSD())
    return false;
  const Function &Caller = *Call.getFunction();
  auto *Part = dyn_cast<IntegerType>(Call.getArgOperand(0)->getType());
  return Part && Part == Call.getArgOperand(1)->getType() &&
         holdsPair(Call.getType(), Part) && !Call.isNoBuiltin() &&
         !Call.isMustTailCall() && !Caller.hasFnAttribute("no-builtins") &&
         !Caller.hasFnAttribute(("no-builtin-" + Callee->getName()).str());
}

static void inlineLibraryDivision(CallInst &Call) {
  IRBuilder<> Builder(&Call);
  Value *Dividend = Call.getArgOperand(0), *Divisor = Call.getArgOperand(1);
  Value *First = Builder.CreateSDiv(Dividend, Divisor, "quot");
  Value *Second = Builder.CreateSRem(Dividend, Divisor, "rem");
  Type *Ty = Call.getType();
  Value *Pair;
  if (Ty->isIntegerTy()) {
    if (Call.getDataLayout().isBigEndian())
      std::swap(First, Second);
    Value *High =
        Builder.CreateShl(Builder.CreateZExt(Second, Ty), widthOf(Second));
    Pair = Builder.CreateOr(High, Builder.CreateZExt(First, Ty));
  } else {
    Pair = Builder.CreateInsertValue(PoisonValue::get(Ty), First, 0);
    Pair = Builder.CreateInsertValue(Pair, Second, 1);
  }
  Call.replaceAllUsesWith(Pair);
  Call.eraseFromParent();
}

/// The division of \p Arm, if all else there is a little harmless arithmetic.
static Instruction *findOnlyDivision(BasicBlock &Arm) {
  if (!Arm.getSinglePredecessor() || !isa<BranchInst>(Arm.getTerminator()))
    return nullptr;
  Instruction *Division = nullptr;
  unsigned Size = 0;
  for (Instruction &I : drop_end(Arm)) {
    if (++Size > MaxArmSize || !isa<BinaryOperator>(I) || !hasIndexType(&I) ||
        (isDivision(&I) && std::exchange(Division, &I)))
      return nullptr;
  }
  return Division;
}

static bool testsSign(const Value *Condition) {
  const auto *Compare = dyn_cast<ICmpInst>(Condition);
  const auto *Bound = Compare && Compare->isSigned()
                          ? dyn_cast<ConstantInt>(Compare->getOperand(1))
                          : nullptr;
  return Bound && Bound->getValue().abs().ule(1);
}

static bool joinDivisions(BranchInst &Branch) {
  if (!Branch.isConditional() || !testsSign(Branch.getCondition()))
    return false;
  BasicBlock *Arms[] = {Branch.getSuccessor(0), Branch.getSuccessor(1)};
  BasicBlock *Join = Arms[0]->getSingleSuccessor();
  if (!Join || Join != Arms[1]->getSingleSuccessor() ||
      Join == Branch.getParent() || !Join->hasNPredecessors(2))
    return false;
  Instruction *IfTrue = findOnlyDivision(*Arms[0]);
  Instruction *IfFalse = IfTrue ? findOnlyDivision(*Arms[1]) : nullptr;
  if (!IfFalse || !isSignedDivision(IfTrue) ||
      IfTrue->getOpcode() != IfFalse->getOpcode() ||
      IfTrue->getOperand(1) != IfFalse->getOperand(1))
    return false;

  // What the side not taken computes may be poison, but is never selected.
  auto HoistUpTo = [&](Instruction &End) {
    while (&End.getParent()->front() != &End) {
      Instruction &I = End.getParent()->front();
      I.moveBefore(*Branch.getParent(), Branch.getIterator());
      I.dropLocation();
    }
  };
  HoistUpTo(*IfTrue);
  HoistUpTo(*IfFalse);
  IRBuilder<> Builder(&Branch);
  Value *Test = Branch.getCondition();
  Value *Either = Builder.CreateBinOp(
      Instruction::BinaryOps(IfTrue->getOpcode()),
      Builder.CreateSelect(Test, IfTrue->getOperand(0), IfFalse->getOperand(0)),
      IfTrue->getOperand(1));
  for (Instruction *Division : {IfTrue, IfFalse}) {
    Instruction &End = *Division->getParent()->getTerminator();
    Division->replaceAllUsesWith(Either);
    Division->eraseFromParent();
    HoistUpTo(End);
  }
  for (PHINode &Phi : make_early_inc_range(Join->phis())) {
    if (!hasIndexType(&Phi))
      continue;
    Phi.replaceAllUsesWith(
        Builder.CreateSelect(Test, Phi.getIncomingValueForBlock(Arms[0]),
                             Phi.getIncomingValueForBlock(Arms[1])));
    Phi.eraseFromParent();
  }
  return true;
}

bool chainfold::exposeDivisions(Function &F) {
  bool Changed = false;
  for (BasicBlock &Block : F) {
    for (Instruction &I : make_early_inc_range(Block))
      if (auto *Call = dyn_cast<CallInst>(&I);
          Call && isLibraryDivision(*Call)) {
        inlineLibraryDivision(*Call);
        Changed = true;
      }
    if (auto *Branch = dyn_cast<BranchInst>(Block.getTerminator()))
      Changed |= joinDivisions(*Branch);
  }
  return Changed;
}
