//===- Epilogue.cpp - What follows a finished sum -------------------------===//

#include "chainfold/Matmul/Read/Loops/NestRegion.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;
using Touch = Epilogue::Touch;
using Values = SmallSetVector<const Value *, 16>;

static constexpr unsigned MaxCallDepth = 3, MaxScanned = 400, MaxTouches = 24;

bool chainfold::onlySetsErrno(const Instruction &I,
                              const TargetLibraryInfo &TLI) {
  const auto *Call = dyn_cast<CallInst>(&I);
  LibFunc Known;
  return Call && I.getType()->isFloatingPointTy() &&
         TLI.getLibFunc(*Call, Known) && TLI.has(Known) &&
         Call->onlyWritesMemory() && !Call->doesNotAccessMemory() &&
         all_of(Call->args(), [](const Value *V) {
           return V->getType()->isFloatingPointTy();
         });
}

/// Widens \p Access to all of its variable, if it has one.
static bool widen(Touch &Access, const DataLayout &DL) {
  Access.Pointer = getUnderlyingObject(Access.Pointer);
  Access.Offset = 0;
  const auto *Variable = dyn_cast<GlobalVariable>(Access.Pointer);
  return (Variable ? !Variable->isThreadLocal()
                   : isa<AllocaInst>(Access.Pointer)) &&
         getObjectSize(Access.Pointer, Access.Bytes, DL, nullptr) &&
         Access.Bytes;
}

namespace {
/// Finds what instructions do to memory, if they are sure to end.
struct EffectFinder {
  bool add(Instruction &I, std::vector<Touch> &Found, unsigned Depth);
  bool addCallee(CallInst &Call, std::vector<Touch> &Found, unsigned Depth);

  const TargetLibraryInfo &TLI;
  bool SetsErrno = false;
  unsigned Scanned = 0;
};
} // namespace

bool EffectFinder::add(Instruction &I, std::vector<Touch> &Found,
                       unsigned Depth) {
  if (++Scanned > MaxScanned || I.isVolatile() || I.isAtomic() ||
      isa<UnreachableInst, InvokeInst, CallBrInst>(I))
    return false;
  if (Value *Pointer = getLoadStorePointerOperand(&I)) {
    // A table of rows is tested with its rows.
    if (!Depth && I.getType()->isPointerTy() &&
        all_of(I.users(), IsaPred<GetElementPtrInst>))
      return true;
    TypeSize Bytes = I.getDataLayout().getTypeStoreSize(getLoadStoreType(&I));
    Found.push_back({Pointer, 0, Bytes.getKnownMinValue(), isa<StoreInst>(I)});
    return !Bytes.isScalable() && Bytes.isNonZero();
  }
  if (onlySetsErrno(I, TLI))
    return SetsErrno = true;
  auto *Call = dyn_cast<CallInst>(&I);
  if (!Call)
    return !I.mayReadOrWriteMemory() && !I.mayHaveSideEffects();
  return (Depth && I.isLifetimeStartOrEnd()) || recoversInfinities(I) ||
         (Call->onlyAccessesInaccessibleMemory() && Call->willReturn() &&
          Call->doesNotThrow() && !Call->isConvergent()) ||
         addCallee(*Call, Found, Depth);
}

bool EffectFinder::addCallee(CallInst &Call, std::vector<Touch> &Found,
                             unsigned Depth) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || Callee->isDeclaration() || Callee->isInterposable() ||
      Depth == MaxCallDepth)
    return false;
  std::vector<Touch> Inside;
  for (Instruction &I : instructions(*Callee))
    if (!add(I, Inside, Depth + 1))
      return false;
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> Cycles;
  FindFunctionBackedges(*Callee, Cycles);
  if (!Cycles.empty() && !Callee->mustProgress())
    return false;
  const DataLayout &DL = Call.getDataLayout();
  for (Touch Access : Inside) {
    int64_t Offset = 0;
    if (auto *Parameter = dyn_cast<Argument>(
            GetPointerBaseWithConstantOffset(Access.Pointer, Offset, DL))) {
      Access.Pointer = Call.getArgOperand(Parameter->getArgNo());
      Access.Offset += Offset;
    } else if (!widen(Access, DL)) {
      return false;
    } else if (isa<AllocaInst>(Access.Pointer)) {
      continue;
    }
    Access.IsPartial = true;
    Found.push_back(Access);
  }
  return true;
}

