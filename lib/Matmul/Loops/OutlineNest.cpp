//===- OutlineNest.cpp - Moving a nest into a function --------------------===//
//
// The invariants of the nest are computed before it, so that it receives its
// matrices as plain pointers and its description can mention them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Loops/GuardedLoad.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/RowPointers.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;

namespace {
class Outliner {
public:
  explicit Outliner(const NestRegion &Region);
  void hoistInvariants();
  SmallVector<Value *> describe(ArrayRef<NestProduct> Versions);
  CallInst &extract(ArrayRef<Value *> Arguments);
  void bypass(const NestProduct &Version, FunctionAnalysisManager &AM);

private:
  Value *onEntry(Value *V);
  Value *willTake(BasicBlock *From, BasicBlock *To);
  Value *willRun(BasicBlock *Block);
  Value *isTaken(const NestPath &Path);
  Value *emitScale(const NestScale &Scale, Type *Element);
  Value *missesInvariants(const NestPath &Path, const MatrixView &Result,
                          Type *Element);
  NestDescription describe(const NestProduct &Version, Value *IsChosen);
  SmallMapVector<Constant *, Instruction *, 4> passVariables();

  const NestRegion &Region;
  IRBuilder<InstSimplifyFolder> Builder;
  DenseMap<BasicBlock *, Value *> WillRun;
  MapVector<Value *, Value *> GuardOf;
  /// The tentative invariants, and the copies that stay in the nest.
  SmallVector<std::pair<Instruction *, Instruction *>> Repeats;
};
} // namespace

/// Gives \p Region a predecessor of its own, and a first block that it shares
/// with no other code.
static BasicBlock *insertPreheader(const NestRegion &Region) {
  BasicBlock *Entry = Region.start().getParent();
  if (!isa<PHINode>(Region.start()))
    return Entry->splitBasicBlockBefore(&Region.start());
  return SplitBlockPredecessors(Entry, Region.forwardPredecessors(Entry),
                                ".before");
}

Outliner::Outliner(const NestRegion &Region)
    : Region(Region),
      Builder(Region.start().getContext(),
              InstSimplifyFolder(Region.start().getDataLayout())) {
  DebugLoc Location = Region.nest().getStartLoc();
  Builder.SetInsertPoint(insertPreheader(Region)->getTerminator());
  Builder.SetCurrentDebugLocation(Location);
}

/// The value of \p V in the first iteration of its loop.
Value *Outliner::onEntry(Value *V) {
  if (!Region.contains(V))
    return V;
  if (const Loop *L = Region.carrierOf(V))
    return initialValue(*cast<PHINode>(V), *L);
  Instruction *Copy = cast<Instruction>(V)->clone();
  for (Use &Operand : Copy->operands())
    Operand = onEntry(Operand);
  return Builder.Insert(Copy);
}

Value *Outliner::willTake(BasicBlock *From, BasicBlock *To) {
  if (const Loop *Left = Region.loopLeftBy(From, To))
    return willRun(Left->getHeader());
  Value *Reached = willRun(From);
  auto *Branch = cast<BranchInst>(From->getTerminator());
  if (From->getUniqueSuccessor())
    return Reached;
  Value *Flag = onEntry(Branch->getCondition());
  return Builder.CreateLogicalAnd(
      Reached, Branch->getSuccessor(0) == To ? Flag : Builder.CreateNot(Flag));
}

Value *Outliner::willRun(BasicBlock *Block) {
  if (Block == Region.blocks().front())
    return Builder.getTrue();
  if (Value *Known = WillRun.lookup(Block))
    return Known;
  Value *Any = Builder.getFalse();
  for (BasicBlock *From : Region.forwardPredecessors(Block))
    Any = Builder.CreateOr(Any, willTake(From, Block));
  return WillRun[Block] = Any;
}

void Outliner::hoistInvariants() {
  SmallVector<Instruction *> Invariants;
  for (BasicBlock *Block : Region.blocks())
    for (Instruction &I : make_early_inc_range(*Block))
      if (isUnreadCopy(I))
        I.eraseFromParent();
      else if (Region.isInvariant(&I))
        Invariants.push_back(&I);
  for (Instruction *I : Invariants) {
    if (Region.isTentative(I))
      Repeats.emplace_back(I, IRBuilder<>(I).Insert(I->clone()));
    if (Region.needsGuard(*I))
      guard(*I, GuardOf[I] = willRun(I->getParent()), Builder);
    else
      I->dropUBImplyingAttrsAndMetadata();
    I->moveBefore(*Builder.GetInsertBlock(), Builder.GetInsertPoint());
    I->updateLocationAfterHoist();
  }
}

