//===- Flatten.cpp - Looking through small functions ----------------------===//

#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/UncheckedNulls.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxInlinedCalls = 400, MaxAlternatives = 8;

bool chainfold::isAccessorCall(CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  return Callee && !Callee->isDeclaration() && !Call.isNoInline() &&
         !Call.doesNotReturn() &&
         Callee->getInstructionCount() <= MaxAccessorSize;
}

bool chainfold::mayAllocate(Function &F, FunctionAnalysisManager &AM) {
  const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
  return isLibFuncEmittable(F.getParent(), &TLI, LibFunc_malloc) &&
         isLibFuncEmittable(F.getParent(), &TLI, LibFunc_free);
}

SmallVector<CallBase *> chainfold::callsOf(Function &F) {
  SmallVector<CallBase *> Calls;
  for (Use &U : F.uses())
    if (auto *Call = dyn_cast<CallBase>(U.getUser());
        Call && Call->isCallee(&U) && Call->getCalledFunction())
      Calls.push_back(Call);
  return Calls;
}

/// Whether \p Call may rely on its function's own frame, or on being the only
/// copy, as assembly that defines a label does.
static bool needsOwnFunction(CallBase &Call) {
  return Call.isInlineAsm() || Call.cannotDuplicate() ||
         is_contained({Intrinsic::returnaddress, Intrinsic::frameaddress,
                       Intrinsic::addressofreturnaddress, Intrinsic::sponentry,
                       Intrinsic::eh_dwarf_cfa},
                      Call.getIntrinsicID());
}

/// Whether inlining \p Call is right, whatever its callee asks for or costs.
static bool canInline(CallBase &Call, FunctionAnalysisManager &AM) {
  Function *Callee = Call.getCalledFunction(), *Caller = Call.getCaller();
  return Callee && Callee != Caller && !Callee->isDeclaration() &&
         !Callee->isInterposable() && !Callee->hasOptNone() &&
         !Callee->isPresplitCoroutine() &&
         !Callee->hasFnAttribute(Attribute::StrictFP) &&
         Call.getCallingConv() == Callee->getCallingConv() &&
         AttributeFuncs::areInlineCompatible(*Caller, *Callee) &&
         AM.getResult<TargetIRAnalysis>(*Caller).areInlineCompatible(Caller,
                                                                     Callee) &&
         isInlineViable(*Callee).isSuccess() &&
         (!Call.isNoInline() || findCalls(*Callee, needsOwnFunction).empty());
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
    InlineFunctionInfo Info;
    if (!Call || !IsWanted(*Call) || !canInline(*Call, AM) ||
        !InlineFunction(*Call, Info, /*MergeAttributes=*/true).isSuccess())
      continue;
    Pending.append(Info.InlinedCallSites.begin(), Info.InlinedCallSites.end());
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

/// Remarks about a chain should point at the chain, not into its helper.
static void moveToCallSite(CallBase &Product) {
  while (Product.getDebugLoc() && Product.getDebugLoc().getInlinedAt())
    Product.setDebugLoc(Product.getDebugLoc().getInlinedAt());
}

/// The members of std::vector that allocate, in libstdc++ and libc++.
static bool sizesVector(StringRef Name) {
  return (Name.starts_with("_ZNSt6vectorI") ||
          Name.starts_with("_ZNSt3__16vectorI")) &&
         any_of(ArrayRef<StringRef>{"EEC2", "EEC1", "resize", "append",
                                    "assign", "fill_insert"},
                [&](StringRef Member) { return Name.contains(Member); });
}

/// A local object's buffer can be followed only if no call gets the object's
/// address, and LLVM does not always inline what sizes a std::vector.
static bool hidesBuffer(CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || Call.arg_empty())
    return false;
  Value *Object = Call.getArgOperand(0)->stripInBoundsConstantOffsets();
  auto *Result = dyn_cast<Argument>(Object);
  return (isa<AllocaInst>(Object) || (Result && Result->hasStructRetAttr())) &&
         (sizesVector(Callee->getName()) || isAccessorCall(Call));
}

/// A constructor in the style of C, which may return null.
static bool buildsOnHeap(CallBase &Call) {
  return Call.getType()->isPointerTy() && isAccessorCall(Call) &&
         !findCalls(*Call.getCalledFunction(), [](CallBase &Inner) {
            return Inner.returnDoesNotAlias();
          }).empty();
}

/// Whether \p Calls are a few alternatives, such as those for each transpose.
static bool runsOneOf(ArrayRef<CallBase *> Calls) {
  return !Calls.empty() && Calls.size() <= MaxAlternatives &&
         none_of(Calls, [&](CallBase *First) {
           return any_of(Calls, [&](CallBase *Second) {
             return First != Second && isPotentiallyReachable(First, Second);
           });
         });
}

bool chainfold::joinHelpers(ArrayRef<Function *> WithProducts,
                            function_ref<bool(CallBase &)> IsProduct,
                            function_ref<bool(Function &)> MayChange,
                            FunctionAnalysisManager &AM) {
  if (WithProducts.empty())
    return false;
  SmallPtrSet<Function *, 8> Helpers,
      Callers(WithProducts.begin(), WithProducts.end());
  auto IsHelperCall = [&](CallBase &Call) {
    return Helpers.contains(Call.getCalledFunction()) && !IsProduct(Call);
  };
  auto Multiplies = [&](CallBase &Call) {
    return IsProduct(Call) || IsHelperCall(Call);
  };
  // Level by level, so that the order of use lists has no effect.
  SmallVector<Function *> Level(WithProducts);
  while (!Level.empty()) {
    erase_if(Level, [&](Function *F) {
      return F->getInstructionCount() > MaxHelperSize ||
             !runsOneOf(findCalls(*F, Multiplies));
    });
    Helpers.insert(Level.begin(), Level.end());
    for (Function *Helper : std::exchange(Level, {}))
      for (CallBase *Call : callsOf(*Helper))
        if (MayChange(*Call->getCaller()) &&
            Callers.insert(Call->getCaller()).second)
          Level.push_back(Call->getCaller());
  }

  bool Changed = false;
  for (Function &F : *WithProducts.front()->getParent()) {
    if (!Callers.contains(&F) || !MayChange(F))
      continue;
    SmallVector<CallBase *> Calls = findCalls(F, Multiplies);
    if (Calls.size() < 2)
      continue;
    if (flatten(Calls, IsHelperCall, AM)) {
      Changed = true;
      for (CallBase *Product : findCalls(F, IsProduct))
        moveToCallSite(*Product);
    }
    auto Hides = [&](CallBase &Call) {
      return (hidesBuffer(Call) || buildsOnHeap(Call)) && !IsProduct(Call);
    };
    Changed |= flatten(findCalls(F, Hides), Hides, AM);
    Changed |= trapUncheckedNulls(F, AM);
  }
  return Changed;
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
