//===- Batches.cpp - Several iterations in one product --------------------===//

#include "chainfold/Matmul/Values/Batches.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Values/Packed.h"

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Matmul/Values/Generator.h"
#include "chainfold/Support/Compat.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallBitVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

#define DEBUG_TYPE "chainfold-kernels"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

DEBUG_COUNTER(BatchCounter, "chainfold-batches",
              "Controls which loops take several columns at a time");

static constexpr unsigned MaxInstructions = 64;

namespace {

/// Vectors that follow each other in memory, one for each iteration.
struct Stream {
  const SCEV *First = nullptr;
  uint64_t Bytes = 0;
  Align Alignment;
  /// The value of First, before the loop.
  Value *Start = nullptr;
};

/// A loop of one block that loads columns, computes on them and stores one.
class Batch {
public:
  explicit Batch(Loop &L) : L(L) {}

  bool read(ScalarEvolution &SE);
  bool plan(ScalarEvolution &SE, const TargetTransformInfo &TTI);
  /// Computes what write() needs from the analyses, which it invalidates.
  void prepare(ScalarEvolution &SE, OptimizationRemarkEmitter &ORE);
  void write();

private:
  bool readOperation(Instruction &I, ScalarEvolution &SE);
  bool readStores(ArrayRef<StoreInst *> Stores, ScalarEvolution &SE);
  Stream readStream(const SCEV *Address, Type *Column, Align Alignment,
                    ScalarEvolution &SE) const;
  bool isKnownBefore(const SCEV *S, ScalarEvolution &SE) const;
  Value *testIndependence(IRBuilderBase &Builder) const;
  void writeBody(IRBuilderBase &Builder, Value *Index) const;

  Loop &L;
  SmallVector<std::pair<PHINode *, ConstantInt *>, 2> Steps;
  /// Every vector that the loop computes for its store, in order.
  SmallSetVector<Value *, 8> Columns;
  SmallMapVector<Value *, Stream, 2> Inputs;
  SmallVector<ValueProduct, 2> Products;
  Value *Result = nullptr;
  Stream Output;
  VectorUnit Unit;
  /// The iterations in one batch.
  unsigned Width = 0;
  BasicBlock *Preheader = nullptr;
  /// The trip count less one, so that the old loop always runs.
  Value *Available = nullptr;
};

} // namespace

/// Expanding another loop's recurrence would add a phi to that loop.
bool Batch::isKnownBefore(const SCEV *S, ScalarEvolution &SE) const {
  return !isa<SCEVCouldNotCompute>(S) &&
         makeExpander(SE, "batch").isSafeToExpand(S) &&
         !SCEVExprContains(S, [&](const SCEV *Part) {
           const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Part);
           return Recurrence && !Recurrence->getLoop()->contains(&L);
         });
}

static ConstantInt *getConstantStep(const SCEV *S, const Loop &L) {
  const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S);
  if (!Recurrence || Recurrence->getLoop() != &L || !Recurrence->isAffine())
    return nullptr;
  const auto *Step = dyn_cast<SCEVConstant>(Recurrence->getOperand(1));
  return Step ? Step->getValue() : nullptr;
}

Stream Batch::readStream(const SCEV *Address, Type *Column, Align Alignment,
                         ScalarEvolution &SE) const {
  if (!KernelGenerator::supports(Column->getScalarType()) ||
      Address->getType()->getPointerAddressSpace())
    return {};
  uint64_t Bytes = SE.getDataLayout().getTypeStoreSize(Column);
  ConstantInt *Step = getConstantStep(Address, L);
  if (!Step || !Step->equalsInt(Bytes))
    return {};
  const SCEV *First = cast<SCEVAddRecExpr>(Address)->getStart();
  if (!isKnownBefore(First, SE))
    return {};
  return {First, Bytes,
          commonAlignment(Alignment, Column->getScalarSizeInBits() / 8)};
}

