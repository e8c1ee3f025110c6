//===- ForwardLoads.cpp - Guarded loads of known values -------------------===//

#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Analysis/MemoryFacts.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/Prepare.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;
using namespace chainfold;

/// Where the guard fails the load gives poison, so any value will do.
static bool forwardLoads(Function &F, FunctionAnalysisManager &AM) {
  SmallVector<std::pair<LoadInst *, Value *>> Guarded;
  for (BasicBlock *Block : ReversePostOrderTraversal(&F))
    for (Instruction &I : *Block)
      if (auto *Load = dyn_cast<LoadInst>(&I); Load && guardedPointer(*Load))
        Guarded.push_back({Load, Load->getPointerOperand()});
  if (Guarded.empty())
    return false;
  // For the search alone, they are plain loads. A value is taken only from what
  // is no such load itself.
  SmallPtrSet<Value *, 8> Loads;
  for (auto [Load, Choice] : Guarded) {
    Load->setOperand(0, guardedPointer(*Load));
    Loads.insert(Load);
  }
  SmallVector<std::pair<LoadInst *, Value *>> Known;
  {
    MemoryFacts Facts(F, AM);
    for (auto [Load, Choice] : Guarded)
      if (Value *Source = Facts.forward(Load); !Loads.contains(Source))
        Known.push_back({Load, Source});
    for (auto [Load, Choice] : Guarded)
      Load->setOperand(0, Choice);
    for (auto [Load, Source] : Known)
      Load->replaceAllUsesWith(Source);
  }
  return !Known.empty();
}

void chainfold::forwardGuardedLoads(Function &F, FunctionAnalysisManager &AM) {
  if (!forwardLoads(F, AM))
    return;
  AM.invalidate(F, PreservedAnalyses::none());
  runPass(InstCombinePass(), F, AM);
  runPass(SROAPass(SROAOptions::PreserveCFG), F, AM);
  runPass(EarlyCSEPass(/*UseMemorySSA=*/true), F, AM);
  runPass(InstCombinePass(), F, AM);
  runPass(SimplifyCFGPass(), F, AM);
}
