//===- KernelsPass.cpp - Generate code for products -----------------------===//

#include "chainfold/Kernels/KernelsPass.h"
#include "chainfold/Kernels/TreeWriter.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Support/DebugCounter.h"

#define DEBUG_TYPE "chainfold-kernels"

using namespace llvm;
using namespace chainfold;

DEBUG_COUNTER(KernelCounter, DEBUG_TYPE,
              "Controls which matrix expressions become kernels");

/// Unrolled code that takes longer than this is larger than any kernel.
static constexpr double LargeLoweringCycles = 600;

static cl::opt<bool>
    AlwaysGenerate("chainfold-kernels-always", cl::Hidden,
                   cl::desc("For testing: generate kernels that do not pay"));

static double estimateLoweredTree(const MatrixTree &Tree,
                                  const VectorUnit &Unit) {
  double Cycles = 0;
  for (NodeId Id : Tree.Graph.reachable(Tree.Request.Root)) {
    ProductNode Node = Tree.Graph[Id];
    uint64_t Rows = Node.Rows.size(), Columns = Node.Columns.size();
    if (hasRowMajorIntrinsics())
      std::swap(Rows, Columns);
    if (Node.Kind == NodeKind::Product)
      Cycles += estimateLowering(
          Unit, {Rows, Tree.Graph[Node.Left].Columns.size(), Columns});
    else if (Node.Kind == NodeKind::Transpose)
      Cycles += estimateLoweredTranspose(Unit, Rows, Columns);
    else if (Node.Kind != NodeKind::Leaf)
      Cycles += estimateLowering(Unit, {Rows, 1, Columns}) / 3;
  }
  return Cycles;
}

/// LLVM's lowering keeps values in registers, where a kernel needs memory.
static double estimateSlots(const MatrixTree &Tree, const VectorUnit &Unit) {
  auto Estimate = [&](const Value *Matrix) {
    return 2 +
           double(cast<FixedVectorType>(Matrix->getType())->getNumElements()) /
               Unit.Lanes;
  };
  double Cycles = Tree.isStored() ? 0 : Estimate(Tree.Root);
  for (const TreeLeaf &Leaf : Tree.Leaves)
    if (!Leaf.IsInMemory)
      Cycles += Estimate(Leaf.Matrix);
  return Cycles;
}

static bool shouldGenerate(const MatrixTree &Tree, const Function &F,
                           const TargetTransformInfo &TTI, bool SavesSize,
                           OptimizationRemarkEmitter &ORE) {
  auto Decline = [&](StringRef Name, StringRef Reason) {
    ORE.emit([&] {
      return OptimizationRemarkMissed(DEBUG_TYPE, Name, Tree.Product)
             << "product left to LLVM's lowering: " << Reason;
    });
    return false;
  };
  if (F.hasFnAttribute(Attribute::StrictFP))
    return Decline("StrictFP", "the function is strictfp");
  if (!KernelGenerator::supports(Tree.Rules.Element))
    return Decline("ElementType",
                   "kernels need float, double, or integers of 8 to 64 bits");
  KernelGenerator Generator(F, TTI, Tree.Rules);
  if (Generator.unit().Lanes == 1)
    return Decline("NoVectors", "the target has no vectors of this type");
  std::optional<double> Cycles = Generator.estimate(Tree.Request);
  if (!Cycles)
    return Decline("TooLarge", "an intermediate result exceeds 1 MiB");

  *Cycles += estimateSlots(Tree, Generator.unit());
  double Lowering = estimateLoweredTree(Tree, Generator.unit());
  if (SavesSize && Lowering < LargeLoweringCycles)
    return Decline("Size", "a kernel might be larger");
  if (!AlwaysGenerate && !KernelGenerator::beatsLowering(*Cycles, Lowering))
    return Decline("Small", "a kernel would be no faster");
  if (!DebugCounter::shouldExecute(KernelCounter))
    return false;

  ORE.emit([&] {
    ProductNode Result = Tree.Graph[Tree.Request.Root];
    return OptimizationRemark(DEBUG_TYPE, "Generated", Tree.Product)
           << "generated a kernel for a " << ore::NV("Rows", Result.Rows.size())
           << "x" << ore::NV("Columns", Result.Columns.size())
           << " result: an estimated " << ore::NV("Cycles", uint64_t(*Cycles))
           << " cycles instead of "
           << ore::NV("LoweringCycles", uint64_t(Lowering));
  });
  return true;
}

PreservedAnalyses KernelsPass::run(Function &F, FunctionAnalysisManager &AM) {
  auto HasProduct = [](const BasicBlock &Block) {
    return any_of(Block, isMatrixProduct);
  };
  if (none_of(F, HasProduct))
    return PreservedAnalyses::all();

  auto &AA = AM.getResult<AAManager>(F);
  auto &TTI = AM.getResult<TargetIRAnalysis>(F);
  auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
  SmallVector<std::unique_ptr<MatrixTree>> Chosen;
  for (BasicBlock *Block : depth_first(&F))
    for (std::unique_ptr<MatrixTree> &Tree : readTrees(*Block, AA))
      if (shouldGenerate(*Tree, F, TTI, Slot.savesSize(F), ORE))
        Chosen.push_back(std::move(Tree));
  if (Chosen.empty())
    return PreservedAnalyses::all();
  writeTrees(Chosen, TTI);
  return PreservedAnalyses::none();
}
