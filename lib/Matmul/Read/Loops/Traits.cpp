//===- Traits.cpp - A first look at a nest --------------------------------===//

#include "chainfold/Matmul/Read/Loops/Traits.h"
#include "chainfold/Matmul/Analysis/PointsTo.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Read/Loops/Candidates.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/SSAUpdater.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxAccessorDepth = 8;
static constexpr size_t MaxStaticCounters = 32, MaxStores = 256;

/// The fixed address that \p I loads from or stores to.
static Constant *staticPlaceOf(Instruction &I) {
  auto *Place = dyn_cast_or_null<Constant>(getLoadStorePointerOperand(&I));
  return Place && !I.isVolatile() && !I.isAtomic() ? Place : nullptr;
}

static bool storesStaticCounter(Instruction &I) {
  return isa<StoreInst>(I) && staticPlaceOf(I) &&
         I.getOperand(0)->getType()->isIntegerTy();
}

bool chainfold::storesStaticInteger(Function &F) {
  return any_of(instructions(F), storesStaticCounter);
}

static bool isSmallEnough(const Function &Callee) {
  if (hasAtMost(Callee, MaxAccessorSize))
    return true;
  if (!hasAtMost(Callee, MaxHelperSize))
    return false;
  // An error message may be long, and a dot product unrolled.
  unsigned Size = 0;
  bool Multiplies = false, Calls = false;
  for (const BasicBlock *Block : returningBlocks(Callee)) {
    Size += Block->sizeWithoutDebug();
    Multiplies |= any_of(*Block, isMultiplyAdd);
    Calls |= any_of(*Block, [](const Instruction &I) {
      return isa<CallBase>(I) && !isa<IntrinsicInst>(I);
    });
  }
  return Size && Size <= (Multiplies && !Calls ? MaxDotSize : MaxAccessorSize);
}

bool TraitFinder::isSeenThrough(CallBase &Call) {
  if (!Environment::maySeeThrough(Call) || Call.doesNotReturn() ||
      isDeadEnd(Call.getParent()))
    return false;
  auto [Known, IsNew] = IsSmall.try_emplace(Call.getCalledFunction());
  return IsNew ? Known->second = isSmallEnough(*Known->first) : Known->second;
}

/// \p Block lies within \p Level loops.
void TraitFinder::add(BasicBlock &Block, unsigned Level, unsigned CallDepth,
                      Traits &Found) {
  Found.Height = std::max(Found.Height, Level);
  if (isa<SwitchInst>(Block.getTerminator()))
    Found.IsHidden = Found.Switches = true;
  for (Instruction &I : Block) {
    if (isMultiplyAdd(I)) {
      Found.MultipliesAndAdds = true;
      Found.ShowsProduct |= (Level > 1 || CallDepth) && multipliesElements(I);
    }
    Found.MovesElements |= mayMoveElement(I);
    Found.Stores |= isa<StoreInst, MemIntrinsic>(I);
    Found.ElementStores +=
        isa<StoreInst>(I) && Level && !isa<AllocaInst>(I.getOperand(1))
            ? 1 + I.getOperand(0)->getType()->isIntegerTy()
            : 0;
    // A size may be a reference too, but one from before the loops.
    Found.ElementLoads +=
        Level && isa<LoadInst>(I) && !I.getType()->isPointerTy() &&
        mayBeElementAddress(I.getOperand(0)) &&
        AM.getResult<LoopAnalysis>(*Block.getParent())
            .getLoopFor(cast<Instruction>(I.getOperand(0))->getParent());
    Found.IsHidden |= Level && storesStaticCounter(I);
    Found.Divides |= I.isIntDivRem();
    auto *Call = dyn_cast<CallBase>(&I);
    if (!Call || isa<IntrinsicInst>(Call) || isDeadEnd(&Block))
      continue;
    if (!isSeenThrough(*Call) || CallDepth >= MaxAccessorDepth) {
      Found.IsOpaque |= !Call->doesNotAccessMemory() &&
                        !recoversInfinities(I) && !isMallocOrFree(*Call) &&
                        !onlySetsErrno(I, AM.getResult<TargetLibraryAnalysis>(
                                              *Block.getParent()));
      continue;
    }
    Traits Inner = of(*Call->getCalledFunction(), CallDepth + 1);
    // A function with a nest of its own is described there.
    if (Inner.Height > 1) {
      Found.IsOpaque = true;
      continue;
    }
    Found.MultipliesAndAdds |= Inner.MultipliesAndAdds;
    Found.ShowsProduct |=
        Inner.ShowsProduct && (CallDepth || Level + Inner.Height > 1);
    Found.MovesElements |= Inner.MovesElements;
    Found.Stores |= Inner.Stores;
    Found.IsOpaque |= Inner.IsOpaque;
    Found.IsHidden = true;
    Found.Height = std::max(Found.Height, Level + Inner.Height);
  }
}

