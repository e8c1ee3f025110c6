//===- Temporary.cpp - A buffer and all its uses --------------------------===//

#include "chainfold/Matmul/Analysis/Temporary.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

constexpr size_t MaxSizeArithmetic = 32;

static bool isCallOf(const Value *V, LibFunc Wanted,
                     const TargetLibraryInfo &TLI) {
  const auto *Call = dyn_cast<CallBase>(V);
  LibFunc Function;
  return Call && TLI.getLibFunc(*Call, Function) && Function == Wanted;
}

static bool isPosixMemalign(const Value *V, const TargetLibraryInfo &TLI) {
  return isCallOf(V, LibFunc_posix_memalign, TLI);
}

bool chainfold::isHeapAllocation(const Value *V, const TargetLibraryInfo &TLI) {
  const auto *Call = dyn_cast<CallBase>(V);
  if (!Call)
    return false;
  return isPosixMemalign(Call, TLI) ||
         (isRemovableAlloc(Call, &TLI) &&
          getInitialValueOfAllocation(Call, &TLI,
                                      Type::getInt8Ty(V->getContext())));
}

static bool isNowhere(const Value *Pointer) {
  return isa<ConstantPointerNull, UndefValue>(Pointer);
}

/// The call of posix_memalign that alone sets the variable \p Slot.
static const CallBase *allocationInto(const Value *Slot,
                                      const TargetLibraryInfo &TLI) {
  if (!isa<AllocaInst>(Slot))
    return nullptr;
  const CallBase *Allocation = nullptr;
  for (const User *U : Slot->users()) {
    const auto *Load = dyn_cast<LoadInst>(U);
    const auto *Store = dyn_cast<StoreInst>(U);
    if (!Allocation && isPosixMemalign(U, TLI))
      Allocation = cast<CallBase>(U);
    else if (!(Load && Load->isSimple() && Load->getType()->isPointerTy()) &&
             !(Store && isNowhere(Store->getValueOperand())) &&
             !cast<Instruction>(U)->isLifetimeStartOrEnd())
      return nullptr;
  }
  return Allocation;
}

SmallSetVector<Value *, 2> chainfold::objectsOf(const Value *Pointer,
                                                const TargetLibraryInfo &TLI) {
  SmallVector<const Value *> Underlying;
  getUnderlyingObjects(Pointer, Underlying, nullptr, /*MaxLookup=*/0);
  SmallSetVector<Value *, 2> Objects;
  for (const Value *Object : Underlying) {
    if (const auto *Load = dyn_cast<LoadInst>(Object))
      if (const Value *Call = allocationInto(Load->getPointerOperand(), TLI))
        Object = Call;
    if (!isNowhere(Object))
      Objects.insert(const_cast<Value *>(Object));
  }
  return Objects;
}

Value *chainfold::soleObject(const Value *Pointer,
                             const TargetLibraryInfo &TLI) {
  SmallSetVector<Value *, 2> Objects = objectsOf(Pointer, TLI);
  return Objects.size() == 1 ? Objects.front() : nullptr;
}

bool chainfold::isObjectStart(const Value *Pointer) {
  SmallSetVector<const Value *, 8> Choices;
  Choices.insert(Pointer);
  for (size_t Next = 0; Next < Choices.size(); ++Next) {
    const Value *Choice = Choices[Next];
    if (const auto *Phi = dyn_cast<PHINode>(Choice))
      Choices.insert(Phi->value_op_begin(), Phi->value_op_end());
    else if (const auto *Select = dyn_cast<SelectInst>(Choice))
      Choices.insert(Select->value_op_begin() + 1, Select->value_op_end());
    else if (getUnderlyingObject(Choice) != Choice)
      return false;
  }
  return true;
}

namespace {
class UseFollower {
public:
  UseFollower(Temporary &Found, const TargetLibraryInfo &TLI)
      : Found(Found), TLI(TLI) {}
  /// Files the use, or returns false if the address escapes through it.
  bool follow(Use &U);
  Instruction *findNumberEscape();
  Instruction *findHolderEscape(const DominatorTree &DT) const;
  bool isOnlyFreed(User &Mixed) const;

private:
  bool followCall(CallBase &Call, Use &U);
  bool followHolder(StoreInst &Store);
  bool onlySizesFrees(Value *Number) const;
  bool isSurelyOwn(Value *Pointer, const DominatorTree &DT) const;
  bool isOwn(Value *Pointer) const {
    return soleObject(Pointer, TLI) == Found.Object;
  }

