//===- Ranks.cpp - Loops over a rank that is known at run time ------------===//
//
//   for (i = 0; i < total; ++i)
//     for (rest = i, d = rank - 1; d >= 0; rest /= extent[d--])
//       offset += rest % extent[d] * stride[d];
//
// In a copy where the rank is a constant the inner loop unrolls, and leaves the
// digits of a flat loop. If it divides by strides instead of extents, the last
// is usually 1, which would make each iteration a run. That gets a copy too.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/Ranks.h"
#include "chainfold/Support/LoopVersions.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

constexpr unsigned MaxDividendSize = 16;
/// Instructions between the rank and a use of it.
constexpr unsigned MaxDistance = 4;

/// Whether \p Dividend is computed from an induction variable of \p Outer.
static bool followsCounter(Value *Dividend, const Loop &Outer,
                           ScalarEvolution &SE) {
  SmallSetVector<Value *, MaxDividendSize> Seen;
  Seen.insert(Dividend);
  for (size_t Next = 0; Next < Seen.size() && Next < MaxDividendSize; ++Next) {
    auto *I = dyn_cast<Instruction>(Seen[Next]);
    if (!I || !Outer.contains(I) || !I->getType()->isIntegerTy())
      continue;
    if (isa<PHINode>(I) && I->getParent() == Outer.getHeader()) {
      if (isa<SCEVAddRecExpr>(SE.getSCEV(I)))
        return true;
    } else if (isa<PHINode, BinaryOperator, CastInst, FreezeInst>(I)) {
      Seen.insert(I->value_op_begin(), I->value_op_end());
    }
  }
  return false;
}

static LoadInst *findLoad(Value *Divisor) {
  if (isa<CastInst, FreezeInst>(Divisor))
    Divisor = cast<User>(Divisor)->getOperand(0);
  return dyn_cast<LoadInst>(Divisor);
}

/// Whether \p Divisor comes from an array that \p Outer does not change.
static bool isStoredExtent(Value *Divisor, const Loop &Outer, AAResults &AA) {
  LoadInst *Load = findLoad(Divisor);
  if (!Load || !Load->isSimple() || !Outer.contains(Load))
    return false;
  auto Extents = MemoryLocation::getBeforeOrAfter(Load->getPointerOperand(),
                                                  Load->getAAMetadata());
  return !anyInstruction(Outer, [&](const Instruction &I) {
    return I.mayWriteToMemory() && isModSet(AA.getModRefInfo(&I, Extents));
  });
}

/// Looks through casts, and sums, minima and maxima with a constant.
static Value *findSource(Value *V) {
  for (unsigned Distance = 0; Distance < MaxDistance; ++Distance) {
    auto *I = dyn_cast<Instruction>(V);
    if (!I || !(isa<SExtInst, ZExtInst, TruncInst>(I) ||
                ((isa<AddOperator, MinMaxIntrinsic>(I) ||
                  I->getOpcode() == Instruction::And) &&
                 isa<Constant>(I->getOperand(1)))))
      break;
    V = I->getOperand(0);
  }
  return V;
}

/// The one value behind the start and the bound of \p Inner.
static Value *findTripSource(const Loop &Inner, const Loop &Outer) {
  ICmpInst *Test = Inner.getLatchCmpInst();
  if (!Test)
    return nullptr;
  SmallSetVector<Value *, 8> Seen(Test->value_op_begin(), Test->value_op_end());
  Value *Found = nullptr;
  for (size_t Next = 0; Next < Seen.size(); ++Next) {
    Value *V = findSource(Seen[Next]);
    if (isa<Constant>(V))
      continue;
    if (auto *Phi = dyn_cast<PHINode>(V); Phi && Inner.contains(Phi))
      Seen.insert(Phi->value_op_begin(), Phi->value_op_end());
    else if (!Outer.isLoopInvariant(V) || (Found && Found != V))
      return nullptr;
    else
      Found = V;
  }
  return Found && Found->getType()->isIntegerTy() &&
                 Found->getType()->getIntegerBitWidth() >= 8
             ? Found
             : nullptr;
}

