//===- WriteKernels.cpp - Drive the kernel generator ----------------------===//
//
// Lets utils/testers/fuzz_kernels.py reach the generator with run-time sizes and
// strides, which the matrix intrinsics cannot express.
//
// Usage: write-kernels TRIPLE CPU ELEMENT < requests > module.ll
// Each line, `NAME ARITHMETIC START POSTFIX VIEW...`, becomes a function
// NAME(matrices, numbers, scalars). A view is `rows,columns,stride,stride`, and
// the last one is the output. `$3` stands for numbers[3].
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/Generator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include <iostream>

using namespace llvm;
using namespace chainfold;

static Value *loadEntry(IRBuilder<> &Builder, unsigned Table, Type *Ty,
                        unsigned Index) {
  Value *Base = Builder.GetInsertBlock()->getParent()->getArg(Table);
  return Builder.CreateLoad(Ty, Builder.CreateConstGEP1_32(Ty, Base, Index));
}

static SmallVector<MatrixView, 4> readViews(IRBuilder<> &Builder,
                                            ArrayRef<StringRef> Texts) {
  SmallVector<MatrixView, 4> Views;
  StringMap<Value *> Numbers;
  for (StringRef Text : Texts) {
    SmallVector<Value *, 4> Fields;
    for (StringRef Field : split(Text, ',')) {
      Value *&Number = Numbers[Field];
      bool IsVariable = Field.consume_front("$");
      if (!Number && IsVariable)
        Number =
            loadEntry(Builder, 1, Builder.getInt64Ty(), std::stoi(Field.str()));
      else if (!Number)
        Number = Builder.getInt64(std::stoll(Field.str()));
      Fields.push_back(Number);
    }
    Views.push_back({loadEntry(Builder, 0, Builder.getPtrTy(), Views.size()),
                     Fields[0], Fields[1], Fields[2], Fields[3]});
  }
  return Views;
}

static NodeId readPostfix(StringRef Postfix, ProductGraph &Graph,
                          function_ref<unsigned(bool IsFused)> AddScalar) {
  SmallVector<NodeId> Stack;
  unsigned Leaves = 0;
  for (char Code : Postfix) {
    if (Code == 'L') {
      Stack.push_back(
          Graph.leaf(Leaves++, Extent::symbol(0), Extent::symbol(0)));
      continue;
    }
    NodeId Right = StringRef("*+-").contains(Code) ? Stack.pop_back_val() : 0;
    NodeId &Top = Stack.back();
    Top = Code == '*'   ? Graph.product(Top, Right)
          : Code == '+' ? Graph.sum(Top, Right)
          : Code == '-' ? Graph.difference(Top, Right)
          : Code == 'T' ? Graph.transpose(Top)
          : Code == 'N' ? Graph.negate(Top)
                        : Graph.scale(Top, AddScalar(Code == 'F'));
  }
  return Stack.back();
}

static bool writeFunction(Module &M, const TargetMachine &Machine,
                          Type *Element, StringRef Line) {
  auto Words = to_vector(split(Line, ' '));
  IRBuilder<> Builder(M.getContext());
  Type *Pointer = Builder.getPtrTy();
  auto *F = cast<Function>(M.getOrInsertFunction(Words[0], Builder.getVoidTy(),
                                                 Pointer, Pointer, Pointer)
                               .getCallee());
  F->addFnAttr("target-cpu", Machine.getTargetCPU());
  Builder.SetInsertPoint(BasicBlock::Create(M.getContext(), "", F));
  Builder.SetInsertPoint(Builder.CreateRetVoid());

  KernelRules Rules{Element, {}, Words[1] == "muladd"};
  if (Words[1] == "fast")
    Rules.Flags.setFast();
  Rules.Start = SumStart(std::stoi(Words[2].str()));
  ProductGraph Graph;
  KernelRequest Request;
  Request.Graph = &Graph;
  Request.Leaves = readViews(Builder, ArrayRef(Words).drop_front(4));
  Request.Output = Request.Leaves.pop_back_val();
  Request.Root = readPostfix(Words[3], Graph, [&](bool IsFused) {
    unsigned Index = Request.Scalars.size();
    Request.Scalars.push_back({loadEntry(Builder, 2, Element, Index), IsFused});
    return Index;
  });

  TargetTransformInfo TTI = Machine.getTargetTransformInfo(*F);
  KernelGenerator Generator(*F, TTI, Rules);
  if (!Generator.estimate(Request))
    return false;
  Generator.generate(Builder, Request);
  return true;
}

static int fail(const Twine &Message) {
  errs() << "write-kernels: " << Message << '\n';
  return 1;
}

int main(int Count, char **Arguments) {
  if (Count != 4)
    return fail("expected TRIPLE CPU ELEMENT");
  InitializeAllTargets();
  InitializeAllTargetMCs();
  LLVMContext Context;
  SMDiagnostic Error;
  std::unique_ptr<Module> M = parseAssemblyString(
      ("target triple = \"" + Twine(Arguments[1]) + "\"").str(), Error,
      Context);
  std::string Problem;
  const Target *Backend =
      TargetRegistry::lookupTarget(M->getTargetTriple(), Problem);
  Type *Element = parseType(Arguments[3], Error, *M);
  if (!Backend || !Element)
    return fail(Problem + Error.getMessage());
  std::unique_ptr<TargetMachine> Machine(Backend->createTargetMachine(
      M->getTargetTriple(), Arguments[2], "", {}, std::nullopt));
  M->setDataLayout(Machine->createDataLayout());

  for (std::string Line; std::getline(std::cin, Line);)
    if (!writeFunction(*M, *Machine, Element, Line))
      return fail("no kernel for " + Line);
  outs() << *M;
  return verifyModule(*M, &errs());
}
