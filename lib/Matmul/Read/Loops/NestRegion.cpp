//===- NestRegion.cpp - The code of one loop nest -------------------------===//

#include "chainfold/Matmul/Read/Loops/NestRegion.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxInstructions = 2000;

Value *chainfold::initialValue(const PHINode &Phi, const Loop &L) {
  Value *Initial = nullptr;
  for (auto [Block, Incoming] : zip(Phi.blocks(), Phi.incoming_values())) {
    if (L.contains(Block))
      continue;
    if (Initial && Initial != Incoming)
      return nullptr;
    Initial = Incoming;
  }
  return Initial;
}

bool chainfold::recoversInfinities(const Instruction &I) {
  // These names are reserved for the compiler's own calls.
  const auto *Call = dyn_cast<CallInst>(&I);
  const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  return Callee && Callee->isDeclaration() && Call->arg_size() == 4 &&
         (Callee->getName() == "__muldc3" || Callee->getName() == "__mulsc3");
}

bool chainfold::isErrorFreeMath(const Instruction &I,
                                const TargetLibraryInfo &TLI) {
  // These can only underflow, which C lets them report or not.
  const auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Found;
  return Call && !Call->isNoBuiltin() && TLI.getLibFunc(*Call, Found) &&
         TLI.has(Found) &&
         is_contained({LibFunc_tanh, LibFunc_tanhf, LibFunc_atan, LibFunc_atanf,
                       LibFunc_erf, LibFunc_erff},
                      Found);
}

bool chainfold::isMallocOrFree(const CallBase &Call) {
  StringRef Name = Call.getCalledOperand()->getName();
  return Name == "malloc" || Name == "free";
}

bool chainfold::isDeadEnd(const BasicBlock *Block) {
  for (unsigned Steps = 0; Block && Steps < 32; ++Steps) {
    const Instruction *End = Block->getTerminator();
    if (isa<UnreachableInst>(End))
      return true;
    const auto *Invoke = dyn_cast<InvokeInst>(End);
    Block = Invoke ? Invoke->getNormalDest() : Block->getUniqueSuccessor();
  }
  return false;
}

NestRegion::NestRegion(Loop &Root, FunctionAnalysisManager &AM,
                       std::optional<Epilogue> Rest)
    : Root(Root),
      LI(AM.getResult<LoopAnalysis>(*Root.getHeader()->getParent())),
      DT(AM.getResult<DominatorTreeAnalysis>(*Root.getHeader()->getParent())),
      Later(std::move(Rest)) {
  Function &F = *Root.getHeader()->getParent();
  if ((Why = findBlocks()) ||
      (Why = findWrites(AM.getResult<TargetLibraryAnalysis>(F))))
    return;
  findInvariants(AM.getResult<AAManager>(F));
  findTentative();
  findData();
  findUniform();
  Why = Later ? Later->separate(*this) : findResults();
  if (Later)
    for (BasicBlock *Block : Blocks)
      for (Instruction &I : *Block)
        Leaks |= any_of(I.users(), [&](const User *U) { return !contains(U); });
}

bool NestRegion::contains(const Value *V) const {
  const auto *I = dyn_cast<Instruction>(V);
  return I && Root.contains(I);
}

BasicBlock *NestRegion::exit() const {
  // Outlining a neighbour may have put a block in between.
  return *find_if(successors(Tests.front()),
                  [&](BasicBlock *Next) { return !Root.contains(Next); });
}

bool NestRegion::isSideExit(const BasicBlock *From,
                            const BasicBlock *To) const {
  return !Root.contains(To) && !(To == Exit && is_contained(Tests, From));
}

SmallVector<BasicBlock *, 2>
NestRegion::forwardPredecessors(BasicBlock *Block) const {
  SmallVector<BasicBlock *, 2> Forward(predecessors(Block));
  if (LI.isLoopHeader(Block))
    erase_if(Forward,
             [&](BasicBlock *From) { return loopFor(Block)->contains(From); });
  return Forward;
}

