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
#include "chainfold/Matmul/Write/Rewrite.h"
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

/// In instructions.
constexpr unsigned MaxCopiedNest = 250;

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

/// Code that is put back has missed the passes that would have used its sizes
/// before the vectoriser.
static void catchUp(Function &F, FunctionAnalysisManager &AM) {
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

/// A fallback stays out of line, and cold. Other written code goes back in
/// place.
static void dropDescriptions(Module &M, FunctionAnalysisManager &AM) {
  SmallSetVector<Function *, 8> Restored;
  for (Function *Described :
       to_vector(make_filter_range(make_pointer_range(M), [](Function *F) {
         return isDescribed(*F);
       }))) {
    AM.clear(*Described, Described->getName());
    Restored.remove(Described);
    Function &Written = dropDescription(*Described);
    SmallVector<CallBase *> Calls = callsOf(Written);
    auto IsHot = [](CallBase *Call) {
      return !Call->hasFnAttr(FallbackAttribute);
    };
    // Steps that run beside their kernels share one copy. So does large code,
    // which LLVM has spread only because it saw a call in its place.
    bool IsLarge =
        Calls.size() > 1 && Written.getInstructionCount() > MaxCopiedNest;
    bool IsShared =
        count_if(Calls, [&](CallBase *Call) {
          return IsHot(Call) && Call->hasFnAttr(OrderedCallAttribute);
        }) > 1;
    bool IsCold = true;
    for (CallBase *Call : Calls) {
      Function &Caller = *Call->getFunction();
      bool Stays =
          IsLarge || (IsShared && Call->hasFnAttr(OrderedCallAttribute));
      IsCold &= !IsHot(Call) || !Stays;
      if (IsHot(Call) && !Stays && inlineCall(*Call, AM))
        Restored.insert(&Caller);
      AM.invalidate(Caller, PreservedAnalyses::none());
    }
    if (Written.use_empty() && Written.isDiscardableIfUnused()) {
      AM.clear(Written, Written.getName());
      Written.eraseFromParent();
    } else if (IsCold && !Written.hasOptNone()) {
      Written.addFnAttr(Attribute::OptimizeForSize);
    }
  }
  for (Function *F : Restored)
    if (!F->hasOptNone())
      catchUp(*F, AM);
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
    forwardGuardedLoads(*F, AM);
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
