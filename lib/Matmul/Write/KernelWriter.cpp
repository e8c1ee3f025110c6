//===- KernelWriter.cpp - Products as calls of kernels --------------------===//

#include "chainfold/Matmul/Write/KernelWriter.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// In multiplications.
static constexpr uint64_t MaxInlinedWork = 256;
/// LLVM unrolls this many, and may then vectorise a loop around them.
static constexpr uint64_t MaxUnrolledWork = 27;
/// For one kernel. The bytes are those of its temporaries.
static constexpr uint64_t MaxFusedProducts = 8, MaxFusedBytes = 4096;

/// The attributes of \p Caller that say what code the target runs and how it
/// must be built. Promises about the caller's own behaviour do not carry over.
static AttributeSet targetOf(const Function &Caller) {
  AttrBuilder Kept(Caller.getContext());
  for (Attribute A : Caller.getAttributes().getFnAttrs())
    if (A.isStringAttribute()
            ? A.getKindAsString() != "min-legal-vector-width" &&
                  A.getKindAsString() != "alloc-family"
            : is_contained(
                  {Attribute::UWTable, Attribute::VScaleRange,
                   Attribute::NoRedZone, Attribute::SanitizeAddress,
                   Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
                   Attribute::SanitizeThread, Attribute::NullPointerIsValid},
                  A.getKindAsEnum()))
      Kept.addAttribute(A);
  return AttributeSet::get(Caller.getContext(), Kept.remove(entryAttributes()));
}

/// Writes the last of \p Products, whose Beta is either the constant zero or
/// not zero. The others are its operands, and are not stored.
static void writeKernel(ArrayRef<MemoryProduct> Products,
                        const NestArithmetic &Arithmetic,
                        const TargetTransformInfo &TTI,
                        IRBuilderBase &Builder) {
  const MemoryProduct &Last = Products.back();
  KernelRules Rules{Arithmetic.Element, Arithmetic.Flags,
                    Arithmetic.UsesMulAdd};
  if (Arithmetic.IsWide)
    Rules.Stored = std::exchange(Rules.Element, Builder.getDoubleTy());
  ProductGraph Graph;
  KernelRequest Request{&Graph, NoNode, {}, {}, Last.Result, {}};
  SmallDenseMap<Value *, unsigned> Sizes;
  SmallDenseMap<Value *, NodeId> Computed;
  auto ExtentOf = [&](Value *Size) {
    return Extent::symbol(Sizes.try_emplace(Size, Sizes.size()).first->second);
  };
  auto Read = [&](const MatrixView &View) {
    if (Computed.contains(View.Base))
      return Computed[View.Base];
    Request.Leaves.push_back(View);
    Extent Rows = ExtentOf(View.Rows);
    return Graph.leaf(Request.Leaves.size() - 1, Rows, ExtentOf(View.Columns));
  };
  auto Scale = [&](NodeId Operand, Scalar Factor) {
    if (Factor.isOne())
      return Operand;
    Request.Scalars.push_back(
        {Rules.Stored ? Builder.CreateFPExt(Factor.Real, Rules.Element)
                      : Factor.Real});
    return Graph.scale(Operand, Request.Scalars.size() - 1);
  };
  for (const MemoryProduct &Product : Products) {
    NodeId Left = Read(Product.Left), Right = Read(Product.Right);
    Request.Root = Scale(Graph.product(Left, Right), Product.Alpha);
    if (&Product != &Last)
      Computed[Product.Result.Base] = Request.Root;
  }
  bool IsChain = Products.size() > 1;
  Rules.Start = IsChain ? SumStart::FirstTerm : SumStart::Zero;
  if (!Last.Beta.isZero()) {
    NodeId Added = Read(Last.Addend.Base ? Last.Addend : Last.Result);
    Request.Root = Graph.sum(Scale(Added, Last.Beta), Request.Root);
    if (Last.Alpha.isOne() && !IsChain)
      Rules.Start = SumStart::Addend;
  }
  KernelGenerator(*Builder.GetInsertBlock()->getParent(), TTI, Rules)
      .generate(Builder, Request);
}

