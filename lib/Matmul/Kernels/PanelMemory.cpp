//===- PanelMemory.cpp - Where copies of operands are kept ----------------===//

#include "chainfold/Matmul/Kernels/PanelMemory.h"
#include "chainfold/Matmul/Kernels/Tile.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned UsualCacheBytes = 256 * 1024;

int64_t chainfold::cacheBytesOf(const KernelTarget &Target) {
  // LLVM gives one size for all of x86, which those with AVX-512 exceed.
  const TargetTransformInfo &TTI = Target.TTI;
  bool IsLarge =
      TTI.getNumberOfRegisters(TTI.getRegisterClassForType(true)) >= 32;
  return std::max(
      TTI.getCacheSize(TargetTransformInfo::CacheLevel::L2D).value_or(0),
      IsLarge ? 2 * UsualCacheBytes : UsualCacheBytes);
}

Value *chainfold::createStackPanel(IRBuilderBase &Builder, uint64_t Bytes) {
  // Spills could take the frame past the size of a guard page. A smaller frame
  // gets no probe. Windows always has them.
  Function &F = *Builder.GetInsertBlock()->getParent();
  Triple Target(F.getParent()->getTargetTriple());
  if (!F.hasFnAttribute("probe-stack") && !Target.isOSWindows() &&
      !Target.isUEFI() && (Target.isX86() || Target.isAArch64()))
    F.addFnAttr("probe-stack", "inline-asm");
  return createVariable(Builder, Bytes, Align(LineBytes));
}

Value *chainfold::allocatePanel(IRBuilderBase &Builder, Value *Wanted,
                                Value *Bytes) {
  Carried Heap{ConstantPointerNull::get(Builder.getPtrTy())};
  writeBranch(Builder, Wanted, Heap, [&](Carried &Given) {
    Module &M = *Builder.GetInsertBlock()->getModule();
    Type *Size = M.getDataLayout().getIntPtrType(M.getContext());
    Given[0] = Builder.CreateCall(
        M.getOrInsertFunction("malloc", Builder.getPtrTy(), Size),
        Builder.CreateTrunc(createOffset(Builder, Bytes, LineBytes), Size));
  });
  return Heap[0];
}

void chainfold::releasePanel(IRBuilderBase &Builder, Value *Memory) {
  Carried None;
  writeBranch(Builder, Builder.CreateIsNotNull(Memory), None, [&](Carried &) {
    Builder.CreateCall(
        Builder.GetInsertBlock()->getModule()->getOrInsertFunction(
            "free", Builder.getVoidTy(), Builder.getPtrTy()),
        Memory);
  });
}
