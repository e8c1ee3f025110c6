//===- NestCall.cpp - A loop nest as one call -----------------------------===//

#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "chainfold/Support/Compat.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

static constexpr const char *NestAttribute = "chainfold-nest";
static constexpr const char *ExitAttribute = "chainfold-exit";
/// Beside the flags of a description.
static constexpr unsigned WideBit = 8, IdentityBit = 16;

AttributeMask chainfold::entryAttributes() {
  AttributeMask Mask;
  for (StringRef Name : {"interrupt", "signal", "save-fp",
                         "cmse_nonsecure_entry", "wasm-export-name"})
    Mask.addAttribute(Name);
  return Mask;
}

bool chainfold::isNest(const Function &F) {
  return F.hasFnAttribute(NestAttribute);
}

SmallVector<Value **, 16> chainfold::fieldsOf(MemoryProduct &P) {
  if (!P.Addend.Base && P.Result.Base) {
    P.Addend.Base = Constant::getNullValue(P.Result.Base->getType());
    P.Addend.RowStride = P.Addend.ColumnStride =
        Constant::getNullValue(P.Result.Rows->getType());
  }
  return {&P.Alpha.Real,         &P.Beta.Real,          &P.Left.Base,
          &P.Right.Base,         &P.Result.Base,        &P.Addend.Base,
          &P.Result.Rows,        &P.Left.Columns,       &P.Result.Columns,
          &P.Left.RowStride,     &P.Left.ColumnStride,  &P.Right.RowStride,
          &P.Right.ColumnStride, &P.Result.RowStride,   &P.Result.ColumnStride,
          &P.Addend.RowStride,   &P.Addend.ColumnStride};
}

void chainfold::completeFields(MemoryProduct &P) {
  P.Left.Rows = P.Addend.Rows = P.Result.Rows;
  P.Right.Rows = P.Left.Columns;
  P.Right.Columns = P.Addend.Columns = P.Result.Columns;
  if (isa<ConstantPointerNull>(P.Addend.Base))
    P.Addend = {};
}

/// Of the flags, only these matter to a kernel.
static unsigned encodeArithmetic(const NestArithmetic &Arithmetic) {
  FastMathFlags Flags = Arithmetic.Flags;
  return Flags.allowReassoc() | Flags.allowContract() << 1 |
         Flags.noSignedZeros() << 2 | Arithmetic.IsWide * WideBit |
         Arithmetic.AddsIdentity * IdentityBit;
}

static FastMathFlags decodeFlags(uint64_t Code) {
  FastMathFlags Flags;
  Flags.setAllowReassoc(Code & 1);
  Flags.setAllowContract(Code & 2);
  Flags.setNoSignedZeros(Code & 4);
  return Flags;
}

/// The fields that are arguments, in order. Three constants follow them.
static SmallVector<Value **, 16> argumentsOf(NestDescription &Description) {
  SmallVector<Value **, 16> Fields{&Description.Condition,
                                   &Description.ReadsInOrder};
  append_range(Fields, fieldsOf(Description.Product));
  return Fields;
}

SmallVector<Value *> chainfold::listArguments(NestDescription Description) {
  SmallVector<Value *> Arguments;
  for (Value **Field : argumentsOf(Description))
    Arguments.push_back(*Field);
  const NestArithmetic &Arithmetic = Description.Arithmetic;
  IRBuilder<> Builder(Arithmetic.Element->getContext());
  Arguments.push_back(Builder.getInt32(encodeArithmetic(Arithmetic)));
  Arguments.push_back(Builder.getInt1(Arithmetic.UsesMulAdd));
  Arguments.push_back(Builder.getInt1(Description.IsCopy));
  return Arguments;
}

