//===- Plugin.cpp - Pass names, options and extension points --------------===//

#include "chainfold/Commute/CommutePass.h"
#include "chainfold/Index/IndexPass.h"
#include "chainfold/Matmul/KernelsPass.h"
#include "chainfold/Matmul/MatmulPass.h"
#include "chainfold/Matmul/MemoryProductsPass.h"
#include "chainfold/Matmul/SmallProductsPass.h"
#include "chainfold/Matmul/Write/SizeTests.h"
#include "chainfold/Reshape/ReshapePass.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "chainfold/Support/PermissionsPass.h"
#include "chainfold/Unflatten/UnflattenPass.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// A name in -passes, taken apart.
struct PassRequest {
  std::optional<Feature> Kind; ///< All of them if empty.
  MatmulOptions Options;
  bool Schedule = false;
  std::shared_ptr<FailedRoots> Failed;

  bool wants(Feature Candidate) const { return !Kind || Kind == Candidate; }
};

/// \p PassT, except in kernels, which are generated in their final form.
template <typename PassT> struct OutsideKernels : PassT {
  using PassT::PassT;
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &AM) {
    return F.getName().starts_with("chainfold.kernel")
               ? PreservedAnalyses::all()
               : PassT::run(F, AM);
  }
};
} // namespace

static constexpr StringLiteral PassNames[] = {
    "chainfold-reshape", "chainfold-matmul",    "chainfold-kernels",
    "chainfold-index",   "chainfold-unflatten", "chainfold-commute"};

static constexpr StringLiteral PermissionsName = "chainfold-permissions";

static StringRef nameOf(Feature Pass) { return PassNames[unsigned(Pass)]; }

/// Whether \p PassT belongs in the slot of \p Request.
template <typename PassT>
static bool isDue(Feature Kind, const PassRequest &Request) {
  Stage At = Request.Options.Slot.At;
  if (At == Stage::Explicit)
    return Request.wants(Kind);
  return PassT::runsAt(At) && !isDisabled(Kind);
}

static void addPasses(FunctionPassManager &FPM, const PassRequest &Request) {
  PipelineSlot Slot = Request.Options.Slot;
  if (isDue<ReshapePass>(Feature::Reshape, Request))
    FPM.addPass(OutsideKernels<ReshapePass>(Slot));
  if (isDue<MatmulPass>(Feature::Matmul, Request))
    FPM.addPass(MatmulPass(Request.Options));
  if (isDue<KernelsPass>(Feature::Kernels, Request))
    FPM.addPass(KernelsPass(Slot));
  if (isDue<IndexPass>(Feature::Index, Request))
    FPM.addPass(OutsideKernels<IndexPass>(Slot, Request.Failed));
  if (isDue<UnflattenPass>(Feature::Unflatten, Request))
    FPM.addPass(OutsideKernels<UnflattenPass>(Slot));
  if (isDue<CommutePass>(Feature::Commute, Request))
    FPM.addPass(OutsideKernels<CommutePass>(Slot, Request.Schedule));
  if (Slot.At != Stage::Explicit &&
      isDue<SinkBehindSizeTestsPass>(Feature::Matmul, Request))
    FPM.addPass(SinkBehindSizeTestsPass());
}

static void addPasses(ModulePassManager &MPM, const PassRequest &Request) {
  if (Request.Options.Slot.At == Stage::Explicit &&
      Request.wants(Feature::Matmul) && !Request.Options.PrintTo)
    MPM.addPass(PermissionsPass());
  // Readers that look into callees are module passes.
  if (isDue<SmallProductsPass>(Feature::Matmul, Request))
    MPM.addPass(SmallProductsPass(Request.Options));
  if (isDue<MemoryProductsPass>(Feature::Matmul, Request))
    MPM.addPass(MemoryProductsPass(Request.Options));
  FunctionPassManager FPM;
  addPasses(FPM, Request);
  if (!FPM.isEmpty())
    MPM.addPass(createModuleToFunctionPassAdaptor(std::move(FPM)));
  if (isDue<LowerSmallProductsPass>(Feature::Matmul, Request))
    MPM.addPass(LowerSmallProductsPass());
}

