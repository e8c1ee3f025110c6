//===- Environment.cpp - What a function's surroundings allow -------------===//

#include "chainfold/Support/Environment.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

/// The search for a function's calls of itself visits at most this many.
static constexpr unsigned MaxCallers = 256;
/// What inlining may add to a frame that is on the stack many times.
static constexpr uint64_t MaxRecursiveBytes = 256;

static cl::bits<Feature> Disabled(
    "chainfold-disable", cl::CommaSeparated,
    cl::desc("What Chainfold leaves out of the default pipelines"),
    cl::values(
        clEnumValN(Feature::Reshape, "reshape", "Lane moves"),
        clEnumValN(Feature::Matmul, "matmul", "The order of matrix products"),
        clEnumValN(Feature::Kernels, "kernels", "Code for matrix products"),
        clEnumValN(Feature::Index, "index", "Index arithmetic"),
        clEnumValN(Feature::Unflatten, "unflatten", "Loops over a flat index"),
        clEnumValN(Feature::Commute, "commute", "Commutative trees"),
        clEnumValN(Feature::Dispatch, "dispatch",
                   "The choice of a kernel by the CPU at run time"),
        clEnumValN(Feature::Heap, "heap", "New allocations")));

static cl::opt<bool>
    Reorder("chainfold-reorder",
            cl::desc("Permit reordering floating-point matrix products, and no "
                     "other arithmetic"));

bool chainfold::isDisabled(Feature Kind) { return Disabled.isSet(Kind); }

bool chainfold::isReorderingEverywhere() { return Reorder; }

static Triple tripleOf(const Function &F) {
  return Triple(F.getParent()->getTargetTriple());
}

/// The callers of \p F, theirs and so on, as far as the limit. \p F is among
/// them only if it is recursive.
static SmallSetVector<const Function *, 16> findCallers(const Function &F) {
  SmallSetVector<const Function *, 16> Callers;
  auto AddCallersOf = [&](const Function &Callee) {
    for (const User *U : Callee.users())
      if (const auto *Call = dyn_cast<CallBase>(U))
        Callers.insert(Call->getFunction());
  };
  AddCallersOf(F);
  for (size_t Next = 0; Next < Callers.size() && Next < MaxCallers; ++Next)
    AddCallersOf(*Callers[Next]);
  return Callers;
}

bool Environment::isHosted() const {
  Triple Target = tripleOf(F);
  // -ffreestanding implies -fno-builtin.
  return Target.getOS() != Triple::UnknownOS && !Target.isBPF() &&
         !Target.isNVPTX() && !Target.isAMDGPU() &&
         !F.hasFnAttribute("no-builtins") &&
         F.getParent()->getCodeModel() != CodeModel::Kernel;
}

bool Environment::mayAllocate() const {
  const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
  if (isDisabled(Feature::Heap) || !isHosted() ||
      !isLibFuncEmittable(F.getParent(), &TLI, LibFunc_malloc) ||
      !isLibFuncEmittable(F.getParent(), &TLI, LibFunc_free))
    return false;
  // What a nonblocking function calls must not block either.
  return !isNonblocking(F) &&
         none_of(make_pointee_range(findCallers(F)), isNonblocking);
}

bool Environment::mayComputeIn(Type *Ty) const {
  Ty = Ty->getScalarType();
  if (Ty->isIntegerTy()) {
    // IR without a target is not built for a bare one.
    if (tripleOf(F).getArch() == Triple::UnknownArch)
      return Ty->getIntegerBitWidth() <= 64;
    // BPF has no instruction for the high half of a product, and WebAssembly
    // none for 64 bits.
    unsigned Widest = F.getDataLayout().getLargestLegalIntTypeSizeInBits();
    return !tripleOf(F).isBPF() &&
           Ty->getIntegerBitWidth() <= (isHosted() ? 64 : Widest) &&
           (isHosted() || tripleOf(F).isX86() || tripleOf(F).isAArch64() ||
            (tripleOf(F).isWasm() && Ty->getIntegerBitWidth() <= 32));
  }
  return !F.hasFnAttribute(Attribute::NoImplicitFloat) &&
         !F.getFnAttribute("use-soft-float").getValueAsBool() &&
         AM.getResult<TargetIRAnalysis>(F).getFPOpCost(Ty) <
             TargetTransformInfo::TCC_Expensive;
}

bool Environment::hasWideProduct() const {
  Triple Target = tripleOf(F);
  return Target.getArch() == Triple::UnknownArch ||
         (Target.isArch64Bit() &&
          (Target.isX86() || Target.isAArch64() || Target.isPPC() ||
           (Target.isRISCV() && isHosted())));
}

bool Environment::mayCallKernels() const {
  // A call in a catch block would need a funclet bundle.
  if (F.hasPersonalityFn() &&
      isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn())))
    return false;
  // Nor is a kernel worth its size where a profile shows that nothing runs.
  if (std::optional<Function::ProfileCount> Entries = F.getEntryCount();
      Entries && !Entries->getCount())
    return false;
  // GPUs have no use for a kernel. Code with a section of its own may run where
  // other code cannot be reached. Kernels count in 64 bits.
  Triple Target = tripleOf(F);
  return !Target.isNVPTX() && !Target.isAMDGPU() && !Target.isSPIRV() &&
         !Target.isSPIR() && !Target.isDXIL() && !F.hasSection() &&
         !F.hasOptNone() && !savesSize() && !F.isPresplitCoroutine() &&
         !F.hasFnAttribute(Attribute::StrictFP) &&
         !F.hasFnAttribute(Attribute::NoImplicitFloat) &&
         F.getDataLayout().getPointerSizeInBits() >= 32 &&
         F.getDataLayout().getAllocaAddrSpace() == 0 &&
         mayComputeIn(Type::getInt64Ty(F.getContext()));
}

