//===- Outline.cpp - Replace Eigen's calls by a described one -------------===//
//
// New code is built in a function of its own, which is then inlined at the
// site. That gives it the site's source line and exception handler.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Eigen/Replace/Outline.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Support/Compat.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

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
  SmallVector<Type *> Parameters;
  for (const Site &At : Group)
    append_range(Parameters, At.Callee->getFunctionType()->params().take_front(
                                 At.does().objectCount()));
  for (Value *Object : More)
    Parameters.push_back(Object->getType());
  Function &F = createHelper(*Group.back().Call, Around, Parameters);
  if (any_of(Group, [](const Site &At) { return !At.Call->doesNotThrow(); }))
    F.removeFnAttr(Attribute::NoUnwind);
  return F;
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

/// Whether Eigen compares the address of a transposed term with the target's.
static bool hasTransposedTerm(const Node &Part) {
  return Part.Kind == Form::Transposed ||
         (Part.Kind != Form::Product &&
          any_of(Part.Operands, hasTransposedTerm));
}

/// Whether an assertion may fail for some operands. Without assertions, sizes
/// that disagree are undefined in Eigen too.
static bool mayAssert(const Site &At) {
  const Assignment &Does = At.does();
  auto Fits = [&](Extent Target, Extent Source) {
    return Target.isFixed() ? Source.isFixed() : Does.Resize != nullptr;
  };
  const Node &Source = Does.Source;
  bool MayDisagree = !At.IsJustBuilt && Source.contains([](const Node &Part) {
    return !Part.isFixed();
  });
  return At.Known->Below.Asserts &&
         (MayDisagree || hasTransposedTerm(Source) ||
          !Fits(Does.Target.Rows,
                Does.Transposes ? Source.Columns : Source.Rows) ||
          !Fits(Does.Target.Columns,
                Does.Transposes ? Source.Rows : Source.Columns));
}

/// Leaves of a deferred site only what gives the target its size, and what
/// asserts if that is wrong.
static void postpone(const Site &At, const Environment &Around,
                     FunctionAnalysisManager &AM) {
  for (AllocaInst *Variable : At.Expiring)
    for (User *U : make_early_inc_range(Variable->users()))
      if (cast<Instruction>(U)->isLifetimeStartOrEnd())
        cast<Instruction>(U)->eraseFromParent();
  Function &Body = createFor(At, Around);
  IRBuilder<> Builder(&Body.getEntryBlock());
  Value *Agree = Translator(Builder, {}).sizeTarget(At, parametersOf(Body));
  if (mayAssert(At) && !isa<Constant>(Agree)) {
    auto *Wrong = BasicBlock::Create(Body.getContext(), "", &Body);
    auto *Done = BasicBlock::Create(Body.getContext(), "", &Body);
    Builder.CreateCondBr(Agree, Done, Wrong);
    Builder.SetInsertPoint(Wrong);
    Builder.CreateCall(&writeFallback(At, {}, Around), parametersOf(Body));
    Builder.CreateBr(Done);
    Builder.SetInsertPoint(Done);
  }
  Builder.CreateRetVoid();
  splice(Body, *At.Call, objectsOf(At), AM);
}

static Translation translate(ArrayRef<Site> Group, ArrayRef<Value *> Objects,
                             Translator &Reader) {
  for (const Site &At : Group) {
    Reader.add(At, Objects);
    Objects = Objects.drop_front(At.does().objectCount());
  }
  return Reader.finish();
}

/// Shows \p Look the translation of \p Group, and changes nothing.
static void preview(ArrayRef<Site> Group, const Environment &Around,
                    function_ref<void(const Translation &)> Look) {
  Function &Body = createFor(Group, Around);
  IRBuilder<> Builder(&Body.getEntryBlock());
  Translator Reader(Builder, {});
  if (Translation Whole = translate(Group, parametersOf(Body), Reader);
      serialize(Whole.Does))
    Look(Whole);
  Body.eraseFromParent();
}

std::string eigen::appraiseGroup(ArrayRef<Site> Group,
                                 const Environment &Around,
                                 Appraiser Appraise) {
  // A scalar factor alone is no gain: Eigen takes it out of the sum too.
  if (Group.size() == 1 && Group[0].does().Source.count(Form::Product) == 1)
    return "";
  std::string Gain;
  preview(Group, Around, [&](const Translation &Whole) {
    Gain = Appraise(Whole.Does.Versions.front().Does, Whole.Symbols);
  });
  return Gain;
}

