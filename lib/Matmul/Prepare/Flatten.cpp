//===- Flatten.cpp - Looking through small functions ----------------------===//

#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/DummyArguments.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxInlinedCalls = 400;

bool chainfold::hasAtMost(const Function &F, unsigned Instructions) {
  for (const BasicBlock &Block : F)
    for (const Instruction &I : Block)
      if (!I.isDebugOrPseudoInst() && !Instructions--)
        return false;
  return true;
}

bool chainfold::isAccessorCall(CallBase &Call) {
  return Environment::maySeeThrough(Call) && !Call.doesNotReturn() &&
         hasAtMost(*Call.getCalledFunction(), MaxAccessorSize);
}

SmallVector<CallBase *> chainfold::callsOf(Function &F) {
  SmallVector<CallBase *> Calls;
  for (Use &U : F.uses())
    if (auto *Call = dyn_cast<CallBase>(U.getUser());
        Call && Call->isCallee(&U) && Call->getCalledFunction())
      Calls.push_back(Call);
  return Calls;
}

bool chainfold::inlineCall(CallBase &Call, FunctionAnalysisManager &AM,
                           SmallVectorImpl<CallBase *> *BroughtIn) {
  Function &Callee = *Call.getCalledFunction();
  if (scopeDummyArguments(Callee))
    AM.invalidate(Callee, PreservedAnalyses::none());
  InlineFunctionInfo Info;
  if (!InlineFunction(Call, Info, /*MergeAttributes=*/true).isSuccess())
    return false;
  if (BroughtIn)
    append_range(*BroughtIn, Info.InlinedCallSites);
  return true;
}

bool chainfold::flatten(ArrayRef<CallBase *> Calls,
                        function_ref<bool(CallBase &)> IsWanted,
                        FunctionAnalysisManager &AM) {
  if (Calls.empty())
    return false;
  Function &F = *Calls.front()->getFunction();
  SmallVector<WeakVH> Pending(Calls.begin(), Calls.end());
  unsigned Inlined = 0;
  for (size_t Next = 0; Next < Pending.size() && Inlined < MaxInlinedCalls;
       ++Next) {
    auto *Call = cast_or_null<CallBase>(Pending[Next]);
    SmallVector<CallBase *> BroughtIn;
    if (!Call || !IsWanted(*Call) || !Environment(F, AM).mayInline(*Call) ||
        !inlineCall(*Call, AM, &BroughtIn))
      continue;
    Pending.append(BroughtIn.begin(), BroughtIn.end());
    ++Inlined;
  }
  if (!Inlined)
    return false;
  AM.invalidate(F, PreservedAnalyses::none());
  // A pointer kept in one alloca holds up the promotion of another.
  for (int Round = 0; Round < 2; ++Round) {
    runPass(SROAPass(SROAOptions::ModifyCFG), F, AM);
    runPass(EarlyCSEPass(), F, AM);
    runPass(SimplifyCFGPass(), F, AM);
  }
  return true;
}

SmallVector<CallBase *>
chainfold::findCalls(Function &F, function_ref<bool(CallBase &)> IsWanted) {
  SmallVector<CallBase *> Calls;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && IsWanted(*Call))
      Calls.push_back(Call);
  return Calls;
}

ScratchClone::ScratchClone(Function &Original, FunctionAnalysisManager &AM)
    : AM(AM) {
  ValueToValueMapTy Copies;
  Copy = CloneFunction(&Original, Copies);
}

ScratchClone::~ScratchClone() {
  Module &M = *Copy->getParent();
  // The functions after the copy are intrinsics that inlining declared.
  for (Function &Added :
       make_early_inc_range(make_range(Copy->getIterator(), M.end()))) {
    if (&Added == Copy || (Added.isIntrinsic() && Added.use_empty())) {
      AM.clear(Added, Added.getName());
      Added.eraseFromParent();
    }
  }
}
