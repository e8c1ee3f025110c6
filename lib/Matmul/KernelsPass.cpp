//===- KernelsPass.cpp - Generate code for products -----------------------===//

#include "chainfold/Matmul/KernelsPass.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/Batches.h"
#include "chainfold/Matmul/Values/Packed.h"
#include "chainfold/Matmul/Values/TreeCosts.h"
#include "chainfold/Matmul/Values/TreeWriter.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/Local.h"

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

namespace {

/// Decides, for each tree, between a kernel, packed products and neither.
class Chooser {
public:
  Chooser(const Function &F, const TargetTransformInfo &TTI, bool SavesSize,
          OptimizationRemarkEmitter &ORE)
      : F(F), TTI(TTI), SavesSize(SavesSize), ORE(ORE) {}

  void choose(std::unique_ptr<MatrixTree> Tree);

  SmallVector<std::unique_ptr<MatrixTree>> Kernels;
  SmallVector<std::pair<WeakVH, VectorUnit>> Packed;

private:
  void pack(Instruction &Call, const VectorUnit &Unit);

  const Function &F;
  const TargetTransformInfo &TTI;
  bool SavesSize;
  OptimizationRemarkEmitter &ORE;
  SmallPtrSet<Value *, 8> KernelResults;
};

} // namespace

void Chooser::pack(Instruction &Call, const VectorUnit &Unit) {
  if (!counterAllows(KernelCounter))
    return;
  Packed.emplace_back(&Call, Unit);
  ORE.emit([&] {
    MatrixShape Result = matchMatrixOperation(Call)->Result;
    return OptimizationRemark(DEBUG_TYPE, "Packed", &Call)
           << "packed a " << ore::NV("Rows", Result.Rows) << "x"
           << ore::NV("Columns", Result.Columns)
           << " result into whole vectors";
  });
}

void Chooser::choose(std::unique_ptr<MatrixTree> Tree) {
  auto Decline = [&](StringRef Name, StringRef Reason) {
    ORE.emit([&] {
      return OptimizationRemarkMissed(DEBUG_TYPE, Name, Tree->Product)
             << "product left to LLVM's lowering: " << Reason;
    });
  };
  if (F.hasFnAttribute(Attribute::StrictFP))
    return Decline("StrictFP", "the function is strictfp");
  if (!KernelGenerator::supports(Tree->Rules.Element))
    return Decline("ElementType",
                   "kernels need float, double, or integers of 8 to 64 bits");
  KernelGenerator Generator(F, TTI, Tree->Rules);
  if (Generator.unit().Lanes == 1)
    return Decline("NoVectors", "the target has no vectors of this type");
  std::optional<double> Cycles = Generator.estimate(Tree->Request);
  if (!Cycles)
    return Decline("TooLarge", "an intermediate result exceeds 1 MiB");

  LoweredTree Without = estimateLoweredTree(*Tree, Generator);
  double Lowering = Without.Cycles;
  // Short unrolled code keeps its values in registers, which spares it its
  // worst cases. Longer code goes through the stack as a kernel does.
  bool IsShort = Lowering < LargeLoweringCycles;
  double Slots =
      IsShort ? estimateSlots(*Tree, Generator.unit(), KernelResults) : 0;
  *Cycles += Slots;
  bool Pays = Slots > 0 ? *Cycles < 0.95 * Lowering
                        : KernelGenerator::beatsLowering(*Cycles, Lowering);
  bool Grows = SavesSize && IsShort;
  if (Grows || !(Pays || AlwaysGenerate)) {
    for (Instruction *Call : Without.Packed)
      pack(*Call, Generator.unit());
    if (!Without.Packed.empty())
      return;
    return Grows ? Decline("Size", "a kernel might be larger")
                 : Decline("Small", "a kernel would be no faster");
  }
  if (!counterAllows(KernelCounter))
    return;

  ORE.emit([&] {
    MatrixNode Result = Tree->Dag[Tree->Request.Root];
    return OptimizationRemark(DEBUG_TYPE, "Generated", Tree->Product)
           << "generated a kernel for a " << ore::NV("Rows", Result.Rows) << "x"
           << ore::NV("Columns", Result.Columns) << " result: an estimated "
           << ore::NV("Cycles", uint64_t(*Cycles)) << " cycles instead of "
           << ore::NV("LoweringCycles", uint64_t(Lowering));
  });
  KernelResults.insert(Tree->Root);
  Kernels.push_back(std::move(Tree));
}

PreservedAnalyses KernelsPass::run(Function &F, FunctionAnalysisManager &AM) {
  auto HasProduct = [](const BasicBlock &Block) {
    return any_of(Block, isMatrixProduct);
  };
  if (none_of(F, HasProduct))
    return PreservedAnalyses::all();

  bool HasBatches = !Environment(F, AM, Slot).savesSize() && batchLoops(F, AM);
  if (HasBatches)
    AM.invalidate(F, PreservedAnalyses::none());

  auto &AA = AM.getResult<AAManager>(F);
  auto &TTI = AM.getResult<TargetIRAnalysis>(F);
  auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
  Chooser Chosen(F, TTI, Environment(F, AM, Slot).savesSize(), ORE);
  uint64_t CopyBytes = Environment(F, AM, Slot).stackBudget();
  for (BasicBlock *Block : depth_first(&F))
    for (std::unique_ptr<MatrixTree> &Tree : readTrees(*Block, AA)) {
      Tree->Request.CopyBytes = CopyBytes;
      Chosen.choose(std::move(Tree));
    }
  if (!HasBatches && Chosen.Kernels.empty() && Chosen.Packed.empty())
    return PreservedAnalyses::all();
  if (!Chosen.Kernels.empty())
    writeTrees(Chosen.Kernels, TTI);
  // A product that only dead code used may be gone by now.
  for (auto &[Product, Unit] : Chosen.Packed)
    if (auto *Call = cast_or_null<Instruction>(Product)) {
      IRBuilder<> Builder(Call);
      Call->replaceAllUsesWith(writePacked(Builder, ValueProduct(*Call), Unit));
      RecursivelyDeleteTriviallyDeadInstructions(Call);
    }
  return PreservedAnalyses::none();
}