Refusal NestRegion::findBlocks() {
  size_t Size = 0;
  for (BasicBlock *Block : Root.blocks()) {
    if ((Size += Block->sizeWithoutDebug()) > MaxInstructions)
      return "it has over 2000 instructions";
    if (isa<InvokeInst>(Block->getTerminator()) || Block->isEHPad())
      return "it calls a function that may throw";
    if (!isa<BranchInst>(Block->getTerminator()) || Block->hasAddressTaken())
      return "it has a switch or a computed jump";
    if (LI.getLoopDepth(Block) >= Root.getLoopDepth() + MaxNestDepth)
      return "it has over 12 levels of loops";
  }
  LoopBlocksRPO Order(&Root);
  Order.perform(&LI);
  for (BasicBlock *Block : Order) {
    Positions[Block] = Blocks.size();
    if (!Blocks.empty() &&
        any_of(forwardPredecessors(Block), [&](BasicBlock *From) {
          return !Positions.contains(From) || From == Block;
        }))
      return "it is entered in the middle";
    Blocks.push_back(Block);
  }
  if (any_of(predecessors(Root.getHeader()), [](BasicBlock *From) {
        return isa<IndirectBrInst, CallBrInst>(From->getTerminator());
      }))
    return "it has a switch or a computed jump";

  // Its own test is at one of its ends, unless that is a check.
  SmallVector<BasicBlock *> Candidates{Root.getLoopLatch()};
  append_range(Candidates, Blocks);
  for (bool MayBeDeadEnd : {false, true})
    for (BasicBlock *Block : Candidates)
      if (Block && loopFor(Block) == &Root)
        for (BasicBlock *Next : successors(Block))
          if (!Exit && !Root.contains(Next) &&
              (MayBeDeadEnd || !isDeadEnd(Next)))
            Exit = Next;
  if (!Exit)
    return "it has no counter";
  for (BasicBlock *Block : Blocks)
    if (loopFor(Block) == &Root && is_contained(successors(Block), Exit))
      Tests.push_back(Block);
  return nullptr;
}

/// Whether all that is done with \p Object is done in the nest.
bool NestRegion::staysInside(const Value &Object) const {
  SmallSetVector<const Value *, 16> Pointers;
  Pointers.insert(&Object);
  for (size_t Next = 0; Next < Pointers.size(); ++Next) {
    for (const User *U : Pointers[Next]->users()) {
      const auto *I = cast<Instruction>(U);
      if (I->isLifetimeStartOrEnd())
        continue;
      const auto *Store = dyn_cast<StoreInst>(I);
      if (!contains(I) || (Store && Store->getValueOperand() == Pointers[Next]))
        return false;
      if (isa<GetElementPtrInst, PHINode>(I))
        Pointers.insert(I);
      else if (!isa<LoadInst, CmpInst>(I) && !I->getType()->isVoidTy())
        return false;
    }
  }
  return true;
}

/// Whether the nest cannot find in \p Variable what it left there earlier.
bool NestRegion::startsEmpty(const Value &Variable) const {
  if (any_of(Variable.users(), [&](const User *U) {
        return contains(U) &&
               match(U, m_Intrinsic<Intrinsic::lifetime_start>());
      }))
    return true;
  SmallVector<BasicBlock *> Exits;
  Root.getExitBlocks(Exits);
  return Root.isOutermost() && !isPotentiallyReachableFromMany(
                                   Exits, Root.getHeader(), nullptr, &DT, &LI);
}

/// Whether \p I only tells the optimiser something.
static bool isHint(const Instruction &I) {
  return isa<AssumeInst, NoAliasScopeDeclInst, DbgInfoIntrinsic>(I);
}