[[noreturn]] static void rejectParameter(StringRef Pass, StringRef Parameter,
                                         StringRef Valid) {
  // A parsing callback cannot return an error, and declining would only get
  // "unknown pass name".
  WithColor::error() << "invalid " << Pass << " parameter '" << Parameter
                     << "'; valid parameters: " << Valid << '\n';
  std::exit(1);
}

static void parseParameter(StringRef Parameter, PassRequest &Request) {
  StringRef Pass = Request.Kind ? nameOf(*Request.Kind) : "chainfold";
  if (Request.Kind == Feature::Matmul) {
    if (Parameter != "cost=flops" && Parameter != "cost=target")
      rejectParameter(Pass, Parameter, "cost=target, cost=flops");
    Request.Options.CountFlops = Parameter == "cost=flops";
  } else if (Request.Kind == Feature::Commute) {
    if (Parameter != "schedule")
      rejectParameter(Pass, Parameter, "schedule");
    Request.Schedule = true;
  } else {
    rejectParameter(Pass, Parameter, "none");
  }
}

static std::optional<PassRequest> parseRequest(StringRef Text) {
  PassRequest Request;
  if (Text.consume_front("print<") && Text.consume_back(">"))
    Request.Options.PrintTo = &errs();
  auto [Name, Parameters] = Text.split('<');
  const StringLiteral *Known = find(PassNames, Name);
  if (Known != std::end(PassNames))
    Request.Kind = Feature(Known - PassNames);
  else if (Name != "chainfold")
    return std::nullopt;
  if (Request.Options.PrintTo && Request.Kind != Feature::Matmul)
    return std::nullopt;
  if (Parameters.consume_back(">") && !Parameters.empty())
    for (StringRef Parameter : split(Parameters, ';'))
      parseParameter(Parameter, Request);
  return Request;
}

template <typename ManagerT>
static bool parsePass(StringRef Text, ManagerT &PM,
                      ArrayRef<PassBuilder::PipelineElement> Inner) {
  std::optional<PassRequest> Request = parseRequest(Text);
  if (!Request || !Inner.empty())
    return false;
  addPasses(PM, *Request);
  return true;
}

static bool parsePermissions(StringRef Text, ModulePassManager &MPM,
                             ArrayRef<PassBuilder::PipelineElement> Inner) {
  if (Text != PermissionsName || !Inner.empty())
    return false;
  MPM.addPass(PermissionsPass());
  return true;
}