/// Adds \p I to Columns if it can be computed for several iterations at once.
bool Batch::readOperation(Instruction &I, ScalarEvolution &SE) {
  if (!isa<FixedVectorType>(I.getType()))
    return false;
  if (auto *Load = dyn_cast<LoadInst>(&I); Load && Load->isSimple()) {
    Stream Input = readStream(SE.getSCEV(Load->getPointerOperand()),
                              I.getType(), Load->getAlign(), SE);
    return Input.First && Inputs.insert({&I, Input}).second &&
           Columns.insert(&I);
  }
  if (isMatrixProduct(I) && matchMatrixOperation(I)) {
    ValueProduct Product(I);
    // x^T * A has the same lanes as A^T * x.
    if (Product.Size.Rows == 1 && Columns.contains(Product.Left)) {
      Product.mirror();
      Product.LeftTransposed ^= 1;
    }
    Product.RightTransposed = false;
    if (Product.Size.Columns != 1 || !L.isLoopInvariant(Product.Left) ||
        !Columns.contains(Product.Right))
      return false;
    Products.push_back(Product);
    return Columns.insert(&I);
  }
  bool IsMulAdd = match(&I, m_Intrinsic<Intrinsic::fmuladd>());
  return (IsMulAdd || isa<BinaryOperator, UnaryOperator, FreezeInst>(I)) &&
         all_of(I.operands(),
                [&](Value *Operand) {
                  return Columns.contains(Operand) ||
                         L.isLoopInvariant(Operand);
                }) &&
         Columns.insert(&I);
}

/// A struct is often stored in slices, which must make up one column.
bool Batch::readStores(ArrayRef<StoreInst *> Stores, ScalarEvolution &SE) {
  SmallBitVector Written;
  for (StoreInst *Store : Stores) {
    Value *Slice = Store->getValueOperand(), *Whole = Slice;
    uint64_t Lane = 0, Count = 1;
    int Index = 0;
    if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(Slice);
        Shuffle && Shuffle->isExtractSubvectorMask(Index) &&
        all_of(Shuffle->getShuffleMask(), [&](int From) {
          return From < int(countLanes(Shuffle->getOperand(0)));
        })) {
      Whole = Shuffle->getOperand(0);
      Lane = Index;
    } else if (!match(Slice,
                      m_ExtractElt(m_Value(Whole), m_ConstantInt(Lane)))) {
      Whole = Slice;
    }
    if (!Columns.contains(Whole) || Lane >= countLanes(Whole))
      return false;
    if (Slice->getType()->isVectorTy())
      Count = countLanes(Slice);

    const SCEV *Address = SE.getSCEV(Store->getPointerOperand());
    const SCEV *Offset =
        SE.getConstant(SE.getEffectiveSCEVType(Address->getType()),
                       Lane * Whole->getType()->getScalarSizeInBits() / 8);
    Stream Part = readStream(SE.getMinusSCEV(Address, Offset), Whole->getType(),
                             Store->getAlign(), SE);
    if (!Part.First ||
        (Result && (Result != Whole || Output.First != Part.First)))
      return false;
    Result = Whole;
    Output = Part;
    Written.resize(countLanes(Whole));
    Written.set(Lane, Lane + Count);
  }
  return Result && Written.all();
}

bool Batch::read(ScalarEvolution &SE) {
  SmallVector<StoreInst *, 2> Stores;
  for (Instruction &I : L.getHeader()->instructionsWithoutDebug()) {
    if (auto *Phi = dyn_cast<PHINode>(&I)) {
      if (!SE.isSCEVable(Phi->getType()))
        return false;
      Steps.emplace_back(Phi, getConstantStep(SE.getSCEV(Phi), L));
      if (!Steps.back().second)
        return false;
    } else if (auto *Store = dyn_cast<StoreInst>(&I);
               Store && Store->isSimple()) {
      Stores.push_back(Store);
    } else if ((!Stores.empty() || !readOperation(I, SE)) &&
               (I.mayReadFromMemory() || I.mayHaveSideEffects() ||
                isa<AllocaInst>(I))) {
      // Anything else cannot feed the store, and is left to the old loop.
      return false;
    }
  }
  const SCEV *Repeats = SE.getBackedgeTakenCount(&L);
  return readStores(Stores, SE) && !Products.empty() && !Inputs.empty() &&
         isKnownBefore(Repeats, SE) &&
         Repeats->getType()->getIntegerBitWidth() <= 64;
}