Value *Outliner::emitScale(const NestScale &Scale, Type *Element) {
  if (Scale.IsZero)
    return Constant::getNullValue(Element);
  int Sign = Scale.IsNegated ? -1 : 1;
  bool IsReal = Element->isFloatingPointTy();
  Value *Product = IsReal ? ConstantFP::get(Element, Sign)
                          : ConstantInt::getSigned(Element, Sign);
  for (Value *Factor : Scale.Factors)
    Product = IsReal ? Builder.CreateFMul(Factor, Product)
                     : Builder.CreateMul(Builder.CreateTrunc(Factor, Element),
                                         Product);
  for (Value *Divisor : Scale.Divisors)
    Product = Builder.CreateFDiv(Product, Divisor);
  return Product;
}

/// Whether the overwritable loads on \p Path lie outside \p Result, whose
/// strides are known to be positive by the time that this matters.
Value *Outliner::missesInvariants(const NestPath &Path,
                                  const MatrixView &Result, Type *Element) {
  const DataLayout &DL = Region.start().getDataLayout();
  auto Address = [&](Value *Pointer) {
    return Builder.CreatePtrToInt(Pointer, Builder.getInt64Ty());
  };
  Value *All = Builder.getTrue(), *Count = Builder.getInt64(1);
  if (Region.overwritableLoads().empty())
    return All;
  for (const MatrixView &View : {Result, Result.transposed()})
    Count = Builder.CreateAdd(
        Count,
        Builder.CreateMul(Builder.CreateSub(View.Rows, Builder.getInt64(1)),
                          View.RowStride));
  Value *Bytes =
      Builder.CreateMul(Count, Builder.getInt64(DL.getTypeAllocSize(Element)));
  for (LoadInst *Load : Region.overwritableLoads()) {
    if (!Path.Same.contains(Load))
      continue;
    Value *Last = Builder.getInt64(
        DL.getTypeStoreSize(Load->getType()).getKnownMinValue() - 1);
    Value *Distance = Builder.CreateSub(
        Builder.CreateAdd(Address(Load->getPointerOperand()), Last),
        Address(Result.Base));
    All = Builder.CreateAnd(
        All, Builder.CreateICmpUGE(Distance, Builder.CreateAdd(Bytes, Last)));
  }
  return All;
}

NestDescription Outliner::describe(const NestProduct &Version,
                                   Value *IsChosen) {
  auto Emit = [&](const Polynomial &P) {
    return Version.Indices.emit(P, Builder);
  };
  Value *Rows = Emit(Version.Rows), *Depth = Emit(Version.Depth),
        *Columns = Emit(Version.Columns);
  auto EmitView = [&](const NestView &View, Value *Down, Value *Across) {
    Value *Base = View.Base ? Builder.CreatePtrAdd(View.Base, Emit(View.Offset))
                            : Constant::getNullValue(Builder.getPtrTy());
    return MatrixOperand{
        {Base, Down, Across, Emit(View.RowStride), Emit(View.ColumnStride)}};
  };
  const NestArithmetic &Arithmetic = Version.Arithmetic;
  NestDescription Description{Version.Indices.emitConditions(Builder),
                              {EmitView(Version.Left, Rows, Depth),
                               EmitView(Version.Right, Depth, Columns),
                               EmitView(Version.Result, Rows, Columns),
                               {emitScale(Version.Alpha, Arithmetic.Element)},
                               {emitScale(Version.Beta, Arithmetic.Element)},
                               EmitView(Version.Addend, Rows, Columns)},
                              Arithmetic,
                              Builder.getInt1(Version.ReadsInOrder),
                              Version.Kind == NestKind::Copy};
  Description.Condition = Builder.CreateLogicalAnd(
      Description.Condition,
      missesInvariants(Version.Path, Description.Product.Result,
                       Arithmetic.Element));
  // A Beta of zero ignores the old result, but 0 * NaN is NaN.
  Value *Beta = Description.Product.Beta.Real;
  if (!Version.Beta.IsZero &&
      !(Arithmetic.Flags.noNaNs() && Arithmetic.Flags.noInfs()))
    Description.Condition = Builder.CreateLogicalAnd(
        Description.Condition,
        Builder.CreateFCmpUNE(Beta, Constant::getNullValue(Beta->getType())));
  Description.Condition =
      Builder.CreateLogicalAnd(IsChosen, Description.Condition);
  return Description;
}

/// The guards come first: what they skip is poison.
Value *Outliner::isTaken(const NestPath &Path) {
  SmallSetVector<Value *, 8> Terms;
  for (auto [Guarded, Guard] : GuardOf)
    if (Path.Same.contains(Guarded))
      Terms.insert(Guard);
  for (auto [Flag, Holds] : Path.Choices)
    Terms.insert(Holds ? Flag : Builder.CreateNot(Flag));
  Value *All = Builder.getTrue();
  for (Value *Term : Terms)
    All = Builder.CreateLogicalAnd(All, Term);
  return All;
}