/// Moves the body of \p Fixed into a variadic function, which stores any result
/// through one more parameter.
static Function &makeVariadic(Function &Fixed) {
  IRBuilder<> Builder(Fixed.getContext());
  SmallVector<Type *> Parameters(Fixed.getFunctionType()->params());
  if (!Fixed.getReturnType()->isVoidTy())
    Parameters.push_back(
        Builder.getPtrTy(Fixed.getDataLayout().getAllocaAddrSpace()));
  Function *Nest = Function::Create(
      FunctionType::get(Builder.getVoidTy(), Parameters, /*isVarArg=*/true),
      Fixed.getLinkage(), Fixed.getAddressSpace(), "", Fixed.getParent());
  Nest->copyAttributesFrom(&Fixed);
  if (Nest->arg_size() > Fixed.arg_size())
    Nest->addParamAttr(Fixed.arg_size(),
                       Attribute::get(Nest->getContext(), ExitAttribute));
  Nest->copyMetadata(&Fixed, 0);
  Nest->takeName(&Fixed);
  Nest->splice(Nest->end(), &Fixed);
  for (auto [Old, New] : zip(Fixed.args(), Nest->args()))
    Old.replaceAllUsesWith(&New);
  for (BasicBlock &Block : *Nest) {
    auto *Return = dyn_cast<ReturnInst>(Block.getTerminator());
    if (!Return || !Return->getReturnValue())
      continue;
    Builder.SetInsertPoint(Return);
    Builder.CreateStore(Return->getReturnValue(),
                        Nest->getArg(Fixed.arg_size()));
    Builder.CreateRetVoid();
    Return->eraseFromParent();
  }
  return *Nest;
}

/// A nest with side exits returns which exit it took. This moves the answer to
/// a variable that says \p Exit unless the nest runs, and returns that
/// variable.
static Value *redirectResult(CallInst &Call, BasicBlock &Exit) {
  Instruction *Dispatch = Call.getParent()->getTerminator();
  Constant *Usual = Constant::getAllOnesValue(Call.getType());
  if (auto *Switch = dyn_cast<SwitchInst>(Dispatch)) {
    if (ConstantInt *Case = Switch->findCaseDest(&Exit))
      Usual = Case;
  } else if (Dispatch->getSuccessor(0) != &Exit) {
    Usual = ConstantInt::getFalse(Call.getType());
  }
  IRBuilder<> Builder(&Call.getFunction()->front().front());
  Value *Taken = Builder.CreateAlloca(Call.getType(), nullptr, "nest.exit");
  Builder.SetInsertPoint(&Call);
  Builder.CreateStore(Usual, Taken);
  Builder.SetInsertPoint(Dispatch);
  Call.replaceAllUsesWith(Builder.CreateLoad(Call.getType(), Taken));
  return Taken;
}

/// The type tag that covers all accesses of \p Nest. On its call, it shows that
/// the sizes beside a matrix's elements stay as they are.
static MDNode *commonTypeTag(Function &Nest) {
  std::optional<MDNode *> Common;
  for (Instruction &I : instructions(Nest)) {
    if (!isa<LoadInst, StoreInst, MemIntrinsic>(I))
      continue;
    MDNode *Tag = I.getMetadata(LLVMContext::MD_tbaa);
    Common = Common ? MDNode::getMostGenericTBAA(*Common, Tag) : Tag;
  }
  return Common.value_or(nullptr);
}

CallInst &chainfold::describeNest(CallInst &Call, BasicBlock &Exit,
                                  ArrayRef<Value *> Arguments) {
  Function &Fixed = *Call.getCalledFunction();
  Function &Nest = makeVariadic(Fixed);
  Nest.removeFnAttrs(entryAttributes());
  Nest.removeFnAttr(Attribute::AlwaysInline);
  Nest.addFnAttr(Attribute::NoInline);
  Nest.addFnAttr(NestAttribute);
  Nest.setDoesNotThrow();

  SmallVector<Value *> All(Call.args());
  if (!Call.getType()->isVoidTy())
    All.push_back(redirectResult(Call, Exit));
  append_range(All, Arguments);
  // Passing the nest its own address keeps LLVM from changing its signature.
  All.push_back(&Nest);
  CallInst &Described = *IRBuilder<>(&Call).CreateCall(&Nest, All);
  for (unsigned Index : seq<unsigned>(Nest.arg_size(), All.size())) {
    if (All[Index]->getType()->isPointerTy()) {
      Described.addParamAttr(Index, noCaptureAttribute(Nest.getContext()));
      Described.addParamAttr(Index, Attribute::ReadNone);
    }
  }
  Described.setMetadata(LLVMContext::MD_tbaa, commonTypeTag(Nest));
  Call.eraseFromParent();
  Fixed.eraseFromParent();
  return Described;
}