bool Batch::plan(ScalarEvolution &SE, const TargetTransformInfo &TTI) {
  Instruction &First = *Products.front().Call;
  Type *Element = First.getType()->getScalarType();
  if (any_of(Columns, [&](Value *Column) {
        return Column->getType()->getScalarType() != Element;
      }))
    return false;
  FastMathFlags Flags =
      Element->isIntegerTy() ? FastMathFlags() : First.getFastMathFlags();
  Unit = KernelGenerator(*First.getFunction(), TTI, {Element, Flags}).unit();

  // The fewest columns that fill whole vectors.
  for (Value *Column : Columns)
    Width =
        std::max(Width, Unit.LoweringLanes >> countr_zero(countLanes(Column)));
  double Before = 0, After = 0;
  for (ValueProduct &Product : Products) {
    Before += Width * estimateLowering(Unit, Product.Size);
    Product.Size.Columns = Width;
    // The left factors are shuffled before the loop.
    After += estimatePacked(Unit, Product.Size, false, false);
  }
  unsigned MostTrips = SE.getSmallConstantMaxTripCount(&L);
  return Width > 1 && After < 0.8 * Before &&
         (!MostTrips || MostTrips > 2 * Width);
}

void Batch::prepare(ScalarEvolution &SE, OptimizationRemarkEmitter &ORE) {
  Preheader = L.getLoopPreheader();
  SCEVExpander Expander = makeExpander(SE, "batch");
  auto Expand = [&](const SCEV *S) {
    return Expander.expandCodeFor(S, S->getType(), Preheader->getTerminator());
  };
  Available = Expand(SE.getNoopOrZeroExtend(SE.getBackedgeTakenCount(&L),
                                            Type::getInt64Ty(SE.getContext())));
  Output.Start = Expand(Output.First);
  for (Stream &Input : make_second_range(Inputs))
    Input.Start = Expand(Input.First);
  addStringMetadataToLoop(&L, "llvm.loop.isvectorized", 1);
  ORE.emit([&] {
    return OptimizationRemark(DEBUG_TYPE, "Batched", Products.back().Call)
           << "packed " << ore::NV("Iterations", Width)
           << " iterations into one product";
  });
}

/// No store may reach what a later iteration loads.
Value *Batch::testIndependence(IRBuilderBase &Builder) const {
  auto EndsBefore = [&](const Stream &First, const Stream &Second) {
    Value *Bytes = Builder.CreateMul(Available, Builder.getInt64(First.Bytes));
    return Builder.CreateICmpULE(Builder.CreatePtrAdd(First.Start, Bytes),
                                 Second.Start);
  };
  SmallVector<Value *, 2> Tests;
  for (const Stream &Input : make_second_range(Inputs)) {
    // An output that starts no later and advances no faster stays behind.
    Value *StaysBehind = Output.Bytes <= Input.Bytes
                             ? Builder.CreateICmpULE(Output.Start, Input.Start)
                             : EndsBefore(Output, Input);
    Tests.push_back(Builder.CreateOr(StaysBehind, EndsBefore(Input, Output)));
  }
  return Builder.CreateAnd(Tests);
}

