//===- OutlineNest.cpp - Moving a nest into a function --------------------===//
//
// The invariants of the nest are computed before it, so that it receives its
// matrices as plain pointers and its description can mention them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Read/Loops/ReadNest.h"

#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/InstSimplifyFolder.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;

static constexpr const char *ReadMark = "chainfold.read";

bool chainfold::wasDescribed(const Loop &L) {
  return findOptionMDForLoop(&L, ReadMark);
}

namespace {
class Outliner {
public:
  explicit Outliner(const NestRegion &Region);
  void hoistInvariants();
  SmallVector<Value *> emitSymbols(const NestSymbols &Symbols);
  CallInst &extract(ArrayRef<Value *> Symbols,
                    const CodeExtractorAnalysisCache &Cache,
                    int64_t &UsualResult);

private:
  Value *early(Value *V) const {
    Value *Copy = Early.lookup(V);
    return Copy ? Copy : V;
  }
  Value *onEntry(Value *V);
  Value *willTake(BasicBlock *From, BasicBlock *To);
  Value *willRun(BasicBlock *Block);
  Value *emit(const Polynomial &P, ArrayRef<Value *> Symbols);
  SmallMapVector<Constant *, Instruction *, 4> passVariables();

  const NestRegion &Region;
  IRBuilder<InstSimplifyFolder> Builder;
  DenseMap<BasicBlock *, Value *> WillRun;
  /// The copies of the invariants before the nest.
  MapVector<Value *, Value *> Early;
  /// The uses of each result after the nest, and its variable.
  SmallMapVector<Instruction *, SmallVector<Use *>, 2> LaterUses;
  DenseMap<Value *, AllocaInst *> Variables;
};
} // namespace

Outliner::Outliner(const NestRegion &Region)
    : Region(Region),
      Builder(Region.exit()->getContext(),
              InstSimplifyFolder(Region.exit()->getDataLayout())) {
  for (Instruction *Result : Region.results())
    for (Use &U : Result->uses())
      if (Region.isAfterExit(U))
        LaterUses[Result].push_back(&U);
  BasicBlock *Header = Region.root().getHeader();
  DebugLoc Location = Region.root().getStartLoc();
  Builder.SetInsertPoint(
      SplitBlockPredecessors(Header, Region.forwardPredecessors(Header),
                             ".before")
          ->getTerminator());
  Builder.SetCurrentDebugLocation(Location);
}

/// The value of \p V in the first iteration.
Value *Outliner::onEntry(Value *V) {
  if (Region.isInvariant(V))
    return early(V);
  if (auto *Phi = dyn_cast<PHINode>(V))
    return onEntry(initialValue(*Phi, *Region.loopFor(Phi->getParent())));
  Instruction *Copy = cast<Instruction>(V)->clone();
  for (Use &Operand : Copy->operands())
    Operand = onEntry(Operand);
  return Builder.Insert(Copy);
}

Value *Outliner::willTake(BasicBlock *From, BasicBlock *To) {
  if (const Loop *Left = Region.loopFor(From); !Left->contains(To))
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
  if (Block == Region.root().getHeader())
    return Builder.getTrue();
  if (Value *Known = WillRun.lookup(Block))
    return Known;
  Value *Any = Builder.getFalse();
  for (BasicBlock *From : Region.forwardPredecessors(Block))
    Any = Builder.CreateOr(Any, willTake(From, Block));
  return WillRun[Block] = Any;
}

void Outliner::hoistInvariants() {
  for (BasicBlock *Block : Region.blocks()) {
    for (Instruction &I : *Block) {
      if (!Region.isInvariant(&I))
        continue;
      if (Instruction *Leader = Region.leaderOf(&I)) {
        Value *Copy = early(Leader);
        Early[&I] = Copy;
        continue;
      }
      Instruction *Copy = I.clone();
      for (Use &Operand : Copy->operands())
        Operand = early(Operand);
      Value *Guard = Region.needsGuard(&I) ? willRun(Block) : nullptr;
      Builder.Insert(Copy, I.getName());
      Copy->dropUBImplyingAttrsAndUnknownMetadata({LLVMContext::MD_tbaa});
      if (Guard) {
        IRBuilder<> Before(Copy);
        guard(*Copy, Guard, Before);
      }
      Early[&I] = Copy;
    }
  }
}

Value *Outliner::emit(const Polynomial &P, ArrayRef<Value *> Symbols) {
  Value *Total = Builder.getInt64(0);
  for (const Term &Each : P.terms()) {
    Value *Product = Builder.getInt64(uint64_t(Each.Coefficient));
    for (AtomId Atom : Each.Atoms)
      Product = Builder.CreateMul(Symbols[Atom - FirstSymbol], Product);
    Total = Builder.CreateAdd(Total, Product);
  }
  return Total;
}

