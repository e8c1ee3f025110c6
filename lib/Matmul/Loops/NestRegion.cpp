//===- NestRegion.cpp - The code of one loop nest -------------------------===//

#include "chainfold/Matmul/Loops/NestRegion.h"
#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxInstructions = 1000;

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

/// Where \p Nest goes when its own test fails.
static BasicBlock *findExit(const Loop &Nest) {
  for (BasicBlock *Block : {Nest.getLoopLatch(), Nest.getHeader()})
    if (Block)
      for (BasicBlock *Next : successors(Block))
        if (!Nest.contains(Next))
          return Next;
  return nullptr;
}

NestRegion::NestRegion(Instruction &Start, const Loop &Nest, DominatorTree &DT,
                       LoopInfo &LI, AAResults &AA)
    : Start(Start), Nest(Nest), LI(LI), Exit(findExit(Nest)) {
  SmallVector<Instruction *, 4> Writes;
  if ((Refusal = findBlocks(DT)) || (Refusal = findWrites(Writes)))
    return;
  findInvariants(Writes, AA);
  findTentative();
  if (leaksValues(DT))
    Refusal = "it computes a value that is used after it";
}

NestRefusal NestRegion::findBlocks(DominatorTree &DT) {
  if (!Exit)
    return "it has an early exit";
  // The region is whatever leads from its start to the header of the nest,
  // or of another that ends in the same place.
  BasicBlock *Entry = Start.getParent();
  SmallSetVector<BasicBlock *, 16> Members;
  Members.insert(Nest.getHeader());
  if (Start.isTerminator())
    for (BasicBlock *From : predecessors(Exit))
      if (const Loop *Twin = LI.getLoopFor(From);
          Twin && Twin != Nest.getParentLoop() &&
          Twin->getParentLoop() == Nest.getParentLoop() &&
          DT.properlyDominates(Entry, Twin->getHeader()) &&
          findExit(*Twin) == Exit)
        Members.insert(Twin->getHeader());
  size_t Size = 0;
  for (size_t Next = 0; Next < Members.size(); ++Next) {
    BasicBlock *Block = Members[Next];
    if (Block != Entry && (Size += Block->sizeWithoutDebug()) > MaxInstructions)
      return "it has over 1000 instructions";
    if (!isa<BranchInst>(Block->getTerminator()) || Block->hasAddressTaken() ||
        Block->isEHPad())
      return "it has a switch or a call that may throw";
    for (BasicBlock *From : predecessors(Block))
      if (Block != Entry ||
          (isa<PHINode>(Start) && LI.getLoopFor(Entry)->contains(From)))
        Members.insert(From);
  }

  SmallPtrSet<BasicBlock *, 16> Seen;
  for (BasicBlock *Block : Members)
    for (BasicBlock *Next : successors(Block))
      if (!Members.contains(Next))
        Seen.insert(Next);
  SmallVector<BasicBlock *, 16> PostOrder;
  for (BasicBlock *Block : post_order_ext(Entry, Seen))
    PostOrder.push_back(Block);
  Blocks.insert(PostOrder.rbegin(), PostOrder.rend());
  auto GoesBackTo = [&](BasicBlock *Block) {
    return any_of(forwardPredecessors(Block), [&](BasicBlock *From) {
      return Blocks.contains(From) && find(Blocks, From) >= find(Blocks, Block);
    });
  };
  if (Blocks.size() != Members.size() || Blocks.contains(Exit) ||
      any_of(Blocks, GoesBackTo))
    return "it is entered in the middle";
  if (any_of(Blocks, [&](BasicBlock *Block) {
        return loopsAround(Block).size() > MaxNestDepth;
      }))
    return "it has more than three levels of loops";
  return nullptr;
}

iterator_range<BasicBlock::iterator>
NestRegion::instructionsOf(BasicBlock &Block) const {
  return {&Block == Start.getParent() ? Start.getIterator() : Block.begin(),
          Block.end()};
}

bool NestRegion::contains(const Value *V) const {
  const auto *I = dyn_cast<Instruction>(V);
  return I && Blocks.contains(const_cast<BasicBlock *>(I->getParent())) &&
         !(I->getParent() == Start.getParent() && I->comesBefore(&Start));
}

