//===- Pointers.cpp - Where the pointers in an expression lead ------------===//

#include "chainfold/Matmul/Read/Eigen/Pointers.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "chainfold/Matmul/Read/Eigen/Survey.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;
using Contents = PointerFlow::Contents;

/// For one instruction of the user's, with its callees.
static constexpr unsigned MaxSteps = 4000, MaxCallDepth = 32;

static Pointer soleOf(const Contents &Value) {
  return Value.size() == 1 && !Value.begin()->first ? Value.begin()->second
                                                    : Pointer();
}

static Contents slice(const Contents &Value, int64_t Begin, uint64_t Bytes) {
  Contents Part;
  for (const auto &[At, Held] : Value)
    if (At >= Begin && uint64_t(At - Begin) < Bytes)
      Part[At - Begin] = Held;
  return Part;
}

static void replace(Contents &Whole, int64_t Begin, uint64_t Bytes,
                    const Contents &Part) {
  Whole.erase(Whole.lower_bound(Begin), Whole.lower_bound(Begin + Bytes));
  for (const auto &[At, Held] : Part)
    Whole[Begin + At] = Held;
}

/// A value that is one of two.
static Contents either(Contents A, const Contents &B) {
  for (auto &[At, Held] : A)
    if (!B.count(At))
      Held.Offset.reset();
  for (const auto &[At, Held] : B) {
    Pointer &Merged = A.try_emplace(At, Pointer{Held.Root}).first->second;
    if (!(Merged == Held))
      Merged = {Merged.Root == Held.Root ? Held.Root : AnyRoot};
  }
  return A;
}

static int64_t offsetIn(Type *Aggregate, ArrayRef<unsigned> Path,
                        const DataLayout &DL) {
  Type *Int32 = Type::getInt32Ty(Aggregate->getContext());
  SmallVector<Value *> Indices = {ConstantInt::get(Int32, 0)};
  for (unsigned Index : Path)
    Indices.push_back(ConstantInt::get(Int32, Index));
  return DL.getIndexedOffsetInType(Aggregate, Indices);
}

Contents PointerFlow::addRoot(RootFacts Facts) {
  Roots.push_back(std::move(Facts));
  return {{0, {RootId(Roots.size() - 1), 0}}};
}

Contents PointerFlow::giveUp() {
  Present.Disturbs = true;
  // Unknown code reaches what the user's instruction was given, what may have
  // escaped before, and whatever those hold.
  SmallSetVector<RootId, 32> Reached(Given.begin(), Given.end());
  for (const auto &[Root, Held] : Memory)
    if (Roots[Root].Source && !Hidden.contains(Root))
      Reached.insert(Root);
  for (size_t Next = 0; Next < Reached.size(); ++Next)
    for (RootId Held : Roots[Reached[Next]].Holds)
      Reached.insert(Held);
  if (Reached.contains(AnyRoot))
    Hidden.clear();
  for (RootId Root : Reached)
    Hidden.erase(Root);
  for (auto &[Root, Held] : make_early_inc_range(Memory))
    if (!Hidden.contains(Root))
      Memory.erase(Root);
  return {{0, Pointer()}};
}

Contents PointerFlow::valueOf(Value *V, Frame &In) {
  if (auto Known = In.Values.find(V); Known != In.Values.end())
    return Known->second;
  if (!V->getType()->isPointerTy() || isa<ConstantData>(V))
    return {};
  // It was computed before the first instruction.
  APInt Offset(DL.getIndexTypeSizeInBits(V->getType()), 0);
  Value *Base = V->stripAndAccumulateConstantOffsets(DL, Offset, true);
  auto [Entry, IsNew] = Top.Values.try_emplace(Base);
  if (IsNew)
    Entry->second = addRoot({Base, isa<AllocaInst>(Base)});
  Pointer Result = soleOf(Entry->second);
  if (Result.Offset)
    *Result.Offset += Offset.getSExtValue();
  return {{0, Result}};
}

Pointer PointerFlow::pointerOf(Value *V, Frame &In) {
  return soleOf(valueOf(V, In));
}

Contents PointerFlow::read(Pointer From, uint64_t Bytes) {
  Present.Reads.push_back(From.Root);
  auto Held = Memory.find(From.Root);
  if (From.Root == AnyRoot || (!From.Offset && Held != Memory.end()))
    return {{0, Pointer()}};
  if (Held == Memory.end())
    return {};
  Contents Part = slice(Held->second, *From.Offset, Bytes);
  if (!Part.empty())
    EarliestRead = std::min(EarliestRead, Roots[From.Root].Epoch);
  return Part;
}

