//===- Routines.cpp - What takes the place of Eigen's routines ------------===//

#include "chainfold/Matmul/Read/Eigen/Replace/Routines.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Matmul/Plan/Cost.h"
#include "chainfold/Matmul/Write/Rewrite.h"
#include "chainfold/Support/Compat.h"
#include "llvm/TargetParser/Triple.h"
#include <set>

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

static constexpr const char *HelperAttribute = "chainfold-eigen";
/// Of temporaries on the stack, where their types set no bound.
static constexpr uint64_t MaxStackBytes = 1024;
/// In multiplications, for each product. Plain loops finish less before a
/// kernel has started.
static constexpr Integer MinKernelWork = 33;

Function &eigen::createHelper(CallBase &Site, const Environment &Around,
                              ArrayRef<Type *> Parameters) {
  Function &Caller = *Site.getFunction();
  LLVMContext &Context = Caller.getContext();
  Function *F = Function::Create(
      FunctionType::get(Type::getVoidTy(Context), Parameters, false),
      GlobalValue::InternalLinkage, "chainfold.eigen", Caller.getParent());
  F->addFnAttrs(AttrBuilder(Context, Around.inheritedAttributes()));
  F->addFnAttr("min-legal-vector-width", "0");
  F->addFnAttr(HelperAttribute);
  if (Site.doesNotThrow())
    F->setDoesNotThrow();
  if (Caller.hasPersonalityFn())
    F->setPersonalityFn(Caller.getPersonalityFn());
  else if (Function *Usual =
               Caller.getParent()->getFunction("__gxx_personality_v0"))
    F->setPersonalityFn(Usual);
  BasicBlock::Create(Context, "", F);
  return *F;
}

bool eigen::isHelper(const Function &F) {
  return F.hasFnAttribute(HelperAttribute);
}

Routines::Routines(Module &M) {
  Triple Target(M.getTargetTriple());
  GetsKernels = !Target.isWasm() && !Target.isWindowsMSVCEnvironment();
  auto Find = [&](const Twine &Name) {
    Function *F = M.getFunction(("_ZN5Eigen8internal" + Name).str());
    return F && F->arg_size() == 1 && F->getCallingConv() == CallingConv::C
               ? F
               : nullptr;
  };
  Free = Find("12aligned_freeEPv");
  // A size_t is an unsigned long, int or long long.
  for (char Size : {'m', 'j', 'y'})
    if (Free && !Allocate)
      Allocate = Find("14aligned_mallocE" + Twine(Size));
}

static const Program &programOf(const Translation &Whole) {
  return Whole.Does.Versions.front().Does;
}

bool Routines::canCompute(const Translation &Whole,
                          const Environment &Around) const {
  Polynomial Bytes;
  for (const Scratch &Own : programOf(Whole).Temporaries)
    Bytes += Own.Bytes + WorkspaceAlignment;
  return GetsKernels && !isDisabled(Feature::Kernels) &&
         (Bytes.asConstant().value_or(Unbounded) <=
              Whole.Does.StackBytes + Environment::MaxTemporaryBytes ||
          (Whole.Does.Allocates && Allocate && Around.mayAllocate()));
}

bool Routines::canDetour(const Site &Last, const Environment &Around) const {
  const Assignment &Does = Last.does();
  if (!Does.Target.isFixed() && Does.How == Update::Set && !Does.TakesFactors &&
      !Does.Resize)
    return false;
  return Does.Target.isBounded() ||
         (Allocate && Around.mayAllocate() && !Last.Known->Below.ForbidsHeap);
}

/// In ascending order.
static std::set<AtomId> parametersOf(const Translation &Whole) {
  std::set<AtomId> Atoms;
  auto Add = [&](AtomId Atom) {
    if (!isIndex(Atom) && Whole.Symbols[Atom - FirstSymbol])
      Atoms.insert(Atom);
  };
  for (const Statement &S : programOf(Whole).Statements)
    forEachAtom(S, Add);
  for (const Scratch &Own : programOf(Whole).Temporaries)
    for_each(Own.Bytes.atoms(), Add);
  return Atoms;
}

