//===- Holders.cpp - Heap objects that only hold a temporary --------------===//
//
// A std::shared_ptr, or any counted or polymorphic handle, keeps its array in a
// small heap object. Its release is atomic and makes virtual calls, so the
// object seems to escape. But until it first does, no other code or thread can
// reach it, and each field has the value that this function stored:
//
//   H = new Block{VTable, 1, T};           H = new Block{VTable, 1, T};
//   if (atomic(--H->Count) == 0)     =>    dispose(H);
//     H->VTable->dispose(H);
//
// That first call is then inlined, and so on, until only frees are left.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Prepare/Holders.h"
#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Analysis/Temporary.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"

using namespace llvm;
using namespace chainfold;

static constexpr uint64_t MaxHolderBytes = 256;
/// Of the objects in one function, and of those around one array.
static constexpr size_t MaxHolders = 16, MaxRelatives = 16;
/// Each round goes one call further.
static constexpr unsigned MaxRounds = 12;
/// Paths are searched from each of an object's escapes.
static constexpr size_t MaxEscapes = 32;

/// Zero unless \p Object is a small allocation with undefined contents.
static uint64_t holderBytes(Value *Object, const TargetLibraryInfo &TLI) {
  if (!isHeapAllocation(Object, TLI) || !Object->getType()->isPointerTy() ||
      !isa<UndefValue>(getInitialValueOfAllocation(
          Object, &TLI, Type::getInt8Ty(Object->getContext()))))
    return 0;
  std::optional<APInt> Bytes = getAllocSize(cast<CallBase>(Object), &TLI);
  return Bytes && Bytes->ule(MaxHolderBytes) ? Bytes->getZExtValue() : 0;
}

/// The small heap objects that lead to an argument of an opaque call, each with
/// whether it may be a temporary's: it leads to two, and \p F does not hand it
/// on.
static SmallVector<std::pair<CallBase *, bool>>
findHolders(Function &F, const TargetLibraryInfo &TLI) {
  if (findCalls(F, [&](CallBase &Call) {
        return holderBytes(&Call, TLI);
      }).empty())
    return {};
  // The function itself stands for its result.
  DenseMap<Value *, SmallSetVector<Value *, 2>> HeldBy;
  for (Instruction &I : instructions(F)) {
    if (!isa<StoreInst, ReturnInst>(I) || !I.getNumOperands() ||
        !I.getOperand(0)->getType()->isPointerTy())
      continue;
    for (Value *Object : objectsOf(I.getOperand(0), TLI))
      if (isa<ReturnInst>(I))
        HeldBy[Object].insert(&F);
      else if (isa<Instruction>(Object))
        for (Value *Holder : objectsOf(I.getOperand(1), TLI))
          HeldBy[Object].insert(Holder);
  }
  auto AddHoldersOf = [&](Value *Pointer, SmallSetVector<Value *, 8> &Found) {
    size_t Next = Found.size(), Limit = Next + MaxRelatives;
    auto Add = [&](const auto &More) {
      Found.insert(More.begin(), More.end());
    };
    for (Add(objectsOf(Pointer, TLI)); Next < std::min(Found.size(), Limit);
         ++Next) {
      Add(HeldBy.lookup(Found[Next]));
      if (auto *Load = dyn_cast<LoadInst>(Found[Next]))
        Add(objectsOf(Load->getPointerOperand(), TLI));
    }
  };

  SmallMapVector<Value *, unsigned, 8> Users;
  for (CallBase *Call : findCalls(F, [&](CallBase &Call) {
         return Call.getCalledFunction() && !isa<IntrinsicInst>(Call) &&
                !Environment::maySeeThrough(Call) &&
                !getFreedOperand(&Call, &TLI);
       })) {
    SmallSetVector<Value *, 8> Reached;
    for (Value *Argument : Call->args())
      if (Argument->getType()->isPointerTy())
        AddHoldersOf(Argument, Reached);
    for (Value *Object : Reached)
      ++Users[Object];
  }
  SmallVector<std::pair<CallBase *, bool>> Holders;
  for (auto [Object, Count] : Users) {
    if (!holderBytes(Object, TLI) || Holders.size() == MaxHolders)
      continue;
    SmallSetVector<Value *, 8> Around;
    AddHoldersOf(Object, Around);
    Holders.push_back(
        {cast<CallBase>(Object),
         Count > 1 && none_of(Around, IsaPred<Argument, GlobalValue>)});
  }
  return Holders;
}

namespace {
class Holder {
public:
  Holder(CallBase &Allocation, const TargetLibraryInfo &TLI);

