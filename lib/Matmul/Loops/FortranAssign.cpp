//===- FortranAssign.cpp - Assignment to an allocatable -------------------===//
//
// For `T = MATMUL(A, B)` with an allocatable T, flang computes the product in a
// temporary and calls its run-time library, which does this:
//
//   if (!allocated(T) || shape(T) != shape(Temporary))
//     reallocate T with the temporary's bounds;
//   copy the elements;
//
// Descriptors begin as CFI_cdesc_t does in flang's ISO_Fortran_binding.h.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Loops/FortranAssign.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/NestRegion.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/Temporary.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

namespace {
/// Offsets in a descriptor, and in each of its dimensions.
enum : unsigned {
  BaseField = 0,
  ElementBytesField = 8,
  VersionField = 16,
  TypeField = 21,
  AttributeField = 22,
  ExtraField = 23,
  FirstDimension = 24,
  LowerBound = 0,
  Extent = 8,
  ByteStride = 16,
  DimensionBytes = 24,
};
constexpr uint64_t KnownVersion = 20240719, Allocatable = 2;

/// A descriptor in a local variable.
class Descriptor {
public:
  explicit Descriptor(Value *Pointer);

  /// Zero unless it has the known layout, no derived type and no allocator of
  /// its own.
  unsigned rank() const;
  /// The value that all stores to a field agree on, or null.
  Value *field(unsigned Offset) const;
  bool has(unsigned Offset, uint64_t Wanted) const {
    return field(Offset) && match(field(Offset), m_SpecificInt(Wanted));
  }
  SmallVector<StoreInst *, 2> storesTo(unsigned Offset) const {
    return Stores.lookup(Offset);
  }
  /// The latest store to a field that always runs before \p I, or null.
  StoreInst *storeBefore(unsigned Offset, Instruction &I,
                         const DominatorTree &DT) const;

  AllocaInst *Variable;
  /// What uses it, other than stores to it.
  SmallSetVector<Instruction *, 8> Others;

private:
  SmallDenseMap<unsigned, SmallVector<StoreInst *, 2>, 16> Stores;
};
} // namespace

Descriptor::Descriptor(Value *Pointer)
    : Variable(dyn_cast<AllocaInst>(Pointer)) {
  SmallVector<Value *> Pointers;
  if (Variable)
    Pointers.push_back(Variable);
  while (!Pointers.empty()) {
    Value *Next = Pointers.pop_back_val();
    int64_t Offset = 0;
    bool IsField = GetPointerBaseWithConstantOffset(
                       Next, Offset, Variable->getDataLayout()) == Variable;
    for (User *U : Next->users()) {
      auto *Store = dyn_cast<StoreInst>(U);
      if (isa<GetElementPtrInst>(U))
        Pointers.push_back(U);
      else if (Store && IsField && Store->getValueOperand() != Next)
        Stores[Offset].push_back(Store);
      else if (!cast<Instruction>(U)->isLifetimeStartOrEnd())
        Others.insert(cast<Instruction>(U));
    }
  }
}

unsigned Descriptor::rank() const {
  auto *Layout =
      Variable ? dyn_cast<StructType>(Variable->getAllocatedType()) : nullptr;
  if (!Layout || Layout->getNumElements() != 8 ||
      !Layout->getElementType(7)->isArrayTy() ||
      !has(VersionField, KnownVersion) || !has(ExtraField, 0))
    return 0;
  return Layout->getElementType(7)->getArrayNumElements();
}

Value *Descriptor::field(unsigned Offset) const {
  Value *Agreed = nullptr;
  for (StoreInst *Store : Stores.lookup(Offset)) {
    if (Agreed && Agreed != Store->getValueOperand())
      return nullptr;
    Agreed = Store->getValueOperand();
  }
  return Agreed;
}

StoreInst *Descriptor::storeBefore(unsigned Offset, Instruction &I,
                                   const DominatorTree &DT) const {
  StoreInst *Latest = nullptr;
  for (StoreInst *Store : Stores.lookup(Offset))
    if (DT.dominates(Store, &I) && (!Latest || DT.dominates(Latest, Store)))
      Latest = Store;
  return Latest;
}

static unsigned offsetOf(unsigned Dimension, unsigned Field) {
  return FirstDimension + Dimension * DimensionBytes + Field;
}