  Temporary &Found;
  const TargetLibraryInfo &TLI;
  SmallSetVector<Value *, 8> Numbers;
  /// Where others get hold of a heap object that has had the address.
  SmallSetVector<Instruction *, 4> HolderEscapes;
};
} // namespace

/// Whether \p Number ends up only in the size that a sized delete is given.
bool UseFollower::onlySizesFrees(Value *Number) const {
  SmallSetVector<Value *, 8> Derived;
  Derived.insert(Number);
  for (size_t Next = 0; Next < Derived.size(); ++Next) {
    if (Next == MaxSizeArithmetic ||
        !isa<PHINode, BinaryOperator, PtrToIntInst>(Derived[Next]))
      return false;
    for (User *U : Derived[Next]->users())
      if (auto *Call = dyn_cast<CallBase>(U);
          !Call || !getFreedOperand(Call, &TLI))
        Derived.insert(U);
  }
  return true;
}

/// Returns a use of the object's addresses as numbers other than End - Begin,
/// which is the same wherever the object lies.
Instruction *UseFollower::findNumberEscape() {
  for (size_t Next = 0; Next < Numbers.size(); ++Next)
    for (User *U : Numbers[Next]->users())
      if ((isa<PHINode>(U) || match(U, m_Add(m_Value(), m_ConstantInt()))) &&
          !onlySizesFrees(U))
        Numbers.insert(U);
  auto IsNumber = [&](Value *V) { return Numbers.contains(V); };
  for (Value *Number : Numbers) {
    auto *Phi = dyn_cast<PHINode>(Number);
    if (Phi && !all_of(Phi->incoming_values(), [&](Value *Incoming) {
          return IsNumber(Incoming) || match(Incoming, m_Zero());
        }))
      return Phi;
    for (User *U : Number->users())
      if (!IsNumber(U) &&
          (!match(U, m_Sub(m_Value(), m_Value())) ||
           !all_of(U->operands(), IsNumber)) &&
          !onlySizesFrees(U))
        return cast<Instruction>(U);
  }
  return nullptr;
}

/// A direct call of operator delete, which LLVM does not treat as built in.
static bool isPlainDelete(const CallBase &Call, const TargetLibraryInfo &TLI) {
  const Function *Callee = Call.getCalledFunction();
  LibFunc Known;
  return Callee && TLI.getLibFunc(*Callee, Known) &&
         isLibFreeFunction(Callee, Known);
}

bool UseFollower::followCall(CallBase &Call, Use &U) {
  auto *Copy = dyn_cast<MemIntrinsic>(&Call);
  if (Call.isLifetimeStartOrEnd())
    Found.LifetimeMarkers.insert(&Call);
  else if (Call.getIntrinsicID() == Intrinsic::objectsize)
    return true;
  else if (Call.getIntrinsicID() == Intrinsic::threadlocal_address)
    Found.Pointers.insert(&Call);
  else if (isa<AssumeInst>(Call))
    Found.Assumptions.insert(&Call);
  else if (getFreedOperand(&Call, &TLI) == U.get() ||
           (Found.MustExist && U.getOperandNo() == 0 &&
            isPlainDelete(Call, TLI)))
    Found.Frees.insert(&Call);
  else if (U.getOperandNo() == 0 &&
           ((Copy && !Copy->isVolatile()) ||
            (isCallOf(&Call, LibFunc_memset_chk, TLI) && Call.use_empty())))
    Found.Fills.insert(&Call);
  else if (Call.isArgOperand(&U) && Call.doesNotCapture(U.getOperandNo()))
    Found.Accesses.insert(&Call);
  else
    return false;
  return true;
}

/// LLVM merges the frees of different objects into one free of a phi.
bool UseFollower::isOnlyFreed(User &Mixed) const {
  return all_of(Mixed.users(), [&](User *U) {
    auto *Call = dyn_cast<CallBase>(U);
    return isa<PHINode, SelectInst>(U) || onlySizesFrees(U) ||
           (isa<ICmpInst>(U) && isNowhere(U->getOperand(1))) ||
           (Call && getFreedOperand(Call, &TLI) == &Mixed);
  });
}

