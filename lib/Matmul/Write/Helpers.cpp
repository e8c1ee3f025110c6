//===- Helpers.cpp - The plugin's own functions ---------------------------===//

#include "chainfold/Matmul/Write/Helpers.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SHA1.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

// The build defines it. Tools that read this file alone do not.
#ifndef CHAINFOLD_VERSION
#define CHAINFOLD_VERSION ""
#endif

Heritage::Heritage(Function &Caller, FunctionAnalysisManager &AM)
    : Home(Caller.getParent()) {
  Environment Around(Caller, AM);
  Attributes = Around.inheritedAttributes();
  // A kernel's instructions say what is permitted. Inlining changes these, and
  // would keep equal kernels apart.
  for (StringRef Name :
       {"no-infs", "no-nans", "no-signed-zeros", "approx-func", "unsafe"})
    Attributes = Attributes.removeAttribute(Caller.getContext(),
                                            (Name + "-fp-math").str());
  IsHosted = Around.isHosted();
  MayAllocate = Around.mayAllocate();
  MayCallKernels = Around.mayCallKernels();
  MayDispatch = MayCallKernels && Around.mayDispatch();
}

std::string Heritage::fingerprint() const {
  std::string Text = Attributes.getAsString();
  for (bool Flag :
       {IsHosted, MayAllocate, MayCallKernels, MayDispatch, IsCpuTested})
    Text += Flag ? '1' : '0';
  return Text;
}

Function &chainfold::declareHelper(const Heritage &From, Type *Result,
                                   ArrayRef<Type *> Parameters) {
  Function *Helper = Function::Create(
      FunctionType::get(Result, Parameters, false),
      GlobalValue::ExternalLinkage, "chainfold.helper", *From.Home);
  Helper->addFnAttrs(AttrBuilder(Helper->getContext(), From.Attributes));
  Helper->setDoesNotThrow();
  Helper->setWillReturn();
  // Without this, vectors may be wider than the user prefers, and so may those
  // of a function into which this one is inlined.
  if (Triple(From.Home->getTargetTriple()).isX86())
    Helper->addFnAttr("min-legal-vector-width", "0");
  if (!From.IsHosted)
    Helper->addFnAttr("no-builtins");
  return *Helper;
}

ReturnInst &chainfold::defineHelper(Function &Helper) {
  LLVMContext &Context = Helper.getContext();
  Type *Result = Helper.getReturnType();
  Helper.setLinkage(GlobalValue::InternalLinkage);
  Helper.setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  return *ReturnInst::Create(
      Context, Result->isVoidTy() ? nullptr : PoisonValue::get(Result),
      BasicBlock::Create(Context, "", &Helper));
}

std::string chainfold::nameOfHelper(StringRef Stem, const Heritage &From,
                                    ArrayRef<Type *> Parameters,
                                    StringRef Meaning) {
  std::string Types;
  for (Type *Each : Parameters)
    raw_string_ostream(Types) << *Each << ',';
  SHA1 Hash;
  Hash.update(CHAINFOLD_VERSION " " LLVM_VERSION_STRING);
  Hash.update(From.fingerprint());
  Hash.update(Types);
  Hash.update(Meaning);
  // These harden every function of a module.
  for (StringRef Flag : {"cf-protection-branch", "cf-protection-return",
                         "stack-protector-guard"})
    Hash.update(From.Home->getModuleFlag(Flag) ? "1" : "0");
  return ("chainfold." + Stem + "." +
          toHex(ArrayRef<uint8_t>(Hash.final()).take_front(10), true))
      .str();
}

void chainfold::shareBetweenFiles(GlobalObject &Defined, const Twine &Name,
                                  const Heritage &From) {
  Defined.setName(Name);
  // A bare target's loader may know no weak symbols. LLVM has changed a name
  // that was taken, and another file may have changed it in the same way.
  if (!From.IsHosted || Defined.getName() != Name.str())
    return;
  Defined.setLinkage(GlobalValue::LinkOnceODRLinkage);
  Defined.setVisibility(GlobalValue::HiddenVisibility);
  if (Triple(From.Home->getTargetTriple()).supportsCOMDAT())
    Defined.setComdat(From.Home->getOrInsertComdat(Defined.getName()));
}

void chainfold::makeHeapOptional(Module &M) {
  Function *Allocate = M.getFunction("malloc"), *Free = M.getFunction("free");
  if (!Allocate || !Free || !Triple(M.getTargetTriple()).isOSBinFormatELF())
    return;
  SmallVector<User *> Calls;
  for (Function *Each : {Allocate, Free}) {
    Each->setLinkage(GlobalValue::ExternalWeakLinkage);
    append_range(Calls, Each->users());
  }
  for (User *Use : Calls) {
    auto *Call = cast<CallInst>(Use);
    IRBuilder<> Builder(Call);
    Value *HasMalloc = Builder.CreateIsNotNull(Allocate);
    Carried Memory{ConstantPointerNull::get(Builder.getPtrTy())};
    writeBranch(Builder,
                Builder.CreateAnd(HasMalloc, Builder.CreateIsNotNull(Free)),
                Memory, [&](Carried &Given) {
                  if (Value *Guarded = Builder.Insert(Call->clone());
                      !Call->use_empty())
                    Given[0] = Guarded;
                });
    if (!Call->use_empty())
      Call->replaceAllUsesWith(Memory[0]);
    Call->eraseFromParent();
  }
}

Function &
chainfold::sharedHelper(StringRef Stem, const Heritage &From, Type *Result,
                        ArrayRef<Type *> Parameters,
                        function_ref<void(Function &, IRBuilderBase &)> Fill,
                        StringRef Meaning) {
  std::string Name = nameOfHelper(Stem, From, Parameters, Meaning);
  // LLVM may have fitted an internal one to the calls that it had.
  if (Function *Known = From.Home->getFunction(Name);
      Known && Known->hasLinkOnceODRLinkage())
    return *Known;
  Function &Helper = declareHelper(From, Result, Parameters);
  Helper.addFnAttr(Attribute::NoInline);
  IRBuilder<> Builder(&defineHelper(Helper));
  Fill(Helper, Builder);
  shareBetweenFiles(Helper, Name, From);
  return Helper;
}
