//===- Prepare.cpp - What is normalised before reading --------------------===//

#include "chainfold/Matmul/Prepare/Prepare.h"
#include "chainfold/Matmul/Prepare/Descriptor.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/FortranAssign.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

static bool isFromFlang(const Module &M) {
  const NamedMDNode *Producers = M.getNamedMetadata("llvm.ident");
  return Producers && any_of(Producers->operands(), [](const MDNode *Node) {
           const auto *Name = dyn_cast<MDString>(Node->getOperand(0));
           return Name && Name->getString().contains("flang");
         });
}

bool chainfold::prepareForReading(Module &M, FunctionAnalysisManager &AM,
                                  const MatmulOptions &Options) {
  if (!isFromFlang(M))
    return false;
  // Only a function with an array temporary has anything to gain.
  SmallPtrSet<Function *, 8> WithTemporaries;
  for (StringRef Name : {"malloc", "_FortranAAssign"})
    if (Function *Callee = M.getFunction(Name))
      for (CallBase *Call : callsOf(*Callee))
        WithTemporaries.insert(Call->getCaller());
  bool Changed = false;
  for (Function &F : M) {
    if (!WithTemporaries.contains(&F) ||
        !Environment(F, AM, Options.Slot).mayCallKernels())
      continue;
    resolveDescriptors(F, AM);
    expandAssignments(F, AM);
    Changed = true;
  }
  return Changed;
}