const Loop *NestRegion::loopFor(const BasicBlock *Block) const {
  const Loop *L = LI.getLoopFor(Block);
  return L && L != Nest.getParentLoop() && contains(&L->getHeader()->front())
             ? L
             : nullptr;
}

SmallVector<const Loop *, MaxNestDepth>
NestRegion::loopsAround(const BasicBlock *Block) const {
  SmallVector<const Loop *, MaxNestDepth> Loops;
  for (const Loop *L = loopFor(Block); L && L != Nest.getParentLoop();
       L = L->getParentLoop())
    Loops.push_back(L);
  return Loops;
}

const Loop *NestRegion::carrierOf(const Value *V) const {
  const auto *Phi = dyn_cast<PHINode>(V);
  const Loop *L = Phi ? loopFor(Phi->getParent()) : nullptr;
  return L && L->getHeader() == Phi->getParent() ? L : nullptr;
}

const Loop *NestRegion::loopLeftBy(const BasicBlock *From,
                                   const BasicBlock *To) const {
  const Loop *L = loopFor(From);
  return L && !L->contains(To) ? L : nullptr;
}

SmallVector<BasicBlock *, 2>
NestRegion::forwardPredecessors(BasicBlock *Block) const {
  SmallVector<BasicBlock *, 2> Forward(predecessors(Block));
  if (const Loop *L = loopFor(Block); L && L->getHeader() == Block)
    erase_if(Forward, [&](BasicBlock *From) { return L->contains(From); });
  return Forward;
}

/// Whether \p I only tells the optimiser something.
static bool isHint(const Instruction &I) {
  return isa<AssumeInst, NoAliasScopeDeclInst, DbgInfoIntrinsic>(I);
}

bool chainfold::isUnreadCopy(const Instruction &I) {
  const auto *Copy = dyn_cast<MemCpyInst>(&I);
  const Value *Target = Copy ? Copy->getRawDest() : nullptr;
  return isa_and_nonnull<AllocaInst>(Target) &&
         all_of(Target->uses(), [](const Use &U) {
           return isa<MemCpyInst>(U.getUser()) && U.getOperandNo() == 0;
         });
}

NestRefusal NestRegion::findWrites(SmallVectorImpl<Instruction *> &Writes) {
  for (BasicBlock *Block : Blocks) {
    for (Instruction &I : instructionsOf(*Block)) {
      if (I.isVolatile() || I.isAtomic())
        return "it has a volatile or atomic access";
      if (isa<StoreInst, MemSetInst>(I))
        Writes.push_back(&I);
      else if (!isa<LoadInst, BranchInst>(I) && !isHint(I) &&
               !isUnreadCopy(I) &&
               (I.mayReadOrWriteMemory() || I.mayHaveSideEffects() ||
                isa<AllocaInst>(I)))
        return "it calls a function or has another side effect";
    }
  }
  return nullptr;
}

bool NestRegion::isSpeculatable(const Instruction &I) const {
  // What makes a pointer loaded here dereferenceable may not hold earlier.
  const Value *Pointer = getLoadStorePointerOperand(&I);
  return !(Pointer && contains(getUnderlyingObject(Pointer))) &&
         isSafeToSpeculativelyExecute(&I);
}

/// Whether \p V is invariant in the first iteration of all \p Loops.
bool NestRegion::isKnownOnEntry(const Value *V, ArrayRef<const Loop *> Loops,
                                unsigned Depth) const {
  if (isInvariant(V))
    return true;
  if (const Loop *Carrier = carrierOf(V)) {
    const Value *Initial = initialValue(*cast<PHINode>(V), *Carrier);
    return is_contained(Loops, Carrier) && Initial && isInvariant(Initial);
  }
  const auto *I = cast<Instruction>(V);
  return Depth < 4 && isa<CmpInst, CastInst, BinaryOperator, SelectInst>(I) &&
         isSpeculatable(*I) &&
         all_of(
             I->operands(),
             [&](const Value *Operand) {
               return isKnownOnEntry(Operand, Loops, Depth + 1);
             });
}

