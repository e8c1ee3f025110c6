//===- SmallProductsPass.cpp - Small matrix classes -----------------------===//

#include "chainfold/Matmul/SmallProductsPass.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Read/Small/SmallChains.h"
#include "chainfold/Matmul/Values/ValueChains.h"
#include "chainfold/Support/Environment.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LowerMatrixIntrinsics.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace chainfold;

/// Named metadata that marks a module whose intrinsics we must lower.
static constexpr StringLiteral NeedsLowering = "chainfold.needs.lowering";

/// Whether some order could be cheaper than another: sizes differ, a factor
/// repeats, or a loop may leave some factors invariant.
static bool hasChoice(const SmallChains::Chain &Chain, SmallChains &Found,
                      FunctionAnalysisManager &FAM) {
  SmallPtrSet<const Value *, 8> Factors;
  return any_of(Chain, [&](CallBase *Call) {
    const SmallProduct &Product = Found.productOf(*Call);
    if (!Product.multiplies())
      return false;
    if (Product.Rows != Product.Inner || Product.Inner != Product.Columns)
      return true;
    for (const SmallProduct::Operand *Matrix : {&Product.Left, &Product.Right})
      if (!Factors.insert(Call->getArgOperand(Matrix->Lanes.front().first))
               .second)
        return true;
    return FAM.getResult<LoopAnalysis>(*Call->getFunction())
               .getLoopFor(Call->getParent()) != nullptr;
  });
}

/// The inputs that the callee still reads once it has written part of an output
/// that may overlap them.
static SmallVector<unsigned, 2>
findPossibleOverlaps(CallBase &Call, const SmallProduct &Product,
                     AAResults &AA) {
  SmallVector<unsigned, 2> Inputs;
  if (!Product.Output || Call.paramHasAttr(*Product.Output, Attribute::NoAlias))
    return Inputs;
  auto Location = [&](unsigned Argument) {
    return MemoryLocation::getAfter(Call.getArgOperand(Argument));
  };
  for (auto [Index, Access] : enumerate(Product.Effect.Arguments))
    if (Access.IsReadLate && !Call.paramHasAttr(Index, Attribute::NoAlias) &&
        !AA.isNoAlias(Location(Index), Location(*Product.Output)))
      Inputs.push_back(Index);
  return Inputs;
}

namespace {
/// Replaces the chains of one module by intrinsics.
class ChainReplacer {
public:
  ChainReplacer(FunctionAnalysisManager &FAM, const MatmulOptions &Options)
      : FAM(FAM), Options(Options) {}

  /// With \p Pretends, it takes the chains that lack permission too.
  void run(Module &M, bool Pretends);

  SetVector<Function *> Changed;
  bool LacksPermission = false;

private:
  Environment around(CallBase &Call) const {
    return {*Call.getFunction(), FAM, Options.Slot};
  }
  bool dropHiddenCalls(SmallChains::Chain &Chain, SmallChains &Found,
                       bool Pretends);

  FunctionAnalysisManager &FAM;
  const MatmulOptions &Options;
};
} // namespace

/// Returns whether a chain is left without the calls that must stay calls.
bool ChainReplacer::dropHiddenCalls(SmallChains::Chain &Chain,
                                    SmallChains &Found, bool Pretends) {
  CallBase *Hidden = nullptr;
  erase_if(Chain, [&](CallBase *Call) {
    return !Environment::maySeeThrough(*Call) && (Hidden = Call);
  });
  if (Hidden && !Pretends)
    Options.remark(
        FAM.getResult<OptimizationRemarkEmitterAnalysis>(
            *Hidden->getFunction()),
        [&] {
          return OptimizationRemarkMissed(MatmulPassName, "NoInline", Hidden)
                 << "this matrix product keeps its place in its chain: its "
                    "function may not be inlined";
        });
  return count_if(Chain, [&](CallBase *Call) {
           return Found.productOf(*Call).multiplies();
         }) > 1;
}

void ChainReplacer::run(Module &M, bool Pretends) {
  SmallChains Found(M, Pretends ||
                           OptimizationRemarkEmitter::allowExtraAnalysis(
                               M.getContext(), MatmulPassName) ||
                           any_of(M, [&](Function &F) {
                             return Environment(F, FAM).mayReorderProducts();
                           }));
  auto IsStrict = [&](CallBase *Call) {
    return !Found.productOf(*Call).Effect.Flags.allowReassoc() &&
           !around(*Call).mayReorderProducts();
  };
  // The intrinsics become unrolled vector code, and a call is smaller.
  auto MustStay = [&](CallBase *Call) {
    return around(*Call).savesSize() ||
           Call->getFunction()->hasFnAttribute(Attribute::NoImplicitFloat);
  };
  SmallVector<std::pair<CallBase *, SmallVector<unsigned, 2>>> Replacements;
  for (SmallChains::Chain &Chain : Found.chains()) {
    if (any_of(Chain, MustStay) || !hasChoice(Chain, Found, FAM) ||
        !dropHiddenCalls(Chain, Found, Pretends))
      continue;
    if (!Pretends) {
      // A scaling that must stay as written does not hold back the products.
      erase_if(Chain, [&](CallBase *Call) {
        return Found.productOf(*Call).OnlyScales && IsStrict(Call);
      });
      LacksPermission |= any_of(Chain, IsStrict);
      if (any_of(Chain, IsStrict) || !mayRewriteChain())
        continue;
    }
    for (CallBase *Call : Chain)
      Replacements.emplace_back(
          Call,
          findPossibleOverlaps(*Call, Found.productOf(*Call),
                               FAM.getResult<AAManager>(*Call->getFunction())));
  }

  for (auto &[Call, MayOverlap] : Replacements) {
    SmallProduct Product = Found.productOf(*Call);
    if (around(*Call).mayReorderProducts())
      Product.Effect.Flags |= algebraFlags();
    Changed.insert(Call->getFunction());
    replaceByIntrinsic(*Call, Product, MayOverlap);
  }
  for (Function *F : Changed)
    FAM.invalidate(*F, PreservedAnalyses::none());
}