SmallVector<Value *> Outliner::emitSymbols(const NestSymbols &Symbols) {
  Type *Wide = Builder.getInt64Ty();
  IRBuilder<> AtEntry(&Region.exit()->getParent()->front().front());
  for (Instruction *Result : Region.results())
    Variables[Result] = AtEntry.CreateAlloca(
        Result->getType()->isPointerTy() ? Wide : Result->getType(), nullptr,
        "nest.result");
  SmallVector<Value *> Values;
  auto Emit = [&](const NestSymbol &Symbol) -> Value * {
    Value *Source = early(Symbol.Source);
    switch (Symbol.Kind) {
    case NestSymbol::Itself:
      return Source;
    case NestSymbol::Part: {
      unsigned Position = Symbol.Dividend.constantTerm();
      return Source->getType()->isVectorTy()
                 ? Builder.CreateExtractElement(Source, Position)
                 : Builder.CreateExtractValue(Source, Position);
    }
    case NestSymbol::Signed:
      return Builder.CreateSExt(Source, Wide);
    case NestSymbol::Unsigned:
      return Source->getType()->isPointerTy()
                 ? Builder.CreatePtrToInt(Source, Wide)
                 : Builder.CreateZExt(Source, Wide);
    case NestSymbol::Guard:
      return Builder.CreateZExt(willRun(cast<BasicBlock>(Source)), Wide);
    case NestSymbol::Quotient: {
      Value *Divisor = emit(Symbol.Divisor, Values);
      if (!Symbol.Divisor.asConstant())
        Divisor = Builder.CreateBinaryIntrinsic(Intrinsic::smax,
                                                Builder.CreateFreeze(Divisor),
                                                Builder.getInt64(1));
      return Builder.CreateUDiv(emit(Symbol.Dividend, Values), Divisor);
    }
    case NestSymbol::Result:
      return Variables.lookup(Symbol.Source);
    case NestSymbol::Own:
      break;
    }
    return nullptr;
  };
  for (const NestSymbol &Symbol : Symbols)
    Values.push_back(Emit(Symbol));
  return Values;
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

CallInst &Outliner::extract(ArrayRef<Value *> Symbols,
                            const CodeExtractorAnalysisCache &Cache,
                            int64_t &UsualResult) {
  // The usual exit gets a last block within the nest and a first one after it.
  SmallVector<BasicBlock *> Blocks(Region.blocks());
  LLVMContext &Context = Builder.getContext();
  BasicBlock *Exit = Region.exit();
  Function &F = *Exit->getParent();
  auto *Last = BasicBlock::Create(Context, "nest.end", &F, Exit),
       *After = BasicBlock::Create(Context, "nest.after", &F, Exit);
  for (BasicBlock *Test : Region.tests()) {
    Test->getTerminator()->replaceSuccessorWith(Exit, Last);
    Exit->replacePhiUsesWith(Test, After);
  }
  IRBuilder<> Inside(Last), Outside(After);
  for (auto &[Result, Uses] : LaterUses) {
    AllocaInst *Variable = Variables[Result];
    Type *Ty = Variable->getAllocatedType();
    Value *Stored = Result, *Final = Outside.CreateLoad(Ty, Variable);
    if (Result->getType()->isPointerTy()) {
      Value *Start = Region.startOf(*Result);
      Stored = Inside.CreateSub(Inside.CreatePtrToInt(Result, Ty),
                                Inside.CreatePtrToInt(Start, Ty));
      Final = Outside.CreatePtrAdd(Start, Final);
    }
    Inside.CreateStore(Stored, Variable);
    for (Use *U : Uses)
      U->set(Final);
  }
  Inside.CreateBr(After);
  Outside.CreateBr(Exit);
  Blocks.push_back(Last);

  for (auto [Old, Copy] : reverse(Early)) {
    if (Region.isTentative(Old))
      continue;
    Old->replaceAllUsesWith(Copy);
    cast<Instruction>(Old)->eraseFromParent();
  }
  auto StandIns = passVariables();
  // This use keeps the extractor from taking the symbols' allocas along.
  CallInst *Anchor = Builder.CreateCall(
      FunctionType::get(Builder.getVoidTy(), /*isVarArg=*/true),
      PoisonValue::get(Builder.getPtrTy()),
      to_vector(make_filter_range(Symbols, [](Value *V) { return V; })));

  Function *Nest =
      CodeExtractor(Blocks, /*DT=*/nullptr, /*AggregateArgs=*/false,
                    /*BFI=*/nullptr, /*BPI=*/nullptr, /*AC=*/nullptr,
                    /*AllowVarArgs=*/false, /*AllowAlloca=*/true,
                    /*AllocationBlock=*/nullptr, "nest")
          .extractCodeRegion(Cache);
  auto &Call = cast<CallInst>(*Nest->user_back());
  if (Anchor->getDebugLoc())
    Call.setDebugLoc(Anchor->getDebugLoc());
  Anchor->eraseFromParent();
  for (auto [Address, StandIn] : StandIns) {
    StandIn->replaceAllUsesWith(Address);
    StandIn->eraseFromParent();
  }

  // A nest with side exits returns which one it took.
  for (BasicBlock *Stub : successors(Last))
    if (Value *Taken =
            cast<ReturnInst>(Stub->getTerminator())->getReturnValue())
      UsualResult = cast<ConstantInt>(Taken)->getZExtValue();
  return Call;
}

/// The type tag that covers all accesses of \p Nest. On its call, it shows that
/// the sizes beside a matrix's elements stay as they are. Only the tags of C
/// and C++ mean the same in every function.
static MDNode *commonTypeTag(Function &Nest) {
  std::optional<MDNode *> Common;
  for (Instruction &I : instructions(Nest)) {
    if (!I.mayReadOrWriteMemory() || I.isLifetimeStartOrEnd())
      continue;
    MDNode *Tag = I.getMetadata(LLVMContext::MD_tbaa);
    Common = Common ? MDNode::getMostGenericTBAA(*Common, Tag) : Tag;
  }
  MDNode *Type = Common.value_or(nullptr);
  while (Type && Type->getNumOperands() > 1)
    Type = dyn_cast<MDNode>(Type->getOperand(1));
  auto *Root = Type && Type->getNumOperands()
                   ? dyn_cast<MDString>(Type->getOperand(0))
                   : nullptr;
  return Root && Root->getString().starts_with("Simple C") ? *Common : nullptr;
}

/// Whether \p Object is only the base of addresses that are read or written.
static bool isOnlyAccessed(const Value &Object) {
  SmallSetVector<const Value *, 16> Pointers;
  Pointers.insert(&Object);
  for (size_t Next = 0; Next < Pointers.size(); ++Next) {
    for (const Use &U : Pointers[Next]->uses()) {
      const User *By = U.getUser();
      if (isa<GetElementPtrInst, PHINode, SelectInst>(By))
        Pointers.insert(By);
      else if (isa<StoreInst>(By) ? U.getOperandNo() == 0
                                  : !isa<LoadInst, MemIntrinsic>(By))
        return false;
    }
  }
  return true;
}

/// Says what \p Nest does to memory, and with each of its pointers.
static void stateEffects(Function &Nest) {
  MemoryEffects Effects = MemoryEffects::none();
  SmallPtrSet<const Value *, 4> Written;
  auto Note = [&](const Value *Pointer, ModRefInfo Kind) {
    SmallVector<const Value *, 2> Objects;
    getUnderlyingObjects(Pointer, Objects, nullptr, /*MaxLookup=*/0);
    for (const Value *Object : Objects) {
      if (isModSet(Kind))
        Written.insert(Object);
      if (!isa<AllocaInst>(Object))
        Effects |= isa<Argument>(Object) ? MemoryEffects::argMemOnly(Kind)
                                         : MemoryEffects(Kind);
    }
  };
  for (Instruction &I : instructions(Nest)) {
    if (isa<LoadInst, StoreInst>(I)) {
      Note(getLoadStorePointerOperand(&I),
           isa<LoadInst>(I) ? ModRefInfo::Ref : ModRefInfo::Mod);
    } else if (auto *Move = dyn_cast<MemIntrinsic>(&I)) {
      Note(Move->getRawDest(), ModRefInfo::Mod);
      if (auto *Copy = dyn_cast<MemTransferInst>(Move))
        Note(Copy->getRawSource(), ModRefInfo::Ref);
    } else if (auto *Call = dyn_cast<CallBase>(&I);
               Call && !recoversInfinities(I)) {
      Effects |= Call->getMemoryEffects();
      for (const Value *Argument : Call->args())
        if (Argument->getType()->isPointerTy() && !Call->onlyReadsMemory())
          Note(Argument, ModRefInfo::ModRef);
    }
  }
  Nest.setMemoryEffects(Effects);
  for (Argument &Pointer : Nest.args()) {
    if (!Pointer.getType()->isPointerTy() || !isOnlyAccessed(Pointer))
      continue;
    Pointer.addAttr(noCaptureAttribute(Nest.getContext()));
    if (!Written.contains(&Pointer))
      Pointer.addAttr(Attribute::ReadOnly);
  }
}

void chainfold::outlineNest(const NestRegion &Region, NestReading Reading,
                            const CodeExtractorAnalysisCache &Cache,
                            AttributeSet Attributes) {
  bool Ends = all_of(Region.root().getLoopsInPreorder(),
                     [](const Loop *L) { return isMustProgress(L); });
  for (Loop *L : Region.root().getLoopsInPreorder())
    addStringMetadataToLoop(L, ReadMark, 1);
  Outliner Mover(Region);
  Mover.hoistInvariants();
  SmallVector<Value *> Symbols = Mover.emitSymbols(Reading.Symbols);
  CallInst &Call = Mover.extract(Symbols, Cache, Reading.Does.Result);

  Function &Nest = *Call.getCalledFunction();
  Nest.setAttributes(AttributeList::get(Nest.getContext(), Attributes, {}, {}));
  Nest.setPersonalityFn(nullptr);
  Nest.setDoesNotThrow();
  stateEffects(Nest);
  if (Ends)
    Nest.setWillReturn();
  Call.setMetadata(LLVMContext::MD_tbaa, commonTypeTag(Nest));
  describeCall(Call, Reading.Does, Symbols);
}
