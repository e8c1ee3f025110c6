//===- LoopProductsPass.cpp - Products written as loops -------------------===//
//
// Nests are read early, while they are whole, and become calls. Those calls are
// reordered and replaced by kernels late, when LLVM has inlined what was around
// them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Loops/LoopProductsPass.h"
#include "chainfold/Matmul/Loops/FindNests.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Memory/MemoryChains.h"
#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Read/NestSteps.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

static void rewriteNests(Function &F, KernelWriter &Writer,
                         FunctionAnalysisManager &AM,
                         const MatmulOptions &Options) {
  forwardGuardedLoads(F, AM);
  postponeFrees(F, AM);
  MemoryFacts Facts(F, AM);
  std::vector<MemoryStep> Steps = readNestSteps(Facts);
  for (const MemoryStep &Step : Steps)
    Writer.describe(*Step.Call, readDescription(*Step.Call)->Arithmetic);
  reorderSteps(Steps, Writer, Facts, AM, Options);
}

/// A fallback stays out of line. A nest that got no kernel goes back in place.
static void keepRemainingNests(Function &F) {
  for (CallBase *Call : findCalls(F, hasDescription)) {
    bool IsFallback = Call->hasFnAttr(OrderedCallAttribute);
    CallBase &Plain = dropDescription(*Call);
    if (InlineFunctionInfo Info; !IsFallback)
      InlineFunction(Plain, Info);
  }
}

/// Replaces the described calls in \p M. Returns whether there were any.
static bool lowerNests(Module &M, FunctionAnalysisManager &AM,
                       const MatmulOptions &Options) {
  SmallVector<Function *> Nests;
  SmallPtrSet<Function *, 8> Callers;
  for (Function &F : M) {
    if (!isNest(F))
      continue;
    Nests.push_back(&F);
    for (CallBase *Call : callsOf(F))
      if (hasDescription(*Call))
        Callers.insert(Call->getFunction());
  }
  if (Callers.empty())
    return false;

  KernelWriter Writer(AM);
  for (Function *F : to_vector(make_pointer_range(M))) {
    if (!Callers.contains(F))
      continue;
    if (!F->hasOptNone())
      rewriteNests(*F, Writer, AM, Options);
    keepRemainingNests(*F);
    AM.invalidate(*F, PreservedAnalyses::none());
  }
  Writer.inlineSmallKernels();
  for (Function *Nest : Nests) {
    if (Nest->use_empty()) {
      AM.clear(*Nest, Nest->getName());
      Nest->eraseFromParent();
    }
  }
  return true;
}

PreservedAnalyses LoopProductsPass::run(Module &M, ModuleAnalysisManager &MAM) {
  FunctionAnalysisManager &AM =
      MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  if (Options.PrintTo) {
    if (mayHaveNests(M)) {
      std::unique_ptr<Module> Copy = CloneModule(M);
      raiseNests(*Copy, AM, Options);
      lowerNests(*Copy, AM, Options);
      AM.clear();
    }
    return PreservedAnalyses::all();
  }
  bool Changed = false;
  if (Options.Slot.At != Stage::OptimizerEarly) {
    Changed |= joinCallHelpers(M, AM, Options);
    Changed |= raiseNests(M, AM, Options);
  }
  if (Options.Slot.At != Stage::EarlySimplification)
    Changed |= lowerNests(M, AM, Options);
  return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}