static void registerCallbacks(PassBuilder &PB) {
  // A host calls this once for each time that the plugin is named.
  ModulePassManager Probe;
  if (!errorToBool(PB.parsePassPipeline(Probe, PermissionsName)))
    return;
  PB.registerPipelineParsingCallback(parsePermissions);
  PB.registerPipelineParsingCallback(parsePass<FunctionPassManager>);
  PB.registerPipelineParsingCallback(parsePass<ModulePassManager>);

  PB.registerPipelineStartEPCallback(
      [](ModulePassManager &MPM, OptimizationLevel Level) {
        if (Level != OptimizationLevel::O0)
          MPM.addPass(PermissionsPass());
      });
  // The callback for an extension point. Later LLVMs pass more arguments.
  auto JoinAt = [Failed = std::make_shared<FailedRoots>()](Stage At) {
    return [At, Failed](auto &PM, OptimizationLevel Level, auto...) {
      if (Level == OptimizationLevel::O0)
        return;
      PassRequest Request;
      Request.Options.Slot = {At, Level.isOptimizingForSize()};
      Request.Failed = Failed;
      addPasses(PM, Request);
    };
  };
  PB.registerPipelineEarlySimplificationEPCallback(
      JoinAt(Stage::EarlySimplification));
  PB.registerPeepholeEPCallback(JoinAt(Stage::Peephole));
  PB.registerScalarOptimizerLateEPCallback(JoinAt(Stage::ScalarOptimizerLate));
  PB.registerOptimizerEarlyEPCallback(JoinAt(Stage::OptimizerEarly));
  PB.registerVectorizerStartEPCallback(JoinAt(Stage::VectorizerStart));
  PB.registerOptimizerLastEPCallback(JoinAt(Stage::OptimizerLast));
  PB.registerFullLinkTimeOptimizationEarlyEPCallback(
      JoinAt(Stage::LinkTimeEarly));
  PB.registerFullLinkTimeOptimizationLastEPCallback(
      JoinAt(Stage::LinkTimeLast));

  if (PassInstrumentationCallbacks *PIC =
          PB.getPassInstrumentationCallbacks()) {
    PIC->addClassToPassName(PermissionsPass::name(), PermissionsName);
    PIC->addClassToPassName(ReshapePass::name(), nameOf(Feature::Reshape));
    PIC->addClassToPassName(SmallProductsPass::name(), nameOf(Feature::Matmul));
    PIC->addClassToPassName(LowerSmallProductsPass::name(),
                            nameOf(Feature::Matmul));
    PIC->addClassToPassName(MemoryProductsPass::name(),
                            nameOf(Feature::Matmul));
    PIC->addClassToPassName(SinkBehindSizeTestsPass::name(),
                            nameOf(Feature::Matmul));
    PIC->addClassToPassName(MatmulPass::name(), nameOf(Feature::Matmul));
    PIC->addClassToPassName(KernelsPass::name(), nameOf(Feature::Kernels));
    PIC->addClassToPassName(IndexPass::name(), nameOf(Feature::Index));
    PIC->addClassToPassName(UnflattenPass::name(), nameOf(Feature::Unflatten));
    PIC->addClassToPassName(CommutePass::name(), nameOf(Feature::Commute));
  }
}

/// For hosts that read their options before they load a plugin, as rustc does.
static void readOptionsFromEnvironment() {
  SmallVector<StringRef> Words;
  SplitString(std::getenv("CHAINFOLD_OPTIONS"), Words);
  for (StringRef Word : Words) {
    auto [Name, List] = Word.ltrim('-').split('=');
    cl::Option *Known = cl::getRegisteredOptions().lookup(Name);
    if (!Known || !Name.starts_with("chainfold-")) {
      WithColor::error() << "CHAINFOLD_OPTIONS: unknown option '" << Word
                         << "'\n";
      std::_Exit(1);
    }
    SmallVector<StringRef> Values;
    List.split(Values, ',',
               Known->getMiscFlags() & cl::CommaSeparated ? -1 : 0);
    for (StringRef Value : Values)
      if (Known->addOccurrence(0, Name, Value))
        std::_Exit(1);
  }
}

static PassPluginLibraryInfo describePlugin() {
  readOptionsFromEnvironment();
  PassPluginLibraryInfo Info{LLVM_PLUGIN_API_VERSION, "Chainfold",
                             LLVM_VERSION_STRING, registerCallbacks};
  callBeforeCodeGen(Info, [](Module &M, TargetMachine &Target, auto, auto &) {
    if (Target.getOptLevel() != CodeGenOptLevel::None &&
        !isDisabled(Feature::Commute))
      guardRecurrences(M);
    return false;
  });
  return Info;
}

extern "C" {
/// The dynamic linker binds every copy of the plugin to this variable in the
/// first, which is the only one that was initialised. See VersionGuard.cpp.
[[gnu::visibility("default")]] PassPluginLibraryInfo (*ChainfoldDescription)() =
    [] {
      static const PassPluginLibraryInfo Info = describePlugin();
      return Info;
    };

[[gnu::visibility("default")]] PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return ChainfoldDescription();
}
}
