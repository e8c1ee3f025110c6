//===- MemoryChains.cpp - Chains through memory ---------------------------===//

#include "chainfold/Matmul/Memory/MemoryChains.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Memory/ChainReport.h"
#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Write/CallWriter.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/InstIterator.h"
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

/// The members of std::vector that allocate, in libstdc++ and libc++.
static bool sizesLocalVector(CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || Call.arg_empty() || !isa<AllocaInst>(Call.getArgOperand(0)))
    return false;
  StringRef Name = Callee->getName();
  return (Name.starts_with("_ZNSt6vectorI") ||
          Name.starts_with("_ZNSt3__16vectorI")) &&
         any_of(ArrayRef<StringRef>{"EEC2", "EEC1", "resize", "append",
                                    "assign", "fill_insert"},
                [&](StringRef Member) { return Name.contains(Member); });
}

/// A vector's buffer can be followed only if no call gets the vector's address.
static bool exposeVectors(Function &F, function_ref<bool(CallBase &)> IsProduct,
                          FunctionAnalysisManager &AM) {
  SmallVector<CallBase *> Calls;
  unsigned Products = 0;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I)) {
      Products += IsProduct(*Call);
      if (sizesLocalVector(*Call))
        Calls.push_back(Call);
    }
  return Products > 1 && flatten(Calls, sizesLocalVector, AM);
}

bool chainfold::joinCallHelpers(Module &M, FunctionAnalysisManager &AM,
                                const MatmulOptions &Options) {
  Declarations Declared(M);
  if (!ReorderCalls && Declared.MayReorder.empty())
    return false;
  SmallPtrSet<Value *, 8> Products;
  for (Function &F : M)
    if (std::optional<Routine> Blas = findBlasRoutine(F.getName());
        Declared.Descriptions.contains(&F) || (Blas && Blas->IsProduct))
      Products.insert(&F);
  auto IsProduct = [&](CallBase &Call) {
    return Products.contains(Call.getCalledOperand());
  };
  auto MayChange = [&](Function &F) {
    return (ReorderCalls || Declared.MayReorder.contains(&F)) &&
           !F.hasOptNone() && !Options.Slot.savesSize(F);
  };
  auto FindCallers = [&] {
    SmallPtrSet<Function *, 8> Callers;
    for (Value *Product : Products)
      for (CallBase *Call : callsOf(*cast<Function>(Product)))
        Callers.insert(Call->getCaller());
    return to_vector(make_filter_range(make_pointer_range(M), [&](Function *F) {
      return Callers.contains(F);
    }));
  };
  bool Changed = joinHelpers(FindCallers(), IsProduct, MayChange, AM);
  for (Function *F : FindCallers())
    Changed |= MayChange(*F) && exposeVectors(*F, IsProduct, AM);
  return Changed;
}
