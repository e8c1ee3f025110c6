//===- Descriptor.cpp - flang's array descriptors -------------------------===//

#include "chainfold/Matmul/Prepare/Descriptor.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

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

unsigned Descriptor::rankOfLayout() const {
  auto *Layout =
      Variable ? dyn_cast<StructType>(Variable->getAllocatedType()) : nullptr;
  if (!Layout || Layout->getNumElements() != 8 ||
      !Layout->getElementType(7)->isArrayTy() ||

      Variable->getDataLayout().getPointerSize() != 8)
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

std::optional<uint64_t> Descriptor::constant(unsigned Offset) const {
  auto *Known = dyn_cast_or_null<ConstantInt>(field(Offset));
  return Known ? Known->getValue().tryZExtValue() : std::nullopt;
}

std::optional<ElementType> Descriptor::elementType() const {
  // Codes from ISO_Fortran_binding.h.
  enum : uint64_t { Float = 27, Double, FloatComplex = 34, DoubleComplex };
  uint64_t Bytes = constant(ElementBytesField).value_or(0);
  uint64_t Code = constant(TypeField).value_or(0);
  if (!isPowerOf2_64(Bytes) || Bytes > 16)
    return std::nullopt;
  if (Code == Float || Code == Double)
    return ElementType::real(Bytes * 8);
  if (Code == FloatComplex || Code == DoubleComplex)
    return ElementType::complex(Bytes * 4);
  return ElementType::integer(Bytes * 8);
}

bool Descriptor::isDense(ScalarEvolution &SE) const {
  if (!rank() || !constant(ElementBytesField))
    return false;
  const SCEV *Dense = SE.getSCEV(field(ElementBytesField));
  for (unsigned Dimension : seq(rank())) {
    Value *Count = field(offsetOf(Dimension, Extent));
    Value *Stride = field(offsetOf(Dimension, ByteStride));
    if (!Count || !Stride || Count->getType() != Dense->getType() ||
        Stride->getType() != Dense->getType() || SE.getSCEV(Stride) != Dense)
      return false;
    Dense = SE.getMulExpr(Dense, SE.getSCEV(Count));
  }
  return true;
}

Value *Descriptor::load(IRBuilderBase &Builder, unsigned Offset) const {
  if (Offset == BaseField)
    return Builder.CreateLoad(Builder.getPtrTy(), Variable);
  return Builder.CreateLoad(Builder.getInt64Ty(), address(Builder, Offset));
}

/// SROA leaves a variable that is only ever copied into.
static bool isUnreadCopy(const Instruction &I) {
  const auto *Copy = dyn_cast<MemCpyInst>(&I);
  const Value *Target = Copy ? Copy->getRawDest() : nullptr;
  return isa_and_nonnull<AllocaInst>(Target) && !Copy->isVolatile() &&
         all_of(Target->uses(), [](const Use &U) {
           return isa<MemCpyInst>(U.getUser()) && U.getOperandNo() == 0;
         });
}

void chainfold::resolveDescriptors(Function &F, FunctionAnalysisManager &AM) {
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    if (isUnreadCopy(I))
      I.eraseFromParent();
    else if (auto *Part = dyn_cast<ExtractValueInst>(&I))
      if (Value *Known = FindInsertedValue(Part->getAggregateOperand(),
                                           Part->getIndices()))
        Part->replaceAllUsesWith(Known);
  }
  AM.invalidate(F, PreservedAnalyses::none());
  runPass(SROAPass(SROAOptions::ModifyCFG), F, AM);
  runPass(EarlyCSEPass(/*UseMemorySSA=*/true), F, AM);
  runPass(ADCEPass(), F, AM);
}

static void crashIf(Value *Fails, StringRef Message, CallBase &Runtime,
                    IRBuilderBase &Builder) {
  Instruction *Next = &*Builder.GetInsertPoint();
  Builder.SetInsertPoint(SplitBlockAndInsertIfThen(
      Fails, Next, /*Unreachable=*/true,
      MDBuilder(Runtime.getContext()).createUnlikelyBranchWeights()));
  Value *File = Runtime.getArgOperand(Runtime.arg_size() - 2);
  Value *Line = Runtime.getArgOperand(Runtime.arg_size() - 1);
  FunctionCallee Report = Runtime.getModule()->getOrInsertFunction(
      "_FortranAReportFatalUserError", Builder.getVoidTy(), Builder.getPtrTy(),
      File->getType(), Line->getType());
  CallInst *Crash = Builder.CreateCall(
      Report, {Builder.CreateGlobalString(Message), File, Line});
  Crash->setDoesNotReturn();
  Crash->setDoesNotThrow();
  Crash->addFnAttr(Attribute::Cold);
  Crash->setOnlyAccessesInaccessibleMemOrArgMem();
  Builder.SetInsertPoint(Next);
}

Value *chainfold::allocateArray(Value *Bytes, StringRef Message,
                                CallBase &Runtime, IRBuilderBase &Builder,
                                const TargetLibraryInfo &TLI) {
  // As in flang's own ALLOCATE, an empty array takes one byte.
  Value *New = emitMalloc(Builder.CreateBinaryIntrinsic(Intrinsic::umax, Bytes,
                                                        Builder.getInt64(1)),
                          Builder, Runtime.getDataLayout(), &TLI);
  crashIf(Builder.CreateIsNull(New), Message, Runtime, Builder);
  return New;
}
