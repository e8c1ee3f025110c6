//===- FortranAssign.cpp - Assignment to an allocatable -------------------===//
//
// For `T = MATMUL(A, B)` with an allocatable T, flang computes the product in a
// temporary and calls its run-time library, which does this:
//
//   if (!allocated(T) || shape(T) != shape(Temporary))
//     reallocate T with the temporary's bounds;
//   copy the elements;
//
// Where no pointer can tell that T moves, it takes the temporary's memory.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Prepare/FortranAssign.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Analysis/Temporary.h"
#include "chainfold/Matmul/Prepare/Descriptor.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Each assignment follows paths through the whole function.
static constexpr unsigned MaxAssignments = 64;

/// Whether \p From describes an array like the allocatable \p To.
static bool isPlainAssignment(const Descriptor &To, const Descriptor &From) {
  unsigned Rank = To.rank();
  if (!Rank || From.rank() != Rank || !To.usesMalloc())
    return false;
  // Only the assignment itself might change the temporary's descriptor.
  if (count_if(From.Others, [](Instruction *I) { return !isa<LoadInst>(I); }) !=
      1)
    return false;
  // A deferred length starts as zero, and only the library changes it.
  for (unsigned Offset : {Descriptor::ElementBytesField, Descriptor::TypeField})
    if (!To.constant(Offset).value_or(0) ||
        To.constant(Offset) != From.constant(Offset))
      return false;
  return true;
}

static bool calls(CallBase &Call, LibFunc Wanted,
                  const TargetLibraryInfo &TLI) {
  LibFunc Known;
  return TLI.getLibFunc(Call, Known) && Known == Wanted;
}

/// Whether nothing has seen the address that ALLOCATE gave \p To, so that the
/// assignment may as well give it another.
static bool isUntouched(const Descriptor &To, CallBase &Assign,
                        const DominatorTree &DT, const TargetLibraryInfo &TLI) {
  StoreInst *Store = To.storeBefore(Descriptor::BaseField, Assign, DT);
  if (!Store || !isHeapAllocation(Store->getValueOperand(), TLI) ||
      !Store->getValueOperand()->hasOneUse())
    return false;
  // No call may have got hold of the descriptor either.
  auto Uses = [&](Instruction *I) {
    return To.Others.contains(I) ||
           (isa<StoreInst>(I) && I->getOperand(1) == To.Variable);
  };
  return none_of(between(Store, &Assign), Uses) &&
         none_of(To.Others, [&](Instruction *I) {
           return !isa<LoadInst>(I) && I != &Assign && canReach(I, &Assign, {});
         });
}

/// Whether \p Address serves only to access and free its array, and never
/// across \p Assign.
static bool endsBefore(Instruction &Address, const Descriptor &To,
                       CallBase &Assign, const TargetLibraryInfo &TLI) {
  bool MayCross = canReach(&Address, &Assign, &Address);
  SmallSetVector<Value *, 8> Derived;
  Derived.insert(&Address);
  for (size_t Next = 0; Next < Derived.size(); ++Next) {
    for (Use &U : Derived[Next]->uses()) {
      auto *I = cast<Instruction>(U.getUser());
      auto *Call = dyn_cast<CallBase>(I);
      if (isa<GetElementPtrInst, SelectInst, PtrToIntInst>(I)) {
        Derived.insert(I);
        continue;
      }
      bool IsPlain =
          Call ? isa<MemIntrinsic>(I) || isDescribedCall(*Call) ||
                     calls(*Call, LibFunc_free, TLI)
          : isa<StoreInst>(I)
              ? U.getOperandNo() == 1 || I->getOperand(1) == To.Variable
              : isa<LoadInst>(I) ||
                    (isa<ICmpInst>(I) && match(I->getOperand(1), m_Zero()));
      if (!IsPlain || (MayCross && canReach(&Assign, I, &Address)))
        return false;
    }
  }
  return true;
}

