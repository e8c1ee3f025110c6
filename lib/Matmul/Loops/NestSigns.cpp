//===- NestSigns.cpp - Where to look for a product ------------------------===//

#include "chainfold/Matmul/Loops/NestSigns.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/NestFormula.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// How many blocks before a nest its fill is looked for.
static constexpr unsigned MaxFillDistance = 4;

/// How many of the factors of \p V come from memory, from an accessor or, as in
/// axpy, from the caller.
static unsigned countReadFactors(const Value *V, unsigned Depth = 0) {
  if (isa<LoadInst>(V) || (isa<CallBase>(V) && !isa<IntrinsicInst>(V)) ||
      (isa<Argument>(V) && V->getType()->isFloatingPointTy()))
    return 1;
  const auto *I = dyn_cast<Instruction>(V);
  if (!I || Depth == 3 ||
      !(isa<CastInst, UnaryOperator, PHINode, SelectInst>(I) ||
        I->getOpcode() == Instruction::Mul ||
        I->getOpcode() == Instruction::FMul ||
        I->getOpcode() == Instruction::FDiv) ||
      I->getNumOperands() > 3)
    return 0;
  unsigned Count = 0;
  for (const Value *Operand : I->operands())
    Count += countReadFactors(Operand, Depth + 1);
  return Count;
}

/// A sum may be wider than its terms, and those narrower than int.
static Value *skipUpToTwoCasts(Value *V) {
  for (int Casts = 0;
       Casts < 2 && isa<SExtInst, ZExtInst, TruncInst, FPExtInst>(V); ++Casts)
    V = cast<CastInst>(V)->getOperand(0);
  return V;
}

bool chainfold::isAccumulation(Instruction &I) {
  auto Accumulates = [](Value *Sum, Value *Left, Value *Right) {
    return isa<PHINode, LoadInst, CallBase>(skipUpToTwoCasts(Sum)) &&
           countReadFactors(Left) + countReadFactors(Right) >= 2;
  };
  switch (I.getOpcode()) {
  case Instruction::Call:
    return isMulAdd(&I) &&
           Accumulates(I.getOperand(2), I.getOperand(0), I.getOperand(1));
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::FAdd:
  case Instruction::FSub:
    return any_of(I.operands(), [&](Use &U) {
      Value *Left, *Right;
      return match(skipUpToTwoCasts(U),
                   m_CombineOr(m_Mul(m_Value(Left), m_Value(Right)),
                               m_FMul(m_Value(Left), m_Value(Right)))) &&
             Accumulates(I.getOperand(1 - U.getOperandNo()), Left, Right);
    });
  default:
    return false;
  }
}

SmallVector<Instruction *, 4> chainfold::findAccumulations(Function &F) {
  SmallVector<Instruction *, 4> Found;
  if (F.isDeclaration() || isNest(F))
    return Found;
  for (BasicBlock &Block : drop_begin(F))
    for (Instruction &I : Block)
      if (!I.getType()->isVectorTy() && isAccumulation(I))
        Found.push_back(&I);
  return Found;
}

/// Whether \p V looks like `a[i] + b[i]`, scaled or not.
static bool addsReads(const Value *V) {
  auto Reads = [&](unsigned Index) {
    return countReadFactors(cast<User>(V)->getOperand(Index)) > 0;
  };
  if (isMulAdd(V))
    return (Reads(0) || Reads(1)) && Reads(2);
  return is_contained<unsigned>({Instruction::Add, Instruction::FAdd,
                                 Instruction::Sub, Instruction::FSub},
                                Operator::getOpcode(V)) &&
         Reads(0) && Reads(1);
}

/// The other term of `(i == j) + x` or `(i == j) - x`; else \p V.
static Value *skipIdentity(Value *V) {
  if (isa<BinaryOperator>(V))
    for (Use &Term : cast<User>(V)->operands())
      if (matchIdentity(Term))
        return cast<User>(V)->getOperand(1 - Term.getOperandNo());
  return V;
}

