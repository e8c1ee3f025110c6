//===- WrittenCode.cpp - Putting the code of steps back -------------------===//

#include "chainfold/Matmul/WrittenCode.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/Prepare.h"
#include "chainfold/Matmul/Write/Rewrite.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LICM.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopUnrollPass.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;

/// In instructions. LLVM would not have inlined more at each call.
constexpr unsigned MaxCopiedNest = 250;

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

/// For tiny sizes, the tests before a vector loop or an unrolled one take
/// longer than the work.
static void inlineScalarCopies(Function &Written, FunctionAnalysisManager &AM,
                               SmallSetVector<Function *, 8> &Restored) {
  SmallVector<CallBase *> Calls = callsOf(Written);
  erase_if(Calls,
           [](CallBase *Call) { return !Call->hasFnAttr(TinyAttribute); });
  if (Calls.empty())
    return;
  ValueToValueMapTy Copies;
  Function *Scalar = CloneFunction(&Written, Copies);
  DominatorTree DT(*Scalar);
  LoopInfo Loops(DT);
  for (Loop *Each : Loops.getLoopsInPreorder()) {
    if (hasUnrollTransformation(Each) != TM_Unspecified)
      Each->setLoopAlreadyUnrolled();
    addStringMetadataToLoop(Each, "llvm.loop.isvectorized", 1);
    addStringMetadataToLoop(Each, "llvm.loop.unroll.runtime.disable", 1);
  }
  for (CallBase *Call : Calls) {
    Function &Caller = *Call->getFunction();
    Call->setCalledFunction(Scalar);
    if (inlineCall(*Call, AM))
      Restored.insert(&Caller);
    AM.invalidate(Caller, PreservedAnalyses::none());
  }
  if (Scalar->use_empty()) {
    AM.clear(*Scalar, Scalar->getName());
    Scalar->eraseFromParent();
  }
}

void chainfold::dropDescriptions(Module &M, FunctionAnalysisManager &AM) {
  SmallSetVector<Function *, 8> Restored;
  for (Function *Described :
       to_vector(make_filter_range(make_pointer_range(M), [](Function *F) {
         return isDescribed(*F);
       }))) {
    AM.clear(*Described, Described->getName());
    Restored.remove(Described);
    Function &Written = dropDescription(*Described);
    inlineScalarCopies(Written, AM, Restored);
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