/// The product of \p Sizes, or more than \p Limit if one of them is not known.
static uint64_t volumeOf(ArrayRef<Value *> Sizes, uint64_t Limit) {
  uint64_t Volume = 1;
  for (Value *Size : Sizes) {
    auto *Known = dyn_cast<ConstantInt>(Size);
    Volume *= Known ? Known->getLimitedValue(Limit + 1) : Limit + 1;
  }
  return Volume;
}

bool KernelWriter::beatsWrittenCalls(WrittenSteps Steps) const {
  return any_of(Steps, [](const MemoryStep *Step) {
    const MatrixView &Left = Step->Left;
    // An outer product has no sum, and LLVM vectorises it as well as we do.
    bool HasSum = volumeOf(Left.Columns, 1) > 1;
    return !Step->IsCopy && HasSum &&
           volumeOf({Left.Rows, Left.Columns, Step->Right.Columns},
                    MaxUnrolledWork) > MaxUnrolledWork;
  });
}

Function &chainfold::createHelper(StringRef Name, Type *Result,
                                  ArrayRef<Value *> Arguments,
                                  Function &Caller) {
  auto Types = to_vector(map_range(Arguments, std::mem_fn(&Value::getType)));
  Function *Code =
      Function::Create(FunctionType::get(Result, Types, false),
                       GlobalValue::InternalLinkage, Name, *Caller.getParent());
  Code->addFnAttrs(AttrBuilder(Caller.getContext(), targetOf(Caller)));
  Code->setDoesNotThrow();
  return *Code;
}

void KernelWriter::generate(Kernel &New, ArrayRef<Value *> Arguments,
                            Function &Caller) {
  Module &M = *Caller.getParent();
  IRBuilder<> Builder(M.getContext());
  Function *Code = New.Code =
      &createHelper("chainfold.kernel", Builder.getVoidTy(), Arguments, Caller);
  Code->setWillReturn();
  Code->setOnlyAccessesArgMemory();
  for (Argument &Parameter : Code->args()) {
    if (Parameter.getType()->isPointerTy()) {
      Parameter.addAttr(Attribute::NoAlias);
      Parameter.addAttr(noCaptureAttribute(M.getContext()));
    }
  }

  SmallVector<MemoryProduct, 2> Products;
  uint64_t Work = 0;
  for (auto *Source = New.Fields.begin(); Source != New.Fields.end();) {
    MemoryProduct &Next = Products.emplace_back();
    for (Value **Field : fieldsOf(Next)) {
      auto [Known, Index] = *Source++;
      *Field = Known ? static_cast<Value *>(Known) : Code->getArg(Index);
    }
    completeFields(Next);
    Work += volumeOf({Next.Left.Rows, Next.Right.Rows, Next.Right.Columns},
                     MaxInlinedWork);
  }
  MemoryProduct &Product = Products.back();
  New.IsSmall = Work <= MaxInlinedWork;

  const TargetTransformInfo &TTI = AM.getResult<TargetIRAnalysis>(*Code);
  auto AddBlock = [&] { return BasicBlock::Create(M.getContext(), "", Code); };
  auto WriteIn = [&](BasicBlock *Block) {
    Builder.SetInsertPoint(ReturnInst::Create(M.getContext(), Block));
    writeKernel(Products, New.Arithmetic, TTI, Builder);
  };
  Value *Beta = Product.Beta.Real;
  bool IsInteger = Beta->getType()->isIntegerTy();
  if (isa<Constant>(Beta) || (IsInteger && !Product.Addend.Base))
    return WriteIn(AddBlock());
  Builder.SetInsertPoint(AddBlock());
  BasicBlock *Overwrites = AddBlock(), *Adds = AddBlock();
  Value *Zero = Constant::getNullValue(Beta->getType());
  Builder.CreateCondBr(IsInteger ? Builder.CreateIsNull(Beta)
                                 : Builder.CreateFCmpOEQ(Beta, Zero),
                       Overwrites, Adds);
  WriteIn(Adds);
  Product.Beta.Real = Zero;
  WriteIn(Overwrites);
}