/// The code after \p Inner, if that ends by the test in its header.
static std::optional<Epilogue> codeAfter(Loop &Inner, const LoopInfo &LI,
                                         const DominatorTree &DT) {
  Loop &Outer = *Inner.getParentLoop();
  Epilogue Found;
  Found.Summing = &Inner;
  Found.Latch = Outer.getLoopLatch();
  for (BasicBlock *Next : successors(Inner.getHeader()))
    if (!Inner.contains(Next) && Next->getSinglePredecessor())
      Found.Entry = Next;
  if (!Found.Latch || !Found.Entry || !Outer.contains(Found.Entry) ||
      !DT.dominates(Found.Entry, Found.Latch))
    return std::nullopt;
  for (BasicBlock *Block : Outer.blocks()) {
    if (!DT.dominates(Found.Entry, Block))
      continue;
    if (LI.getLoopFor(Block) != &Outer ||
        (Block != Found.Latch && Outer.isLoopExiting(Block)))
      return std::nullopt;
    Found.Blocks.insert(Block);
  }
  return Found;
}

std::optional<Epilogue> Epilogue::find(Loop &Root,
                                       FunctionAnalysisManager &AM) {
  Function &F = *Root.getHeader()->getParent();
  const auto &DT = AM.getResult<DominatorTreeAnalysis>(F);
  const LoopInfo &LI = AM.getResult<LoopAnalysis>(F);
  SmallVector<Loop *, 4> Loops = Root.getLoopsInPreorder();
  if (!Root.getLoopLatch())
    return std::nullopt;
  for (Loop *Inner : reverse(Loops)) {
    std::optional<Epilogue> Found =
        Inner == &Root ? std::nullopt : codeAfter(*Inner, LI, DT);
    if (!Found)
      continue;
    const Loop &Outer = *Inner->getParentLoop();
    EffectFinder Effects{AM.getResult<TargetLibraryAnalysis>(F)};
    // Arithmetic and one store alone are read with the rest, or not at all.
    bool IsPlain = Found->Blocks.size() == 1 &&
                   hasSingleElement(Outer.getHeader()->phis());
    unsigned Stores = 0;
    for (BasicBlock *Block : Outer.blocks()) {
      if (!Found->Blocks.contains(Block))
        continue;
      bool IsSure = DT.dominates(Block, Found->Latch);
      for (Instruction &I : *Block) {
        size_t Before = Found->Touches.size();
        if (!Effects.add(I, Found->Touches, 0))
          return std::nullopt;
        bool IsCall = isa<CallInst>(I) && !isa<IntrinsicInst>(I);
        for (Touch &Access : drop_begin(Found->Touches, Before)) {
          Access.IsPartial |= !IsSure;
          Stores += Access.Writes;
          if (IsCall && Access.Writes)
            Found->CallsThatStore.insert(&I);
        }
        if (IsSure && isa<StoreInst>(I))
          Found->SureStores.push_back(cast<StoreInst>(&I));
        IsPlain &= !IsCall && !isa<FPToSIInst, FPToUIInst>(I) && Stores < 2;
      }
    }
    if (!Stores && !Effects.SetsErrno)
      continue;
    Found->SetsErrno = Effects.SetsErrno;
    return IsPlain || Found->Touches.size() > MaxTouches ? std::nullopt : Found;
  }
  return std::nullopt;
}

/// Whether errno may be what \p I accesses: an int or its bytes, which are not
/// a member.
static bool mayBeErrno(Instruction &I) {
  const Value *Pointer = getLoadStorePointerOperand(&I);
  const MDNode *Tag = I.getMetadata(LLVMContext::MD_tbaa);
  return Pointer && getLoadStoreType(&I)->isIntegerTy() &&
         getLoadStoreType(&I)->getIntegerBitWidth() <= 32 &&
         !isIdentifiedObject(getUnderlyingObject(Pointer)) &&
         !(Tag && Tag->getOperand(0) != Tag->getOperand(1));
}