SmallVector<Value *> Routines::argumentsOf(const Translation &Whole) {
  SmallVector<Value *> Arguments;
  for (AtomId Atom : parametersOf(Whole))
    Arguments.push_back(Whole.Symbols[Atom - FirstSymbol]);
  return Arguments;
}

namespace {
/// A new function of the symbols, and a builder that stands before its return.
struct Frame {
  Frame(const Translation &Whole, const Site &Last, const Environment &Around,
        bool TakesObject = false)
      : Builder(Last.Call->getContext()), Symbols(Whole.Symbols.size()) {
    SmallVector<Type *> Types;
    for (Value *Argument : Routines::argumentsOf(Whole))
      Types.push_back(Argument->getType());
    if (TakesObject)
      Types.push_back(Last.Call->getArgOperand(0)->getType());
    Code = &createHelper(*Last.Call, Around, Types);
    Code->addFnAttr(Attribute::NoInline);
    for (auto [Atom, Parameter] : zip(parametersOf(Whole), Code->args())) {
      Arguments.push_back(Symbols[Atom - FirstSymbol] = &Parameter);
      if (Parameter.getType()->isPointerTy())
        Parameter.addAttr(noCaptureAttribute(Code->getContext()));
    }
    Builder.SetInsertPoint(
        ReturnInst::Create(Code->getContext(), &Code->getEntryBlock()));
  }

  /// Sizes are not negative. Too many bytes stay too many to allocate.
  Value *bytesOf(const Polynomial &Size);
  /// On the stack, unless it is large and there is \p Allocate.
  Value *obtain(Value *Bytes, Function *Allocate, Function *Free);
  /// The rest of the function may have calls that end their blocks.
  void removeReturn() {
    BasicBlock *Last = Builder.GetInsertBlock();
    Last->getTerminator()->eraseFromParent();
    Builder.SetInsertPoint(Last);
  }

  Function *Code = nullptr;
  IRBuilder<> Builder;
  Owned Held{Builder};
  SmallVector<Value *> Symbols, Arguments;
};
} // namespace

Value *Frame::bytesOf(const Polynomial &Size) {
  if (std::optional<Integer> Fixed = Size.asConstant())
    return Builder.getInt64(uint64_t(*Fixed));
  Value *Total = Builder.getInt64(0);
  for (const Term &Each : Size.terms()) {
    Value *Product = Builder.getInt64(uint64_t(Each.Coefficient));
    for (AtomId Atom : Each.Atoms)
      Product = Builder.CreateIntrinsic(
          Intrinsic::umul_fix_sat, Builder.getInt64Ty(),
          {Product, Symbols[Atom - FirstSymbol], Builder.getInt32(0)});
    Total = Builder.CreateBinaryIntrinsic(Intrinsic::uadd_sat, Total, Product);
  }
  return Total;
}

Value *Frame::obtain(Value *Bytes, Function *Allocate, Function *Free) {
  auto *Fixed = dyn_cast<ConstantInt>(Bytes);
  if (Fixed && Fixed->getZExtValue() <= MaxStackBytes)
    Allocate = nullptr;
  AllocaInst *Variable = Builder.CreateAlloca(
      Builder.getInt8Ty(), Allocate ? Builder.getInt64(MaxStackBytes) : Bytes);
  Variable->setAlignment(Align(16));
  if (!Allocate)
    return Variable;
  auto *Size = cast<IntegerType>(Allocate->getArg(0)->getType());
  Carried Heap = {Constant::getNullValue(Variable->getType())};
  Value *IsLarge = Builder.CreateICmpUGT(Bytes, Variable->getArraySize());
  writeBranch(Builder, IsLarge, Heap, [&](Carried &Memory) {
    Value *Limited = Builder.CreateBinaryIntrinsic(
        Intrinsic::umin, Bytes, Builder.getInt64(Size->getSignBit() / 2 * 3));
    Memory[0] =
        Builder.CreateCall(Allocate, Builder.CreateTrunc(Limited, Size));
  });
  Held.add(Heap[0], *Free);
  return Builder.CreateSelect(IsLarge, Heap[0], Variable);
}

