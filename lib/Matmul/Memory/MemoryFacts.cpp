//===- MemoryFacts.cpp - Memory around product calls ----------------------===//

#include "chainfold/Matmul/Memory/MemoryFacts.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/Temporary.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

/// How far back a load's value is looked for.
constexpr size_t MaxForwardingDistance = 2048;
constexpr unsigned MaxForwardingDepth = 64;
constexpr unsigned MaxComparisonDepth = 6;

MemoryFacts::MemoryFacts(Function &F, FunctionAnalysisManager &AM)
    : F(F), DT(AM.getResult<DominatorTreeAnalysis>(F)),
      AA(AM.getResult<AAManager>(F)),
      TLI(AM.getResult<TargetLibraryAnalysis>(F)), AM(AM),
      Builder(F.getContext(), InstSimplifyFolder(F.getDataLayout()),
              IRBuilderCallbackInserter(
                  [this](Instruction *I) { Scratch.push_back(I); })) {}

MemoryFacts::~MemoryFacts() {
  for (Value *V : reverse(Scratch))
    if (V && V->use_empty())
      cast<Instruction>(V)->eraseFromParent();
  Attribute::AttrKind Kind = noCaptureAttribute(F.getContext()).getKindAsEnum();
  for (auto &[Call, Argument] : MarkedArguments)
    if (Call)
      cast<CallBase>(Call)->removeParamAttr(Argument, Kind);
}

void MemoryFacts::describeCall(CallBase &Call, Value *Written) {
  WrittenBy[&Call] = Written;
  for (auto [Index, Argument] : enumerate(Call.args()))
    if (Argument->getType()->isPointerTy() && !Call.doesNotCapture(Index)) {
      Call.addParamAttr(Index, noCaptureAttribute(F.getContext()));
      MarkedArguments.emplace_back(&Call, Index);
    }
}

std::optional<MemoryRange> MemoryFacts::describedRange(Instruction &I) const {
  auto Known = Ranges.find(&I);
  return Known == Ranges.end() ? std::nullopt : std::optional(Known->second);
}

IRBuilderBase &MemoryFacts::scratchBefore(Instruction *Position) {
  Builder.SetInsertPoint(Position);
  return Builder;
}

/// Whether all pointers to the object are known, and \p Other is none of them.
bool MemoryFacts::isPrivateFrom(const Value *Pointer, const Value *Other) {
  Value *Object = soleObject(Pointer, TLI);
  if (!Object || objectsOf(Other, TLI).contains(Object))
    return false;
  auto [Known, IsNew] = IsPrivate.try_emplace(Object);
  if (IsNew) {
    std::optional<Temporary> Found = Temporary::find(Object, DT, TLI);
    Known->second = Found && !Found->Escape;
  }
  return Known->second;
}

/// Whether \p Pointer's object was allocated when \p Other already existed.
bool MemoryFacts::isNewerThan(Value *Pointer, Value *Other) {
  auto *Allocation = dyn_cast_or_null<Instruction>(soleObject(Pointer, TLI));
  Value *Older = soleObject(Other, TLI);
  if (!Allocation || !Older || Older == Allocation ||
      !isHeapAllocation(Allocation, TLI))
    return false;
  // In a loop, a phi may carry a pointer from another iteration.
  Value *Start = getUnderlyingObject(Pointer);
  Older = getUnderlyingObject(Other);
  if (Start != Allocation && canReach(Allocation, Allocation, {}))
    return false;
  if (DT.dominates(Older, Allocation))
    return true;
  // A later load gives an old pointer unless a new one was stored there.
  auto *Load = dyn_cast<LoadInst>(Older);
  return Load && isUnchangedSince(
                     DT.findNearestCommonDominator(Allocation, Load), *Load);
}

bool MemoryFacts::mayOverlap(Value *A, Value *B) {
  A = forward(A);
  B = forward(B);
  return !AA.isNoAlias(MemoryLocation::getBeforeOrAfter(A),
                       MemoryLocation::getBeforeOrAfter(B)) &&
         !isPrivateFrom(A, B) && !isPrivateFrom(B, A) && !isNewerThan(A, B) &&
         !isNewerThan(B, A);
}

/// sqrt and its like, which write nothing but errno.
static bool onlySetsErrno(CallBase &Call, const TargetLibraryInfo &TLI) {
  LibFunc Function;
  return TLI.getLibFunc(Call, Function) && Call.onlyWritesMemory() &&
         all_of(Call.args(),
                [](Value *V) { return V->getType()->isFloatingPointTy(); });
}

bool MemoryFacts::mayWrite(Instruction &I, const MemoryLocation &Location) {
  if (!I.mayWriteToMemory())
    return false;
  Value *Target = WrittenBy.lookup(&I);
  auto *Call = dyn_cast<CallBase>(&I);
  if (Call && !Target) {
    if (isHeapAllocation(Call, TLI))
      return Call->getType()->isIntegerTy() &&
             !AA.isNoAlias(Call->getArgOperand(0), Location.Ptr);
    if (onlySetsErrno(*Call, TLI))
      return Location.Size.hasValue() && !Location.AATags &&
             isModSet(AA.getModRefInfo(&I, Location));
    Target = getFreedOperand(Call, &TLI);
  }
  if (Target)
    return !AA.isNoAlias(MemoryLocation::getBeforeOrAfter(Target), Location) &&
           !isPrivateFrom(Target, Location.Ptr) &&
           !isPrivateFrom(Location.Ptr, Target);
  if (!isModSet(AA.getModRefInfo(&I, Location)))
    return false;
  if (auto *Store = dyn_cast<StoreInst>(&I); Store && Store->isSimple())
    Target = Store->getPointerOperand();
  else if (auto *Fill = dyn_cast<MemIntrinsic>(&I))
    Target = Fill->getRawDest();
  return !Target || (!isPrivateFrom(Target, Location.Ptr) &&
                     !isPrivateFrom(Location.Ptr, Target));
}