void PointerFlow::write(Pointer To, uint64_t Bytes, const Contents &Value,
                        const Frame &In) {
  if (To.Root != AnyRoot && To.Root == In.Constructs && Value.empty() &&
      !Memory.contains(To.Root))
    return;
  if (!To.isExact() || !Roots[To.Root].IsVariable) {
    giveUp();
    return;
  }
  Present.Disturbs |= Roots[To.Root].Source && !Fresh.contains(To.Root);
  Contents &Held = Memory[To.Root];
  Contents New =
      In.IsCertain ? Value : either(slice(Held, *To.Offset, Bytes), Value);
  replace(Held, *To.Offset, Bytes, New);
  for (const auto &[At, Stored] : New)
    Roots[To.Root].Holds.push_back(Stored.Root);
  if (!New.empty())
    Roots[To.Root].Epoch = std::min(Roots[To.Root].Epoch, EarliestRead);
}

Contents PointerFlow::evaluate(Instruction &I, Frame &In) {
  auto BytesOf = [&](Value *V) {
    return DL.getTypeStoreSize(V->getType()).getKnownMinValue();
  };
  if (auto *Call = dyn_cast<CallBase>(&I))
    return evaluateCall(*Call, In);
  if (isa<AllocaInst>(I))
    return addRoot({In.Depth ? nullptr : &I, true});
  if (auto *Load = dyn_cast<LoadInst>(&I); Load && Load->isSimple()) {
    Pointer From = pointerOf(Load->getPointerOperand(), In);
    Contents Value = read(From, BytesOf(Load));
    if (Value.empty() && Load->getType()->isPointerTy())
      return addRoot({In.Depth ? nullptr : Load, false, From});
    return Load->getType()->isFPOrFPVectorTy() ? Contents() : Value;
  }
  if (auto *Store = dyn_cast<StoreInst>(&I); Store && Store->isSimple()) {
    Value *Stored = Store->getValueOperand();
    write(pointerOf(Store->getPointerOperand(), In), BytesOf(Stored),
          valueOf(Stored, In), In);
    return {};
  }
  if (I.mayReadOrWriteMemory())
    return giveUp();
  if (auto *Address = dyn_cast<GEPOperator>(&I)) {
    Pointer Result = pointerOf(Address->getPointerOperand(), In);
    APInt Offset(DL.getIndexTypeSizeInBits(I.getType()), 0);
    if (Result.Offset && Address->accumulateConstantOffset(DL, Offset))
      return {{0, {Result.Root, *Result.Offset + Offset.getSExtValue()}}};
    return {{0, {Result.Root}}};
  }
  if (auto *Extract = dyn_cast<ExtractValueInst>(&I))
    return slice(
        valueOf(I.getOperand(0), In),
        offsetIn(I.getOperand(0)->getType(), Extract->getIndices(), DL),
        BytesOf(&I));
  if (auto *Insert = dyn_cast<InsertValueInst>(&I)) {
    Contents Whole = valueOf(I.getOperand(0), In);
    replace(Whole, offsetIn(I.getType(), Insert->getIndices(), DL),
            BytesOf(I.getOperand(1)), valueOf(I.getOperand(1), In));
    return Whole;
  }
  if (auto *Cast = dyn_cast<CastInst>(&I); Cast && Cast->isNoopCast(DL))
    return valueOf(I.getOperand(0), In);
  if (isa<SelectInst>(I))
    return either(valueOf(I.getOperand(1), In), valueOf(I.getOperand(2), In));
  if (auto *Phi = dyn_cast<PHINode>(&I)) {
    // The user's phis come before the first instruction.
    if (!In.Depth)
      return valueOf(Phi, In);
    Contents Value = valueOf(Phi->getIncomingValue(0), In);
    for (llvm::Value *Other : Phi->incoming_values())
      Value = either(std::move(Value), valueOf(Other, In));
    return Value;
  }
  if (isa<CmpInst>(I) || all_of(I.operands(), [&](Value *Operand) {
        return valueOf(Operand, In).empty();
      }))
    return {};
  return {{0, Pointer()}};
}