/// An object such as a std::vector stays in memory while a nest is given its
/// fields. The address is safe there if it is loaded only to be freed.
bool UseFollower::followHolder(StoreInst &Store) {
  const DataLayout &DL = Store.getDataLayout();
  int64_t Field = 0;
  Value *Holder =
      GetPointerBaseWithConstantOffset(Store.getPointerOperand(), Field, DL);
  bool IsOnHeap = isHeapAllocation(Holder, TLI) && Holder != Found.Object;
  if ((!IsOnHeap && !isa<AllocaInst>(Holder)) || !Store.isSimple() ||
      !isa<CallBase>(Found.Object))
    return false;
  Found.IsHeld = true;
  SmallVector<Value *> Addresses = {Holder};
  while (!Addresses.empty())
    for (Use &U : Addresses.pop_back_val()->uses()) {
      auto *I = cast<Instruction>(U.getUser());
      auto *Call = dyn_cast<CallBase>(I);
      auto *Load = dyn_cast<LoadInst>(I);
      int64_t Offset = 0;
      if (auto *Part = dyn_cast<GetElementPtrInst>(I);
          Part && Part->hasAllConstantIndices()) {
        Addresses.push_back(I);
      } else if (Call && isDescribedCall(*Call) && Call->doesNotThrow() &&
                 Call->doesNotCapture(U.getOperandNo())) {
        Found.Accesses.insert(I);
      } else if (Load && !Load->getType()->isScalableTy()) {
        GetPointerBaseWithConstantOffset(Load->getPointerOperand(), Offset, DL);
        if (Offset >= Field + DL.getPointerSize() ||
            Offset + int64_t(DL.getTypeStoreSize(Load->getType())) <= Field)
          continue;
        if (!Load->getType()->isPointerTy() || !isOnlyFreed(*Load))
          return false;
        Found.Pointers.insert(Load);
      } else if (!I->isLifetimeStartOrEnd() && !isa<MemSetInst>(I) &&
                 !(isa<StoreInst>(I) &&
                   U.getOperandNo() == StoreInst::getPointerOperandIndex()) &&
                 !(Call && getFreedOperand(Call, &TLI) == U.get())) {
        if (!IsOnHeap || canReach(I, &Store, cast<Instruction>(Holder)))
          return false;
        HolderEscapes.insert(I);
      }
    }
  return true;
}

/// Whether \p Pointer is the start of the object whenever that has just been
/// allocated.
bool UseFollower::isSurelyOwn(Value *Pointer, const DominatorTree &DT) const {
  auto *Phi = dyn_cast<PHINode>(Pointer);
  if (!Phi)
    return Pointer == Found.Object;
  Instruction *Fork = DT.findNearestCommonDominator(Found.Birth, Phi);
  return Fork != Phi && all_of(Phi->incoming_values(), [&](Use &Incoming) {
           Instruction *From = Phi->getIncomingBlock(Incoming)->getTerminator();
           return Incoming == Found.Object ||
                  (From != Found.Birth &&
                   (From == Fork || !canReach(Found.Birth, From, Fork)));
         });
}

/// The address is of no use to others once the object is freed. Returns an
/// escape of a holder that may come earlier.
Instruction *UseFollower::findHolderEscape(const DominatorTree &DT) const {
  if (HolderEscapes.empty())
    return nullptr;
  SmallSetVector<Instruction *, 32> Alive;
  Alive.insert(Found.Birth);
  for (size_t Next = 0; Next < Alive.size(); ++Next) {
    Instruction *I = Alive[Next];
    if (HolderEscapes.contains(I))
      return I;
    if (Found.Frees.contains(I) && isSurelyOwn(I->getOperand(0), DT))
      continue;
    if (!I->isTerminator()) {
      Alive.insert(I->getNextNode());
      continue;
    }
    Value *Tested = nullptr;
    BasicBlock *IfNull = nullptr, *Otherwise = nullptr;
    bool IsTest =
        match(I,
              m_Br(m_SpecificICmp(CmpInst::ICMP_EQ, m_Value(Tested), m_Zero()),
                   IfNull, Otherwise)) &&
        isSurelyOwn(Tested, DT);
    for (BasicBlock *Block : successors(I)) {
      if (IsTest && Block != Otherwise)
        continue;
      // In the next iteration, the pointers mean another object.
      if (DT.dominates(Block, Found.Birth->getParent()))
        return HolderEscapes.front();
      // An allocation that throws has made nothing.
      if (I != Found.Birth || Block == cast<InvokeInst>(I)->getNormalDest())
        Alive.insert(&Block->front());
    }
  }
  return nullptr;
}