void Batch::writeBody(IRBuilderBase &Builder, Value *Index) const {
  auto Locate = [&](const Stream &Memory) {
    return Builder.CreatePtrAdd(
        Memory.Start, Builder.CreateMul(Index, Builder.getInt64(Memory.Bytes)));
  };
  DenseMap<Value *, Value *> Wide;
  const ValueProduct *NextProduct = Products.begin();
  for (Value *Column : Columns) {
    auto *I = cast<Instruction>(Column);
    unsigned Lanes = countLanes(I);
    auto *Ty =
        FixedVectorType::get(I->getType()->getScalarType(), Lanes * Width);
    Builder.SetCurrentDebugLocation(I->getDebugLoc());
    if (const auto *Input = Inputs.find(I); Input != Inputs.end()) {
      Wide[I] = Builder.CreateAlignedLoad(Ty, Locate(Input->second),
                                          Input->second.Alignment);
      continue;
    }
    if (isMatrixProduct(*I)) {
      ValueProduct Product = *NextProduct++;
      Product.Right = Wide.lookup(Product.Right);
      Wide[I] = writePacked(Builder, Product, Unit);
      continue;
    }

    SmallVector<int, 64> Repeat;
    for (unsigned Lane = 0; Lane < Lanes * Width; ++Lane)
      Repeat.push_back(int(Lane % Lanes));
    SmallVector<Value *, 3> Operands;
    for (Value *Operand : I->operands())
      if (Operand->getType() == I->getType())
        Operands.push_back(Columns.contains(Operand)
                               ? Wide.lookup(Operand)
                               : Builder.CreateShuffleVector(Operand, Repeat));
    Value *New = isa<CallInst>(I)
                     ? Builder.CreateIntrinsic(Intrinsic::fmuladd, Ty, Operands)
                 : isa<FreezeInst>(I)
                     ? Builder.CreateFreeze(Operands[0])
                     : Builder.CreateNAryOp(I->getOpcode(), Operands);
    if (auto *Operation = dyn_cast<Instruction>(New))
      Operation->copyIRFlags(I);
    Wide[I] = New;
  }
  Builder.CreateAlignedStore(Wide.lookup(Result), Locate(Output),
                             Output.Alignment);
}

void Batch::write() {
  IRBuilder<> Builder(Preheader->getTerminator());
  Carried Done{Builder.getInt64(0)}, None;
  Value *IsLong = Builder.CreateICmpUGE(Available, Builder.getInt64(Width));
  writeBranch(Builder, IsLong, Done, [&](Carried &Count) {
    Count[0] = Builder.CreateSelect(
        testIndependence(Builder),
        Builder.CreateAnd(Available, -uint64_t(Width)), Builder.getInt64(0));
    writeBlocks(
        Builder, Count[0], Width, None,
        [&](Value *Index, unsigned, Carried &) { writeBody(Builder, Index); });
  });
  BasicBlock *Before = Builder.GetInsertBlock();
  for (auto [Phi, Step] : Steps) {
    Value *Start = Phi->getIncomingValueForBlock(Before);
    Value *Skipped = Builder.CreateMul(
        Builder.CreateZExtOrTrunc(Done[0], Step->getType()), Step);
    Phi->setIncomingValueForBlock(Before,
                                  Phi->getType()->isPointerTy()
                                      ? Builder.CreatePtrAdd(Start, Skipped)
                                      : Builder.CreateAdd(Start, Skipped));
  }
}

bool chainfold::batchLoops(Function &F, FunctionAnalysisManager &AM) {
  SmallVector<BasicBlock *> Bodies;
  for (BasicBlock &Block : F)
    if (is_contained(successors(&Block), &Block) &&
        any_of(Block, isMatrixProduct) &&
        Block.sizeWithoutDebug() <= MaxInstructions)
      Bodies.push_back(&Block);
  if (Bodies.empty() || F.hasFnAttribute(Attribute::StrictFP))
    return false;

  auto &LI = AM.getResult<LoopAnalysis>(F);
  auto &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  auto &DT = AM.getResult<DominatorTreeAnalysis>(F);
  SmallVector<Batch, 1> Batches;
  for (BasicBlock *Body : Bodies) {
    Loop *L = LI.getLoopFor(Body);
    if (!L || L->getNumBlocks() != 1 || !L->getLoopPredecessor() ||
        (hasVectorizeTransformation(L) & TM_Disable))
      continue;
    Batch Candidate(*L);
    if (!Candidate.read(SE) ||
        !Candidate.plan(SE, AM.getResult<TargetIRAnalysis>(F)) ||
        !counterAllows(BatchCounter) ||
        !(L->getLoopPreheader() ||
          InsertPreheaderForLoop(L, &DT, &LI, nullptr,
                                 /*PreserveLCSSA=*/false)))
      continue;
    Candidate.prepare(SE, AM.getResult<OptimizationRemarkEmitterAnalysis>(F));
    Batches.push_back(std::move(Candidate));
  }
  for (Batch &Each : Batches)
    Each.write();
  return !Batches.empty();
}
