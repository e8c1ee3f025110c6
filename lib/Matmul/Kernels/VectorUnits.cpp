//===- VectorUnits.cpp - What a target offers to kernels ------------------===//

#include "chainfold/Matmul/Kernels/VectorUnits.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

/// More lanes would only lengthen the transposes of narrow integers.
static constexpr unsigned MaxLanes = 16;

bool chainfold::hasKernels(ElementType Type) {
  return is_contained({8U, 16U, 32U, 64U}, Type.Bits) &&
         (!Type.IsFloat || Type.Bits >= 32);
}

VectorUnit chainfold::describeVectors(const TargetTransformInfo &TTI,
                                      ElementType Type, const Function *F) {
  VectorUnit Unit;
  unsigned Bits =
      TTI.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector)
          .getFixedValue();
  auto CountLanes = [&] { return bit_floor(std::max(Bits / Type.Bits, 1U)); };
  Unit.LoweringLanes = CountLanes();
  Unit.Registers = std::clamp(
      TTI.getNumberOfRegisters(TTI.getRegisterClassForType(/*Vector=*/true)),
      8U, 32U);

  // On x86, only AVX-512 has 32 registers. Many such CPUs are tuned for 256
  // bits, which suits code that is not dense in multiplications.
  bool IsX86 = F && Triple(F->getParent()->getTargetTriple()).isX86();
  bool HasAVX512 = IsX86 && Unit.Registers == 32;
  if (HasAVX512 && !F->hasFnAttribute("prefer-vector-width"))
    Bits = 512;
  if ((F && F->hasFnAttribute(Attribute::NoImplicitFloat)) ||
      (Type.IsFloat && TTI.isFPVectorizationPotentiallyUnsafe()))
    Bits = 0;
  Unit.Lanes = std::min(CountLanes(), MaxLanes);
  Unit.HasMaskRegisters = HasAVX512;
  Unit.HasMaskedLoads = HasAVX512 || (IsX86 && Bits >= 256 && Type.Bits >= 32);
  Unit.Permutes = Unit.HasMaskedLoads && Unit.Lanes > 1 && Type.Bits >= 32 &&
                  hasKernels(Type);
  Unit.ShuffleCycles = IsX86 && !HasAVX512 && Bits >= 256 ? 1 : 0.55;
  return Unit;
}
