//===- SmallProductsPass.cpp - Small matrix classes -----------------------===//

#include "chainfold/Matmul/SmallProductsPass.h"
#include "chainfold/Matmul/Read/Small/SmallChains.h"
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

static void remarkMissingPermission(CallBase &Last, unsigned Products,
                                    FunctionAnalysisManager &FAM) {
  FAM.getResult<OptimizationRemarkEmitterAnalysis>(*Last.getFunction())
      .emit([&] {
        return OptimizationRemarkMissed(MatmulPassName, "NeedsReassoc", &Last)
               << "did not look for a better order of these "
               << ore::NV("Products", Products)
               << " matrix products: their arithmetic lacks reassoc; allow it "
                  "with -ffast-math";
      });
}

PreservedAnalyses SmallProductsPass::run(Module &M, ModuleAnalysisManager &AM) {
  if (Options.PrintTo || hasRowMajorIntrinsics())
    return PreservedAnalyses::all();
  auto &FAM = AM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  SmallChains Found(M, OptimizationRemarkEmitter::allowExtraAnalysis(
                           M.getContext(), MatmulPassName));

  struct Replacement {
    CallBase *Call;
    const SmallProduct *Product;
    SmallVector<unsigned, 2> MayOverlap;
  };
  SmallVector<Replacement> Replacements;
  for (SmallChains::Chain &Chain : Found.chains()) {
    // The intrinsics become unrolled vector code, and a call is smaller.
    auto MustStay = [&](CallBase *Call) {
      Function &F = *Call->getFunction();
      return Environment(F, FAM, Options.Slot).savesSize() ||
             F.hasFnAttribute(Attribute::NoImplicitFloat);
    };
    if (any_of(Chain, MustStay) || !hasChoice(Chain, Found, FAM))
      continue;
    if (any_of(Chain, [&](CallBase *Call) {
          return !Found.productOf(*Call).Effect.Flags.allowReassoc();
        })) {
      remarkMissingPermission(
          *Chain.back(),
          count_if(Chain,
                   [&](CallBase *Call) {
                     return Found.productOf(*Call).multiplies();
                   }),
          FAM);
      continue;
    }
    if (!mayRewriteChain())
      continue;
    for (CallBase *Call : Chain) {
      const SmallProduct &Product = Found.productOf(*Call);
      Replacements.push_back({Call, &Product,
                              findPossibleOverlaps(*Call, Product,
                                                   FAM.getResult<AAManager>(
                                                       *Call->getFunction()))});
    }
  }
  if (Replacements.empty())
    return PreservedAnalyses::all();

  SetVector<Function *> Changed;
  for (const Replacement &Next : Replacements) {
    Changed.insert(Next.Call->getFunction());
    replaceByIntrinsic(*Next.Call, *Next.Product, Next.MayOverlap);
  }
  M.getOrInsertNamedMetadata(NeedsLowering);

  // In a default pipeline, LLVM's own passes take the temporaries apart.
  if (Options.Slot.At == Stage::Explicit) {
    FunctionPassManager CleanUp;
    CleanUp.addPass(SROAPass(SROAOptions::PreserveCFG));
    CleanUp.addPass(InstCombinePass());
    for (Function *F : Changed) {
      FAM.invalidate(*F, PreservedAnalyses::none());
      CleanUp.run(*F, FAM);
    }
  }
  return PreservedAnalyses::none();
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
