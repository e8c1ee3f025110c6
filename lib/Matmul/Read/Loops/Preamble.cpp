//===- Preamble.cpp - What is computed before a nest ----------------------===//

#include "chainfold/Matmul/Read/Loops/Preamble.h"
#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace chainfold;

static constexpr const char *ReadMark = "chainfold.read";

bool chainfold::wasDescribed(const Loop &L) {
  return findOptionMDForLoop(&L, ReadMark);
}

Preamble::Preamble(const NestRegion &Region)
    : Builder(Region.exit()->getContext(),
              InstSimplifyFolder(Region.exit()->getDataLayout())),
      Region(Region) {
  for (Loop *L : Region.root().getLoopsInPreorder())
    addStringMetadataToLoop(L, ReadMark, 1);
  BasicBlock *Header = Region.root().getHeader();
  DebugLoc Location = Region.root().getStartLoc();
  Builder.SetInsertPoint(
      SplitBlockPredecessors(Header, Region.forwardPredecessors(Header),
                             ".before")
          ->getTerminator());
  Builder.SetCurrentDebugLocation(Location);
  hoistInvariants();
}

Value *Preamble::insertCopy(Instruction &I, bool NeedsGuard) {
  Instruction *Copy = I.clone();
  for (Use &Operand : Copy->operands())
    Operand = onEntry(Operand);
  Value *Guard = NeedsGuard ? willRun(I.getParent()) : nullptr;
  Builder.Insert(Copy, I.getName());
  Copy->dropUBImplyingAttrsAndUnknownMetadata({LLVMContext::MD_tbaa});
  if (Guard) {
    IRBuilder<> Before(Copy);
    guard(*Copy, Guard, Before);
  }
  return Copy;
}

/// The value of \p V in the first iteration.
Value *Preamble::onEntry(Value *V) {
  if (Region.isInvariant(V))
    return early(V);
  if (auto *Phi = dyn_cast<PHINode>(V))
    return onEntry(initialValue(*Phi, *Region.loopFor(Phi->getParent())));
  if (Value *Known = AtFirst.lookup(V))
    return Known;
  Value *Copy = insertCopy(*cast<Instruction>(V), isa<LoadInst>(V));
  return AtFirst[V] = Copy;
}

Value *Preamble::willTake(BasicBlock *From, BasicBlock *To) {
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

Value *Preamble::willRun(BasicBlock *Block) {
  if (Block == Region.root().getHeader())
    return Builder.getTrue();
  if (Value *Known = AtFirst.lookup(Block))
    return Known;
  Value *Any = Builder.getFalse();
  for (BasicBlock *From : Region.forwardPredecessors(Block))
    Any = Builder.CreateOr(Any, willTake(From, Block));
  return AtFirst[Block] = Any;
}

void Preamble::hoistInvariants() {
  for (BasicBlock *Block : Region.blocks()) {
    for (Instruction &I : *Block) {
      if (!Region.isInvariant(&I))
        continue;
      Instruction *Leader = Region.leaderOf(&I);
      Value *Copy =
          Leader ? early(Leader) : insertCopy(I, Region.needsGuard(&I));
      Early[&I] = Copy;
    }
  }
}

Value *Preamble::emit(const Polynomial &P, ArrayRef<Value *> Symbols) {
  Value *Total = Builder.getInt64(0);
  for (const Term &Each : P.terms()) {
    Value *Product = Builder.getInt64(uint64_t(Each.Coefficient));
    for (AtomId Atom : Each.Atoms)
      Product = Builder.CreateMul(Symbols[Atom - FirstSymbol], Product);
    Total = Builder.CreateAdd(Total, Product);
  }
  return Total;
}

SmallVector<Value *> Preamble::emitSymbols(const NestSymbols &Symbols) {
  Type *Wide = Builder.getInt64Ty();
  IRBuilder<> AtEntry(&Region.exit()->getParent()->front().front());
  for (Instruction *Result : Region.results())
    Variables[Result] = AtEntry.CreateAlloca(
        Result->getType()->isPointerTy() ? Wide : Result->getType(), nullptr,
        "nest.result");
  SmallVector<Value *> Values;
  auto Emit = [&](const NestSymbol &Symbol) -> Value * {
    Value *Source = Region.isUniform(Symbol.Source) ? onEntry(Symbol.Source)
                                                    : early(Symbol.Source);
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
    case NestSymbol::Distance: {
      Value *End = Builder.CreatePtrToInt(Source, Wide);
      return Builder.CreateSub(
          End, Builder.CreatePtrToInt(onEntry(Symbol.Start), Wide));
    }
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
  for (const NestSymbol &Symbol : Symbols) {
    // A length that the nest would not load is poison.
    Value *Computed = Emit(Symbol);
    Values.push_back(Region.isUniform(Symbol.Source) &&
                             Symbol.Kind != NestSymbol::Result
                         ? Builder.CreateFreeze(Computed)
                         : Computed);
  }
  return Values;
}
