//===- BeforeLinking.cpp - What is normalised before linking --------------===//

#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Analysis/MemoryFacts.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/Holders.h"
#include "chainfold/Matmul/Prepare/Prepare.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;
using namespace chainfold;

/// LLVM takes smaller structures apart, or copies them in a few moves.
static constexpr uint64_t MinElementBytes = 256;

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

/// The bytes of the long array in the structure that \p Pointer starts.
static std::optional<std::pair<uint64_t, uint64_t>>
findElements(Value *Pointer) {
  auto *Variable = dyn_cast<AllocaInst>(Pointer);
  auto *Fields =
      Variable ? dyn_cast<StructType>(Variable->getAllocatedType()) : nullptr;
  if (!Fields || Fields->isScalableTy())
    return std::nullopt;
  const DataLayout &DL = Variable->getDataLayout();
  const StructLayout &Layout = *DL.getStructLayout(Fields);
  for (auto [Field, Offset] :
       zip(Fields->elements(), Layout.getMemberOffsets()))
    if (uint64_t Bytes = DL.getTypeAllocSize(Field);
        Bytes >= MinElementBytes && 2 * Bytes > Layout.getSizeInBytes())
      return {{Offset, Offset + Bytes}};
  return std::nullopt;
}

/// A matrix may hold its sizes beside its elements. Those are needed early, and
/// only the copy of the elements can be put off.
static bool splitCopies(Function &F) {
  bool Changed = false;
  for (CallBase *Call : findCalls(F, IsaPred<MemCpyInst>)) {
    auto &Copy = *cast<MemCpyInst>(Call);
    auto *Length = dyn_cast<ConstantInt>(Copy.getLength());
    auto Elements = findElements(Copy.getRawSource());
    if (!Length || !Elements || Copy.isVolatile() ||
        Copy.getIntrinsicID() != Intrinsic::memcpy ||
        !isa<AllocaInst>(Copy.getRawDest()))
      continue;
    auto [Begin, End] = *Elements;
    uint64_t Cuts[] = {0, Begin, End, Length->getZExtValue()};
    if (Cuts[3] < End || Cuts[3] == End - Begin)
      continue;
    IRBuilder<> Builder(&Copy);
    for (auto [From, To] : zip(Cuts, drop_begin(Cuts))) {
      if (From == To)
        continue;
      Value *Offset = Builder.getInt64(From),
            *Target = Builder.CreatePtrAdd(Copy.getRawDest(), Offset),
            *Source = Builder.CreatePtrAdd(Copy.getRawSource(), Offset);
      Builder.CreateMemCpy(
          Target, commonAlignment(Copy.getDestAlign().valueOrOne(), From),
          Source, commonAlignment(Copy.getSourceAlign().valueOrOne(), From),
          To - From);
    }
    Copy.eraseFromParent();
    Changed = true;
  }
  return Changed;
}

void chainfold::prepareForLinking(Function &F, FunctionAnalysisManager &AM) {
  dissolveHolders(F, AM);
  if (splitCopies(F))
    AM.invalidate(F, PreservedAnalyses::none());
  for (CallBase *Call : findCalls(F, std::mem_fn(&CallBase::cannotDuplicate)))
    if (Call->getCalledFunction() &&
        !Call->getCalledFunction()->cannotDuplicate())
      Call->removeFnAttr(Attribute::NoDuplicate);
  if (!forwardLoads(F, AM))
    return;
  AM.invalidate(F, PreservedAnalyses::none());
  runPass(InstCombinePass(), F, AM);
  runPass(SROAPass(SROAOptions::PreserveCFG), F, AM);
  runPass(EarlyCSEPass(/*UseMemorySSA=*/true), F, AM);
  runPass(InstCombinePass(), F, AM);
  runPass(SimplifyCFGPass(), F, AM);
}
