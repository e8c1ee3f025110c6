//===- NestSteps.cpp - Outlined nests as steps ----------------------------===//

#include "chainfold/Matmul/Read/NestSteps.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Past the cache, nothing beats reading a matrix once from start to end.
static constexpr uint64_t MaxCachedBytes = 512 * 1024;

namespace {
struct Nest : NestDescription {
  CallBase *Call;

  bool reads(const Value *Pointer) const {
    const Value *Object = getUnderlyingObject(Pointer);
    return getUnderlyingObject(Product.Left.Base) == Object ||
           getUnderlyingObject(Product.Right.Base) == Object;
  }
  bool feeds(const Nest &Other) const {
    return Call != Other.Call && Other.reads(Product.Result.Base);
  }
};
} // namespace

static SmallVector<Nest, 2> findNests(Function &F) {
  SmallVector<Nest, 2> Nests;
  for (BasicBlock *Block : ReversePostOrderTraversal(&F))
    for (Instruction &I : *Block)
      if (std::optional<NestDescription> Description = readDescription(I))
        Nests.push_back({*Description, cast<CallBase>(&I)});
  return Nests;
}

/// Whether \p Later runs exactly once after each run of \p Earlier.
static bool alwaysFollows(Instruction &Earlier, Instruction &Later,
                          FunctionAnalysisManager &AM) {
  Function &F = *Earlier.getFunction();
  return AM.getResult<DominatorTreeAnalysis>(F).dominates(&Earlier, &Later) &&
         AM.getResult<PostDominatorTreeAnalysis>(F).dominates(&Later,
                                                              &Earlier) &&
         !canReach(&Earlier, &Earlier, &Later) &&
         !canReach(&Later, &Later, &Earlier) && !Later.mayThrow() &&
         none_of(between(&Earlier, &Later),
                 [](Instruction *I) { return I->mayThrow(); });
}

void chainfold::postponeFrees(Function &F, FunctionAnalysisManager &AM) {
  SmallVector<Nest, 2> Nests = findNests(F);
  const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
  auto IsFree = [&](CallBase &Call) {
    return isa<CallInst>(Call) && Call.use_empty() && !Call.isNoBuiltin() &&
           getFreedOperand(&Call, &TLI);
  };
  for (CallBase *Free : findCalls(F, IsFree)) {
    Value *Freed = getFreedOperand(Free, &TLI);
    // A step's own result need not outlive its reader.
    if (any_of(Nests, [&](const Nest &Each) {
          return getUnderlyingObject(Each.Product.Result.Base) == Freed;
        }))
      continue;
    const Nest *Reader = nullptr;
    for (const Nest &Next : Nests) {
      if (Next.reads(Freed)) {
        Reader = &Next;
      } else if (Reader && Reader->feeds(Next) && isa<CallInst>(Next.Call)) {
        Reader = &Next;
        if (alwaysFollows(*Free, *Next.Call, AM))
          Free->moveAfter(Next.Call);
      }
    }
  }
}

/// Whether each column of \p View ends before the next one starts.
static Value *hasSeparateColumns(const MatrixView &View,
                                 IRBuilderBase &Builder) {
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

/// Whether a kernel can beat a nest that is part of no chain.
static Value *gainsAlone(const Nest &Written, uint64_t ElementBytes,
                         IRBuilderBase &Builder) {
  const MemoryProduct &Product = Written.Product;
  if (!match(Product.Result.Columns, m_One()))
    return Builder.getTrue();
  Value *IsCached = Builder.CreateICmpULE(
      Builder.CreateMul(Product.Left.Rows, Product.Left.Columns),
      Builder.getInt64(MaxCachedBytes / ElementBytes));
  return Builder.CreateOr(IsCached, Builder.CreateNot(Written.ReadsInOrder));
}

std::vector<MemoryStep> chainfold::readNestSteps(MemoryFacts &Facts) {
  SmallVector<Nest, 2> Nests = findNests(Facts.F);
  for (const Nest &Each : Nests)
    Facts.describeCall(*Each.Call, Each.Product.Result.Base);

  std::vector<MemoryStep> Steps;
  for (const Nest &Each : Nests) {
    MemoryStep Step;
    static_cast<MemoryProduct &>(Step) = Each.Product;
    Step.Call = Each.Call;
    Step.Element = Each.Arithmetic.Element;
    Step.Flags = Each.Arithmetic.Flags;
    if (!Each.Arithmetic.mayRegroup())
      Step.Refusal = "allow reassociation, as with -ffast-math";
    IRBuilderBase &Builder = Facts.scratchBefore(Each.Call);
    bool IsAlone = none_of(Nests, [&](const Nest &Other) {
      return Each.feeds(Other) || Other.feeds(Each);
    });
    Value *Gains = IsAlone ? gainsAlone(Each, Step.elementBytes(), Builder)
                           : Builder.getTrue();
    if (match(Gains, m_Zero()))
      continue;
    for (Value *Holds :
         {Each.Condition, hasDistinctElements(Step.Result, Builder), Gains})
      Step.Conditions.push_back({CmpInst::ICMP_NE, Holds, Builder.getFalse()});
    Steps.push_back(Step);
  }
  return Steps;
}
