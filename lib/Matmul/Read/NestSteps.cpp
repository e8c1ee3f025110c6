//===- NestSteps.cpp - Outlined nests as steps ----------------------------===//

#include "chainfold/Matmul/Read/NestSteps.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Past the cache, nothing beats reading a matrix once from start to end.
static constexpr uint64_t MaxCachedBytes = 512 * 1024;
/// In multiplications.
static constexpr uint64_t MaxBatchedWork = 49;

namespace {
struct Nest : NestDescription {
  CallBase *Call;
  /// Whether it reads no other nest's result, and no other nest reads its own.
  bool IsAlone = true;
};
} // namespace

static SmallVector<Nest, 2> findNests(Function &F) {
  SmallVector<Nest, 2> Nests;
  // The latest nest whose result is in an object, or was copied there.
  DenseMap<const Value *, unsigned> Holders;
  for (BasicBlock *Block : ReversePostOrderTraversal(&F)) {
    for (Instruction &I : *Block) {
      if (auto *Copy = dyn_cast<MemTransferInst>(&I))
        if (const Value *Source = getUnderlyingObject(Copy->getSource());
            Holders.contains(Source))
          Holders[getUnderlyingObject(Copy->getDest())] =
              Holders.lookup(Source);
      std::optional<NestDescription> Description = readDescription(I);
      if (!Description)
        continue;
      Nests.push_back({*Description, cast<CallBase>(&I)});
      MemoryProduct &Product = Nests.back().Product;
      // Of the two terms of a sum, the latest result counts as the left one.
      if (Description->IsCopy && !Product.Beta.isZero() &&
          !Description->Arithmetic.AddsIdentity) {
        auto Age = [&](const MatrixView &View) {
          auto Known = Holders.find(getUnderlyingObject(View.Base));
          return Known == Holders.end() ? Nests.size()
                                        : Nests.size() - 1 - Known->second;
        };
        MatrixOperand Added =
            Product.Addend.Base ? Product.Addend : Product.Result;
        if (Age(Added) < Age(Product.Left)) {
          Product.Addend = std::exchange(Product.Left, Added);
          std::swap(Product.Alpha, Product.Beta);
        }
      }
      for (Value *Operand : {Product.Left.Base, Product.Right.Base})
        if (auto Known = Holders.find(getUnderlyingObject(Operand));
            Known != Holders.end())
          Nests.back().IsAlone = Nests[Known->second].IsAlone = false;
      Holders[getUnderlyingObject(Product.Result.Base)] = Nests.size() - 1;
    }
  }
  return Nests;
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

/// LLVM applies a small matrix that stays the same to many vectors at once.
static bool isBatchedByLLVM(const Nest &Written, MemoryFacts &Facts) {
  const MemoryProduct &Product = Written.Product;
  uint64_t Rows, Depth, Columns;
  if (!match(Product.Left.Rows, m_ConstantInt(Rows)) ||
      !match(Product.Left.Columns, m_ConstantInt(Depth)) ||
      !match(Product.Right.Columns, m_ConstantInt(Columns)) ||
      (Rows > 1 && Columns > 1) || Rows * Depth * Columns > MaxBatchedWork)
    return false;
  const Loop *Around = Facts.loops().getLoopFor(Written.Call->getParent());
  return Around && Around->isLoopInvariant(
                       (Rows > 1 ? Product.Left : Product.Right).Base);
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
  for (const Nest &Each : Nests) {
    SmallVector<Value *, 2> Written = {Each.Product.Result.Base};
    if (Each.Status)
      Written.push_back(Each.Status);
    Facts.describeCall(*Each.Call, Written);
  }

  std::vector<MemoryStep> Steps;
  for (const Nest &Each : Nests) {
    MemoryStep Step;
    static_cast<MemoryProduct &>(Step) = Each.Product;
    Step.Call = Each.Call;
    Step.Element = Each.Arithmetic.Element;
    Step.Flags = Each.Arithmetic.Flags;
    Step.IsCopy = Each.IsCopy;
    if (Each.Arithmetic.AddsIdentity)
      Step.Diagonal =
          std::exchange(Step.Beta, Scalar::get(Step.Element, false, 0)).Real;
    Step.Status = Each.Status;
    Step.MayStray = true;
    if (!Each.Arithmetic.mayRegroup())
      Step.Refusal = "allow reassociation, as with -ffast-math";
    IRBuilderBase &Builder = Facts.scratchBefore(Each.Call);
    Value *Gains = Each.IsAlone ? gainsAlone(Each, Step.elementBytes(), Builder)
                                : Builder.getTrue();
    if (match(Gains, m_Zero()) ||
        (Each.IsAlone && isBatchedByLLVM(Each, Facts)))
      continue;
    for (Value *Holds :
         {Each.Condition, hasDistinctElements(Step.Result, Builder), Gains})
      Step.Conditions.push_back({CmpInst::ICMP_NE, Holds, Builder.getFalse()});
    Steps.push_back(Step);
  }
  return Steps;
}