void KernelWriter::writeAll(ArrayRef<MemoryProduct> Products,
                            WrittenSteps Steps, IRBuilderBase &Builder) {
  uint64_t Elements = 0;
  for (const MemoryProduct &Product : drop_end(Products))
    Elements +=
        volumeOf({Product.Result.Rows, Product.Result.Columns}, MaxFusedBytes);
  auto HasKnownSizes = [](const MemoryProduct &P) {
    return isa<ConstantInt>(P.Left.Columns) &&
           isa<ConstantInt>(P.Result.Rows) &&
           isa<ConstantInt>(P.Result.Columns);
  };
  if (Products.size() <= MaxFusedProducts && all_of(Products, HasKnownSizes) &&
      Elements * Steps.back()->elementBytes() <= MaxFusedBytes)
    writeCall(Products, arithmeticOf(Steps), Builder);
  else
    ProductWriter::writeAll(Products, Steps, Builder);
}

NestArithmetic KernelWriter::arithmeticOf(WrittenSteps Steps) const {
  NestArithmetic Arithmetic = ArithmeticOf.at(Steps.back()->Call);
  for (const MemoryStep *Step : Steps) {
    Arithmetic.Flags &= Step->Flags;
    Arithmetic.IsWide |= ArithmeticOf.lookup(Step->Call).IsWide;
  }
  return Arithmetic;
}

CallInst &KernelWriter::writeCall(ArrayRef<MemoryProduct> Products,
                                  const NestArithmetic &Arithmetic,
                                  IRBuilderBase &Builder) {
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  Kernel Wanted{Arithmetic, targetOf(Caller), {}};

  // Numbers that are one value stay one, so that dense layouts show.
  SmallVector<Value *> Arguments;
  SmallVector<MemoryProduct, 2> Given(Products);
  SmallVector<Value **, 32> Fields;
  for (MemoryProduct &Product : Given)
    append_range(Fields, fieldsOf(Product));
  for (Value **Field : Fields) {
    if (isa<ConstantInt, ConstantFP, ConstantPointerNull>(*Field)) {
      Wanted.Fields.push_back({cast<Constant>(*Field), 0});
      continue;
    }
    unsigned Index = find(Arguments, *Field) - Arguments.begin();
    if (Index == Arguments.size())
      Arguments.push_back(*Field);
    Wanted.Fields.push_back({nullptr, Index});
  }

  auto Found = find_if(Kernels, [&](const Kernel &Old) {
    return Old.Arithmetic == Wanted.Arithmetic && Old.Target == Wanted.Target &&
           Old.Fields == Wanted.Fields;
  });
  if (Found == Kernels.end()) {
    generate(Wanted, Arguments, Caller);
    Found = Kernels.insert(Found, Wanted);
  }
  return *Builder.CreateCall(Found->Code, Arguments);
}

/// Turns a masked store of leading lanes to a variable into a plain one. A load
/// that follows a masked store waits for the cache, and SROA gives up on one.
static void unmask(Instruction &I) {
  if (!match(&I, m_Intrinsic<Intrinsic::masked_store>()) ||
      !isa<AllocaInst>(getUnderlyingObject(I.getOperand(1))))
    return;
  auto &Store = cast<CallInst>(I);
  auto *Mask =
      dyn_cast<ConstantVector>(Store.getArgOperand(Store.arg_size() - 1));
  auto IsSet = [](Value *Lane) { return match(Lane, m_One()); };
  if (!Mask || !std::is_partitioned(Mask->op_begin(), Mask->op_end(), IsSet))
    return;
  IRBuilder<> Builder(&I);
  Value *Lanes = Builder.CreateShuffleVector(
      I.getOperand(0),
      createSequentialMask(0, count_if(Mask->operands(), IsSet), 0));
  Builder.CreateAlignedStore(Lanes, I.getOperand(1), Align());
  I.eraseFromParent();
}

void KernelWriter::inlineSmallKernels() {
  SmallSetVector<Function *, 8> Callers;
  for (const Kernel &Each : Kernels) {
    InlineFunctionInfo Info;
    if (Each.IsSmall)
      for (User *Call : to_vector(Each.Code->users())) {
        Callers.insert(cast<CallBase>(Call)->getFunction());
        InlineFunction(*cast<CallBase>(Call), Info, /*MergeAttributes=*/true);
      }
    AM.clear(*Each.Code, Each.Code->getName());
    if (Each.Code->use_empty())
      Each.Code->eraseFromParent();
  }
  Kernels.clear();
  for (Function *Caller : Callers)
    for (Instruction &I : make_early_inc_range(instructions(*Caller)))
      unmask(I);
}
