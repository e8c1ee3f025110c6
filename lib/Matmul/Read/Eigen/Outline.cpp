//===- Outline.cpp - Replace Eigen's calls by a described one -------------===//
//
// New code is built in a function of its own, which is then inlined at the
// site. That gives it the site's source line and exception handler.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Eigen/Outline.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Read/Eigen/Translator.h"
#include "chainfold/Support/Compat.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

static constexpr const char *FallbackAttribute = "chainfold-eigen";

bool eigen::isFallback(const Function &F) {
  return F.hasFnAttribute(FallbackAttribute);
}

static SmallVector<Value *> objectsOf(ArrayRef<Site> Group) {
  SmallVector<Value *> Objects;
  for (const Site &At : Group)
    Objects.append(At.Call->arg_begin(),
                   At.Call->arg_begin() + At.does().objectCount());
  return Objects;
}

/// An empty function with a parameter for each object of \p Group, and for each
/// of \p More.
static Function &createFor(ArrayRef<Site> Group, const Environment &Around,
                           ArrayRef<Value *> More = {}) {
  Function &Caller = *Group.front().Call->getFunction();
  LLVMContext &Context = Caller.getContext();
  SmallVector<Type *> Parameters;
  for (const Site &At : Group)
    append_range(Parameters, At.Callee->getFunctionType()->params().take_front(
                                 At.does().objectCount()));
  for (Value *Object : More)
    Parameters.push_back(Object->getType());
  Function *F = Function::Create(
      FunctionType::get(Type::getVoidTy(Context), Parameters, false),
      GlobalValue::InternalLinkage, "chainfold.eigen", Caller.getParent());
  F->addFnAttrs(AttrBuilder(Context, Around.inheritedAttributes()));
  F->addFnAttr("min-legal-vector-width", "0");
  if (all_of(Group, [](const Site &At) { return At.Call->doesNotThrow(); }))
    F->setDoesNotThrow();
  BasicBlock::Create(Context, "", F);
  return *F;
}

static SmallVector<Value *> parametersOf(Function &F) {
  return SmallVector<Value *>(make_pointer_range(F.args()));
}

/// Eigen's code evaluates an operand anew. Unless it also seems to read the
/// \p Elements that the description does, LLVM would not store them.
static void keepAlive(Value *Elements, IRBuilderBase &Builder) {
  auto *Type =
      FunctionType::get(Builder.getVoidTy(), Elements->getType(), false);
  CallInst *Read = Builder.CreateCall(
      InlineAsm::get(Type, "", "r", /*hasSideEffects=*/true), Elements);
  Read->setDoesNotThrow();
  Read->addFnAttr(Attribute::WillReturn);
  Read->setMemoryEffects(MemoryEffects::argMemOnly(ModRefInfo::Ref) |
                         MemoryEffects::inaccessibleMemOnly());
  Read->addParamAttr(0, noCaptureAttribute(Builder.getContext()));
}

static Function &writeFallback(ArrayRef<Site> Group,
                               ArrayRef<Value *> Evaluated,
                               const Environment &Around) {
  Function &F = createFor(Group, Around, Evaluated);
  F.addFnAttr(FallbackAttribute);
  for (Argument &Object : F.args())
    Object.addAttr(noCaptureAttribute(F.getContext()));
  IRBuilder<> Builder(&F.getEntryBlock());
  // The other arguments only choose an overload.
  Value *Empty = Builder.CreateAlloca(Builder.getInt8Ty());
  SmallVector<Value *> Parameters = parametersOf(F);
  ArrayRef<Value *> Objects = Parameters;
  for (const Site &At : Group) {
    SmallVector<Value *> Arguments(Objects.take_front(At.does().objectCount()));
    Objects = Objects.drop_front(Arguments.size());
    Arguments.resize(At.Callee->arg_size(), Empty);
    Builder.CreateCall(At.Callee, Arguments);
  }
  for (Value *Elements : Objects)
    keepAlive(Elements, Builder);
  Builder.CreateRetVoid();
  return F;
}