Value *findRank(Loop &Inner, FunctionAnalysisManager &AM) {
  Loop *Outer = Inner.getParentLoop();
  if (!Outer || !Inner.isInnermost() || !Inner.getLoopLatch() ||
      Inner.getExitingBlock() != Inner.getLoopLatch())
    return nullptr;
  // The copies gain nothing unless the loop may be unrolled completely.
  if ((hasUnrollTransformation(&Inner) & TM_Disable) ||
      getOptionalIntLoopAttribute(&Inner, "llvm.loop.unroll.count"))
    return nullptr;
  Value *Rank = findTripSource(Inner, *Outer);
  Function &F = *Inner.getHeader()->getParent();
  auto TakesDigit = [&](const Instruction &I) {
    return I.isIntDivRem() &&
           isStoredExtent(I.getOperand(1), *Outer,
                          AM.getResult<AAManager>(F)) &&
           followsCounter(I.getOperand(0), *Outer,
                          AM.getResult<ScalarEvolutionAnalysis>(F));
  };
  return Rank && anyInstruction(Inner, TakesDigit) ? Rank : nullptr;
}

Value *findLastStride(const Loop &L) {
  Value *Last = nullptr, *LastTable = nullptr;
  int64_t LastOffset = 0;
  SmallDenseMap<Value *, unsigned> Entries;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block) {
      // A quotient is divided again by an extent, not by a stride.
      auto Quotient = m_IDiv(m_Value(), m_Value());
      if (!match(&I, Quotient) || match(I.getOperand(0), Quotient))
        continue;
      Value *Stride = I.getOperand(1);
      LoadInst *Load = findLoad(Stride);
      if (!Load || !L.isLoopInvariant(Stride) || !isDivisionLike(I))
        continue;
      int64_t Offset;
      Value *Table = GetPointerBaseWithConstantOffset(
          Load->getPointerOperand(), Offset, I.getDataLayout());
      ++Entries[Table];
      // Nothing needs a remainder by 1.
      if (count_if(Stride->users(),
                   [&](User *U) { return L.contains(cast<Instruction>(U)); }) ==
              1 &&
          (Table != LastTable || Offset > LastOffset))
        std::tie(Last, LastTable, LastOffset) =
            std::tuple(Stride, Table, Offset);
    }
  return Entries.lookup(LastTable) > 1 ? Last : nullptr;
}

/// \p V, from before the loop, computed anew with a constant for the rank.
static Value *substitute(Value *V, DenseMap<Value *, Value *> &Known,
                         IRBuilder<> &Builder, unsigned Distance = 0) {
  if (Value *Earlier = Known.lookup(V))
    return Earlier;
  if (Distance > MaxDistance ||
      !isa<BinaryOperator, CastInst, ICmpInst, SelectInst, GetElementPtrInst,
           MinMaxIntrinsic>(V))
    return V;
  auto *I = cast<Instruction>(V);
  if (I->isIntDivRem())
    return V;
  SmallVector<Value *> Operands;
  for (Value *Operand : I->operands())
    Operands.push_back(substitute(Operand, Known, Builder, Distance + 1));
  if (equal(Operands, I->operand_values()))
    return V;
  Instruction *Copy = Builder.Insert(I->clone());
  for (auto [Use, Operand] : zip(Copy->operands(), Operands))
    Use.set(Operand);
  return Known[V] = Copy;
}

unsigned copyForValues(Loop &L, Value &V, unsigned Most,
                       FunctionAnalysisManager &AM) {
  ConstantRange Possible =
      AM.getResult<LazyValueAnalysis>(*L.getHeader()->getParent())
          .getConstantRange(&V, L.getLoopPreheader()->getTerminator(),
                            /*UndefAllowed=*/false);
  LoopVersions Versions(L);
  IRBuilder<> &Builder = Versions.Builder;
  SwitchInst *Choice =
      Builder.CreateSwitch(Builder.CreateFreeze(&V), Versions.Fallback);
  for (unsigned Number = 1; Number <= Most; ++Number) {
    auto *Case = ConstantInt::get(cast<IntegerType>(V.getType()), Number);
    if (!Possible.contains(Case->getValue()))
      continue;
    Builder.SetInsertPoint(Versions.addBlock("rank"));
    Choice->addCase(Case, Builder.GetInsertBlock());
    LoopCopy Copy(Versions, ".rank");
    setEffort(*Copy.Latch->getTerminator(), Effort::Hot);
    Builder.SetInsertPoint(Copy.Preheader->getTerminator());
    DenseMap<Value *, Value *> Known = {{&V, Case}};
    for (BasicBlock *Block : L.blocks())
      for (Instruction &I : *Block)
        for (Use &Operand : I.operands())
          if (isa<Instruction, Argument>(Operand) && L.isLoopInvariant(Operand))
            Copy.of(&I)->setOperand(Operand.getOperandNo(),
                                    substitute(Operand, Known, Builder));
  }
  return Choice->getNumCases();
}

} // namespace chainfold