/// Adds the users of \p Found, and theirs, as far as \p Goes allows.
static void
addUsers(Values &Found,
         function_ref<bool(const Value *, const Instruction &)> Goes) {
  for (size_t Next = 0; Next < Found.size(); ++Next)
    for (const User *U : Found[Next]->users())
      if (Goes(Found[Next], *cast<Instruction>(U)))
        Found.insert(U);
}

/// Whether anything but \p Later's sum and the stores depends on the elements
/// that the nest loads, or on the loop that is skipped.
static bool needsSkippedWork(const Epilogue &Later, const NestRegion &Region) {
  Values Skipped;
  for (BasicBlock *Block : Region.blocks())
    for (Instruction &I : *Block)
      if (isa<PHINode>(I) ? Later.Summing->contains(&I)
                          : isa<LoadInst>(I) && Region.isData(&I) &&
                                !Region.isInEpilogue(I))
        Skipped.insert(&I);
  addUsers(Skipped, [&](const Value *V, const Instruction &User) {
    return Region.contains(V) && !Region.isUniform(&User) &&
           !(V == Later.Sum && Region.isInEpilogue(User));
  });
  return any_of(Skipped, [&](const Value *V) {
    const auto &I = cast<Instruction>(*V);
    if (!Region.contains(&I))
      return !isDeadEnd(I.getParent());
    if (Later.Summing->contains(&I))
      return I.isIntDivRem() && I.getParent() == Later.Summing->getHeader();
    return I.isIntDivRem() || Region.isInEpilogue(I) || !Region.isData(&I);
  });
}

Refusal Epilogue::separate(const NestRegion &Region) {
  for (PHINode &Phi : Summing->getHeader()->phis())
    if (Region.isData(&Phi) && any_of(Phi.users(), [&](const User *U) {
          return Region.isInEpilogue(*cast<Instruction>(U));
        }))
      Sum = &Phi;
  if (needsSkippedWork(*this, Region))
    return Entangled;

  // What the epilogue computes, and what the rest needs.
  Values Late, Needed;
  for (BasicBlock *Block : Region.blocks()) {
    for (Instruction &I : *Block) {
      bool IsLater = Region.isInEpilogue(I);
      if (IsLater && (isa<LoadInst>(I) ? Region.isData(&I)
                                       : isa<PHINode, CallInst>(I) &&
                                             !Region.isInvariant(&I)))
        Late.insert(&I);
      else if (SetsErrno && mayBeErrno(I))
        return Entangled;
      if (IsLater ? &I == Latch->getTerminator()
                  : I.isTerminator() || I.mayReadOrWriteMemory() ||
                        Region.isUniform(&I))
        Needed.insert(&I);
    }
  }
  if (Sum)
    Late.insert(Sum);
  addUsers(Late, [&](const Value *V, const Instruction &User) {
    return Region.contains(&User) && (V != Sum || Region.isInEpilogue(User));
  });
  for (Touch &Access : Touches) {
    if (Late.contains(Access.Pointer) && !widen(Access, Entry->getDataLayout()))
      return Entangled;
    if (Region.contains(Access.Pointer))
      Needed.insert(Access.Pointer);
  }
  if (Sum) {
    const auto *Fitting = find_if(SureStores, [&](const StoreInst *Each) {
      return Late.contains(Each->getValueOperand()) &&
             !Late.contains(Each->getPointerOperand()) &&
             !Region.isInvariant(Each->getPointerOperand()) &&
             Each->getValueOperand()->getType()->getScalarSizeInBits() >=
                 Sum->getType()->getScalarSizeInBits();
    });
    if (Fitting == SureStores.end() ||
        !(Sum->getType()->isIntegerTy() || Sum->getType()->isFloatingPointTy()))
      return "it stores no result in whose place a sum could wait";
    Store = *Fitting;
    Needed.insert(Sum);
  }
  for (size_t Next = 0; Next < Needed.size(); ++Next) {
    if (Needed[Next] != Sum && Late.contains(Needed[Next]))
      return Entangled;
    for (const Value *Operand : cast<User>(Needed[Next])->operands())
      if (Region.contains(Operand))
        Needed.insert(Operand);
  }
  Followed.insert(Needed.begin(), Needed.end());
  return nullptr;
}
