//===- MemoryProductsPass.cpp - Products through memory -------------------===//
//
// Code is read early, while it is whole, and becomes described calls. Those and
// the calls of libraries are rewritten late, when LLVM has inlined what was
// around them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/MemoryProductsPass.h"
#include "chainfold/Matmul/FunctionProducts.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/Prepare.h"
#include "chainfold/Matmul/Read/Loops/RowChains.h"
#include "chainfold/Matmul/Read/Readers.h"
#include "chainfold/Matmul/Write/Report.h"
#include "chainfold/Matmul/WrittenCode.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

static bool isRoutine(const Function &F, const Declarations &Declared) {
  return Declared.Descriptions.contains(&F) ||
         (F.isDeclaration() && !F.isIntrinsic() &&
          findBlasRoutine(F.getName()));
}

static bool describeSteps(Module &M, FunctionAnalysisManager &AM,
                          const MatmulOptions &Options) {
  bool Changed = prepareForReading(M, AM, Options);
  Changed |= describeEigen(M, AM, Options, describeOffer);
  Changed |= describeFortran(M, AM, Options);
  Changed |= describeLoops(M, AM, Options);

  // A step keeps its function's permission wherever it is inlined.
  Declarations Declared(M);
  SmallPtrSet<const Value *, 8> Products;
  bool HasSteps = false,
       MayReorderCalls = isReorderingCalls() || !Declared.MayReorder.empty();
  for (Function &F : M) {
    bool IsRoutine = isRoutine(F, Declared);
    if (!IsRoutine && !isDescribed(F))
      continue;
    HasSteps = true;
    if (IsRoutine)
      Products.insert(&F);
    for (CallBase *Call : callsOf(F))
      if (Environment(*Call->getFunction(), AM).mayReorderProducts()) {
        Call->addFnAttr(Attribute::get(M.getContext(), ReorderAttribute));
        Changed = true;
      }
  }
  MayReorderCalls |=
      any_of(M, [](Function &F) { return F.hasFnAttribute(ReorderAttribute); });
  auto IsStep = [&](CallBase &Call) {
    return isDescribedCall(Call) ||
           (MayReorderCalls && Products.contains(Call.getCalledOperand()));
  };
  return (HasSteps && joinSteps(M, AM, Options, IsStep)) || Changed;
}

static bool rewriteModule(Module &M, FunctionAnalysisManager &AM,
                          const MatmulOptions &Options) {
  Declarations Declared(M);
  SmallPtrSet<Function *, 8> Callers;
  bool HasDescribed = false;
  for (Function &F : M) {
    HasDescribed |= isDescribed(F);
    if (isDescribed(F) || isRoutine(F, Declared))
      for (CallBase *Call : callsOf(F))
        Callers.insert(Call->getFunction());
  }
  if (Callers.empty() && !HasDescribed)
    return false;
  KernelWriter Kernels(AM);
  Remarks Said(MatmulPassName);
  bool Changed = HasDescribed;
  for (Function *F : to_vector(make_pointer_range(M))) {
    if (!Callers.contains(F) || F->hasOptNone() || isDescribed(*F))
      continue;
    prepareForLinking(*F, AM);
    joinRowChains(*F, AM, Options);
    if (rewriteSteps(*F, Declared, Kernels, Said, AM, Options)) {
      AM.invalidate(*F, PreservedAnalyses::none());
      Changed = true;
    }
  }
  dropDescriptions(M, AM);
  Kernels.finish();
  return Changed;
}

PreservedAnalyses MemoryProductsPass::run(Module &M,
                                          ModuleAnalysisManager &MAM) {
  FunctionAnalysisManager &AM =
      MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  if (Options.PrintTo) {
    std::unique_ptr<Module> Copy = CloneModule(M);
    describeSteps(*Copy, AM, Options);
    rewriteModule(*Copy, AM, Options);
    AM.clear();
    return PreservedAnalyses::all();
  }
  Stage At = Options.Slot.At;
  bool Changed = (At == Stage::EarlySimplification || At == Stage::Explicit) &&
                 describeSteps(M, AM, Options);
  if (At != Stage::EarlySimplification)
    Changed |= rewriteModule(M, AM, Options);
  return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}