static bool hasExpectedTypes(NestDescription &Description) {
  Type *Element = Description.Arithmetic.Element;
  SmallVector<Value **, 16> Fields = argumentsOf(Description);
  auto AllAre = [&](unsigned First, unsigned Last, Type *Ty) {
    return all_of(ArrayRef(Fields).slice(First, Last - First),
                  [&](Value **Field) { return (*Field)->getType() == Ty; });
  };
  IRBuilder<> Builder(Element->getContext());
  return KernelGenerator::supports(Element) &&
         AllAre(0, 2, Builder.getInt1Ty()) && AllAre(2, 4, Element) &&
         AllAre(4, 8, Builder.getPtrTy()) &&
         AllAre(8, Fields.size(), Builder.getInt64Ty());
}

std::optional<NestDescription>
chainfold::readDescription(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  const Function *Nest = Call ? Call->getCalledFunction() : nullptr;
  if (!Nest || !Nest->isVarArg() || !isNest(*Nest))
    return std::nullopt;
  NestDescription Description;
  SmallVector<Value **, 16> Fields = argumentsOf(Description);
  SmallVector<Value *> Arguments(drop_begin(Call->args(), Nest->arg_size()));
  if (Arguments.size() != Fields.size() + 4)
    return std::nullopt;
  for (auto [Field, Argument] : zip_first(Fields, Arguments))
    *Field = Argument;
  auto *Flags = dyn_cast<ConstantInt>(Arguments[Fields.size()]);
  auto *UsesMulAdd = dyn_cast<ConstantInt>(Arguments[Fields.size() + 1]);
  auto *IsCopy = dyn_cast<ConstantInt>(Arguments[Fields.size() + 2]);
  if (!Flags || !UsesMulAdd || !IsCopy)
    return std::nullopt;

  for (unsigned Index : seq<unsigned>(Nest->arg_size()))
    if (Nest->getAttributes().hasParamAttr(Index, ExitAttribute))
      Description.Status = Call->getArgOperand(Index);
  Description.IsCopy = IsCopy->isOne();
  Description.Arithmetic = {Description.Product.Alpha.Real->getType(),
                            decodeFlags(Flags->getLimitedValue()),
                            UsesMulAdd->isOne(),
                            (Flags->getLimitedValue() & WideBit) != 0,
                            (Flags->getLimitedValue() & IdentityBit) != 0};
  if (!hasExpectedTypes(Description))
    return std::nullopt;
  completeFields(Description.Product);
  return Description;
}

bool chainfold::isProductCall(CallBase &Call) {
  std::optional<NestDescription> Description = readDescription(Call);
  return Description && !Description->IsCopy;
}

SmallPtrSet<Function *, 8> chainfold::findNestCallers(Module &M) {
  SmallPtrSet<Function *, 8> Callers;
  for (Function &F : M)
    if (F.isVarArg() && isNest(F))
      for (CallBase *Call : callsOf(F))
        if (hasDescription(*Call))
          Callers.insert(Call->getFunction());
  return Callers;
}

CallBase &chainfold::dropDescription(CallBase &Call) {
  Function &Nest = *Call.getCalledFunction();
  SmallVector<Value *> Arguments(Call.arg_begin(),
                                 Call.arg_begin() + Nest.arg_size());
  IRBuilder<> Builder(&Call);
  CallBase *Plain;
  if (auto *Invoke = dyn_cast<InvokeInst>(&Call))
    Plain = Builder.CreateInvoke(&Nest, Invoke->getNormalDest(),
                                 Invoke->getUnwindDest(), Arguments);
  else
    Plain = Builder.CreateCall(&Nest, Arguments);
  Call.eraseFromParent();
  return *Plain;
}