std::optional<Method> eigen::chooseMethod(ArrayRef<Site> Group,
                                          const Environment &Around,
                                          const Routines &Shared) {
  auto Has = [&](function_ref<bool(const Node &)> Test) {
    return any_of(Group, [&](const Site &At) {
      return Test(At.does().Target) || At.does().Source.contains(Test);
    });
  };
  std::optional<Method> Chosen;
  preview(Group, Around, [&](const Translation &Whole) {
    Method &How = Chosen.emplace();
    if (!Group.back().does().Target.IsPlain ||
        !Shared.canCompute(Whole, Around))
      return;
    // The size of a block often turns out to be a constant.
    bool IsFixed = !Has([](const Node &Part) { return !Part.isFixed(); });
    How.IsShared = !IsFixed && !Has([](const Node &Part) {
      return !Part.isFixed() && TypeName(Part.Type).is("Block", 4);
    });
    bool NeedsEigen =
        any_of(Group, mayAssert) || limitsOf(Group, How.IsShared).hasAny();
    How.Detours = (IsFixed || How.IsShared) && !NeedsEigen &&
                  Shared.canDetour(Group.back(), Around);
  });
  return Chosen;
}

/// A function of its own for a described call of \p Callee.
static Function &forwardTo(Function &Callee, const Site &At,
                           const Environment &Around) {
  Function &F =
      createHelper(*At.Call, Around, Callee.getFunctionType()->params());
  for (Argument &Parameter : F.args())
    if (Parameter.getType()->isPointerTy())
      Parameter.addAttr(noCaptureAttribute(F.getContext()));
  IRBuilder<> Builder(&F.getEntryBlock());
  Builder.CreateCall(&Callee, parametersOf(F));
  Builder.CreateRetVoid();
  return F;
}

SmallVector<CallBase *> eigen::rewriteGroup(ArrayRef<Site> Group, Method How,
                                            const Environment &Around,
                                            Routines &Shared,
                                            FunctionAnalysisManager &AM) {
  const Site &Last = Group.back();
  Function &Body = createFor(Group, Around);
  IRBuilder<> Builder(&Body.getEntryBlock());
  SmallVector<Value *> Arguments = parametersOf(Body);
  Value *Target = Arguments.end()[-int(Last.does().objectCount())];
  Translator Reader(Builder, limitsOf(Group, How.IsShared), How.Detours);
  Translation Whole = translate(Group, Arguments, Reader);
  Owned &Held = Reader.held();

  Function *Fallback = nullptr;
  if (How.Detours) {
    Fallback = &Shared.detour(Whole, Last, Around);
    Arguments = Routines::argumentsOf(Whole);
    if (Whole.MayResize)
      Arguments.push_back(Target);
  } else {
    ArrayRef<Value *> Kept =
        How.IsShared ? ArrayRef<Value *>() : Reader.evaluatedElements();
    Fallback = &writeFallback(Group, Kept, Around);
    append_range(Arguments, Kept);
  }
  if (How.IsShared) {
    auto AddBlock = [&] {
      return BasicBlock::Create(Body.getContext(), "", &Body);
    };
    BasicBlock *Usual = AddBlock(), *Other = AddBlock(), *Done = AddBlock();
    Builder.CreateCondBr(Reader.writeTests(Whole), Usual, Other);
    Builder.SetInsertPoint(Usual);
    Held.call(Shared.compute(Whole, Last, Around),
              Routines::argumentsOf(Whole));
    Builder.CreateBr(Done);
    Builder.SetInsertPoint(Other);
    Fallback->addFnAttr(Attribute::NoInline);
    Held.call(*Fallback, Arguments);
    Builder.CreateBr(Done);
    Builder.SetInsertPoint(Done);
  } else {
    CallBase *Call =
        Held.call(How.Detours ? forwardTo(*Fallback, Last, Around) : *Fallback,
                  Arguments);
    describeCall(*Call, Whole.Does, Whole.Symbols);
  }
  Held.release();
  Builder.CreateRetVoid();
  SmallPtrSet<Function *, 2> Evaluators;
  for (CallBase *Evaluation : Reader.evaluations())
    Evaluators.insert(Evaluation->getCalledFunction());

  SmallVector<Value *> Objects = objectsOf(Group);
  for (const Site &At : Group.drop_back())
    postpone(At, Around, AM);
  SmallVector<CallBase *> Calls = splice(Body, *Last.Call, Objects, AM);
  erase_if(Calls, [&](CallBase *Each) {
    return !Evaluators.contains(Each->getCalledFunction());
  });
  return Calls;
}