bool Environment::mayReplaceLibraries() const {
  return !isDisabled(Feature::Kernels) &&
         none_of(
             ArrayRef{Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                      Attribute::SanitizeMemory, Attribute::SanitizeThread},
             [&](Attribute::AttrKind Kind) { return F.hasFnAttribute(Kind); });
}

bool Environment::mayDispatch() const {
  // -mno-avx and its like appear as features that are switched off.
  StringRef Features = F.getFnAttribute("target-features").getValueAsString();
  return !isDisabled(Feature::Dispatch) && isHosted() &&
         tripleOf(F).getArch() == Triple::x86_64 &&
         !is_contained(split(Features, ','), "-avx") &&
         !F.hasFnAttribute(Attribute::NoImplicitFloat);
}

bool Environment::isRecursive() const { return findCallers(F).contains(&F); }

uint64_t Environment::stackBudget() const {
  return isRecursive() ? 0 : MaxTemporaryBytes;
}

bool Environment::maySeeThrough(const CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  return Callee && !Callee->isDeclaration() && !Callee->isInterposable() &&
         !Call.isNoInline() && !Callee->hasOptNone();
}

/// The bytes of the variables of \p F that last as long as its frame. Once
/// inlined, it gives the others back when it ends.
static uint64_t frameBytes(const Function &F) {
  uint64_t Bytes = 0;
  for (const Instruction &I : F.front())
    if (const auto *Variable = dyn_cast<AllocaInst>(&I))
      if (std::optional<TypeSize> Size =
              Variable->getAllocationSize(F.getDataLayout()))
        Bytes += Size->getKnownMinValue();
  return Bytes;
}

/// Whether all that \p F calls needs little stack, or is called below the frame
/// of \p Callee anyway.
static bool callsNothingDeep(const Function &F, const Function &Callee,
                             const TargetLibraryInfo &TLI) {
  SmallSetVector<const Value *, 16> Reached;
  auto AddCalleesOf = [&](const Function &Caller) {
    for (const Instruction &I : instructions(Caller))
      if (const auto *Call = dyn_cast<CallBase>(&I))
        Reached.insert(Call->getCalledOperand());
  };
  Reached.insert(&Callee);
  AddCalleesOf(Callee);
  Reached.remove_if([](const Value *V) { return !isa<Function>(V); });
  size_t Next = Reached.size();
  AddCalleesOf(F);
  for (uint64_t Bytes = 0; Next < Reached.size(); ++Next) {
    const auto *Other = dyn_cast<Function>(Reached[Next]);
    LibFunc Known;
    if (!Other || Next > MaxCallers)
      return false;
    if (Other->isIntrinsic() || Other->doesNotReturn() ||
        TLI.getLibFunc(*Other, Known))
      continue;
    if (Other->isDeclaration() || findCallers(*Other).contains(Other))
      return false;
    Bytes += frameBytes(*Other);
    if (Bytes > Environment::MaxTemporaryBytes)
      return false;
    AddCalleesOf(*Other);
  }
  return true;
}

bool Environment::mayInline(CallBase &Call) const {
  Function *Callee = Call.getCalledFunction();
  if (!maySeeThrough(Call) || Callee == &F || Callee->isPresplitCoroutine() ||
      Callee->hasFnAttribute(Attribute::StrictFP) ||
      Call.getCallingConv() != Callee->getCallingConv() ||
      !AttributeFuncs::areInlineCompatible(F, *Callee) ||
      !AM.getResult<TargetIRAnalysis>(F).areInlineCompatible(&F, Callee) ||
      !isInlineViable(*Callee).isSuccess())
    return false;
  // The callee's variables stay on the stack while the caller calls others.
  uint64_t Bytes = frameBytes(*Callee);
  if (Bytes <= MaxRecursiveBytes)
    return true;
  // LLVM itself inlines the only call of an internal function.
  return !isRecursive() &&
         (Bytes <= MaxTemporaryBytes ||
          (Callee->hasLocalLinkage() && Callee->hasOneUse()) ||
          callsNothingDeep(F, *Callee, AM.getResult<TargetLibraryAnalysis>(F)));
}

/// Whether \p A says how code must be built, and not what one function does or
/// how it is entered.
static bool isInherited(Attribute A) {
  if (A.isStringAttribute())
    return !A.getKindAsString().starts_with("chainfold-") &&
           !is_contained<StringRef>(
               {"min-legal-vector-width", "alloc-family", "interrupt", "signal",
                "save-fp", "cmse_nonsecure_entry", "wasm-export-name",
                "instrument-function-entry", "instrument-function-exit"},
               A.getKindAsString());
  StringRef Name = Attribute::getNameFromAttrKind(A.getKindAsEnum());
  return (Name.starts_with("sanitize_") && !Name.contains("realtime")) ||
         is_contained(
             {Attribute::UWTable, Attribute::VScaleRange, Attribute::NoRedZone,
              Attribute::NullPointerIsValid, Attribute::StackProtect,
              Attribute::StackProtectReq, Attribute::StackProtectStrong,
              Attribute::SafeStack, Attribute::ShadowCallStack,
              Attribute::NoProfile, Attribute::SpeculativeLoadHardening,
              Attribute::FnRetThunkExtern, Attribute::NoCfCheck,
              Attribute::NoSanitizeCoverage, Attribute::NoImplicitFloat,
              Attribute::DisableSanitizerInstrumentation},
             A.getKindAsEnum());
}

AttributeSet Environment::inheritedAttributes() const {
  AttrBuilder Kept(F.getContext());
  for (Attribute A : F.getAttributes().getFnAttrs())
    if (isInherited(A))
      Kept.addAttribute(A);
  return AttributeSet::get(F.getContext(), Kept);
}