Traits TraitFinder::of(Function &Accessor, unsigned CallDepth) {
  Traits Recursive;
  Recursive.IsOpaque = true;
  if (auto [Known, IsNew] = Accessors.try_emplace(&Accessor, Recursive); !IsNew)
    return Known->second;
  Traits Found;
  // What reports an error and throws is not looked at.
  auto Returning = returningBlocks(Accessor);
  for (BasicBlock &Block : Accessor)
    if (Returning.contains(&Block))
      add(Block,
          Accessor.size() == 1
              ? 0
              : AM.getResult<LoopAnalysis>(Accessor).getLoopDepth(&Block),
          CallDepth, Found);
  return Accessors[&Accessor] = Found;
}

Traits TraitFinder::of(const Loop &L) {
  LoopInfo &LI = AM.getResult<LoopAnalysis>(*L.getHeader()->getParent());
  Traits Found;
  for (BasicBlock *Block : L.blocks())
    add(*Block, LI.getLoopDepth(Block) - L.getLoopDepth() + 1, 0, Found);
  return Found;
}

/// Replaces the loads of what \p Model stores. A static variable can be read at
/// any time, so its value on entry is loaded before the nest.
static void forward(StoreInst &Model, Loop &L, BasicBlock &Before) {
  Type *Ty = getLoadStoreType(&Model);
  auto IsOwn = [&](Instruction &I) {
    return staticPlaceOf(I) == Model.getPointerOperand() &&
           getLoadStoreType(&I) == Ty;
  };
  SSAUpdater Values;
  Values.Initialize(Ty, "counter");
  auto *Initial = new LoadInst(Ty, Model.getPointerOperand(), "", false,
                               Align(), Before.getTerminator()->getIterator());
  Values.AddAvailableValue(&Before, Initial);
  SmallVector<std::pair<Instruction *, WeakTrackingVH>> Loads;
  for (BasicBlock *Block : L.blocks()) {
    Value *Latest = nullptr;
    for (Instruction &I : make_filter_range(*Block, IsOwn)) {
      if (isa<StoreInst>(I))
        Latest = I.getOperand(0);
      else
        Loads.emplace_back(&I, Latest);
    }
    if (Latest)
      Values.AddAvailableValue(Block, Latest);
  }
  for (auto &[Load, Source] : Loads)
    if (!Source)
      Source = Values.GetValueInMiddleOfBlock(Load->getParent());
  for (auto &[Load, Source] : Loads) {
    Load->replaceAllUsesWith(Source);
    Load->eraseFromParent();
  }
  if (Initial->use_empty())
    Initial->eraseFromParent();
}

/// Whether \p Place is a variable to which no pointer can lead.
static bool isUnaddressed(const Constant &Place) {
  const auto *Variable = dyn_cast<GlobalVariable>(&Place);
  return Variable && Variable->hasLocalLinkage() &&
         all_of(Variable->uses(), [](const Use &U) {
           return isa<LoadInst>(U.getUser()) ||
                  (isa<StoreInst>(U.getUser()) && U.getOperandNo() == 1);
         });
}

void chainfold::forwardStaticCounters(Loop &L, FunctionAnalysisManager &AM) {
  AAResults &AA = AM.getResult<AAManager>(*L.getHeader()->getParent());
  SmallVector<Instruction *> Writes;
  SmallMapVector<Constant *, StoreInst *, 8> Counters;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (I.mayWriteToMemory()) {
        Writes.push_back(&I);
        if (Constant *Place = staticPlaceOf(I))
          Counters.try_emplace(Place, cast<StoreInst>(&I));
      }
  BasicBlock *Before = L.getLoopPreheader();
  if (!Before || Counters.size() > MaxStaticCounters ||
      Writes.size() > MaxStores)
    return;
  for (const auto &Counter : Counters) {
    StoreInst &Model = *Counter.second;
    // A sum that is kept in memory is read as it is.
    bool IsSummed = getLoadStoreType(&Model)->isFloatingPointTy() &&
                    count_if(Writes, [&](Instruction *Write) {
                      return staticPlaceOf(*Write) == Counter.first;
                    }) > 1;
    bool IsAlone = isUnaddressed(*Counter.first);
    if (!IsSummed &&
        isDereferenceablePointer(Counter.first, getLoadStoreType(&Model),
                                 Model.getDataLayout()) &&
        all_of(Writes, [&](Instruction *Write) {
          return staticPlaceOf(*Write) == Counter.first
                     ? getLoadStoreType(Write) == getLoadStoreType(&Model)
                     : (IsAlone && isa<StoreInst, MemIntrinsic>(Write) &&
                        !Write->isVolatile() && !Write->isAtomic()) ||
                           !isModSet(AA.getModRefInfo(
                               Write, MemoryLocation::get(&Model)));
        }))
      forward(Model, L, *Before);
  }
}