SmallVector<StoreInst *> chainfold::findStores(Function &F, unsigned Factors) {
  SmallVector<StoreInst *> Stores;
  for (BasicBlock &Block : drop_begin(F))
    for (Instruction &I : Block)
      if (auto *Store = dyn_cast<StoreInst>(&I);
          Store && KernelGenerator::supports(I.getOperand(0)->getType()) &&
          (countReadFactors(skipIdentity(I.getOperand(0))) >= Factors ||
           (Factors == 1 && addsReads(I.getOperand(0)))))
        Stores.push_back(Store);
  return Stores;
}

SmallVector<CallBase *> chainfold::callsIn(const Loop &L) {
  SmallVector<CallBase *> Calls;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (isa<CallBase>(I) && !isa<IntrinsicInst>(I))
        Calls.push_back(cast<CallBase>(&I));
  return Calls;
}

/// Whether \p Call stores to a field of \p Object, as a reader of a stream
/// does.
static bool storesToField(CallBase &Call, Value *Object, unsigned Depth = 0) {
  Function *Callee = Call.getCalledFunction();
  if (!isAccessorCall(Call) || Depth == 3)
    return false;
  for (auto [Parameter, Passed] : zip(Callee->args(), Call.args())) {
    if (Passed != Object)
      continue;
    for (Instruction &I : instructions(*Callee)) {
      auto *Inner = dyn_cast<CallBase>(&I);
      if (Inner ? storesToField(*Inner, &Parameter, Depth + 1)
                : isa<StoreInst>(I) &&
                      I.getOperand(1)->stripInBoundsConstantOffsets() ==
                          &Parameter)
        return true;
    }
  }
  return false;
}

bool chainfold::mayBePartOfProduct(CallBase &Call) {
  return isAccessorCall(Call) && none_of(Call.args(), [&](Value *Passed) {
           return isa<Argument, GlobalVariable>(Passed) &&
                  Passed->getType()->isPointerTy() &&
                  storesToField(Call, Passed);
         });
}

SmallVector<Instruction *>
chainfold::findFillStarts(Loop &Nest, DominatorTree &DT, LoopInfo &LI) {
  SmallVector<Instruction *> Starts;
  DomTreeNode *Node = DT[Nest.getHeader()]->getIDom();
  for (unsigned Distance = 0; Node && Distance < MaxFillDistance;
       Node = Node->getIDom(), ++Distance) {
    BasicBlock *Block = Node->getBlock();
    if (Loop *L = LI.getLoopFor(Block); L != Nest.getParentLoop()) {
      if (L && L->getParentLoop() == Nest.getParentLoop() &&
          isa<PHINode>(L->getHeader()->front()))
        Starts.push_back(&L->getHeader()->front());
      break;
    }
    if (!Block->getUniqueSuccessor())
      Starts.push_back(Block->getTerminator());
    for (Instruction &I : reverse(*Block)) {
      if (isa<MemSetInst>(I))
        Starts.push_back(&I);
      if (I.mayWriteToMemory())
        return Starts;
    }
  }
  return Starts;
}

/// Whether \p Flag compares strides in bytes with the size of an element, as
/// flang does to choose between two copies of a nest.
static bool testsStrides(Value *Flag, unsigned Depth = 0) {
  Value *Left, *Right;
  if (match(Flag, m_And(m_Value(Left), m_Value(Right))))
    return Depth < 2 && testsStrides(Left, Depth + 1) &&
           testsStrides(Right, Depth + 1);
  auto *Compare = dyn_cast<ICmpInst>(Flag);
  return Compare && Compare->isEquality() &&
         Compare->getOperand(0)->getType()->isIntegerTy(64) &&
         match(Compare->getOperand(1),
               m_CombineOr(m_SpecificInt(4), m_SpecificInt(8)));
}

BranchInst *chainfold::findVersioning(Loop &Nest) {
  BasicBlock *Before = Nest.getLoopPredecessor();
  if (Before && Before->getUniqueSuccessor())
    Before = Before->getUniquePredecessor();
  auto *Branch =
      Before ? dyn_cast<BranchInst>(Before->getTerminator()) : nullptr;
  return Branch && Branch->isConditional() &&
                 testsStrides(Branch->getCondition())
             ? Branch
             : nullptr;
}
