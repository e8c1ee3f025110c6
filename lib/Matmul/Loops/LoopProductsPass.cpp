//===- LoopProductsPass.cpp - Products written as loops -------------------===//
//
// Nests are read early, while they are whole, and become calls. Those calls are
// reordered and replaced by kernels late, when LLVM has inlined what was around
// them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Loops/LoopProductsPass.h"
#include "chainfold/Matmul/Loops/FindNests.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Memory/MemoryChains.h"
#include "chainfold/Matmul/Memory/ReorderSteps.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Whether each column of \p View ends before the next one starts.
static Value *hasSeparateColumns(const MatrixView &View, IRBuilderBase &Builder) {
  Value *Apart = Builder.CreateICmpSGE(
      View.ColumnStride, Builder.CreateMul(View.RowStride, View.Rows));
  Value *IsAlone = Builder.CreateICmpEQ(View.Columns, Builder.getInt64(1));
  Value *Advances = Builder.CreateICmpSGT(View.RowStride, Builder.getInt64(0));
  return Builder.CreateAnd(Advances, Builder.CreateOr(IsAlone, Apart));
}

static Value *hasDistinctElements(const MatrixView &View,
                                  IRBuilderBase &Builder) {
  if (match(View.ColumnStride, m_One()) && !match(View.RowStride, m_One()))
    return hasSeparateColumns(View.transposed(), Builder);
  Value *ByColumns = hasSeparateColumns(View, Builder);
  if (match(View.RowStride, m_One()) || match(View.Columns, m_One()))
    return ByColumns;
  return Builder.CreateOr(ByColumns,
                          hasSeparateColumns(View.transposed(), Builder));
}

static MemoryStep readStep(CallBase &Call, const NestDescription &Description,
                           MemoryFacts &Facts) {
  MemoryStep Step;
  static_cast<MemoryProduct &>(Step) = Description.Product;
  Step.Call = &Call;
  Step.Element = Description.Arithmetic.Element;
  Step.Flags = Description.Arithmetic.Flags;
  if (!Description.Arithmetic.mayRegroup())
    Step.Refusal = "allow reassociation, as with -ffast-math";
  IRBuilderBase &Builder = Facts.scratchBefore(&Call);
  for (Value *Holds :
       {Description.Condition, hasDistinctElements(Step.Result, Builder)})
    Step.Conditions.push_back({CmpInst::ICMP_NE, Holds, Builder.getFalse()});
  return Step;
}

static void rewriteNests(Function &F, KernelWriter &Writer,
                         FunctionAnalysisManager &AM,
                         const MatmulOptions &Options) {
  forwardGuardedLoads(F, AM);
  MemoryFacts Facts(F, AM);
  SmallVector<std::pair<CallBase *, NestDescription>, 2> Nests;
  for (BasicBlock *Block : ReversePostOrderTraversal(&F))
    for (Instruction &I : *Block)
      if (std::optional<NestDescription> Description = readDescription(I))
        Nests.emplace_back(cast<CallBase>(&I), *Description);
  for (auto &[Call, Description] : Nests) {
    Facts.describeCall(*Call, Description.Product.Result.Base);
    Writer.describe(*Call, Description.Arithmetic);
  }
  std::vector<MemoryStep> Steps;
  for (auto &[Call, Description] : Nests)
    Steps.push_back(readStep(*Call, Description, Facts));
  reorderSteps(Steps, Writer, Facts, AM, Options);
}

/// A fallback stays out of line. A nest that got no kernel goes back in place.
static void keepRemainingNests(Function &F) {
  for (CallBase *Call : findCalls(F, hasDescription)) {
    bool IsFallback = Call->hasFnAttr(OrderedCallAttribute);
    CallBase &Plain = dropDescription(*Call);
    if (InlineFunctionInfo Info; !IsFallback)
      InlineFunction(Plain, Info);
  }
}

/// Replaces the described calls in \p M. Returns whether there were any.
static bool lowerNests(Module &M, FunctionAnalysisManager &AM,
                       const MatmulOptions &Options) {
  SmallVector<Function *> Nests;
  SmallPtrSet<Function *, 8> Callers;
  for (Function &F : M) {
    if (!isNest(F))
      continue;
    Nests.push_back(&F);
    for (CallBase *Call : callsOf(F))
      if (hasDescription(*Call))
        Callers.insert(Call->getFunction());
  }
  if (Callers.empty())
    return false;

  KernelWriter Writer(AM);
  for (Function *F : to_vector(make_pointer_range(M))) {
    if (!Callers.contains(F))
      continue;
    if (!F->hasOptNone())
      rewriteNests(*F, Writer, AM, Options);
    keepRemainingNests(*F);
    AM.invalidate(*F, PreservedAnalyses::none());
  }
  Writer.inlineSmallKernels();
  for (Function *Nest : Nests) {
    if (Nest->use_empty()) {
      AM.clear(*Nest, Nest->getName());
      Nest->eraseFromParent();
    }
  }
  return true;
}

PreservedAnalyses LoopProductsPass::run(Module &M, ModuleAnalysisManager &MAM) {
  FunctionAnalysisManager &AM =
      MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  if (Options.PrintTo) {
    if (mayHaveNests(M)) {
      std::unique_ptr<Module> Copy = CloneModule(M);
      raiseNests(*Copy, AM, Options);
      lowerNests(*Copy, AM, Options);
      AM.clear();
    }
    return PreservedAnalyses::all();
  }
  bool Changed = false;
  if (Options.Slot.At != Stage::OptimizerEarly) {
    Changed |= joinCallHelpers(M, AM, Options);
    Changed |= raiseNests(M, AM, Options);
  }
  if (Options.Slot.At != Stage::EarlySimplification)
    Changed |= lowerNests(M, AM, Options);
  return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
}