Contents PointerFlow::evaluateCall(CallBase &Call, Frame &In) {
  if (Call.isLifetimeStartOrEnd()) {
    RootId Root = pointerOf(Call.getArgOperand(Call.arg_size() - 1), In).Root;
    if (!In.Depth && Call.getIntrinsicID() == Intrinsic::lifetime_start) {
      Present.Disturbs |= !Started.insert(Root).second;
      Fresh.insert(Root);
      if (!Present.Disturbs && Roots[Root].IsVariable)
        Hidden.insert(Root);
    }
    return {};
  }
  if (auto *Fill = dyn_cast<MemIntrinsic>(&Call); Fill && !Fill->isVolatile())
    if (auto *Length = dyn_cast<ConstantInt>(Fill->getLength())) {
      uint64_t Bytes = Length->getZExtValue();
      auto *Copy = dyn_cast<MemTransferInst>(Fill);
      write(pointerOf(Fill->getRawDest(), In), Bytes,
            Copy ? read(pointerOf(Copy->getRawSource(), In), Bytes)
                 : Contents(),
            In);
      return {};
    }
  if (isa<IntrinsicInst>(Call) && !Call.getType()->isPointerTy() &&
      (Call.doesNotAccessMemory() || isa<AssumeInst>(Call)))
    return {};

  Function *Callee = Call.getCalledFunction();
  if (!Callee || Callee->isDeclaration() || Callee->isInterposable() ||
      Callee->isVarArg() || In.Depth == MaxCallDepth ||
      (!In.Depth && nameInEigen(*Callee).empty()))
    return giveUp();
  Frame Inner{In.Depth + 1, In.IsCertain, In.Constructs};
  SmallVector<Pointer, 4> Arguments;
  for (auto [Parameter, Argument] : zip(Callee->args(), Call.args())) {
    Contents Value = valueOf(Argument, In);
    // The callee has a copy of its own.
    if (Parameter.hasByValAttr()) {
      uint64_t Bytes = DL.getTypeAllocSize(Parameter.getParamByValType());
      Contents Copied = read(soleOf(Value), Bytes);
      Value = addRoot({nullptr, true});
      write(soleOf(Value), Bytes, Copied, Frame());
    }
    Arguments.push_back(soleOf(Value));
    Inner.Values[&Parameter] = std::move(Value);
  }
  if (In.IsCertain && Intercept && Intercept(*Callee, Arguments))
    return {};
  // Giving a new object its size only allocates.
  if (isPlainMember(*Callee) && In.Constructs != AnyRoot &&
      Callee->getName().contains("E10resizeLikeI") &&
      Arguments[0].Root == In.Constructs)
    return {};
  if (!In.Depth && Callee->getName().contains("7ProductI") &&
      isPlainConstructor(*Callee))
    Inner.Constructs = Arguments[0].Root;
  else if (!In.Depth && Callee->hasStructRetAttr() &&
           Callee->getName().ends_with("4evalEv"))
    Inner.Constructs = Arguments[0].Root;
  return evaluateBody(*Callee, Inner);
}

/// Runs every block once. What does not always run is merged.
Contents PointerFlow::evaluateBody(Function &F, Frame &In) {
  SmallVector<ReturnInst *, 1> Returns;
  for (BasicBlock &Block : F)
    if (auto *Return = dyn_cast<ReturnInst>(Block.getTerminator()))
      Returns.push_back(Return);
  std::optional<DominatorTree> DT;
  if (F.size() > 1) {
    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
    FindFunctionBackedges(F, BackEdges);
    if (!BackEdges.empty())
      return giveUp();
    DT.emplace(F);
  }
  if (Returns.size() != 1)
    return giveUp();
  BasicBlock *Exit = Returns.front()->getParent();
  SmallPtrSet<BasicBlock *, 8> Returning = findReturningBlocks(F);

  bool IsCertain = In.IsCertain;
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F)) {
    if (!Returning.contains(Block))
      continue;
    In.IsCertain = IsCertain && (!DT || DT->dominates(Block, Exit));
    for (Instruction &I : *Block) {
      if (!StepsLeft)
        return giveUp();
      --StepsLeft;
      if (Contents Value = evaluate(I, In); !I.getType()->isVoidTy())
        In.Values[&I] = std::move(Value);
    }
  }
  Value *Result = Returns.front()->getReturnValue();
  return Result ? valueOf(Result, In) : Contents();
}

PointerFlow::Effects PointerFlow::run(Instruction &I, Interceptor OfCalls) {
  Intercept = OfCalls;
  StepsLeft = MaxSteps;
  EarliestRead = Epoch;
  for (Value *Operand : I.operands())
    if (auto Known = ValueEpochs.find(Operand); Known != ValueEpochs.end())
      EarliestRead = std::min(EarliestRead, Known->second);
  Given.clear();
  if (!I.isLifetimeStartOrEnd())
    for (Value *Operand : I.operands())
      for (const auto &[At, Held] : valueOf(Operand, Top))
        Given.push_back(Held.Root);
  append_range(Used, Given);
  Contents Value = evaluate(I, Top);
  if (Present.Disturbs && I.getType()->isPointerTy() &&
      soleOf(Value).Root == AnyRoot)
    Value = addRoot({&I});
  if (!I.getType()->isVoidTy())
    Top.Values[&I] = std::move(Value);
  if (I.getType()->isAggregateType() || isa<ExtractValueInst>(I))
    ValueEpochs[&I] = EarliestRead;
  Intercept = {};
  Epoch += Present.Disturbs;
  return std::exchange(Present, {});
}

void PointerFlow::settle() {
  for (RootId Root : Used)
    Fresh.erase(Root);
  Used.clear();
  ++Epoch;
}

Pointer PointerFlow::get(Function &Getter, Pointer Object) {
  Frame In{1};
  In.Values[Getter.getArg(0)] = {{0, Object}};
  // The program has read nothing by this.
  size_t Reads = Present.Reads.size();
  Pointer Result = soleOf(evaluateBody(Getter, In));
  Present.Reads.truncate(Reads);
  return Result;
}
