//===- Compat.h - Differences between LLVM versions -------------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_COMPAT_H
#define CHAINFOLD_SUPPORT_COMPAT_H

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

namespace chainfold {

inline llvm::Function *
declareIntrinsic(llvm::Module &M, llvm::Intrinsic::ID ID,
                 llvm::ArrayRef<llvm::Type *> Overloads = {}) {
#if LLVM_VERSION_MAJOR >= 20
  return llvm::Intrinsic::getOrInsertDeclaration(&M, ID, Overloads);
#else
  return llvm::Intrinsic::getDeclaration(&M, ID, Overloads);
#endif
}

inline llvm::Intrinsic::ID findIntrinsic(llvm::StringRef Name) {
#if LLVM_VERSION_MAJOR >= 20
  return llvm::Intrinsic::lookupIntrinsicID(Name);
#else
  return llvm::Function::lookupIntrinsicID(Name);
#endif
}

/// What holds whatever an instruction's flags and metadata promise.
inline llvm::KnownBits knownBitsWithoutFlags(const llvm::Value &V,
                                             const llvm::DataLayout &DL) {
  llvm::SimplifyQuery Query(DL, nullptr, nullptr, nullptr, nullptr,
                            /*UseInstrInfo=*/false);
#if LLVM_VERSION_MAJOR >= 21
  return llvm::computeKnownBits(&V, Query);
#else
  return llvm::computeKnownBits(&V, /*Depth=*/0, Query);
#endif
}

/// The predicate that m_ICmp and its relatives bind.
#if LLVM_VERSION_MAJOR >= 20
using MatchedPredicate = llvm::CmpPredicate;
#else
using MatchedPredicate = llvm::CmpInst::Predicate;
#endif

inline bool hasSameSign([[maybe_unused]] const llvm::ICmpInst &Compare) {
#if LLVM_VERSION_MAJOR >= 20
  return Compare.hasSameSign();
#else
  return false;
#endif
}

inline llvm::Attribute noCaptureAttribute(llvm::LLVMContext &Context) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Attribute::getWithCaptureInfo(Context,
                                             llvm::CaptureInfo::none());
#else
  return llvm::Attribute::get(Context, llvm::Attribute::NoCapture);
#endif
}

/// Whether \p F is `[[clang::nonblocking]]`. That shows in the IR only under
/// RealtimeSanitizer.
inline bool isNonblocking([[maybe_unused]] const llvm::Function &F) {
#if LLVM_VERSION_MAJOR >= 20
  return F.hasFnAttribute(llvm::Attribute::SanitizeRealtime);
#else
  return false;
#endif
}

inline llvm::SCEVExpander makeExpander(llvm::ScalarEvolution &SE,
                                       const char *Name) {
#if LLVM_VERSION_MAJOR >= 22
  return llvm::SCEVExpander(SE, Name);
#else
  return llvm::SCEVExpander(SE, SE.getDataLayout(), Name);
#endif
}

inline bool hasMaskedLoad(const llvm::TargetTransformInfo &TTI,
                          const llvm::LoadInst &Load) {
#if LLVM_VERSION_MAJOR >= 21
  return TTI.isLegalMaskedLoad(Load.getType(), Load.getAlign(),
                               Load.getPointerAddressSpace());
#else
  return TTI.isLegalMaskedLoad(Load.getType(), Load.getAlign());
#endif
}

/// Has the host call \p Callback before it generates code, if it can.
template <typename CallbackT>
void callBeforeCodeGen([[maybe_unused]] llvm::PassPluginLibraryInfo &Info,
                       [[maybe_unused]] CallbackT Callback) {
#if LLVM_VERSION_MAJOR >= 22
  Info.PreCodeGenCallback = Callback;
#endif
}

/// Whether a debug counter allows its next rewrite. Before LLVM 22,
/// shouldExecute ignores the counter under NDEBUG.
template <typename CounterT> bool counterAllows(CounterT &Counter) {
#if LLVM_VERSION_MAJOR >= 22
  return llvm::DebugCounter::shouldExecute(Counter);
#else
  return !llvm::DebugCounter::isCounterSet(Counter) ||
         llvm::DebugCounter::shouldExecuteImpl(Counter);
#endif
}

/// Whether llvm.lifetime markers take a size before the pointer.
constexpr bool LifetimeMarkersHaveSize = LLVM_VERSION_MAJOR < 22;

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_COMPAT_H
