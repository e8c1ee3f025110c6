//===- Prepare.cpp - What is normalised before reading --------------------===//

#include "chainfold/Matmul/Prepare/Prepare.h"
#include "chainfold/Index/IndexPass.h"
#include "chainfold/Matmul/Prepare/Descriptor.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/FortranAssign.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/InstIterator.h"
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

static bool callsAnyOf(Function &F, ArrayRef<StringRef> Names) {
  return any_of(instructions(F), [&](Instruction &I) {
    auto *Call = dyn_cast<CallInst>(&I);
    return Call && is_contained(Names, Call->getCalledOperand()->getName());
  });
}

/// RESHAPE splits a flat index into subscripts, which are then mostly put
/// together again. Fortran's own division is signed.
static bool takesDigit(const Instruction &I) {
  return I.getOpcode() == Instruction::URem;
}

bool chainfold::prepareForReading(Module &M, FunctionAnalysisManager &AM,
                                  const MatmulOptions &Options) {
  if (!isFromFlang(M))
    return false;
  bool Changed = false;
  for (Function &F : M) {
    bool HasTemporary = callsAnyOf(F, {"malloc", AssignName});
    bool Reshapes = any_of(instructions(F), takesDigit);
    if ((!HasTemporary && !Reshapes) ||
        !Environment(F, AM, Options.Slot).mayCallKernels())
      continue;
    resolveDescriptors(F, AM);
    // The reader of these calls first shows where their results are allocated.
    if (!callsAnyOf(F, {ReshapeName, SpreadName}))
      expandAssignments(F, AM);
    if (Reshapes && !isDisabled(Feature::Index))
      runPass(IndexPass(Options.Slot), F, AM);
    Changed = true;
  }
  return Changed;
}
