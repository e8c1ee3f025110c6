//===- CallWriter.cpp - Products as library calls -------------------------===//

#include "chainfold/Matmul/Write/CallWriter.h"
#include "chainfold/Matmul/Plan/Cost.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// In multiplications. From here on BLAS may use threads, and its call is
/// cheap.
constexpr Integer MaxSmallProduct = 262'144, MaxSmallVectorProduct = 9'216;

/// A handle may be closed between two calls, unless the later one takes it too.
static bool staysValid(Value *Other, const Instruction &Later) {
  auto *Variable = dyn_cast<GlobalVariable>(Other);
  return isa<ConstantData>(Other) || (Variable && Variable->isConstant()) ||
         (isa<Argument>(Other) && !Other->getType()->isPointerTy()) ||
         is_contained(Later.operands(), Other);
}

CallWriter::CallWriter(ArrayRef<const BoundStep *> Steps,
                       const RoutineCalls &Calls, bool MayUseKernels)
    : MayUseKernels(MayUseKernels) {
  SmallVector<Callable, 3> Declared;
  SmallPtrSet<Value *, 2> Unusable;
  for (const BoundStep *Step : reverse(Steps)) {
    const auto *Known = Calls.find(Step->At);
    if (Known == Calls.end())
      continue;
    auto *Call = cast<CallBase>(Step->At);
    const Routine &Of = Known->second;
    if (!Of.IsDeclared) {
      for (StringRef Stem : {"gemv", "gemm", "syrk", "symm", "trmm"}) {
        std::string Name = siblingOf(Call->getCalledOperand()->getName(), Stem);
        GlobalValue *Taken = Call->getModule()->getNamedValue(Name);
        if (any_of(Callables,
                   [&](const Callable &Each) { return Each.Name == Name; }) ||
            (Taken && !(isa<Function>(Taken) && Taken->isDeclaration())))
          continue;
        Callables.push_back({*findBlasRoutine(Name), Call, Name});
        Callables.back().Of.SizeBits = sizeBitsOf(*Call, Of);
      }
      continue;
    }
    IsStandard = false;
    // All the calls of one function must agree on the other arguments.
    auto *First = find_if(Declared, [&](const Callable &Each) {
      return Each.Model->getCalledOperand() == Call->getCalledOperand();
    });
    if (First == Declared.end())
      First = &Declared.emplace_back(Callable{Of, Call, {}});
    for (unsigned Position : seq(Of.Parameters)) {
      Value *Other = Call->getArgOperand(Position);
      if (is_contained(Of.Positions, Position))
        continue;
      if (Other->getType()->isPointerTy())
        Handles.push_back(Other);
      if (Other != First->Model->getArgOperand(Position) ||
          !staysValid(Other, *Steps.back()->At))
        Unusable.insert(Call->getCalledOperand());
    }
  }
  stable_sort(Declared, [](const Callable &A, const Callable &B) {
    return A.Of.IsForVectors > B.Of.IsForVectors;
  });
  copy_if(Declared, std::back_inserter(Callables), [&](const Callable &Each) {
    return !Unusable.contains(Each.Model->getCalledOperand());
  });
}

Polynomial CallWriter::smallnessOf(const Statement &S) const {
  auto IsContiguous = [](const Region &Elements) {
    return Elements.Place.indices().none() ||
           any_of(Elements.Ranges, [&](const Range &Each) {
             return Elements.Place.stride(Each.Index)
                        .asConstant()
                        .value_or(0) != 0;
           });
  };
  if (IsSmall || !IsStandard || !MayUseKernels ||
      !all_of(reachedBy(S), IsContiguous))
    return IsSmall ? 0 : -1;
  return CostUnit *
             (S.Ranges.size() > 1 ? MaxSmallProduct : MaxSmallVectorProduct) -
         iterationsOf(S);
}