bool UseFollower::follow(Use &U) {
  User *By = U.getUser();
  if (isa<GEPOperator, PHINode, SelectInst>(By)) {
    Found.Pointers.insert(By);
    return By->getType()->isPointerTy() &&
           (isOwn(By) || (!isa<GEPOperator>(By) && isOnlyFreed(*By)));
  }
  auto *I = dyn_cast<Instruction>(By);
  if (!I)
    return false;
  if (auto *Call = dyn_cast<CallBase>(I))
    return followCall(*Call, U);
  if (auto *Store = dyn_cast<StoreInst>(I)) {
    if (U.getOperandNo() != StoreInst::getPointerOperandIndex())
      return followHolder(*Store);
    (Store->isSimple() ? Found.Fills : Found.Accesses).insert(I);
    return true;
  }
  if (isa<ICmpInst>(I)) {
    Value *Other = I->getOperand(1 - U.getOperandNo());
    Found.MustExist |= !isNowhere(Other) && !isOwn(Other);
    return true;
  }
  if (isa<PtrToIntInst>(I)) {
    Numbers.insert(I);
    return true;
  }
  Found.Accesses.insert(I);
  return isa<LoadInst>(I);
}

/// The first pointers to the object, or none if it is of another kind.
static SmallVector<Value *> firstPointers(Value *Object,
                                          const TargetLibraryInfo &TLI) {
  if (isPosixMemalign(Object, TLI)) {
    SmallVector<Value *> Loads;
    copy_if(cast<CallBase>(Object)->getArgOperand(0)->users(),
            std::back_inserter(Loads), IsaPred<LoadInst>);
    return Loads;
  }
  auto *Variable = dyn_cast<GlobalVariable>(Object);
  if (isa<AllocaInst>(Object) || isHeapAllocation(Object, TLI) ||
      isNoAliasCall(Object) ||
      (Variable && Variable->hasLocalLinkage() && !Variable->hasSection() &&
       !Variable->isExternallyInitialized()))
    return {Object};
  return {};
}

std::optional<Temporary> Temporary::find(Value *Object, const DominatorTree &DT,
                                         const TargetLibraryInfo &TLI) {
  Temporary Found;
  Found.Object = Object;
  Found.Birth = dyn_cast<Instruction>(Object);
  Found.MustExist = isa<CallBase>(Object) && !isHeapAllocation(Object, TLI);
  for (Value *Pointer : firstPointers(Object, TLI))
    Found.Pointers.insert(Pointer);
  if (Found.Pointers.empty())
    return std::nullopt;

  UseFollower Follower(Found, TLI);
  for (size_t Next = 0; Next < Found.Pointers.size(); ++Next)
    for (Use &U : Found.Pointers[Next]->uses()) {
      auto *I = dyn_cast<Instruction>(U.getUser());
      if (I && I->getFunction() != DT.getRoot()->getParent())
        return std::nullopt;
      if (Follower.follow(U))
        continue;
      if (!I)
        return std::nullopt;
      Found.Escape = I;
      return Found;
    }

  Found.Escape = Follower.findNumberEscape();
  if (!Found.Escape)
    Found.Escape = Follower.findHolderEscape(DT);

  // A pointer that is live across the allocation leads to an older buffer,
  // which may still be freed.
  auto IsDropped = [&](Instruction *I) {
    return isa<PHINode, LoadInst>(I) && Follower.isOnlyFreed(*I) &&
           none_of(I->users(), IsaPred<PHINode, SelectInst>);
  };
  for (Value *Pointer : Found.Pointers) {
    auto *I = dyn_cast<Instruction>(Pointer);
    if (I && Found.Birth && I != Found.Birth && !IsDropped(I) &&
        (isa<LoadInst>(I) ? !DT.dominates(Found.Birth, I)
                          : DT.dominates(I, Found.Birth)))
      Found.Escape = I;
  }

  auto Starts = to_vector(
      make_filter_range(Found.LifetimeMarkers, [](Instruction *Marker) {
        return match(Marker, m_Intrinsic<Intrinsic::lifetime_start>());
      }));
  if (isa<AllocaInst>(Object) && Starts.size() == 1)
    Found.Birth = Starts.front();
  return Found;
}