bool MemoryFacts::isUnchangedSince(Instruction *Point, LoadInst &Load) {
  auto Writes = [&](Instruction *I) {
    return mayWrite(*I, MemoryLocation::get(&Load));
  };
  return Load.isSimple() && !Writes(Point) &&
         none_of(between(Point, &Load), Writes);
}

/// The \p Ty at \p Offset from a pointer into constant memory.
static Constant *constantAt(Value *Pointer, int64_t Offset, Type *Ty,
                            const DataLayout &DL) {
  int64_t Start = 0;
  auto *Variable = dyn_cast<GlobalVariable>(
      GetPointerBaseWithConstantOffset(Pointer, Start, DL));
  if (!Variable || !Variable->isConstant() || !Variable->hasInitializer())
    return nullptr;
  // flang's character literals are linkonce, but named after their contents.
  if (!Variable->hasDefinitiveInitializer() &&
      !Variable->getName().starts_with("_QQcl"))
    return nullptr;
  return ConstantFoldLoadFromConst(Variable->getInitializer(), Ty,
                                   APInt(64, Start + Offset, true), DL);
}

/// What \p Load gives right after \p I, if \p I settles that.
static Value *valueLeftBy(Instruction &I, LoadInst &Load, MemoryFacts &Facts) {
  auto *Fill = dyn_cast<MemIntrinsic>(&I);
  Value *Pointer = Fill ? Fill->getRawDest() : getLoadStorePointerOperand(&I);
  if (!Pointer || I.isVolatile() || I.isAtomic())
    return nullptr;
  const DataLayout &DL = Load.getDataLayout();
  int64_t Start = 0, Offset = 0;
  if (GetPointerBaseWithConstantOffset(Pointer, Start, DL) !=
      GetPointerBaseWithConstantOffset(Load.getPointerOperand(), Offset, DL))
    return nullptr;
  Offset -= Start;
  Type *Ty = Load.getType();
  Value *Held = isa<StoreInst>(I) ? I.getOperand(0) : &I;
  if (Offset == 0 && Held->getType() == Ty)
    return Facts.forward(Held);

  LocationSize Size =
      (Fill ? MemoryLocation::getForDest(Fill) : MemoryLocation::get(&I)).Size;
  if (Offset < 0 || !Size.isPrecise() || Size.isScalable() ||
      Offset + DL.getTypeStoreSize(Ty).getFixedValue() >
          Size.getValue().getFixedValue())
    return nullptr;
  if (auto *Stored = dyn_cast<Constant>(Held))
    return ConstantFoldLoadFromConst(Stored, Ty, APInt(64, Offset), DL);
  if (auto *Copy = dyn_cast<MemTransferInst>(&I))
    return constantAt(Copy->getRawSource(), Offset, Ty, DL);
  auto *Byte = Fill ? dyn_cast<Constant>(Fill->getArgOperand(1)) : nullptr;
  return Byte ? ConstantFoldLoadFromUniformValue(Byte, Ty, DL) : nullptr;
}

Value *MemoryFacts::findSource(LoadInst &Load) {
  if (Constant *Known = constantAt(Load.getPointerOperand(), 0, Load.getType(),
                                   F.getDataLayout()))
    return Known;
  auto Writes = [&](Instruction *I) {
    return mayWrite(*I, MemoryLocation::get(&Load));
  };
  Instruction *Later = &Load;
  for (size_t Distance = 0; Distance < MaxForwardingDistance; ++Distance) {
    Instruction *Earlier = Later->getPrevNode();
    if (!Earlier) {
      DomTreeNode *Node = DT.getNode(Later->getParent());
      if (!Node || !Node->getIDom())
        break;
      Earlier = Node->getIDom()->getBlock()->getTerminator();
      InstructionSet Detour = between(Earlier, Later);
      Distance += Detour.size();
      if (any_of(Detour, Writes))
        break;
    }
    if (Value *Left = valueLeftBy(*Earlier, Load, *this))
      return Left;
    if (Writes(Earlier))
      break;
    Later = Earlier;
  }
  return &Load;
}

Value *MemoryFacts::forward(Value *V) {
  auto *Load = dyn_cast<LoadInst>(V);
  if (!Load || !Load->isSimple() || Load->getType()->isScalableTy() ||
      Forwarding == MaxForwardingDepth)
    return V;
  if (Value *Known = Sources.lookup(Load))
    return Known;
  ++Forwarding;
  Value *Source = findSource(*Load);
  --Forwarding;
  return Sources[Load] = Source;
}

bool MemoryFacts::same(Value *A, Value *B, unsigned Depth) {
  A = forward(A);
  B = forward(B);
  if (A == B)
    return true;
  auto *First = dyn_cast<Instruction>(A), *Second = dyn_cast<Instruction>(B);
  if (!First || !Second || Depth == MaxComparisonDepth ||
      !isa<CastInst, BinaryOperator, GetElementPtrInst, MinMaxIntrinsic>(A) ||
      !First->isSameOperationAs(Second))
    return false;
  return all_of(zip(First->operands(), Second->operands()), [&](auto Pair) {
    return same(std::get<0>(Pair), std::get<1>(Pair), Depth + 1);
  });
}
