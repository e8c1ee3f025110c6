//===- Reductions.cpp - trace() as an assignment --------------------------===//

#include "chainfold/Matmul/Read/Eigen/Reductions.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// Follows the name of trace(), so that the new function counts as Eigen's.
static constexpr StringLiteral StoreSuffix = ".stored";

/// From the base that has trace() to the expression, which is at its address.
static Function *findDerived(const Function &Trace, Members &Library) {
  FunctionName Name(Trace);
  TypeName Base(Name.Scope);
  if (!Base.is("MatrixBase", 1))
    return nullptr;
  return Library.getter(
      TypeName(("Eigen::EigenBase<" + Base.Arguments[0] + ">").str()),
      "derived");
}

static Function &createLike(Function &Model, Type *Result,
                            ArrayRef<Type *> Parameters, const Twine &Name,
                            FunctionAnalysisManager &AM) {
  Function *F =
      Function::Create(FunctionType::get(Result, Parameters, false),
                       GlobalValue::InternalLinkage, Name, Model.getParent());
  F->addFnAttrs(AttrBuilder(F->getContext(),
                            Environment(Model, AM).inheritedAttributes()));
  if (Model.doesNotThrow())
    F->setDoesNotThrow();
  BasicBlock::Create(F->getContext(), "", F);
  return *F;
}

static Function &storing(Function &Trace, const Function &Derived,
                         FunctionAnalysisManager &AM) {
  std::string Name = (Trace.getName() + StoreSuffix).str();
  if (Function *Known = Trace.getParent()->getFunction(Name))
    return *Known;
  Type *Pointer = Trace.getArg(0)->getType();
  Function &F = createLike(Trace, Type::getVoidTy(Trace.getContext()),
                           {Pointer, Pointer}, Name, AM);
  F.addDereferenceableParamAttr(
      0, Trace.getDataLayout().getTypeStoreSize(Trace.getReturnType()));
  F.addDereferenceableParamAttr(
      1, Derived.getAttributes().getRetDereferenceableBytes());
  IRBuilder<> Builder(&F.getEntryBlock());
  Builder.CreateStore(Builder.CreateCall(&Trace, F.getArg(1)), F.getArg(0));
  Builder.CreateRetVoid();
  return F;
}

bool eigen::storeTraces(Function &Caller, Members &Library,
                        FunctionAnalysisManager &AM) {
  bool Changed = false;
  for (CallBase *Call : findCalls(Caller, [](CallBase &Each) {
         Function *Callee = Each.getCalledFunction();
         return Callee && nameInEigen(*Callee).ends_with("E5traceEv") &&
                Callee->getName().contains("7ProductI") &&
                Callee->getCallingConv() == CallingConv::C &&
                Each.arg_size() == 1 && Environment::maySeeThrough(Each) &&
                (Each.getType()->isFloatingPointTy() ||
                 Each.getType()->isIntegerTy());
       })) {
    Function &Trace = *Call->getCalledFunction();
    Function *Derived = findDerived(Trace, Library);
    if (!Derived)
      continue;
    Function &Loads =
        createLike(Trace, Call->getType(), Trace.getArg(0)->getType(), "", AM);
    IRBuilder<> Builder(&Loads.getEntryBlock());
    Value *Result = Builder.CreateAlloca(Call->getType());
    Builder.CreateCall(&storing(Trace, *Derived, AM),
                       {Result, Loads.getArg(0)});
    Builder.CreateRet(Builder.CreateLoad(Call->getType(), Result));
    Call->setCalledFunction(&Loads);
    Call->setAttributes({});
    if (inlineCall(*Call, AM)) {
      AM.clear(Loads, "");
      Loads.eraseFromParent();
    }
    Changed = true;
  }
  return Changed;
}

/// The getter of a number's one element.
static Function &identityFor(Function &Stores) {
  Module &M = *Stores.getParent();
  if (Function *Known = M.getFunction("chainfold.eigen.identity"))
    return *Known;
  Type *Pointer = Stores.getArg(0)->getType();
  Function *F = Function::Create(FunctionType::get(Pointer, Pointer, false),
                                 GlobalValue::InternalLinkage,
                                 "chainfold.eigen.identity", M);
  F->addFnAttr(Attribute::AlwaysInline);
  IRBuilder<>(BasicBlock::Create(M.getContext(), "", F))
      .CreateRet(F->getArg(0));
  return *F;
}

Reading eigen::readTrace(Function &F, Members &Library, Survey &Below) {
  StringRef Name = F.getName();
  Function *Trace = Name.consume_back(StoreSuffix)
                        ? F.getParent()->getFunction(Name)
                        : nullptr;
  Function *Derived = Trace ? findDerived(*Trace, Library) : nullptr;
  if (!Derived)
    return {};
  TypeReader Reader(F, Library, Below);
  std::optional<Node> Diagonal =
      Reader.readDiagonal(TypeName(FunctionName(*Trace).Scope)[0]);
  if (!Diagonal || !Diagonal->contains(Form::Product) ||
      Diagonal->Element.IsComplex)
    return {std::nullopt, Reader.Obstacle};
  Assignment Does;
  Does.Target.Element = Diagonal->Element;
  Does.Target.Rows = Does.Target.Columns = {1, 1};
  Does.Source = Does.Target;
  Does.Source.Kind = Form::Total;
  Does.Target.IsPlain = true;
  Does.Target.Data = &identityFor(F);
  Diagonal->Reach = Diagonal->Operands[0].Reach = Derived;
  Does.Source.Operands = {std::move(*Diagonal)};
  return {std::move(Does), ""};
}
