//===- KernelWriter.cpp - Products as calls of kernels --------------------===//

#include "chainfold/Matmul/Write/KernelWriter.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

/// In multiplications.
static constexpr uint64_t MaxInlinedWork = 256;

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
  return AttributeSet::get(Caller.getContext(), Kept);
}

/// Writes \p Product, whose Beta is either the constant zero or not zero.
static void writeKernel(const MemoryProduct &Product,
                        const NestArithmetic &Arithmetic,
                        const TargetTransformInfo &TTI,
                        IRBuilderBase &Builder) {
  ProductGraph Graph;
  KernelRequest Request{&Graph, NoNode, {}, {}, Product.Result, {}};
  auto Leaf = [&](const MatrixView &View, unsigned Down, unsigned Across) {
    Request.Leaves.push_back(View);
    return Graph.leaf(Request.Leaves.size() - 1, Extent::symbol(Down),
                      Extent::symbol(Across));
  };
  auto Scale = [&](NodeId Operand, Scalar Factor) {
    if (Factor.isOne())
      return Operand;
    Request.Scalars.push_back({Factor.Real});
    return Graph.scale(Operand, Request.Scalars.size() - 1);
  };
  NodeId Left = Leaf(Product.Left, 0, 1), Right = Leaf(Product.Right, 1, 2);
  Request.Root = Scale(Graph.product(Left, Right), Product.Alpha);
  SumStart Start = SumStart::Zero;
  if (!Product.Beta.isZero()) {
    Request.Root = Graph.sum(Scale(Leaf(Product.Result, 0, 2), Product.Beta),
                             Request.Root);
    if (Product.Alpha.isOne())
      Start = SumStart::Addend;
  }
  KernelGenerator(
      *Builder.GetInsertBlock()->getParent(), TTI,
      {Arithmetic.Element, Arithmetic.Flags, Arithmetic.UsesMulAdd, Start})
      .generate(Builder, Request);
}

void KernelWriter::generate(Kernel &New, ArrayRef<Value *> Arguments,
                            Module &M) {
  IRBuilder<> Builder(M.getContext());
  auto Types = to_vector(map_range(Arguments, std::mem_fn(&Value::getType)));
  Function *Code = New.Code =
      Function::Create(FunctionType::get(Builder.getVoidTy(), Types, false),
                       GlobalValue::InternalLinkage, "chainfold.kernel", M);
  Code->addFnAttrs(AttrBuilder(M.getContext(), New.Target));
  Code->setDoesNotThrow();
  Code->setWillReturn();
  Code->setOnlyAccessesArgMemory();
  for (Argument &Parameter : Code->args()) {
    if (Parameter.getType()->isPointerTy()) {
      Parameter.addAttr(Attribute::NoAlias);
      Parameter.addAttr(noCaptureAttribute(M.getContext()));
    }
  }

  MemoryProduct Product;
  for (auto [Field, Source] : zip(fieldsOf(Product), New.Fields))
    *Field = Source.first ? static_cast<Value *>(Source.first)
                          : Code->getArg(Source.second);
  repeatSizes(Product);
  uint64_t Work = 1;
  for (Value *Size :
       {Product.Left.Rows, Product.Right.Rows, Product.Right.Columns}) {
    auto *Known = dyn_cast<ConstantInt>(Size);
    Work *=
        Known ? Known->getLimitedValue(MaxInlinedWork + 1) : MaxInlinedWork + 1;
  }
  New.IsSmall = Work <= MaxInlinedWork;

  const TargetTransformInfo &TTI = AM.getResult<TargetIRAnalysis>(*Code);
  auto AddBlock = [&] { return BasicBlock::Create(M.getContext(), "", Code); };
  auto WriteIn = [&](BasicBlock *Block) {
    Builder.SetInsertPoint(ReturnInst::Create(M.getContext(), Block));
    writeKernel(Product, New.Arithmetic, TTI, Builder);
  };
  Value *Beta = Product.Beta.Real;
  if (isa<Constant>(Beta) || Beta->getType()->isIntegerTy())
    return WriteIn(AddBlock());
  Builder.SetInsertPoint(AddBlock());
  BasicBlock *Overwrites = AddBlock(), *Adds = AddBlock();
  Value *Zero = Constant::getNullValue(Beta->getType());
  Builder.CreateCondBr(Builder.CreateFCmpOEQ(Beta, Zero), Overwrites, Adds);
  WriteIn(Adds);
  Product.Beta.Real = Zero;
  WriteIn(Overwrites);
}

void KernelWriter::write(const MemoryProduct &Product, WrittenSteps Steps,
                         IRBuilderBase &Builder) {
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  Kernel Wanted{ArithmeticOf.at(Steps.back()->Call), targetOf(Caller), {}};
  for (const MemoryStep *Step : Steps)
    Wanted.Arithmetic.Flags &= Step->Flags;

  // Numbers that are one value stay one, so that dense layouts show.
  SmallVector<Value *> Arguments;
  MemoryProduct Given = Product;
  for (Value **Field : fieldsOf(Given)) {
    if (isa<ConstantInt, ConstantFP>(*Field)) {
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
    generate(Wanted, Arguments, *Caller.getParent());
    Found = Kernels.insert(Found, Wanted);
  }
  Builder.CreateCall(Found->Code, Arguments);
}

void KernelWriter::inlineSmallKernels() {
  for (const Kernel &Each : Kernels) {
    InlineFunctionInfo Info;
    if (Each.IsSmall)
      for (User *Call : to_vector(Each.Code->users()))
        InlineFunction(*cast<CallBase>(Call), Info, /*MergeAttributes=*/true);
    AM.clear(*Each.Code, Each.Code->getName());
    if (Each.Code->use_empty())
      Each.Code->eraseFromParent();
  }
  Kernels.clear();
}
