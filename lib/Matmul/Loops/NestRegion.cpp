//===- NestRegion.cpp - The code of one loop nest -------------------------===//

#include "chainfold/Matmul/Loops/NestRegion.h"
#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxInstructions = 1000;
static constexpr const char *EarlyExit = "it has an early exit";

bool chainfold::isFailure(const BasicBlock *Block) {
  return isa<UnreachableInst>(Block->getTerminator());
}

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

/// The one block that runs after \p Nest, failures aside.
static BasicBlock *findExit(const Loop &Nest) {
  SmallVector<BasicBlock *> Exits;
  Nest.getExitBlocks(Exits);
  if (Exits.size() > 1)
    erase_if(Exits, isFailure);
  return Exits.size() == 1 ? Exits.front() : nullptr;
}

NestRegion::NestRegion(Instruction &Start, const Loop &Nest, DominatorTree &DT,
                       LoopInfo &LI, AAResults &AA)
    : Start(Start), Nest(Nest), LI(LI), Exit(findExit(Nest)) {
  SmallVector<Instruction *, 4> Writes;
  if ((Refusal = findBlocks(DT)) || (Refusal = findWrites(Writes)))
    return;
  findInvariants(Writes, AA);
  if (leaksValues())
    Refusal = "it computes a value that is used after it";
}

NestRefusal NestRegion::findBlocks(DominatorTree &DT) {
  if (!Exit)
    return EarlyExit;
  BasicBlock *Entry = Start.getParent();
  SmallPtrSet<BasicBlock *, 16> Seen{Exit};
  SmallVector<BasicBlock *, 16> PostOrder;
  size_t Size = 0;
  for (BasicBlock *Block : post_order_ext(Entry, Seen)) {
    if (!DT.dominates(Entry, Block) || Block->hasAddressTaken() ||
        !(isa<BranchInst>(Block->getTerminator()) || isFailure(Block)))
      return EarlyExit;
    if (Block != Entry && (Size += Block->sizeWithoutDebug()) > MaxInstructions)
      return "it has over 1000 instructions";
    PostOrder.push_back(Block);
  }
  Blocks.insert(PostOrder.rbegin(), PostOrder.rend());
  for (BasicBlock *Block : Blocks) {
    if (loopsAround(Block).size() > MaxNestDepth)
      return "it has more than three levels of loops";
    if (Block == Entry)
      continue;
    // Nothing enters from the side, and each cycle is a loop.
    for (BasicBlock *From : forwardPredecessors(Block))
      if (find(Blocks, From) >= find(Blocks, Block))
        return "it is entered in the middle";
  }
  if (!isa<PHINode>(Start) && any_of(predecessors(Entry), [&](BasicBlock *From) {
        return Blocks.contains(From);
      }))
    return EarlyExit;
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
    if (isFailure(Block))
      continue;
    for (Instruction &I : instructionsOf(*Block)) {
      if (I.isVolatile() || I.isAtomic())
        return "it has a volatile or atomic access";
      if (isa<StoreInst, MemSetInst>(I))
        Writes.push_back(&I);
      else if (!isa<LoadInst, BranchInst>(I) && !isHint(I) && !isUnreadCopy(I) &&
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

bool NestRegion::isKnownOnEntry(const Value *V, const Loop &L,
                                unsigned Depth) const {
  if (isInvariant(V))
    return true;
  if (carrierOf(V) == &L) {
    const Value *Initial = initialValue(*cast<PHINode>(V), L);
    return Initial && isInvariant(Initial);
  }
  const auto *I = cast<Instruction>(V);
  return Depth < 4 && isa<CmpInst, CastInst, BinaryOperator>(I) &&
         isSpeculatable(*I) && all_of(I->operands(), [&](const Value *Operand) {
           return isKnownOnEntry(Operand, L, Depth + 1);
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
  // What follows a loop's test runs if and only if it passes the first time.
  const Loop *L = loopFor(From);
  return L && L->isLoopExiting(From) &&
         isKnownOnEntry(Branch->getCondition(), *L);
}

void NestRegion::addInvariant(const Instruction &I) {
  auto Earlier = make_second_range(Invariants);
  auto Like = find_if(Earlier, [&](const Instruction *Other) {
    return Other->isSameOperationAs(&I) && !isa<FreezeInst>(I) &&
           Other->hasSameSubclassOptionalData(&I) &&
           all_of(I.operands(), [&](const Use &U) {
             return firstLike(U) == firstLike(Other->getOperand(U.getOperandNo()));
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
    if (isFailure(Block))
      continue;
    if (Block == Start.getParent() ||
        all_of(forwardPredecessors(Block),
               [&](BasicBlock *From) { return isPredictable(From, Block); }))
      Predictable.insert(Block);
    for (Instruction &I : instructionsOf(*Block)) {
      if (isa<PHINode>(I) || I.getType()->isVoidTy() ||
          !all_of(I.operands(), [&](Value *V) { return isInvariant(V); }))
        continue;
      if (auto *Load = dyn_cast<LoadInst>(&I); Load && IsOverwritten(*Load)) {
        MayOverwriteInvariants = true;
        continue;
      }
      if (!isSpeculatable(I)) {
        if (!Predictable.contains(Block) || !canGuard(I))
          continue;
        Guarded.insert(&I);
      }
      addInvariant(I);
    }
  }
}

bool NestRegion::leaksValues() const {
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : instructionsOf(*Block))
      if (!isInvariant(&I) &&
          !all_of(I.users(), [&](User *U) { return contains(U); }))
        return true;
  // Which way the region is left is such a value too.
  return !Exit->phis().empty() &&
         count_if(predecessors(Exit),
                  [&](BasicBlock *From) { return Blocks.contains(From); }) > 1;
}
