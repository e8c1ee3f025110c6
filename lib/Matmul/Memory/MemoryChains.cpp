//===- MemoryChains.cpp - Chains through memory ---------------------------===//

#include "chainfold/Matmul/Memory/MemoryChains.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Memory/ChainReport.h"
#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Write/CallWriter.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;
using namespace chainfold;

static cl::opt<bool> ReorderCalls(
    "chainfold-reorder-calls",
    cl::desc("Permit reordering floating-point library calls such as gemm"));

bool chainfold::reorderMemoryChains(Function &F, FunctionAnalysisManager &AM,
                                    const MatmulOptions &Options) {
  Declarations Declared(*F.getParent());
  RoutineCalls Calls = findRoutineCalls(F, Declared);
  bool IsPermitted = ReorderCalls || Declared.MayReorder.contains(&F);
  if (Calls.empty() ||
      (!IsPermitted && !Options.PrintTo &&
       !OptimizationRemarkEmitter::allowExtraAnalysis(F, MatmulPassName)))
    return false;

  MemoryFacts Facts(F, AM);
  inferSizeBits(Calls);
  describeCalls(Calls, Facts);
  std::vector<MemoryStep> Steps;
  for (auto &[Call, Of] : Calls) {
    if (!Of.IsProduct) {
      if (std::optional<MemoryStep> Sum =
              IsPermitted ? readSum(*Call, Calls, Steps, Facts) : std::nullopt)
        Steps.push_back(std::move(*Sum));
      continue;
    }
    Expected<MemoryStep> Step = readCall(*Call, Calls, Facts);
    if (!Step) {
      reportRefusal(Step.takeError(), *Call, AM, Options);
      continue;
    }
    if (!IsPermitted)
      Step->Refusal = "permit it with -chainfold-reorder-calls or "
                      "CHAINFOLD_REORDER_CALLS";
    Steps.push_back(std::move(*Step));
  }
  CallWriter Writer(Calls, Facts);
  return reorderSteps(Steps, Writer, Facts, AM, Options);
}

/// The parameters in which \p F leaves one product for another to read.
static SmallVector<unsigned> workspacesOf(Function &F,
                                          const Declarations &Declared) {
  SmallPtrSet<Value *, 4> Written;
  SmallVector<unsigned> Positions;
  for (auto &[Call, Of] : findRoutineCalls(F, Declared)) {
    if (!Of.IsProduct)
      continue;
    for (Role Part : {Role::A, Role::B})
      if (auto *Read =
              dyn_cast<Argument>(getUnderlyingObject(Of.argument(*Call, Part)));
          Read && Written.contains(Read))
        Positions.push_back(Read->getArgNo());
    Written.insert(getUnderlyingObject(Of.argument(*Call, Role::C)));
  }
  return Positions;
}

/// Only the owner of a workspace can see that nothing else reads it, so this
/// inlines \p F into the callers that may have allocated its workspace.
static bool joinOwners(Function &F, const Declarations &Declared,
                       function_ref<bool(Function &)> MayChange,
                       FunctionAnalysisManager &AM) {
  if (F.use_empty() || F.hasFnAttribute(Attribute::NoInline) ||
      F.getInstructionCount() > MaxHelperSize)
    return false;
  SmallVector<unsigned> Workspaces = workspacesOf(F, Declared);
  auto Lends = [&](CallBase &Call) {
    return Call.getCalledFunction() == &F && !Call.isNoInline() &&
           any_of(Workspaces, [&](unsigned Position) {
             return isa<AllocaInst, CallBase>(
                 getUnderlyingObject(Call.getArgOperand(Position)));
           });
  };
  SmallSetVector<Function *, 4> Owners;
  for (CallBase *Call : callsOf(F))
    if (Lends(*Call) && MayChange(*Call->getCaller()))
      Owners.insert(Call->getCaller());
  bool Changed = false;
  for (Function *Owner : Owners)
    Changed |= flatten(findCalls(*Owner, Lends), Lends, AM);
  return Changed;
}

bool chainfold::joinCallHelpers(Module &M, FunctionAnalysisManager &AM,
                                const MatmulOptions &Options) {
  Declarations Declared(M);
  if (!ReorderCalls && Declared.MayReorder.empty())
    return false;
  SmallPtrSet<Value *, 8> Products;
  SetVector<Function *> Callers;
  for (Function &F : M) {
    std::optional<Routine> Blas = findBlasRoutine(F.getName());
    if (!Declared.Descriptions.contains(&F) && !(Blas && Blas->IsProduct))
      continue;
    Products.insert(&F);
    for (CallBase *Call : callsOf(F))
      Callers.insert(Call->getCaller());
  }
  auto IsProduct = [&](CallBase &Call) {
    return Products.contains(Call.getCalledOperand());
  };
  auto MayChange = [&](Function &F) {
    return (ReorderCalls || Declared.MayReorder.contains(&F)) &&
           !F.hasOptNone() && !Environment(F, AM, Options.Slot).savesSize();
  };
  bool Changed = joinHelpers(Callers.getArrayRef(), IsProduct, MayChange, AM);
  // The permission is the owner's: it covers what is inlined.
  for (Function &F : M)
    if (!Products.empty())
      Changed |= joinOwners(F, Declared, MayChange, AM);
  return Changed;
}