/// Takes the temporaries apart, as LLVM's own passes do in a default pipeline.
static void cleanUp(Function &F, FunctionAnalysisManager &FAM) {
  runPass(SROAPass(SROAOptions::PreserveCFG), F, FAM);
  runPass(InstCombinePass(), F, FAM);
}

/// Reports on a copy of \p M in which all chains are replaced and inlined.
static void preview(Module &M, FunctionAnalysisManager &FAM,
                    const MatmulOptions &Options) {
  std::unique_ptr<Module> Copy = CloneModule(M);
  ChainReplacer Replacer(FAM, Options);
  Replacer.run(*Copy, /*Pretends=*/true);
  SetVector<Function *> &Near = Replacer.Changed;
  // A function with one product of a chain is a helper.
  for (size_t Next = 0, Depth = 0; Depth < SmallChains::MaxHelperDepth; ++Depth)
    for (size_t End = Near.size(); Next < End; ++Next)
      if (Near[Next]->getInstructionCount() <= MaxHelperSize)
        for (CallBase *Call : callsOf(*Near[Next]))
          Near.insert(Call->getCaller());
  auto IsWanted = [&](CallBase &Call) {
    return isAccessorCall(Call) || Near.contains(Call.getCalledFunction());
  };
  for (Function *F : Near) {
    flatten(findCalls(*F, IsWanted), IsWanted, FAM);
    cleanUp(*F, FAM);
    reportValueChains(*F, FAM, Options);
  }
  for (Function &F : *Copy)
    FAM.clear(F, F.getName());
}

/// A function's permission must be on its products before it is inlined.
static bool permitMatrixTypes(Module &M, FunctionAnalysisManager &FAM) {
  SetVector<Function *> Permitted;
  for (Function &Callee : M)
    if (Callee.getIntrinsicID() == Intrinsic::matrix_multiply)
      for (CallBase *Call : callsOf(Callee))
        if (Function &F = *Call->getCaller();
            Environment(F, FAM).mayReorderProducts() &&
            !F.hasFnAttribute(Attribute::StrictFP) && !F.hasOptNone())
          Permitted.insert(&F);
  for (Function *F : Permitted)
    permitValueChains(*F);
  return !Permitted.empty();
}

bool chainfold::hasSmallProducts(const Module &M) {
  return M.getNamedMetadata(NeedsLowering);
}

PreservedAnalyses SmallProductsPass::run(Module &M, ModuleAnalysisManager &AM) {
  auto &FAM = AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  if (Options.PrintTo) {
    if (!hasRowMajorIntrinsics())
      preview(M, FAM, Options);
    return PreservedAnalyses::all();
  }
  bool Changed = permitMatrixTypes(M, FAM);
  ChainReplacer Replacer(FAM, Options);
  if (!hasRowMajorIntrinsics())
    Replacer.run(M, /*Pretends=*/false);
  if (Replacer.LacksPermission && OptimizationRemarkEmitter::allowExtraAnalysis(
                                      M.getContext(), MatmulPassName))
    preview(M, FAM, Options);
  if (!Replacer.Changed.empty()) {
    M.getOrInsertNamedMetadata(NeedsLowering);
    Changed = true;
  }
  if (Options.Slot.At == Stage::Explicit)
    for (Function *F : Replacer.Changed)
      cleanUp(*F, FAM);
  return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}

PreservedAnalyses LowerSmallProductsPass::run(Module &M,
                                              ModuleAnalysisManager &AM) {
  NamedMDNode *Mark = M.getNamedMetadata(NeedsLowering);
  if (!Mark)
    return PreservedAnalyses::all();
  M.eraseNamedMetadata(Mark);

  auto &FAM = AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  auto IsMatrixIntrinsic = [](const Instruction &I) {
    const auto *Call = dyn_cast<IntrinsicInst>(&I);
    return Call && is_contained({Intrinsic::matrix_multiply,
                                 Intrinsic::matrix_transpose},
                                Call->getIntrinsicID());
  };
  FunctionPassManager Lowering;
  Lowering.addPass(LowerMatrixIntrinsicsPass());
  Lowering.addPass(EarlyCSEPass());
  for (Function &F : M)
    if (any_of(instructions(F), IsMatrixIntrinsic))
      Lowering.run(F, FAM);
  return PreservedAnalyses::none();
}
