//===- FrozenSubscripts.cpp - Freezes that hide a stride ------------------===//
//
// InstCombine freezes x when it turns x/n*n into x - x%n. Once the divisions
// have cancelled, p[freeze(i*n + j)] is left, and would be gathered. The same
// arithmetic without flags, on operands that are defined, needs no freeze.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/FrozenSubscripts.h"
#include "chainfold/Index/IndexPlan.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Instructions between a counter and the freeze, or the freeze and an address.
static constexpr unsigned MaxDepth = 5;
static constexpr unsigned MaxUsers = 12;

/// Whether \p V is arithmetic that only its flags can make poison.
static bool isRingOperation(const Value *V) {
  return isa<Instruction>(V) && hasIndexType(V) &&
         (isa<AddOperator, SubOperator, MulOperator, SExtInst, ZExtInst,
              TruncInst>(V) ||
          match(V, m_DisjointOr(m_Value(), m_Value())) ||
          match(V, m_Shl(m_Value(),
                         m_SpecificInt_ICMP(CmpInst::ICMP_ULT,
                                            APInt(widthOf(V), widthOf(V))))));
}

static bool reachesAddress(const Value &V, unsigned Depth = 0) {
  return !V.hasNUsesOrMore(MaxUsers) && any_of(V.users(), [&](const User *U) {
    return isa<GetElementPtrInst>(U) ||
           (Depth < MaxDepth / 2 && isRingOperation(U) &&
            reachesAddress(*U, Depth + 1));
  });
}

/// Whether \p V is made of invariants and of phis that are not poison. Collects
/// where undef may enter those.
static bool canRebuild(Value *V, const Loop &L,
                       SmallSetVector<Value *, 4> &UndefSources,
                       unsigned Depth = 0) {
  if (L.isLoopInvariant(V))
    return true;
  if (auto *Phi = dyn_cast<PHINode>(V))
    return Phi->getParent() == L.getHeader() &&
           isGuaranteedNotToBePoison(Phi) &&
           findUndefSources(Phi, UndefSources) &&
           all_of(UndefSources,
                  [&](Value *Source) { return L.isLoopInvariant(Source); });
  return Depth < MaxDepth && isRingOperation(V) &&
         all_of(
             cast<User>(V)->operands(),
             [&](Value *Operand) {
               return canRebuild(Operand, L, UndefSources, Depth + 1);
             });
}

static Value *rebuild(Value *V, const Loop &L, IRBuilder<> &Builder) {
  if (L.isLoopInvariant(V))
    return isGuaranteedNotToBeUndefOrPoison(V)
               ? V
               : IRBuilder<>(L.getLoopPredecessor()->getTerminator())
                     .CreateFreeze(V);
  if (isa<PHINode>(V))
    return V;
  auto *I = cast<Instruction>(V);
  Value *First = rebuild(I->getOperand(0), L, Builder);
  if (auto *Cast = dyn_cast<CastInst>(I))
    return Builder.CreateCast(Cast->getOpcode(), First, I->getType());
  return Builder.CreateBinOp(isa<PossiblyDisjointInst>(I)
                                 ? Instruction::Add
                                 : cast<BinaryOperator>(I)->getOpcode(),
                             First, rebuild(I->getOperand(1), L, Builder));
}

bool chainfold::thawSubscripts(Function &F, FunctionAnalysisManager &AM) {
  SmallVector<WeakVH> Freezes;
  for (Instruction &I : instructions(F))
    if (isa<FreezeInst>(I) && hasIndexType(&I) && reachesAddress(I))
      Freezes.emplace_back(&I);

  bool Changed = false;
  for (Value *Each : Freezes) {
    auto *Freeze = cast_or_null<Instruction>(Each);
    Loop *L =
        Freeze ? AM.getResult<LoopAnalysis>(F).getLoopFor(Freeze->getParent())
               : nullptr;
    SmallSetVector<Value *, 4> UndefSources;
    if (!L || !L->isInnermost() || !L->getLoopPredecessor() ||
        !isa<BranchInst>(L->getLoopPredecessor()->getTerminator()) ||
        !canRebuild(Freeze->getOperand(0), *L, UndefSources))
      continue;
    for (Value *Source : UndefSources)
      freezeEverywhere(Source);
    IRBuilder<> Builder(Freeze);
    Freeze->replaceAllUsesWith(rebuild(Freeze->getOperand(0), *L, Builder));
    RecursivelyDeleteTriviallyDeadInstructions(Freeze);
    Changed = true;
  }
  return Changed;
}