Function *&Routines::cached(const Translation &Whole, const Site &Last,
                            const Environment &Around, const void *Kind) {
  std::string Key = serialize(Whole.Does).value_or("") +
                    Around.inheritedAttributes().getAsString();
  for (bool Flag : {Last.Call->doesNotThrow(), Around.mayAllocate(),
                    Kind && Whole.MayResize, Kind && Whole.ReadsTarget})
    Key += Flag ? '1' : '0';
  return Known[{Key, Kind}];
}

Function &Routines::writeLoops(const Translation &Whole, const Site &Last,
                               const Environment &Around) {
  Frame Loops(Whole, Last, Around);
  IRBuilder<> &Builder = Loops.Builder;
  Loops.Code->addFnAttr(Attribute::OptimizeForSize);
  Loops.Code->addFnAttr(Attribute::MinSize);
  Polynomial Bytes;
  for (const Scratch &Own : programOf(Whole).Temporaries)
    Bytes += Own.Bytes;
  bool MayUseHeap = Whole.Does.Allocates && Around.mayAllocate();
  Value *Next =
      Loops.obtain(Loops.bytesOf(Bytes), MayUseHeap ? Allocate : nullptr, Free);
  Emitter Emit(Builder, Loops.Symbols);
  for (const Scratch &Own : programOf(Whole).Temporaries) {
    Emit.bind(Own.Buffer, Next);
    Next = Builder.CreatePtrAdd(Next, Emit.polynomial(Own.Bytes));
  }
  for (const Statement &S : programOf(Whole).Statements)
    Emit.statement(S);
  Loops.Held.release();
  return *Loops.Code;
}

Function &Routines::compute(const Translation &Whole, const Site &Last,
                            const Environment &Around) {
  Function *&Found = cached(Whole, Last, Around, nullptr);
  if (Found)
    return *Found;
  Frame Own(Whole, Last, Around);
  for (AtomId Written :
       concat<const AtomId>(Whole.NewTargets, ArrayRef(Whole.Target)))
    cast<Argument>(Own.Symbols[Written - FirstSymbol])
        ->addAttr(Attribute::NoAlias);
  Description Does = Whole.Does;
  Version &Only = Does.Versions.front();
  Polynomial Work =
      costOf(Only.Does.Statements, CostWeights::multiplications());
  Only.Holds = {};
  if (!Work.asConstant())
    Only.Holds.NotNegative = {Work -
                              CostUnit * MinKernelWork *
                                  count_if(Only.Does.Statements, hasProduct)};
  describeCall(
      *Own.Builder.CreateCall(&writeLoops(Whole, Last, Around), Own.Arguments),
      Does, Own.Symbols);
  return *(Found = Own.Code);
}

Function &Routines::detour(const Translation &Whole, const Site &Last,
                           const Environment &Around) {
  const Assignment &Does = Last.does();
  Function &Compute = compute(Whole, Last, Around);
  Function *&Found = cached(Whole, Last, Around, Does.Target.Data);
  if (Found)
    return *Found;
  Frame Own(Whole, Last, Around, Whole.MayResize);
  IRBuilder<> &Builder = Own.Builder;
  Value *Target = Own.Symbols[Whole.Target - FirstSymbol];
  Value *Bytes =
      Own.bytesOf(Whole.Rows * Whole.Columns * Does.Target.Element.bytes());
  Value *Result =
      Own.obtain(Bytes, Does.Target.isBounded() ? nullptr : Allocate, Free);
  Owned &Held = Own.Held;
  Own.removeReturn();
  if (Whole.ReadsTarget)
    Builder.CreateMemCpy(Result, Align(), Target, Align(), Bytes);
  std::replace(Own.Arguments.begin(), Own.Arguments.end(), Target, Result);
  Held.call(Compute, Own.Arguments);
  if (Whole.MayResize) {
    Value *Object = Own.Code->getArg(Own.Code->arg_size() - 1);
    Emitter Emit(Builder, Own.Symbols);
    Value *Rows = Emit.polynomial(Whole.Rows);
    callResize(*Does.Resize, Object, Rows, Emit.polynomial(Whole.Columns),
               Builder, Held);
    Target = Builder.CreateCall(Does.Target.Data, Object);
  }
  Builder.CreateMemCpy(Target, Align(), Result, Align(), Bytes);
  Held.release();
  Builder.CreateRetVoid();
  return *(Found = Own.Code);
}
