//===- DescribedCalls.cpp - Calls that say what they do -------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Support/Compat.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

static constexpr const char *DescriptionAttribute = "chainfold-does";

bool chainfold::isDescribed(const Function &F) {
  return F.isVarArg() && F.hasFnAttribute(DescriptionAttribute);
}

bool chainfold::isDescribedCall(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  return Callee && isDescribed(*Callee) &&
         Call.arg_size() > Callee->arg_size() &&
         Call.getArgOperand(Call.arg_size() - 1) == Callee;
}

/// Moves the body of \p Old into a function with the same fixed parameters.
static Function &retype(Function &Old, bool IsVariadic) {
  Function *New = Function::Create(
      FunctionType::get(Old.getReturnType(), Old.getFunctionType()->params(),
                        IsVariadic),
      Old.getLinkage(), Old.getAddressSpace());
  Old.getParent()->getFunctionList().insert(Old.getIterator(), New);
  New->copyAttributesFrom(&Old);
  New->copyMetadata(&Old, 0);
  Old.clearMetadata();
  New->takeName(&Old);
  New->splice(New->end(), &Old);
  for (auto [From, To] : zip(Old.args(), New->args())) {
    From.replaceAllUsesWith(&To);
    To.takeName(&From);
  }
  return *New;
}

/// Replaces \p Old with a call of \p Callee that passes its fixed arguments and
/// then \p More.
static CallBase &redirect(CallBase &Old, Function &Callee,
                          ArrayRef<Value *> More) {
  SmallVector<Value *> Arguments(Old.arg_begin(),
                                 Old.arg_begin() + Callee.arg_size());
  SmallVector<AttributeSet> Attributes;
  for (unsigned Position : seq<unsigned>(Arguments.size()))
    Attributes.push_back(Old.getAttributes().getParamAttrs(Position));
  append_range(Arguments, More);
  SmallVector<OperandBundleDef> Bundles;
  Old.getOperandBundlesAsDefs(Bundles);
  IRBuilder<> Builder(&Old);
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(&Old))
    New = Builder.CreateInvoke(&Callee, Invoke->getNormalDest(),
                               Invoke->getUnwindDest(), Arguments, Bundles);
  else
    New = Builder.CreateCall(&Callee, Arguments, Bundles);
  New->setAttributes(
      AttributeList::get(Old.getContext(), Old.getAttributes().getFnAttrs(),
                         Old.getAttributes().getRetAttrs(), Attributes));
  New->copyMetadata(Old);
  New->takeName(&Old);
  Old.replaceAllUsesWith(New);
  Old.eraseFromParent();
  return *New;
}

CallBase *chainfold::describeCall(CallBase &Call, const Description &Does,
                                  ArrayRef<Value *> Symbols) {
  std::optional<std::string> Text = serialize(Does);
  if (!Text)
    return nullptr;
  Function &Fixed = *Call.getCalledFunction();
  Function &Written = retype(Fixed, /*IsVariadic=*/true);
  Written.setCallingConv(CallingConv::C);
  Written.removeFnAttr(Attribute::AlwaysInline);
  Written.addFnAttr(Attribute::NoInline);
  Written.addFnAttr(DescriptionAttribute, *Text);

  SmallVector<Value *> More(Symbols);
  for (Value *&Symbol : More)
    if (!Symbol)
      Symbol =
          ConstantPointerNull::get(PointerType::getUnqual(Call.getContext()));
  // Passing the function its own address keeps LLVM from changing its
  // signature.
  More.push_back(&Written);
  CallBase &Described = redirect(Call, Written, More);
  for (unsigned Position :
       seq<unsigned>(Written.arg_size(), Described.arg_size())) {
    if (Described.getArgOperand(Position)->getType()->isPointerTy()) {
      Described.addParamAttr(Position,
                             noCaptureAttribute(Written.getContext()));
      Described.addParamAttr(Position, Attribute::ReadNone);
    }
  }
  Fixed.eraseFromParent();
  return &Described;
}

std::optional<Step> chainfold::readDescribedCall(CallBase &Call) {
  if (!isDescribedCall(Call))
    return std::nullopt;
  Function &Written = *Call.getCalledFunction();
  std::optional<Description> Does = parseDescription(
      Written.getFnAttribute(DescriptionAttribute).getValueAsString());
  if (!Does)
    return std::nullopt;
  Step Read{&Call, std::move(*Does), {}};
  append_range(Read.Symbols,
               drop_end(drop_begin(Call.args(), Written.arg_size())));
  bool IsWhole = true;
  for (const Version &Each : Read.Does.Versions) {
    for (const Statement &S : Each.Does.Statements)
      forEachAtom(S, [&](AtomId Atom) {
        IsWhole &= Atom < FirstSymbol + Read.Symbols.size();
      });
    for (const Scratch &Own : Each.Does.Temporaries)
      if (Own.Buffer - FirstSymbol < Read.Symbols.size())
        Read.Symbols[Own.Buffer - FirstSymbol] = nullptr;
  }
  return IsWhole ? std::optional(std::move(Read)) : std::nullopt;
}

Function &chainfold::dropDescription(Function &F) {
  Function &Plain = retype(F, /*IsVariadic=*/false);
  Plain.removeFnAttr(DescriptionAttribute);
  SmallSetVector<CallBase *, 4> Calls;
  for (Use &U : F.uses())
    if (auto *Call = dyn_cast<CallBase>(U.getUser());
        Call && Call->isCallee(&U))
      Calls.insert(Call);
  for (CallBase *Call : Calls)
    redirect(*Call, Plain, {});
  F.replaceAllUsesWith(&Plain);
  F.eraseFromParent();
  return Plain;
}