  /// Gives the object a copy in a variable, which is read in its place while it
  /// is private. Returns whether there are such reads.
  bool readFromCopy();
  /// The calls that may get hold of it before any other has.
  SmallVector<CallBase *> firstCalls() const;

private:
  bool isPrivateAt(Instruction *I) const;
  bool file(Use &U, uint64_t Offset);

  CallBase &Allocation;
  const TargetLibraryInfo &TLI;
  uint64_t Bytes;
  /// The operands that address a field, each with its offset.
  SmallVector<std::pair<Use *, uint64_t>> Accesses;
  /// After these, anything may happen to the object.
  SmallSetVector<Instruction *, 4> Escapes;
};
} // namespace

Holder::Holder(CallBase &Allocation, const TargetLibraryInfo &TLI)
    : Allocation(Allocation), TLI(TLI), Bytes(holderBytes(&Allocation, TLI)) {
  SmallVector<std::pair<Value *, uint64_t>> Pointers = {{&Allocation, 0}};
  while (!Pointers.empty()) {
    auto [Pointer, Offset] = Pointers.pop_back_val();
    for (Use &U : Pointer->uses()) {
      auto *I = cast<Instruction>(U.getUser());
      auto *Field = dyn_cast<GetElementPtrInst>(I);
      APInt Step(I->getDataLayout().getIndexTypeSizeInBits(Pointer->getType()),
                 0);
      if (Field && Field->getType()->isPointerTy() &&
          Field->accumulateConstantOffset(I->getDataLayout(), Step) &&
          Step.ule(Bytes - Offset))
        Pointers.push_back({Field, Offset + Step.getZExtValue()});
      else if (!file(U, Offset))
        Escapes.insert(I);
    }
  }
}

/// Returns false if the object escapes through \p U.
bool Holder::file(Use &U, uint64_t Offset) {
  auto *I = cast<Instruction>(U.getUser());
  auto Add = [&](Use &Address, const MemoryLocation &Place) {
    if (Place.Ptr != Address.get() ||
        count(Address.getUser()->operands(), Address.get()) != 1 ||
        cast<Instruction>(Address.getUser())->isVolatile() ||
        !Place.Size.isPrecise() || Place.Size.isScalable() ||
        Place.Size.getValue().getFixedValue() > Bytes - Offset)
      return false;
    Accesses.push_back({&Address, Offset});
    return true;
  };
  if (isa<LoadInst, StoreInst, AtomicRMWInst>(I))
    return Add(U, MemoryLocation::get(I));
  if (isa<SelectInst>(I))
    return all_of(I->uses(), [&](Use &Guarded) {
      auto *Load = dyn_cast<LoadInst>(Guarded.getUser());
      return Load && guardedPointer(*Load) == U.get() &&
             Add(Guarded, MemoryLocation::get(Load));
    });
  if (auto *Fill = dyn_cast<MemIntrinsic>(I); Fill && U.getOperandNo() == 0)
    return Add(U, MemoryLocation::getForDest(Fill));
  auto *Call = dyn_cast<CallBase>(I);
  return isa<ICmpInst>(I) ||
         (Call &&
          (getFreedOperand(Call, &TLI) == U.get() ||
           (Call->isArgOperand(&U) && Call->doesNotCapture(U.getOperandNo()) &&
            Call->onlyReadsMemory(U.getOperandNo()))));
}

/// Whether only the accesses can have changed the object before \p I, one of
/// them.
bool Holder::isPrivateAt(Instruction *I) const {
  auto IsQuiet = [](Instruction &Between) {
    auto *Store = dyn_cast<StoreInst>(&Between);
    return !Between.mayWriteToMemory() ||
           (Store && Store->isSimple() &&
            isIdentifiedObject(
                Store->getPointerOperand()->stripInBoundsConstantOffsets()));
  };
  // Nothing has yet had the chance to use an address that was just stored.
  auto IsUnused = [&](Instruction *Escape) {
    auto *Store = dyn_cast<StoreInst>(Escape);
    return Store &&
           Store->getPointerOperand()->stripInBoundsConstantOffsets() !=
               &Allocation &&
           !I->isAtomic() && Store->getParent() == I->getParent() &&
           Store->comesBefore(I) && !canReach(I, I, &Allocation) &&
           all_of(make_range(Store->getIterator(), I->getIterator()), IsQuiet);
  };
  return Escapes.size() <= MaxEscapes &&
         all_of(Escapes, [&](Instruction *Escape) {
           return !canReach(Escape, I, &Allocation) || IsUnused(Escape);
         });
}