SmallVector<Value *> Outliner::describe(ArrayRef<NestProduct> Versions) {
  SmallVector<Value *> Arguments;
  for (const NestProduct &Version : reverse(Versions)) {
    Value *IsChosen = isTaken(Version.Path);
    NestDescription Description = describe(Version, IsChosen);
    SmallVector<Value *> Own = listArguments(Description);
    for (auto [Mine, Other] : zip(Own, Arguments))
      Mine = Builder.CreateSelect(IsChosen, Mine, Other);
    Arguments = Own;
  }
  return Arguments;
}

/// Makes the nest receive static variables as arguments, so that they are still
/// used by one function only. Returns the instructions that stand for them.
SmallMapVector<Constant *, Instruction *, 4> Outliner::passVariables() {
  SmallMapVector<Constant *, Instruction *, 4> Passed;
  for (BasicBlock *Block : Region.blocks()) {
    for (Instruction &I : *Block) {
      for (Use &U : I.operands()) {
        auto *Address = dyn_cast<Constant>(U);
        if (!Address || !Address->getType()->isPointerTy() ||
            !isa<GlobalVariable>(getUnderlyingObject(Address)) ||
            Address->isThreadDependent())
          continue;
        Instruction *&StandIn = Passed[Address];
        if (!StandIn)
          StandIn = Builder.Insert(new FreezeInst(Address));
        U = StandIn;
      }
    }
  }
  return Passed;
}

CallInst &Outliner::extract(ArrayRef<Value *> Arguments) {
  for (auto [Hoisted, Repeat] : Repeats)
    Hoisted->replaceUsesWithIf(Repeat, [&](Use &U) {
      return cast<Instruction>(U.getUser())->getParent() !=
             Builder.GetInsertBlock();
    });
  auto Variables = passVariables();
  // This use keeps the extractor from taking the nest's allocas along.
  CallInst *Anchor = Builder.CreateCall(
      FunctionType::get(Builder.getVoidTy(), /*isVarArg=*/true),
      PoisonValue::get(Builder.getPtrTy()), Arguments);
  CodeExtractorAnalysisCache Cache(*Anchor->getFunction());
  Function *Nest =
      CodeExtractor(Region.blocks(), /*DT=*/nullptr, /*AggregateArgs=*/false,
                    /*BFI=*/nullptr, /*BPI=*/nullptr, /*AC=*/nullptr,
                    /*AllowVarArgs=*/false, /*AllowAlloca=*/true,
                    /*AllocationBlock=*/nullptr, "nest")
          .extractCodeRegion(Cache);
  CallInst &Call = describeNest(*cast<CallInst>(Nest->user_back()),
                                *Region.exit(), Arguments);
  if (Anchor->getDebugLoc())
    Call.setDebugLoc(Anchor->getDebugLoc());
  Anchor->eraseFromParent();
  for (auto [Address, StandIn] : Variables) {
    StandIn->replaceAllUsesWith(Address);
    StandIn->eraseFromParent();
  }
  return Call;
}

void Outliner::bypass(const NestProduct &Version, FunctionAnalysisManager &AM) {
  NestDescription Description = describe(Version, isTaken(Version.Path));
  SmallVector<MatrixLines, 3> Matrices;
  for (auto [View, Lines] :
       zip(std::array{&Version.Left, &Version.Right, &Version.Result},
           Version.Lines))
    Matrices.push_back(
        {Builder.CreatePtrAdd(View->Base,
                              Version.Indices.emit(Lines.Start, Builder)),
         Version.Indices.emit(Lines.Step, Builder),
         Version.Indices.emit(Lines.Offset, Builder), Lines.IsIndirect,
         Lines.AreRows});
  Value *Done = emitPackedProduct(Description, Matrices, Builder, AM);

  BasicBlock *Before = Builder.GetInsertBlock();
  for (PHINode &Phi : Region.exit()->phis())
    Phi.addIncoming(Phi.getIncomingValueForBlock(
                        *find_if(Phi.blocks(),
                                 [&](BasicBlock *From) {
                                   return is_contained(Region.blocks(), From);
                                 })),
                    Before);
  ReplaceInstWithInst(
      Before->getTerminator(),
      BranchInst::Create(Region.exit(), Region.blocks().front(), Done));
}

static constexpr const char *BypassedMark = "chainfold.bypassed";

bool chainfold::isBypassed(const Loop &Nest) {
  return findOptionMDForLoop(&Nest, BypassedMark);
}

void chainfold::bypassNest(const NestRegion &Region, const NestProduct &Version,
                           FunctionAnalysisManager &AM) {
  addStringMetadataToLoop(const_cast<Loop *>(&Region.nest()), BypassedMark, 1);
  Outliner Mover(Region);
  Mover.hoistInvariants();
  Mover.bypass(Version, AM);
}

CallInst &chainfold::outlineNest(const NestRegion &Region,
                                 ArrayRef<NestProduct> Versions) {
  Outliner Mover(Region);
  Mover.hoistInvariants();
  return Mover.extract(Mover.describe(Versions));
}