/// Whether \p From describes a vector or a matrix without gaps, with elements
/// like those of the allocatable \p To.
static bool isPlainAssignment(const Descriptor &To, const Descriptor &From) {
  unsigned Rank = To.rank();
  if (Rank < 1 || Rank > 2 || From.rank() != Rank ||
      !To.has(AttributeField, Allocatable))
    return false;
  // Only the assignment itself might change the temporary's descriptor.
  if (count_if(From.Others, [](Instruction *I) { return !isa<LoadInst>(I); }) !=
      1)
    return false;
  for (unsigned Offset : {ElementBytesField, TypeField})
    if (!isa_and_nonnull<ConstantInt>(To.field(Offset)) ||
        To.field(Offset) != From.field(Offset))
      return false;
  Value *Bytes = To.field(ElementBytesField);
  if (From.field(offsetOf(0, ByteStride)) != Bytes)
    return false;
  if (Rank == 1)
    return true;
  Value *Rows = From.field(offsetOf(0, Extent));
  Value *Stride = From.field(offsetOf(1, ByteStride));
  const APInt *Known;
  if (Rows && match(Rows, m_APInt(Known)))
    return From.has(
        offsetOf(1, ByteStride),
        (*Known * cast<ConstantInt>(Bytes)->getValue()).getZExtValue());
  return Rows && Stride &&
         match(Stride, m_c_Mul(m_Specific(Bytes), m_Specific(Rows)));
}

/// Whether nothing has seen the address that ALLOCATE gave \p To, so that the
/// assignment may as well give it another.
static bool isUntouched(const Descriptor &To, CallBase &Assign,
                        const DominatorTree &DT, const TargetLibraryInfo &TLI) {
  StoreInst *Store = To.storeBefore(BaseField, Assign, DT);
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
          Call ? isa<MemIntrinsic>(I) || hasDescription(*Call) ||
                     getFreedOperand(Call, &TLI)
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
           Offset >= ElementBytesField;
  };
  auto IsSafe = [&](Instruction *I) {
    if (auto *Copy = dyn_cast<MemTransferInst>(I))
      return isUnreadCopy(*Copy) || IsBehindBase(Copy->getRawSource()) ||
             IsBehindBase(Copy->getRawDest());
    if (auto *Call = dyn_cast<CallBase>(I))
      return Call->getCalledOperand() == Assign.getCalledOperand();
    return isa<LoadInst>(I) &&
           (IsBehindBase(I->getOperand(0)) ||
            (I->getType()->isPointerTy() && endsBefore(*I, To, Assign, TLI)));
  };
  return all_of(To.Others, IsSafe) &&
         all_of(To.storesTo(BaseField), [&](StoreInst *Store) {
           Value *Base = Store->getValueOperand();
           return isa<ConstantPointerNull>(Base) ||
                  (isHeapAllocation(Base, TLI) &&
                   endsBefore(*cast<Instruction>(Base), To, Assign, TLI));
         });
}

