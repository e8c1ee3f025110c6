//===- MemoryProductsPass.cpp - Products written as loops -----------------===//
//
// Nests are read early, while they are whole, and become calls. Those calls are
// reordered and replaced by kernels late, when LLVM has inlined what was around
// them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/MemoryProductsPass.h"
#include "chainfold/Matmul/Loops/FindNests.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/RowPointers.h"
#include "chainfold/Matmul/Memory/MemoryChains.h"
#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Read/NestSteps.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopUnrollPass.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

static void rewriteNests(Function &F, KernelWriter &Writer,
                         FunctionAnalysisManager &AM,
                         const MatmulOptions &Options) {
  forwardGuardedLoads(F, AM);
  MemoryFacts Facts(F, AM);
  std::vector<MemoryStep> Steps = readNestSteps(Facts);
  for (const MemoryStep &Step : Steps)
    Writer.describe(*Step.Call, readDescription(*Step.Call)->Arithmetic);
  reorderSteps(Steps, Writer, Facts, AM, Options);
}

/// A fallback stays out of line. A nest that got no kernel goes back in place.
static void keepRemainingNests(Function &F, FunctionAnalysisManager &AM) {
  bool Inlined = false;
  for (CallBase *Call : findCalls(F, hasDescription)) {
    bool IsFallback = Call->hasFnAttr(OrderedCallAttribute);
    CallBase &Plain = dropDescription(*Call);
    if (InlineFunctionInfo Info; !IsFallback)
      Inlined |= InlineFunction(Plain, Info).isSuccess();
  }
  AM.invalidate(F, PreservedAnalyses::none());
  if (!Inlined || F.hasOptNone())
    return;
  // It has missed the passes that would have used its sizes before the
  // vectoriser.
  runPass(InstCombinePass(), F, AM);
  runPass(SimplifyCFGPass(), F, AM);
  runPass(createFunctionToLoopPassAdaptor(LoopFullUnrollPass(/*OptLevel=*/3)),
          F, AM);
  runPass(SROAPass(SROAOptions::ModifyCFG), F, AM);
  runPass(EarlyCSEPass(/*UseMemorySSA=*/true), F, AM);
  runPass(InstCombinePass(), F, AM);
  runPass(SimplifyCFGPass(), F, AM);
  runPass(createFunctionToLoopPassAdaptor(LICMPass(LICMOptions()),
                                          /*UseMemorySSA=*/true),
          F, AM);
}

/// Replaces the described calls in \p M. Returns whether there were any.
static bool lowerNests(Module &M, FunctionAnalysisManager &AM,
                       const MatmulOptions &Options) {
  // LLVM may have inlined a product into code with a section of its own.
  bool Dropped = false;
  for (Function &F : M)
    Dropped |= F.hasSection() && dropPackedProducts(F, AM);
  SmallPtrSet<Function *, 8> Callers = findNestCallers(M);
  if (Callers.empty())
    return Dropped;

  KernelWriter Writer(AM);
  for (Function *F : to_vector(make_pointer_range(M))) {
    if (!Callers.contains(F))
      continue;
    if (!F->hasOptNone() && !F->hasSection())
      rewriteNests(*F, Writer, AM, Options);
    keepRemainingNests(*F, AM);
  }
  Writer.inlineSmallKernels();
  for (Function &Nest : make_early_inc_range(M)) {
    if (Nest.use_empty() && isNest(Nest)) {
      AM.clear(Nest, Nest.getName());
      Nest.eraseFromParent();
    }
  }
  return true;
}

PreservedAnalyses MemoryProductsPass::run(Module &M, ModuleAnalysisManager &MAM) {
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