bool NestRegion::isPredictable(BasicBlock *From, BasicBlock *To) const {
  if (const Loop *Left = loopLeftBy(From, To))
    return Left->getExitingBlock() && Predictable.contains(Left->getHeader());
  if (!Predictable.contains(From))
    return false;
  auto *Branch = cast<BranchInst>(From->getTerminator());
  if (Branch->isUnconditional() || isInvariant(Branch->getCondition()))
    return true;
  // What follows a loop's test, or a check that can end the whole nest, runs if
  // and only if that passes the first time.
  bool IsCheck = any_of(successors(From),
                        [&](BasicBlock *Next) { return isSideExit(Next); });
  // The counter of a loop that has ended is no longer at its first value.
  auto Loops = loopsAround(From);
  return !Loops.empty() && Loops.front()->isLoopExiting(From) &&
         isKnownOnEntry(Branch->getCondition(),
                        ArrayRef(Loops).take_front(IsCheck ? Loops.size() : 1));
}

void NestRegion::addInvariant(const Instruction &I) {
  auto Earlier = make_second_range(Invariants);
  auto Like = find_if(Earlier, [&](const Instruction *Other) {
    return Other->isSameOperationAs(&I) && !isa<FreezeInst>(I) &&
           Other->hasSameSubclassOptionalData(&I) &&
           all_of(I.operands(), [&](const Use &U) {
             return firstLike(U) ==
                    firstLike(Other->getOperand(U.getOperandNo()));
           });
  });
  Invariants.insert({&I, Like == Earlier.end() ? &I : *Like});
}

void NestRegion::findInvariants(ArrayRef<Instruction *> Writes, AAResults &AA) {
  auto IsOverwritten = [&](const LoadInst &Load) {
    return any_of(Writes, [&](Instruction *Write) {
      return isModSet(AA.getModRefInfo(Write, MemoryLocation::get(&Load)));
    });
  };
  for (BasicBlock *Block : Blocks) {
    if (Block == Start.getParent() ||
        all_of(forwardPredecessors(Block),
               [&](BasicBlock *From) { return isPredictable(From, Block); }))
      Predictable.insert(Block);
    for (Instruction &I : instructionsOf(*Block)) {
      if (isa<PHINode>(I) || I.getType()->isVoidTy() ||
          !all_of(I.operands(), [&](Value *V) { return isInvariant(V); }))
        continue;
      if (!isSpeculatable(I)) {
        if (!Predictable.contains(Block) || !canGuard(I))
          continue;
        Guarded.insert(&I);
      }
      addInvariant(I);
      if (auto *Load = dyn_cast<LoadInst>(&I); Load && IsOverwritten(*Load))
        Overwritable.push_back(Load);
    }
  }
}

void NestRegion::findTentative() {
  if (Overwritable.empty())
    return;
  // A guard may itself be tentative.
  Tentative = Guarded;
  Tentative.insert(Overwritable.begin(), Overwritable.end());
  for (const Value *V : make_first_range(Invariants))
    if (any_of(cast<User>(V)->operands(),
               [&](const Value *Operand) { return isTentative(Operand); }))
      Tentative.insert(V);
}

bool NestRegion::leaksValues(DominatorTree &DT) const {
  SmallVector<BasicBlockEdge, 4> SideExits;
  unsigned Exits = 0;
  for (BasicBlock *Block : Blocks) {
    for (BasicBlock *Next : successors(Block)) {
      Exits += Next == Exit;
      if (isSideExit(Next))
        SideExits.emplace_back(Block, Next);
    }
  }
  auto Leaks = [&](const Use &U) {
    return !contains(U.getUser()) &&
           none_of(SideExits, [&](const BasicBlockEdge &Edge) {
             auto *Side = const_cast<BasicBlock *>(Edge.getEnd());
             return DT.dominates(Edge, U) ||
                    (DT.dominates(Side, U) &&
                     all_of(predecessors(Side), [&](BasicBlock *From) {
                       return Blocks.contains(From);
                     }));
           });
  };
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : instructionsOf(*Block))
      if ((!isInvariant(&I) || isTentative(&I)) && any_of(I.uses(), Leaks))
        return true;
  // Which way the exit is reached is such a value too.
  return Exits > 1 && !Exit->phis().empty();
}