/// The attributes of \p Model that do not describe its arguments' values.
static AttributeList conventionOf(const CallBase &Model) {
  LLVMContext &Context = Model.getContext();
  AttributeList Result = AttributeList().addFnAttributes(
      Context, AttrBuilder(Context, Model.getAttributes().getFnAttrs()));
  for (unsigned Position : seq(Model.arg_size()))
    for (Attribute::AttrKind Kind :
         {Attribute::SExt, Attribute::ZExt, Attribute::InReg, Attribute::ByVal})
      if (Attribute Known = Model.getAttributes().getParamAttr(Position, Kind);
          Known.isValid())
        Result = Result.addParamAttribute(Context, ArrayRef(Position), Known);
  return Result;
}

CallInst &CallWriter::write(const Binding &Bound, Emitter &Emit) const {
  IRBuilderBase &Builder = Emit.Builder;
  const auto &[Of, Model, Name] = *Bound.To;
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  SmallVector<Value *> Passed(Of.Parameters), Variables;
  if (Of.IsDeclared)
    Passed.assign(Model->arg_begin(), Model->arg_end());
  for (auto [Index, Position] : enumerate(Of.Positions)) {
    if (!Position)
      continue;
    auto Part = Role(Index);
    Type *Given =
        Of.IsDeclared ? Model->getArgOperand(*Position)->getType() : nullptr;
    bool IsByAddress = Given ? Given->isPointerTy() : Of.HasStringLengths;
    Value *&Argument = Passed[*Position];
    if (Part == Role::Alpha || Part == Role::Beta) {
      Argument = Emit.element(Part == Role::Alpha ? Bound.Alpha : Bound.Beta);
      IsByAddress |= Of.IsComplex;
    } else if (Routine::isSize(Part)) {
      Argument = Builder.CreateTrunc(
          Emit.polynomial(Bound.Numbers[Index]),
          Given && !IsByAddress ? Given : Builder.getIntNTy(Of.SizeBits));
    } else if (Routine::isOption(Part)) {
      auto Code = unsigned(Bound.Numbers[Index].constantTerm());
      auto [First, Letters] = spellingOf(Part);
      Argument = IsByAddress || (Given && Given->isIntegerTy(8))
                     ? Builder.getInt8(Letters[Code - First])
                     : Builder.getInt32(Code);
      if (Of.HasStringLengths)
        Passed.push_back(ConstantInt::get(
            Caller.getDataLayout().getIntPtrType(Caller.getContext()), 1));
    } else {
      Argument = Emit.address(Bound.Starts[Index - unsigned(Role::A)]);
      continue;
    }
    if (!IsByAddress)
      continue;
    Value *Number = Passed[*Position];
    Variables.push_back(
        IRBuilder<>(&Caller.front().front())
            .CreateAlloca(Number->getType(), nullptr, "chain.argument"));
    Builder.CreateLifetimeStart(Variables.back());
    Builder.CreateStore(Number, Passed[*Position] = Variables.back());
  }

  CallInst *Call;
  if (Of.IsDeclared) {
    Call = Builder.CreateCall(Model->getFunctionType(),
                              Model->getCalledOperand(), Passed);
    Call->setAttributes(conventionOf(*Model));
  } else {
    auto Types = to_vector(map_range(Passed, std::mem_fn(&Value::getType)));
    Call = Builder.CreateCall(
        Caller.getParent()->getOrInsertFunction(
            Name, FunctionType::get(Builder.getVoidTy(), Types, false)),
        Passed);
    // Only the handler of an invalid argument could throw.
    Call->setDoesNotThrow();
    Attribute::AttrKind Extension = TargetLibraryInfo::getExtAttrForI32Param(
        Triple(Caller.getParent()->getTargetTriple()));
    for (auto [Position, Ty] : enumerate(Types))
      if (Ty->isIntegerTy(32) && Extension != Attribute::None)
        Call->addParamAttr(Position, Extension);
  }
  Call->setCallingConv(Model->getCallingConv());
  Call->addFnAttr(Attribute::get(Caller.getContext(), OrderedCallAttribute));
  for (Value *Variable : Variables)
    Builder.CreateLifetimeEnd(Variable);
  return *Call;
}
