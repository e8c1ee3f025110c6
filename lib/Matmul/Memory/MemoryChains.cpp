//===- MemoryChains.cpp - Chains through memory ---------------------------===//

#include "chainfold/Matmul/Memory/MemoryChains.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Memory/ChainReport.h"
#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Write/CallWriter.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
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
    if (!Of.IsProduct)
      continue;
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
           !F.hasOptNone() && !Options.Slot.savesSize(F);
  };
  return joinHelpers(Callers.getArrayRef(), IsProduct, MayChange, AM);
}