bool Holder::readFromCopy() {
  erase_if(Accesses, [&](const auto &Access) {
    return !isPrivateAt(cast<Instruction>(Access.first->getUser()));
  });
  if (none_of(make_first_range(Accesses), [](Use *Address) {
        return isa<LoadInst, AtomicRMWInst>(Address->getUser());
      }))
    return false;
  IRBuilder<> Builder(&Allocation.getFunction()->front().front());
  AllocaInst *Copy =
      Builder.CreateAlloca(ArrayType::get(Builder.getInt8Ty(), Bytes));
  for (auto [Address, Offset] : Accesses) {
    auto *I = cast<Instruction>(Address->getUser());
    Builder.SetInsertPoint(I);
    Value *Field = Builder.CreatePtrAdd(Copy, Builder.getInt64(Offset));
    auto Read = [&] {
      return Builder.CreateAlignedLoad(I->getType(), Field, Align());
    };
    auto Write = [&](Value *New) {
      Builder.CreateAlignedStore(New, Field, Align());
    };
    if (auto *Update = dyn_cast<AtomicRMWInst>(I)) {
      Value *Old = Read(),
            *New = buildAtomicRMWValue(Update->getOperation(), Builder, Old,
                                       Update->getValOperand());
      Write(New);
      Builder.CreateAlignedStore(New, *Address, Update->getAlign());
      I->replaceAllUsesWith(Old);
      I->eraseFromParent();
    } else if (auto *Store = dyn_cast<StoreInst>(I)) {
      Write(Store->getValueOperand());
      Store->setAtomic(AtomicOrdering::NotAtomic);
    } else if (isa<LoadInst>(I)) {
      I->replaceAllUsesWith(Read());
      I->eraseFromParent();
    } else {
      auto *Fill = cast<MemIntrinsic>(I->clone());
      Fill->setDest(Field);
      Fill->setDestAlignment(Align());
      Fill->dropUnknownNonDebugMetadata();
      Builder.Insert(Fill);
    }
  }
  return true;
}

SmallVector<CallBase *> Holder::firstCalls() const {
  SmallVector<CallBase *> Calls, First;
  auto Add = [&](User *U) {
    if (isa<CallBase>(U) && !isa<IntrinsicInst>(U))
      Calls.push_back(cast<CallBase>(U));
  };
  for (Instruction *Escape : Escapes) {
    Add(Escape);
    // A handle stays in memory if its destructor is not inlined.
    if (auto *Store = dyn_cast<StoreInst>(Escape))
      if (auto *Handle = dyn_cast<AllocaInst>(
              Store->getPointerOperand()->stripInBoundsConstantOffsets()))
        for_each(Handle->users(), Add);
  }
  if (Calls.size() <= MaxEscapes)
    copy_if(Calls, std::back_inserter(First), [&](CallBase *Call) {
      return none_of(Calls, [&](CallBase *Earlier) {
        return canReach(Earlier, Call, &Allocation);
      });
    });
  return First;
}

void chainfold::dissolveHolders(Function &F, FunctionAnalysisManager &AM) {
  if (Environment(F, AM).savesSize() || F.callsFunctionThatReturnsTwice() ||
      F.getDataLayout().getAllocaAddrSpace())
    return;
  // A holder stays one when the calls no longer read from it.
  SmallVector<WeakVH> Holders;
  for (unsigned Round = 0; Round < MaxRounds; ++Round) {
    const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
    bool Changed = false;
    erase(Holders, nullptr);
    for (auto [Found, IsTemporary] : findHolders(F, TLI))
      if (!IsTemporary)
        Changed |= Holder(*Found, TLI).readFromCopy();
      else if (Holders.size() < MaxHolders && !is_contained(Holders, Found))
        Holders.push_back(Found);
    for (Value *Each : Holders)
      Changed |= Holder(*cast<CallBase>(Each), TLI).readFromCopy();
    // What is known is folded first, which leaves fewer calls.
    SmallSetVector<CallBase *, 8> Calls;
    if (!Changed)
      for (Value *Each : Holders)
        for (CallBase *Call : Holder(*cast<CallBase>(Each), TLI).firstCalls())
          Calls.insert(Call);
    for (CallBase *Call : Calls)
      Changed |=
          Environment(F, AM).mayInline(*Call) &&
          Call->getCalledFunction()->getInstructionCount() <= MaxHelperSize &&
          inlineCall(*Call, AM);
    if (!Changed)
      return;
    AM.invalidate(F, PreservedAnalyses::none());
    runPass(SROAPass(SROAOptions::ModifyCFG), F, AM);
    runPass(InstCombinePass(), F, AM);
    runPass(SimplifyCFGPass(), F, AM);
    runPass(InstCombinePass(), F, AM);
  }
}