/// Puts the body of \p Body in place of \p Call, and deletes that function.
static SmallVector<CallBase *> splice(Function &Body, CallBase &Call,
                                      ArrayRef<Value *> Arguments,
                                      FunctionAnalysisManager &AM) {
  IRBuilder<> Builder(&Call);
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(&Call))
    New = Builder.CreateInvoke(&Body, Invoke->getNormalDest(),
                               Invoke->getUnwindDest(), Arguments);
  else
    New = Builder.CreateCall(&Body, Arguments);
  Call.eraseFromParent();
  SmallVector<CallBase *> BroughtIn;
  if (inlineCall(*New, AM, &BroughtIn)) {
    AM.clear(Body, Body.getName());
    Body.eraseFromParent();
  }
  return BroughtIn;
}

/// Leaves of a deferred site only what gives the target its size.
static void postpone(const Site &At, const Environment &Around,
                     FunctionAnalysisManager &AM) {
  for (AllocaInst *Variable : At.Expiring)
    for (User *U : make_early_inc_range(Variable->users()))
      if (cast<Instruction>(U)->isLifetimeStartOrEnd())
        cast<Instruction>(U)->eraseFromParent();
  Function &Body = createFor(At, Around);
  IRBuilder<> Builder(&Body.getEntryBlock());
  if (At.does().Resize)
    Translator(Builder, {}).resizeTarget(At, parametersOf(Body));
  Builder.CreateRetVoid();
  splice(Body, *At.Call, objectsOf(At), AM);
}

static Translator translate(ArrayRef<Site> Group, ArrayRef<Value *> Objects,
                            IRBuilderBase &Builder) {
  Translator Translated(Builder, limitsOf(Group));
  for (const Site &At : Group) {
    Translated.add(At, Objects);
    Objects = Objects.drop_front(At.does().objectCount());
  }
  return Translated;
}

std::string eigen::appraiseGroup(ArrayRef<Site> Group,
                                 const Environment &Around,
                                 Appraiser Appraise) {
  Function &Body = createFor(Group, Around);
  IRBuilder<> Builder(&Body.getEntryBlock());
  Translator Translated = translate(Group, parametersOf(Body), Builder);
  Description Does = Translated.finish();
  std::string Gain = serialize(Does) ? Appraise(Does.Versions.front().Does,
                                                Translated.symbols())
                                     : "";
  Body.eraseFromParent();
  return Gain;
}

SmallVector<CallBase *> eigen::describeGroup(ArrayRef<Site> Group,
                                             const Environment &Around,
                                             FunctionAnalysisManager &AM) {
  Function &Caller = *Group.back().Call->getFunction();

  Function &Body = createFor(Group, Around);
  if (Caller.hasPersonalityFn())
    Body.setPersonalityFn(Caller.getPersonalityFn());
  else if (Function *Usual =
               Caller.getParent()->getFunction("__gxx_personality_v0"))
    Body.setPersonalityFn(Usual);
  IRBuilder<> Builder(&Body.getEntryBlock());
  SmallVector<Value *> Parameters = parametersOf(Body);
  Translator Translated = translate(Group, Parameters, Builder);
  Function &Fallback =
      writeFallback(Group, Translated.evaluatedElements(), Around);
  append_range(Parameters, Translated.evaluatedElements());
  CallBase *Call = Translated.callGuarded(Fallback, Parameters);
  Translated.destroyOperands();
  Builder.CreateRetVoid();
  SmallPtrSet<Function *, 2> Evaluators;
  for (CallBase *Evaluation : Translated.evaluations())
    Evaluators.insert(Evaluation->getCalledFunction());
  if (!describeCall(*Call, Translated.finish(), Translated.symbols())) {
    Body.eraseFromParent();
    Fallback.eraseFromParent();
    return {};
  }

  SmallVector<Value *> Objects = objectsOf(Group);
  for (const Site &At : Group.drop_back())
    postpone(At, Around, AM);
  SmallVector<CallBase *> Calls = splice(Body, *Group.back().Call, Objects, AM);
  erase_if(Calls, [&](CallBase *Each) {
    return !Evaluators.contains(Each->getCalledFunction());
  });
  return Calls;
}
