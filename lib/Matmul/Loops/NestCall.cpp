//===- NestCall.cpp - A loop nest as one call -----------------------------===//

#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "chainfold/Support/Compat.h"

using namespace llvm;
using namespace chainfold;

static constexpr const char *NestAttribute = "chainfold-nest";

bool chainfold::isNest(const Function &F) {
  return F.hasFnAttribute(NestAttribute);
}

SmallVector<Value **, 16> chainfold::fieldsOf(MemoryProduct &P) {
  return {&P.Alpha.Real, &P.Beta.Real,
          &P.Left.Base,           &P.Right.Base,       &P.Result.Base,
          &P.Result.Rows,         &P.Left.Columns,     &P.Result.Columns,
          &P.Left.RowStride,      &P.Left.ColumnStride, &P.Right.RowStride,
          &P.Right.ColumnStride,  &P.Result.RowStride, &P.Result.ColumnStride};
}

void chainfold::repeatSizes(MemoryProduct &P) {
  P.Left.Rows = P.Result.Rows;
  P.Right.Rows = P.Left.Columns;
  P.Right.Columns = P.Result.Columns;
}

/// Of the flags, only these matter to a kernel.
static unsigned encodeFlags(FastMathFlags Flags) {
  return Flags.allowReassoc() | Flags.allowContract() << 1 |
         Flags.noSignedZeros() << 2;
}

static FastMathFlags decodeFlags(uint64_t Code) {
  FastMathFlags Flags;
  Flags.setAllowReassoc(Code & 1);
  Flags.setAllowContract(Code & 2);
  Flags.setNoSignedZeros(Code & 4);
  return Flags;
}

/// The fields that are arguments, in order. Two more give the arithmetic.
static SmallVector<Value **, 16> argumentsOf(NestDescription &Description) {
  SmallVector<Value **, 16> Fields{&Description.Condition};
  append_range(Fields, fieldsOf(Description.Product));
  return Fields;
}

SmallVector<Value *> chainfold::listArguments(NestDescription Description) {
  SmallVector<Value *> Arguments;
  for (Value **Field : argumentsOf(Description))
    Arguments.push_back(*Field);
  const NestArithmetic &Arithmetic = Description.Arithmetic;
  IRBuilder<> Builder(Arithmetic.Element->getContext());
  Arguments.push_back(Builder.getInt32(encodeFlags(Arithmetic.Flags)));
  Arguments.push_back(Builder.getInt1(Arithmetic.UsesMulAdd));
  return Arguments;
}

/// Moves the body of \p Fixed into a variadic function.
static Function &makeVariadic(Function &Fixed) {
  auto *Ty = FunctionType::get(Fixed.getReturnType(),
                               Fixed.getFunctionType()->params(),
                               /*isVarArg=*/true);
  Function *Nest = Function::Create(Ty, Fixed.getLinkage(),
                                    Fixed.getAddressSpace(), "", Fixed.getParent());
  Nest->copyAttributesFrom(&Fixed);
  Nest->copyMetadata(&Fixed, 0);
  Nest->takeName(&Fixed);
  Nest->splice(Nest->end(), &Fixed);
  for (auto [Old, New] : zip(Fixed.args(), Nest->args()))
    Old.replaceAllUsesWith(&New);
  return *Nest;
}

CallInst &chainfold::describeNest(CallInst &Call, ArrayRef<Value *> Arguments) {
  Function &Fixed = *Call.getCalledFunction();
  Function &Nest = makeVariadic(Fixed);
  Nest.removeFnAttr(Attribute::AlwaysInline);
  Nest.addFnAttr(Attribute::NoInline);
  Nest.addFnAttr(NestAttribute);

  // Passing the nest its own address keeps LLVM from changing its signature.
  SmallVector<Value *> All(Call.args());
  append_range(All, Arguments);
  All.push_back(&Nest);
  CallInst &Described = *IRBuilder<>(&Call).CreateCall(&Nest, All);
  for (unsigned Index : seq<unsigned>(Nest.arg_size(), All.size())) {
    if (All[Index]->getType()->isPointerTy()) {
      Described.addParamAttr(Index, noCaptureAttribute(Nest.getContext()));
      Described.addParamAttr(Index, Attribute::ReadNone);
    }
  }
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
         AllAre(0, 1, Builder.getInt1Ty()) && AllAre(1, 3, Element) &&
         AllAre(3, 6, Builder.getPtrTy()) &&
         AllAre(6, Fields.size(), Builder.getInt64Ty());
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
  if (Arguments.size() != Fields.size() + 3)
    return std::nullopt;
  for (auto [Field, Argument] : zip_first(Fields, Arguments))
    *Field = Argument;
  auto *Flags = dyn_cast<ConstantInt>(Arguments[Fields.size()]);
  auto *UsesMulAdd = dyn_cast<ConstantInt>(Arguments[Fields.size() + 1]);
  if (!Flags || !UsesMulAdd)
    return std::nullopt;

  repeatSizes(Description.Product);
  Description.Arithmetic = {
      Description.Product.Alpha.Real->getType(),
      decodeFlags(Flags->getLimitedValue()),
      UsesMulAdd->isOne()};
  return hasExpectedTypes(Description) ? std::optional(Description)
                                       : std::nullopt;
}

void chainfold::dropDescription(CallBase &Call) {
  Function &Nest = *Call.getCalledFunction();
  SmallVector<Value *> Arguments(Call.arg_begin(),
                                 Call.arg_begin() + Nest.arg_size());
  IRBuilder<> Builder(&Call);
  if (auto *Invoke = dyn_cast<InvokeInst>(&Call))
    Builder.CreateInvoke(&Nest, Invoke->getNormalDest(),
                         Invoke->getUnwindDest(), Arguments);
  else
    Builder.CreateCall(&Nest, Arguments);
  Call.eraseFromParent();
}
