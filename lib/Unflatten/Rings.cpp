//===- Rings.cpp - Short loops through a ring -----------------------------===//
//
// LLVM vectorises ring[(head + i) & mask] where it does not wrap, and 32 bytes
// then take a nanosecond. One more test, or saving the registers that a split
// copy needs, would show. So such a loop becomes
//
//   if (it does not wrap)   a copy without the mask, in place of LLVM's
//   else if (it is long)    a call of a function that splits it into runs
//   else                    the loop as written
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/Rings.h"
#include "chainfold/Unflatten/DigitWriter.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

constexpr const char *OutlinedAttribute = "chainfold-outlined-loop";

constexpr unsigned MaxLeafSize = 100;

/// Whether nothing that \p L computes is used after it, or is tied to its
/// frame.
static bool isEasyToOutline(const Loop &L) {
  return L.getExitBlock() && !anyInstruction(L, [&](const Instruction &I) {
           return isa<AllocaInst>(I) ||
                  (isa<CallBase>(I) && !I.isDebugOrPseudoInst() &&
                   !cast<CallBase>(I).hasFnAttr(Attribute::Speculatable)) ||
                  any_of(I.users(), [&](const User *U) {
                    return !L.contains(cast<Instruction>(U));
                  });
         });
}

/// Whether the first division of \p Pair keeps the low bits of sums and
/// products that all have those bits. Its reading then needs no range check.
static bool keepsLowBits(const DigitPair &Pair, const LoopPlan &Plan) {
  auto Extent = uint64_t(*Pair.Divisor.asConstant());
  Value *Dividend;
  if (!match(Pair.Origin, m_And(m_Value(Dividend), m_SpecificInt(Extent - 1))))
    return false;
  SmallSetVector<Value *, 8> Parts;
  Parts.insert(Dividend);
  for (size_t Next = 0; Next < Parts.size(); ++Next) {
    Value *V = Parts[Next];
    if (!V->getType()->isIntegerTy() ||
        V->getType()->getIntegerBitWidth() < Log2_64(Extent))
      return false;
    if (Plan.L.isLoopInvariant(V))
      continue;
    Digits::Reading Read = Plan.Index.readings().lookup(cast<Instruction>(V));
    if (Read.IsCorrection || (!isa<CastInst>(V) && !Read.Checks.empty()) ||
        !isa<OverflowingBinaryOperator, CastInst, PHINode>(V))
      return false;
    if (isa<PHINode>(V))
      continue;
    Parts.insert(cast<User>(V)->value_op_begin(),
                 cast<User>(V)->value_op_end());
  }
  return true;
}

bool isRingInLeaf(const LoopPlan &Plan) {
  const Function &F = *Plan.L.getHeader()->getParent();
  const DigitPair *Mask = Plan.findLoneMask();
  return Mask && !Mask->Dividend.Offset.asConstant() &&
         !Plan.leavesLastIteration() && Plan.Index.pairs().size() == 1 &&
         Plan.Index.readings().lookup(Mask->Origin).Form.asAtom() ==
             Mask->Remainder &&
         Plan.L.isOutermost() && !isOutlined(F) &&
         F.getInstructionCount() <= MaxLeafSize && keepsLowBits(*Mask, Plan) &&
         isEasyToOutline(Plan.L);
}

BasicBlock *DigitWriter::writeRing(const TripCount &Count) {
  const DigitPair &Pair = *Plan.findLoneMask();
  freezeInvariants();
  Last = Builder.CreateZExt(Builder.CreateFreeze(Count.Last), Plan.WorkTy);
  Value *Extent = evaluate(Pair.Divisor), *Step = evaluate(Pair.Dividend.Scale);
  Value *First = Builder.CreateURem(evaluate(Pair.Dividend.Offset), Extent);
  Value *Final = Builder.CreateAdd(First, Builder.CreateMul(Last, Step));
  BasicBlock *Test = Builder.GetInsertBlock(), *Wraps = addBlock("ring.wraps");
  require(Builder.CreateICmpULT(Builder.CreateOr(Last, Final), Extent), Wraps,
          "ring.straight");
  Test->getTerminator()->setMetadata(
      LLVMContext::MD_prof,
      MDBuilder(Test->getContext()).createBranchWeights(4, 1));

  LoopCopy Straight(*this, ".straight");
  // With an effort, it could become a call of memcpy, which is slower when
  // short.
  addLoopAttribute(*Straight.Latch->getTerminator(), DoneAttribute);
  Builder.SetInsertPoint(Straight.Header, Straight.Header->begin());
  PHINode *Place = Builder.CreatePHI(Plan.WorkTy, 2, "digit");
  Place->addIncoming(First, Straight.Preheader);
  Builder.SetInsertPoint(Straight.Latch->getTerminator());
  Place->addIncoming(Builder.CreateNSWAdd(Place, Step), Straight.Latch);
  Instruction *Mask = Straight.of(Pair.Origin);
  Builder.SetInsertPoint(Mask);
  Mask->replaceAllUsesWith(Builder.CreateTrunc(Place, Mask->getType()));
  Mask->eraseFromParent();

  Builder.SetInsertPoint(Wraps);
  require(Builder.CreateICmpUGE(Last, constant(Plan.MinTrips - 1)), Fallback,
          "ring.long");
  BasicBlock *Long = LoopCopy(*this, ".long").Header;
  // LLVM would only vectorise what does not wrap.
  dropVectorRequest(*L.getLoopLatch()->getTerminator());
  addStringMetadataToLoop(&L, "llvm.loop.isvectorized", 1);
  return Long;
}

void outline(Loop &L, DominatorTree &DT, AttributeSet Attributes) {
  CodeExtractorAnalysisCache Cache(*L.getHeader()->getParent());
  Function *Outlined =
      CodeExtractor(L.getBlocks(), &DT).extractCodeRegion(Cache);
  if (!Outlined)
    return;
  LLVMContext &Context = Outlined->getContext();
  Outlined->setAttributes(AttributeList::get(Context, Attributes, {}, {}));
  Outlined->setDoesNotThrow();
  Outlined->addFnAttr(Attribute::NoInline);
  Outlined->addFnAttr(OutlinedAttribute);
}

bool isOutlined(const Function &F) {
  return F.hasFnAttribute(OutlinedAttribute);
}

} // namespace chainfold
