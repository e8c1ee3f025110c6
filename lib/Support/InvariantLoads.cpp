//===- InvariantLoads.cpp - Loads that only a store might change ----------===//
//
// The spans of the stores may be computed from the loads themselves: up to the
// first store that hits one, the loop behaves as if none did.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Support/InvariantLoads.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/MustExecute.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;

namespace chainfold {

constexpr unsigned MaxOverlapTests = 48;

InvariantLoads::InvariantLoads(Loop &L, FunctionAnalysisManager &AM)
    : L(L),
      DT(AM.getResult<DominatorTreeAnalysis>(*L.getHeader()->getParent())),
      SE(AM.getResult<ScalarEvolutionAnalysis>(*L.getHeader()->getParent())),
      AA(AM.getResult<AAManager>(*L.getHeader()->getParent())) {
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (I.mayWriteToMemory())
        Writers.push_back(&I);
  SimpleLoopSafetyInfo Safety;
  Safety.computeLoopSafetyInfo(&L);
  LoopBlocksRPO Blocks(&L);
  Blocks.perform(&AM.getResult<LoopAnalysis>(*L.getHeader()->getParent()));
  // The second pass reaches the header's phis and what depends on them.
  for (int Pass = 0; Pass < 2; ++Pass)
    for (BasicBlock *Block : Blocks)
      for (Instruction &I : *Block)
        if (!Invariant.contains(&I) && wouldBeInvariant(I, Safety))
          Invariant[&I] = nullptr;
}

bool InvariantLoads::needsFewTests() const {
  return !Conflicts.empty() && Conflicts.size() <= MaxOverlapTests;
}

/// Also notes the stores that must be tested for that to hold.
bool InvariantLoads::wouldBeInvariant(Instruction &I,
                                      const LoopSafetyInfo &Safety) {
  // GVN turns a load at the top of the loop into a phi of two loads, and does
  // the same to what is computed from it.
  if (auto *Phi = dyn_cast<PHINode>(&I);
      Phi && I.getParent() == L.getHeader()) {
    BasicBlock *Entry = nullptr, *Latch = nullptr;
    if (!L.getIncomingAndBackEdge(Entry, Latch))
      return false;
    auto *First = dyn_cast<Instruction>(Phi->getIncomingValueForBlock(Entry));
    auto *Later = dyn_cast<Instruction>(Phi->getIncomingValueForBlock(Latch));
    return First && Invariant.contains(Later) && !isa<PHINode>(Later) &&
           Phi->getType()->isIntOrPtrTy() &&
           First->getOpcode() == Later->getOpcode() &&
           (Phi->getType()->isIntegerTy() ||
            (isa<LoadInst>(First) &&
             First->getOperand(0) == Later->getOperand(0)));
  }
  if (!all_of(I.operands(), [&](Value *Operand) {
        return L.isLoopInvariant(Operand) || contains(Operand);
      }))
    return false;
  if (any_of(I.operands(), [&](Value *V) { return MayBeStale.contains(V); }))
    MayBeStale.insert(&I);
  bool RunsAnyway =
      !MayBeStale.contains(&I) &&
      (!L.getLoopPreheader() || Safety.isGuaranteedToExecute(I, &DT, &L));
  auto *Load = dyn_cast<LoadInst>(&I);
  if (!Load)
    return !I.mayReadOrWriteMemory() && !isa<CallBase, PHINode>(I) &&
           (isSafeToSpeculativelyExecute(&I) ||
            (I.isIntDivRem() && RunsAnyway));
  if (!Load->isSimple() || Load->getType()->isScalableTy() ||
      !(RunsAnyway || (Load->getType()->isIntOrPtrTy() &&
                       L.isLoopInvariant(Load->getPointerOperand()) &&
                       isSafeToSpeculativelyExecute(Load))))
    return false;

  SmallVector<StoreInst *> Found;
  for (Instruction *Writer : Writers) {
    if (!isModSet(AA.getModRefInfo(Writer, MemoryLocation::get(Load))))
      continue;
    auto *Store = dyn_cast<StoreInst>(Writer);
    if (!Store || !Store->isSimple() || Store->getPointerAddressSpace() ||
        Load->getPointerAddressSpace() ||
        Store->getValueOperand()->getType()->isScalableTy() ||
        Store->getPointerOperand() == Load->getPointerOperand())
      return false;
    Found.push_back(Store);
  }
  if (!RunsAnyway ||
      any_of(Found, [&](StoreInst *S) { return !DT.dominates(Load, S); }))
    MayBeStale.insert(Load);
  for (StoreInst *Store : Found) {
    // A field is often loaded again after each store.
    if (none_of(Conflicts, [&](const auto &Known) {
          return Known.second == Store &&
                 Known.first->getType() == Load->getType() &&
                 Known.first->getPointerOperand() == Load->getPointerOperand();
        }))
      Conflicts.push_back({Load, Store});
    Stores.insert(Store);
  }
  return true;
}

void InvariantLoads::assume() {
  WasCounted = SE.hasLoopInvariantBackedgeTakenCount(&L);
  IRBuilder<> Builder(L.getLoopPreheader()->getTerminator());
  for (auto &[Original, Copy] : Invariant) {
    if (auto *Phi = dyn_cast<PHINode>(Original)) {
      // Only the first value is sure to be used, and so safe to load through.
      Copy = cast<Instruction>(
          Phi->getIncomingValueForBlock(L.getLoopPreheader()));
      Copy->dropPoisonGeneratingFlags();
    } else {
      Copy = Builder.Insert(Original->clone());
      Copy->updateLocationAfterHoist();
      if (MayBeStale.contains(Original)) {
        Copy->dropUBImplyingAttrsAndMetadata();
        Copy->dropPoisonGeneratingAnnotations();
      }
    }
    for (Use &U : make_early_inc_range(Original->uses()))
      if (L.contains(cast<Instruction>(U.getUser()))) {
        Redirected.push_back({&U, Original});
        U.set(Copy);
      }
  }
  SE.forgetTopmostLoop(&L);
}

Value *InvariantLoads::emitTest(ArrayRef<Span> Spans,
                                IRBuilderBase &Builder) const {
  const DataLayout &Layout = L.getHeader()->getDataLayout();
  Value *Apart = Builder.getTrue();
  for (auto [Load, Store] : Conflicts) {
    auto [First, Reach] = Spans[find(Stores, Store) - Stores.begin()];
    Type *Word = First->getType();
    uint64_t Stored =
        Layout.getTypeStoreSize(Store->getValueOperand()->getType());
    uint64_t Loaded = Layout.getTypeStoreSize(Load->getType());
    // The first store ends Gap bytes short of the load.
    Value *Gap = Builder.CreateSub(
        Builder.CreatePtrToInt(Invariant.lookup(Load)->getOperand(0), Word),
        Builder.CreateAdd(First, ConstantInt::get(Word, Stored)));
    Value *StartsApart = Builder.CreateICmpULE(
        Gap, ConstantInt::getSigned(Word, -int64_t(Stored + Loaded)));
    Apart = Builder.CreateAnd(
        {StartsApart, Builder.CreateICmpULE(Reach, Gap), Apart});
  }
  for (auto [Original, Copy] : Invariant)
    if (auto *Phi = dyn_cast<PHINode>(Original))
      Apart = Builder.CreateAnd(
          Builder.CreateFreeze(Builder.CreateICmpEQ(
              Phi->getIncomingValueForBlock(L.getLoopLatch()), Copy)),
          Apart);
  return Builder.CreateFreeze(Apart, "apart");
}

void InvariantLoads::restore() {
  for (auto [U, Original] : Redirected)
    U->set(Original);
  SE.forgetTopmostLoop(&L);
}

void InvariantLoads::discard() {
  for (auto [Original, Copy] : reverse(Invariant))
    if (!isa<PHINode>(Original))
      Copy->eraseFromParent();
}

} // namespace chainfold