Refusal NestRegion::findWrites(const TargetLibraryInfo &TLI) {
  auto Calls = [&](const Value *V, LibFunc Wanted) {
    const auto *Call = dyn_cast<CallInst>(V);
    LibFunc Found;
    return Call && TLI.getLibFunc(*Call, Found) && TLI.has(Found) &&
           Found == Wanted;
  };
  // An allocation that each iteration frees is like a variable.
  auto IsFreed = [&](const Instruction &I) {
    return count_if(I.users(),
                    [&](const User *U) { return Calls(U, LibFunc_free); }) == 1;
  };
  for (BasicBlock *Block : Blocks) {
    for (Instruction &I : *Block) {
      if (I.isVolatile() || I.isAtomic())
        return "it has a volatile or atomic access";
      for (Value *Operand : I.operands())
        if (isa<AllocaInst>(Operand) && !isPrivate(Operand) &&
            staysInside(*Operand) && startsEmpty(*Operand))
          Private.insert(Operand);
      if (isInEpilogue(I) && isa<CallBase>(I)) {
        if (Later->CallsThatStore.contains(&I))
          Writes.push_back(&I);
      } else if (isa<StoreInst, MemSetInst, MemCpyInst, MemMoveInst>(I)) {
        Writes.push_back(&I);
      } else if (Calls(&I, LibFunc_malloc) && IsFreed(I) && staysInside(I)) {
        Private.insert(&I);
        Allocates = true;
      } else if (Calls(&I, LibFunc_free)) {
        const auto *Freed = dyn_cast<CallInst>(I.getOperand(0));
        if (!isPrivate(Freed) ||
            loopFor(Freed->getParent()) != loopFor(Block) ||
            !DT.dominates(Block, loopFor(Block)->getLoopLatch()))
          return "it frees memory";
      } else if (I.isLifetimeStartOrEnd()) {
        if (!isPrivate(I.getOperand(cast<CallInst>(I).arg_size() - 1)))
          return "it passes on the address of a local variable";
      } else if (isa<AllocaInst>(I) ||
                 match(&I, m_Intrinsic<Intrinsic::stacksave>())) {
        if (!staysInside(I))
          return "it passes on the address of a local variable";
        Private.insert(&I);
      } else if (match(&I, m_Intrinsic<Intrinsic::stackrestore>())) {
        if (!isPrivate(I.getOperand(0)))
          return "it frees memory";
      } else if (!isa<LoadInst, BranchInst>(I) && !isHint(I) &&
                 !recoversInfinities(I) && !isErrorFreeMath(I, TLI) &&
                 (I.mayReadOrWriteMemory() || I.mayHaveSideEffects() ||
                  (isa<CallInst>(I) && cast<CallInst>(I).isConvergent()))) {
        if (onlySetsErrno(I, TLI))
          return "it calls a function that may set errno; -fno-math-errno "
                 "lifts that";
        return isa<CallBase>(I)
                   ? "it calls a function that may have side effects"
                   : "it has a side effect other than a store";
      }
    }
  }
  return nullptr;
}

bool NestRegion::isAfterExit(const Use &U) const {
  return !Later && Tests.size() == 1 && !contains(U.getUser()) &&
         DT.dominates(BasicBlockEdge(Tests.front(), Exit), U);
}

Value *NestRegion::startOf(const Instruction &Pointer) const {
  SmallSetVector<Value *, 8> Sources;
  Sources.insert(const_cast<Instruction *>(&Pointer));
  Value *Start = nullptr;
  for (size_t Next = 0; Next < Sources.size(); ++Next) {
    Value *V = Sources[Next];
    if (!contains(V) && !Start)
      Start = V;
    else if (auto *Phi = dyn_cast<PHINode>(V); Phi && contains(V))
      Sources.insert(Phi->value_op_begin(), Phi->value_op_end());
    else if (auto *Element = dyn_cast<GetElementPtrInst>(V);
             Element && contains(V))
      Sources.insert(Element->getPointerOperand());
    else
      return nullptr;
  }
  return Start;
}

Refusal NestRegion::findResults() {
  SmallVector<Loop::Edge, 4> Edges;
  Root.getExitEdges(Edges);
  auto IsAfterSideExit = [&](const Use &U) {
    return any_of(Edges, [&](const Loop::Edge &Edge) {
      auto [From, To] = Edge;
      return isSideExit(From, To) &&
             (DT.dominates(BasicBlockEdge(From, To), U) ||
              (To != Exit && DT.dominates(To, U) &&
               all_of(predecessors(To), [&](BasicBlock *Other) {
                 return Root.contains(Other);
               })));
    });
  };
  if (Tests.size() > 1 && !Exit->phis().empty())
    return "it has an early exit";
  for (BasicBlock *Block : Blocks) {
    for (Instruction &I : *Block) {
      if (isInvariant(&I) && !isTentative(&I))
        continue;
      for (const Use &U : I.uses()) {
        if (contains(U.getUser()))
          continue;
        Leaks |= !isDeadEnd(cast<Instruction>(U.getUser())->getParent());
        if (IsAfterSideExit(U))
          continue;
        Leaks = true;
        if (!isAfterExit(U) || (I.getType()->isPointerTy() && !startOf(I)))
          return "it computes a value that is used after it";
        if (!is_contained(Results, &I))
          Results.push_back(&I);
      }
    }
  }
  return nullptr;
}
