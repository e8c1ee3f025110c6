//===- Decode.cpp - Functions as steps on cells ---------------------------===//

#include "chainfold/Matmul/Read/Eigen/Check/Sandbox.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// Of one value.
static constexpr uint64_t MaxValueBytes = 4096;

/// None for a type that has a part which no cell holds.
ArrayRef<Sandbox::Lane> Sandbox::lanesOf(Type *Ty) {
  if (auto Known = Layouts.find(Ty); Known != Layouts.end())
    return Known->second;
  if (!Ty->isSized() || Ty->isScalableTy() ||
      DL.getTypeAllocSize(Ty) > MaxValueBytes)
    return {};
  SmallVector<Lane> Lanes;
  bool IsHeld = true;
  auto Add = [&](Type *Part, uint64_t Offset) {
    IsHeld &= !lanesOf(Part).empty() || Part->isEmptyTy();
    for (Lane Each : lanesOf(Part))
      Lanes.push_back({unsigned(Offset) + Each.Offset, Each.Bits});
  };
  auto Repeat = [&](Type *Part, uint64_t Count) {
    for (uint64_t At : seq(Count))
      Add(Part, At * DL.getTypeAllocSize(Part));
  };
  if (auto *Record = dyn_cast<StructType>(Ty))
    for (auto [At, Part] : enumerate(Record->elements()))
      Add(Part, DL.getStructLayout(Record)->getElementOffset(At));
  else if (auto *Vector = dyn_cast<FixedVectorType>(Ty))
    Repeat(Vector->getElementType(), Vector->getNumElements());
  else if (Ty->isArrayTy())
    Repeat(Ty->getArrayElementType(), Ty->getArrayNumElements());
  else if (Ty->isFloatTy() || Ty->isDoubleTy() ||
           (Ty->isIntOrPtrTy() && DL.getTypeSizeInBits(Ty) <= 64))
    Lanes.push_back({0, unsigned(DL.getTypeSizeInBits(Ty))});
  return Layouts[Ty] = IsHeld ? ArrayRef(Lanes).copy(Arena) : ArrayRef<Lane>();
}

Cells Sandbox::cellsFor(Type *Ty) {
  size_t Count = lanesOf(Ty).size();
  Cell *First = Arena.Allocate<Cell>(Count);
  std::uninitialized_fill_n(First, Count, Cell());
  return {First, Count};
}

/// Eigen's own variables hold the sizes of caches, the number of threads and
/// whether it may allocate. The others get an address that nothing may use.
uint64_t Sandbox::addressOf(GlobalVariable &Variable) {
  if (auto Known = Globals.find(&Variable); Known != Globals.end())
    return Known->second;
  StringRef Name = Variable.getName();
  bool IsSetting = Name.contains("5Eigen8internal") &&
                   (Name.contains("manage_") || Name.contains("_allowed"));
  if ((!Variable.isConstant() && !IsSetting) ||
      !Variable.hasDefinitiveInitializer())
    return Foreign;
  Constant &Value = *Variable.getInitializer();
  uint64_t Bytes = DL.getTypeAllocSize(Value.getType()),
           Address = alignTo(NextGlobal, DL.getPreferredAlign(&Variable));
  // Text is for failed assertions.
  auto *Text = dyn_cast<ConstantDataSequential>(&Value);
  if ((Text && Text->isCString() && Bytes > 2) ||
      lanesOf(Value.getType()).empty() || Address + Bytes > FirstObject)
    return Foreign;
  NextGlobal = Address + Bytes;
  Globals[&Variable] = Address;
  Cells Initial = cellsFor(Value.getType());
  evaluate(Value, Initial);
  uint64_t Before = std::exchange(Older, 0);
  for (auto [Place, Part] : zip(lanesOf(Value.getType()), Initial))
    store(Address + Place.Offset, Place.bytes(), Part);
  Older = Before;
  if (IsSetting)
    allowWriting(Address, Bytes);
  return Address;
}

void Sandbox::evaluate(Constant &Value, Cells Out) {
  Type *Ty = Value.getType();
  if (Out.empty() || isa<UndefValue>(Value) || Value.isNullValue())
    return;
  if (Ty->isAggregateType() || Ty->isVectorTy()) {
    for (unsigned At = 0; Constant *Part = Value.getAggregateElement(At);
         ++At) {
      size_t Count = lanesOf(Part->getType()).size();
      if (Count > Out.size())
        break;
      evaluate(*Part, Out.take_front(Count));
      Out = Out.drop_front(Count);
    }
  } else if (auto *Whole = dyn_cast<ConstantInt>(&Value)) {
    Out[0].Bits = Whole->getZExtValue();
  } else if (auto *Real = dyn_cast<ConstantFP>(&Value)) {
    Out[0].Bits =
        Ring{true, Ty->getScalarSizeInBits()}.constant(Real->getValue());
  } else if (Ty->isPointerTy()) {
    APInt Offset(DL.getIndexTypeSizeInBits(Ty), 0);
    auto *Variable = dyn_cast<GlobalVariable>(
        Value.stripAndAccumulateConstantOffsets(DL, Offset, true));
    uint64_t Base = Variable ? addressOf(*Variable) : Foreign;
    Out[0].Bits = Base == Foreign ? Foreign : Base + Offset.getSExtValue();
  } else {
    // Nothing may depend on it.
    Out[0].Marks = OfElement;
  }
}

