//===- KernelWriter.cpp - Statements as calls of kernels ------------------===//

#include "chainfold/Matmul/Write/KernelWriter.h"
#include "chainfold/Matmul/Kernels/Products.h"
#include "chainfold/Support/Environment.h"

using namespace llvm;
using namespace chainfold;

std::optional<Conditions> KernelWriter::whenFaster(const Statement &S,
                                                   Function &Caller) const {
  return whenProductPays(S, {AM.getResult<TargetIRAnalysis>(Caller)});
}

void KernelWriter::write(const Program &Does, ArrayRef<Value *> Symbols,
                         IRBuilderBase &Builder) {
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  SetVector<AtomId> Used;
  for (const Statement &S : Does.Statements)
    forEachAtom(S, [&](AtomId Atom) {
      if (!isIndex(Atom))
        Used.insert(Atom);
    });
  for (const Scratch &Own : Does.Temporaries)
    Used.remove(Own.Buffer);
  SmallVector<Value *> Arguments;
  SmallVector<Type *> Types;
  for (AtomId Atom : Used) {
    Arguments.push_back(Symbols[Atom - FirstSymbol]);
    Types.push_back(Arguments.back()->getType());
  }
  Function *Code = Function::Create(
      FunctionType::get(Builder.getVoidTy(), Types, false),
      GlobalValue::InternalLinkage, "chainfold.kernel", *Caller.getParent());
  Code->addFnAttrs(AttrBuilder(Caller.getContext(),
                               Environment(Caller, AM).inheritedAttributes()));
  Code->setDoesNotThrow();
  Code->addFnAttr(Attribute::NoInline);
  IRBuilder<> Inside(ReturnInst::Create(
      Caller.getContext(), BasicBlock::Create(Caller.getContext(), "", Code)));
  Emitter Emit(Inside, {});
  for (auto [Atom, Parameter] : zip(Used, Code->args()))
    Emit.bind(Atom, &Parameter);
  const TargetTransformInfo &TTI = AM.getResult<TargetIRAnalysis>(*Code);
  KernelTarget Target{TTI,
                      Caller.getFnAttribute("target-features")
                          .getValueAsString()
                          .contains("+fma"),
                      Environment::MaxKernelBytes,
                      Environment(Caller, AM).mayAllocate()};
  if (!writeFusedProducts(Does, Target, Emit)) {
    for (const Scratch &Own : Does.Temporaries)
      Emit.bind(Own.Buffer, Inside.CreateAlloca(Inside.getInt8Ty(),
                                                Emit.polynomial(Own.Bytes)));
    for (const Statement &S : Does.Statements)
      if (!writeProduct(S, Target, Emit))
        Emit.statement(S);
  }
  Builder.CreateCall(Code, Arguments);
}

Value *KernelWriter::writeScans(const Conditions &, ArrayRef<Value *>,
                                IRBuilderBase &Builder) {
  return Builder.getFalse();
}

void KernelWriter::finish() {}