/// Whether no pointer into \p To outlasts \p Assign, which may then move it.
static bool hasNoPointers(const Descriptor &To, CallBase &Assign,
                          const TargetLibraryInfo &TLI) {
  auto IsBehindBase = [&](Value *Pointer) {
    int64_t Offset = 0;
    return GetPointerBaseWithConstantOffset(
               Pointer, Offset, Assign.getDataLayout()) == To.Variable &&
           Offset >= Descriptor::ElementBytesField;
  };
  auto IsSafe = [&](Instruction *I) {
    if (auto *Copy = dyn_cast<MemTransferInst>(I))
      return IsBehindBase(Copy->getRawSource()) ||
             IsBehindBase(Copy->getRawDest());
    if (auto *Call = dyn_cast<CallBase>(I))
      return Call->getCalledOperand() == Assign.getCalledOperand();
    return isa<LoadInst>(I) &&
           (IsBehindBase(I->getOperand(0)) ||
            (I->getType()->isPointerTy() && endsBefore(*I, To, Assign, TLI)));
  };
  return all_of(To.Others, IsSafe) &&
         all_of(To.storesTo(Descriptor::BaseField), [&](StoreInst *Store) {
           Value *Base = Store->getValueOperand();
           return isa<ConstantPointerNull>(Base) ||
                  (isHeapAllocation(Base, TLI) &&
                   endsBefore(*cast<Instruction>(Base), To, Assign, TLI));
         });
}

/// The call that frees the array of \p From right after \p Assign, if it is a
/// temporary.
static CallBase *findFree(const Descriptor &From, CallBase &Assign,
                          const TargetLibraryInfo &TLI) {
  Value *Base = From.field(Descriptor::BaseField);
  auto *Allocation = dyn_cast_or_null<CallBase>(Base);
  if (!Allocation || !calls(*Allocation, LibFunc_malloc, TLI))
    return nullptr;
  for (Instruction *I = Assign.getNextNode(); I; I = I->getNextNode()) {
    auto *Call = dyn_cast<CallBase>(I);
    Value *Freed = Call && calls(*Call, LibFunc_free, TLI)
                       ? Call->getArgOperand(0)
                       : nullptr;
    if (Freed &&
        (Freed == Base || match(Freed, m_Load(m_Specific(From.Variable)))))
      return Call;
    if (!Freed && I->mayWriteToMemory())
      break;
  }
  return nullptr;
}