Sandbox::Routine &Sandbox::routineFor(Function &F) {
  std::unique_ptr<Routine> &Own = Routines[&F];
  if (!Own) {
    Own = std::make_unique<Routine>();
    Own->Code = &F;
  }
  return *Own;
}

/// Code with loops, and what may choose any blocking, threads or memory.
static bool isKernel(const Function &F) {
  StringRef Name = nameInEigen(F);
  if (Name.starts_with("8internal27computeProductBlockingSizesI") ||
      (Name.starts_with("8internal16parallelize_gemmI") &&
       F.getParent()->getFunction("omp_get_num_threads")) ||
      Name.starts_with("8internal14aligned_mallocE"))
    return true;
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
  if (F.size() > 1)
    FindFunctionBackedges(F, BackEdges);
  return !BackEdges.empty();
}

void Sandbox::decode(Routine &Own) {
  Function &F = *Own.Code;
  Own.IsKernel = isKernel(F);
  Own.LeavesKernel = nameInEigen(F).starts_with("8internal12gemm_functorI");
  Own.GivesSize = isSizeGetter(F) && F.getReturnType()->isIntegerTy();
  SmallDenseMap<const Value *, Cells, 32> Places;
  auto CellsOf = [&](Value *V) {
    auto *Fixed = dyn_cast<Constant>(V);
    if (Fixed)
      if (auto Known = Constants.find(Fixed); Known != Constants.end())
        return Known->second;
    auto [Entry, IsNew] = Places.try_emplace(V);
    if (IsNew)
      Entry->second = cellsFor(V->getType());
    if (Fixed) {
      evaluate(*Fixed, Entry->second);
      Constants[Fixed] = Entry->second;
    }
    return Entry->second;
  };
  for (Argument &Parameter : F.args()) {
    Own.Parameters.push_back(CellsOf(&Parameter));
    if (Parameter.hasByValAttr())
      Own.ByValue.push_back(Parameter.getArgNo());
  }

  SmallDenseMap<const BasicBlock *, size_t> Starts;
  Own.Steps.reserve(F.getInstructionCount());
  for (Instruction &I : instructions(F)) {
    Starts.try_emplace(I.getParent(), Own.Steps.size());
    if (I.isLifetimeStartOrEnd() || I.isDebugOrPseudoInst())
      continue;
    Step &New = Own.Steps.emplace_back();
    New.I = &I;
    New.Opcode = I.getOpcode();
    New.Result = CellsOf(&I);
    New.Lanes = lanesOf((isa<StoreInst>(I) ? I.getOperand(0) : &I)->getType());
    auto *Call = dyn_cast<CallBase>(&I);
    if (Function *Callee = Call ? Call->getCalledFunction() : nullptr;
        Callee && !Callee->isDeclaration() && !Callee->isInterposable())
      New.Callee = &routineFor(*Callee);
    // No step has the opcode zero, so it fails if it is reached.
    auto Require = [&](Value *V) {
      if (V->getType()->isSized() && !V->getType()->isEmptyTy() &&
          lanesOf(V->getType()).empty())
        New.Opcode = 0;
    };
    Require(&I);
    for (Value *Operand : Call ? Call->args() : I.operands())
      if (!isa<BasicBlock>(Operand)) {
        Require(Operand);
        New.In.push_back(CellsOf(Operand));
      }
    if (!New.In.empty() && !New.In[0].empty()) {
      Type *First = I.getOperand(0)->getType();
      New.Numbers = {First->isFPOrFPVectorTy(), lanesOf(First)[0].Bits};
    }
    if (auto *Address = dyn_cast<GetElementPtrInst>(&I)) {
      New.Numbering = {0};
      for (auto At = gep_type_begin(Address); At != gep_type_end(Address);
           ++At) {
        StructType *Record = At.getStructTypeOrNull();
        if (Record)
          New.Numbering[0] += DL.getStructLayout(Record)->getElementOffset(
              cast<Constant>(At.getOperand())
                  ->getUniqueInteger()
                  .getZExtValue());
        New.Numbering.push_back(
            Record ? 0 : At.getSequentialElementStride(DL).getKnownMinValue());
      }
      if (I.getType()->isVectorTy())
        New.Opcode = 0;
    }
  }
  for (Step &Each : Own.Steps)
    if (Each.I->isTerminator())
      for (BasicBlock *Next : successors(Each.I))
        Each.Numbering.push_back(Starts[Next]);
}
