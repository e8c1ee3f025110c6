//===- OutlineNest.cpp - Moving a nest into a function --------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Read/Loops/Preamble.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;
using namespace chainfold;

namespace {
class Outliner : public Preamble {
public:
  explicit Outliner(const NestRegion &Region);
  CallInst &extract(const NestSymbols &Meanings, ArrayRef<Value *> Symbols,
                    const CodeExtractorAnalysisCache &Cache,
                    int64_t &UsualResult);

private:
  SmallMapVector<Constant *, Instruction *, 4> passVariables();
  void compareWithin(const NestSymbol &Distance, Value *Bytes);

  /// The uses of each result after the nest.
  SmallMapVector<Instruction *, SmallVector<Use *>, 2> LaterUses;
};
} // namespace

Outliner::Outliner(const NestRegion &Region) : Preamble(Region) {
  for (Instruction *Result : Region.results())
    for (Use &U : Result->uses())
      if (Region.isAfterExit(U))
        LaterUses[Result].push_back(&U);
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

/// Lets a loop from Start to End compare with Start + Bytes instead, which does
/// not tell where its object lies.
void Outliner::compareWithin(const NestSymbol &Distance, Value *Bytes) {
  for (Use &U : make_early_inc_range(Distance.Source->uses()))
    if (auto *Test = dyn_cast<ICmpInst>(U.getUser());
        Test && Test->isEquality() && Region.contains(Test))
      U = IRBuilder<>(Test).CreatePtrAdd(Distance.Start, Bytes);
}

CallInst &Outliner::extract(const NestSymbols &Meanings,
                            ArrayRef<Value *> Symbols,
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
  for (auto [Meaning, Bytes] : zip(Meanings, Symbols))
    if (Meaning.Kind == NestSymbol::Distance &&
        !isa<Constant>(Meaning.Source) && !Region.contains(Meaning.Source) &&
        !Region.contains(Meaning.Start) &&
        Meaning.Source->getType() == Meaning.Start->getType())
      compareWithin(Meaning, Bytes);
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

/// Whether \p Object is only the base of addresses that are read, written or
/// tested for being each other.
static bool isOnlyAccessed(const Value &Object) {
  auto IsOwn = [&](const Value *Pointer) {
    SmallVector<const Value *, 2> Objects;
    getUnderlyingObjects(Pointer, Objects, nullptr, /*MaxLookup=*/0);
    return Objects.size() == 1 && Objects.front() == &Object;
  };
  SmallSetVector<const Value *, 16> Pointers;
  Pointers.insert(&Object);
  for (size_t Next = 0; Next < Pointers.size(); ++Next) {
    for (const Use &U : Pointers[Next]->uses()) {
      const User *By = U.getUser();
      if (isa<GetElementPtrInst, PHINode, SelectInst>(By))
        Pointers.insert(By);
      else if (const auto *Test = dyn_cast<ICmpInst>(By);
               Test ? !Test->isEquality() || !all_of(Test->operands(), IsOwn)
               : isa<StoreInst>(By) ? U.getOperandNo() == 0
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
  if (Region.epilogue())
    return offerSums(Region, std::move(Reading), Cache, Attributes);
  bool Ends = all_of(Region.root().getLoopsInPreorder(),
                     [](const Loop *L) { return isMustProgress(L); });
  Outliner Mover(Region);
  SmallVector<Value *> Symbols = Mover.emitSymbols(Reading.Symbols);
  CallInst &Call =
      Mover.extract(Reading.Symbols, Symbols, Cache, Reading.Does.Result);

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