static void expand(CallBase &Assign, unsigned Rank, bool MayMove,
                   const TargetLibraryInfo &TLI) {
  IRBuilder<> Builder(&Assign);
  Value *To = Assign.getArgOperand(0), *From = Assign.getArgOperand(1);
  auto Field = [&](Value *Of, unsigned Offset) {
    return Builder.CreateConstInBoundsGEP1_32(Builder.getInt8Ty(), Of, Offset);
  };
  auto Load = [&](Value *Of, unsigned Offset) {
    return Builder.CreateLoad(Builder.getInt64Ty(), Field(Of, Offset));
  };
  Value *Old = Builder.CreateLoad(Builder.getPtrTy(), To);
  Value *Source = Builder.CreateLoad(Builder.getPtrTy(), From);
  Value *Bytes = Load(From, ElementBytesField);
  Value *Differs = Builder.CreateIsNull(Old);
  for (unsigned Dimension : seq(Rank)) {
    Value *Count = Load(From, offsetOf(Dimension, Extent));
    Differs = Builder.CreateLogicalOr(
        Differs,
        Builder.CreateICmpNE(Load(To, offsetOf(Dimension, Extent)), Count));
    Bytes = Builder.CreateMul(
        Bytes, Builder.CreateBinaryIntrinsic(Intrinsic::smax, Count,
                                             Builder.getInt64(0)));
  }
  Value *Moves = MayMove ? Builder.getTrue() : Differs;

  // An empty dimension starts at 1. The same shape keeps its bounds.
  Value *Stride = Load(From, ElementBytesField);
  for (unsigned Dimension : seq(Rank)) {
    Value *Count = Builder.CreateBinaryIntrinsic(
        Intrinsic::smax, Load(From, offsetOf(Dimension, Extent)),
        Builder.getInt64(0));
    unsigned Bound = offsetOf(Dimension, LowerBound);
    Value *Lowest = Builder.CreateSelect(
        Builder.CreateIsNull(Count), Builder.getInt64(1), Load(From, Bound));
    Lowest = Builder.CreateSelect(Differs, Lowest, Load(To, Bound));
    Builder.CreateStore(Lowest, Field(To, Bound));
    Builder.CreateStore(Count, Field(To, offsetOf(Dimension, Extent)));
    Builder.CreateStore(Stride, Field(To, offsetOf(Dimension, ByteStride)));
    Stride = Builder.CreateMul(Stride, Count);
  }

  auto Free = [&](Value *Memory) {
    Builder.CreateCall(getOrInsertLibFunc(Assign.getModule(), TLI, LibFunc_free,
                                          Builder.getVoidTy(),
                                          Builder.getPtrTy()),
                       Memory);
  };
  if (MayMove)
    Free(Old);

  // As in flang's own ALLOCATE, an empty array takes one byte.
  Builder.SetInsertPoint(SplitBlockAndInsertIfThen(Moves, &Assign, false));
  Value *New = emitMalloc(Builder.CreateBinaryIntrinsic(Intrinsic::umax, Bytes,
                                                        Builder.getInt64(1)),
                          Builder, Assign.getDataLayout(), &TLI);
  Builder.CreateStore(New, To);
  Builder.SetInsertPoint(SplitBlockAndInsertIfThen(Builder.CreateIsNull(New),
                                                   Builder.GetInsertPoint(),
                                                   /*Unreachable=*/true));
  Builder.CreateCall(declareIntrinsic(*Assign.getModule(), Intrinsic::trap));
  Builder.SetInsertPoint(&Assign);
  Builder.CreateMemMove(Builder.CreateLoad(Builder.getPtrTy(), To), Align(),
                        Source, Align(), Bytes);
  if (!MayMove)
    Free(Builder.CreateSelect(Moves, Old,
                              Constant::getNullValue(Old->getType())));
  Assign.eraseFromParent();
}

void chainfold::expandAssignments(Function &F,
                                  function_ref<bool(Instruction &)> IsWanted,
                                  FunctionAnalysisManager &AM) {
  Module &M = *F.getParent();
  Function *Runtime = M.getFunction("_FortranAAssign");
  auto IsAssignment = [&](CallBase &Call) {
    return Call.getCalledFunction() == Runtime && isa<CallInst>(Call) &&
           Call.arg_size() == 4 && Call.use_empty() && IsWanted(Call);
  };
  if (!Runtime || M.getDataLayout().getPointerSize() != 8 ||
      !mayAllocate(F, AM))
    return;
  SmallVector<WeakVH> Calls;
  append_range(Calls, findCalls(F, IsAssignment));
  if (Calls.empty())
    return;
  // flang builds each descriptor as a value, and stores its parts.
  for (Instruction &I : instructions(F))
    if (auto *Part = dyn_cast<ExtractValueInst>(&I))
      if (Value *Known = FindInsertedValue(Part->getAggregateOperand(),
                                           Part->getIndices()))
        Part->replaceAllUsesWith(Known);
  runPass(ADCEPass(), F, AM);
  for (Value *Next : Calls) {
    auto *Assign = cast_or_null<CallBase>(Next);
    const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
    if (!Assign)
      continue;
    Descriptor To(Assign->getArgOperand(0)), From(Assign->getArgOperand(1));
    if (!isPlainAssignment(To, From))
      continue;
    auto &DT = AM.getResult<DominatorTreeAnalysis>(F);
    expand(*Assign, To.rank(),
           isUntouched(To, *Assign, DT, TLI) || hasNoPointers(To, *Assign, TLI),
           TLI);
    AM.invalidate(F, PreservedAnalyses::none());
  }
  runPass(SROAPass(SROAOptions::ModifyCFG), F, AM);
}