static void expand(CallBase &Assign, const Descriptor &To,
                   const Descriptor &From, bool MayMove, Gatherer Gather,
                   const TargetLibraryInfo &TLI) {
  IRBuilder<> Builder(&Assign);
  unsigned Rank = To.rank();
  Value *Old = To.load(Builder, Descriptor::BaseField);
  Value *Source = From.load(Builder, Descriptor::BaseField);
  Value *Bytes = From.load(Builder, Descriptor::ElementBytesField);
  Value *Differs = Builder.CreateIsNull(Old);
  for (unsigned Dimension : seq(Rank)) {
    Value *Count =
        From.load(Builder, Descriptor::offsetOf(Dimension, Descriptor::Extent));
    Differs = Builder.CreateLogicalOr(
        Differs, Builder.CreateICmpNE(
                     To.load(Builder, Descriptor::offsetOf(Dimension,
                                                           Descriptor::Extent)),
                     Count));
    Bytes = Builder.CreateMul(
        Bytes, Builder.CreateBinaryIntrinsic(Intrinsic::smax, Count,
                                             Builder.getInt64(0)));
  }
  Value *Moves = MayMove ? Builder.getTrue() : Differs;

  // An empty dimension starts at 1. The same shape keeps its bounds.
  Value *Stride = From.load(Builder, Descriptor::ElementBytesField);
  for (unsigned Dimension : seq(Rank)) {
    Value *Count = Builder.CreateBinaryIntrinsic(
        Intrinsic::smax,
        From.load(Builder, Descriptor::offsetOf(Dimension, Descriptor::Extent)),
        Builder.getInt64(0));
    unsigned Bound = Descriptor::offsetOf(Dimension, Descriptor::LowerBound);
    Value *Lowest =
        Builder.CreateSelect(Builder.CreateIsNull(Count), Builder.getInt64(1),
                             From.load(Builder, Bound));
    Lowest = Builder.CreateSelect(Differs, Lowest, To.load(Builder, Bound));
    Builder.CreateStore(Lowest, To.address(Builder, Bound));
    Builder.CreateStore(
        Count, To.address(Builder,
                          Descriptor::offsetOf(Dimension, Descriptor::Extent)));
    Builder.CreateStore(
        Stride, To.address(Builder, Descriptor::offsetOf(
                                        Dimension, Descriptor::ByteStride)));
    Stride = Builder.CreateMul(Stride, Count);
  }

  auto Free = [&](Value *Memory) {
    Builder.CreateCall(getOrInsertLibFunc(Assign.getModule(), TLI, LibFunc_free,
                                          Builder.getVoidTy(),
                                          Builder.getPtrTy()),
                       Memory);
  };
  if (MayMove) {
    Free(Old);
    if (CallBase *Release = Gather ? nullptr : findFree(From, Assign, TLI)) {
      Builder.CreateStore(Source, To.Variable);
      Release->eraseFromParent();
      Assign.eraseFromParent();
      return;
    }
  }

  if (!MayMove)
    Builder.SetInsertPoint(SplitBlockAndInsertIfThen(Moves, &Assign, false));
  Value *New =
      allocateArray(Bytes, "Memory allocation failed", Assign, Builder, TLI);
  Builder.CreateStore(New, To.Variable);
  Builder.SetInsertPoint(&Assign);
  if (Gather)
    Gather(From, New, Builder);
  else if (MayMove)
    Builder.CreateMemCpy(New, Align(), Source, Align(), Bytes);
  else
    Builder.CreateMemMove(To.load(Builder, Descriptor::BaseField), Align(),
                          Source, Align(), Bytes);
  if (!MayMove)
    Free(Builder.CreateSelect(Moves, Old,
                              Constant::getNullValue(Old->getType())));
  Assign.eraseFromParent();
}

bool chainfold::expandAssignments(Function &F, FunctionAnalysisManager &AM,
                                  Gatherer Gather) {
  SmallVector<CallBase *> Calls = findCalls(F, [](CallBase &Call) {
    return Call.getCalledOperand()->getName() == AssignName &&
           isa<CallInst>(Call) && Call.arg_size() == 4 && Call.use_empty();
  });
  if (Calls.empty() || Calls.size() > MaxAssignments ||
      !Environment(F, AM).mayAllocate())
    return false;
  // Whether an array may move is decided while its assignments are still calls.
  const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
  SmallVector<std::tuple<CallBase *, bool, Gatherer>> Plain;
  for (CallBase *Assign : Calls) {
    Descriptor To(Assign->getArgOperand(0)), From(Assign->getArgOperand(1));
    if (!isPlainAssignment(To, From))
      continue;
    bool IsPrivate = hasNoPointers(To, *Assign, TLI);
    if (From.isDense(AM.getResult<ScalarEvolutionAnalysis>(F)))
      Plain.emplace_back(
          Assign,
          IsPrivate || isUntouched(To, *Assign,
                                   AM.getResult<DominatorTreeAnalysis>(F), TLI),
          nullptr);
    else if (Gather && IsPrivate && From.elementType())
      Plain.emplace_back(Assign, true, Gather);
  }
  for (auto [Assign, MayMove, Copy] : Plain)
    expand(*Assign, Descriptor(Assign->getArgOperand(0)),
           Descriptor(Assign->getArgOperand(1)), MayMove, Copy, TLI);
  if (!Plain.empty())
    resolveDescriptors(F, AM);
  return !Plain.empty();
}
