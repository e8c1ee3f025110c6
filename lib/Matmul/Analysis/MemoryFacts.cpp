//===- MemoryFacts.cpp - Memory around product calls ----------------------===//

#include "chainfold/Matmul/Analysis/MemoryFacts.h"
#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Analysis/Temporary.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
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

void MemoryFacts::describeCall(CallBase &Call, ArrayRef<Value *> Written,
                               bool Returns) {
  Described[&Call] = {to_vector<1>(Written), Returns};
  // An argument may come back, as that of memcpy does.
  if (!Call.use_empty() && !Call.getType()->isIntegerTy() &&
      !Call.getType()->isFloatingPointTy())
    return;
  for (auto [Index, Argument] : enumerate(Call.args()))
    if (Argument->getType()->isPointerTy() && !Call.doesNotCapture(Index)) {
      Call.addParamAttr(Index, noCaptureAttribute(F.getContext()));
      MarkedArguments.emplace_back(&Call, Index);
    }
}

IRBuilderBase &MemoryFacts::scratchBefore(Instruction *Position) {
  Builder.SetInsertPoint(Position);
  return Builder;
}

const Temporary *MemoryFacts::temporaryAt(const Value *Pointer) {
  Value *Object = soleObject(Pointer, TLI);
  if (!Object)
    return nullptr;
  auto [Known, IsNew] = Temporaries.try_emplace(Object);
  if (IsNew)
    if (std::optional<Temporary> Found = Temporary::find(Object, DT, TLI))
      Known->second = std::make_unique<Temporary>(std::move(*Found));
  return Known->second.get();
}

/// Whether all pointers to the object are known, and \p Other is none of them.
bool MemoryFacts::isPrivateFrom(const Value *Pointer, const Value *Other) {
  const Temporary *Temp = temporaryAt(Pointer);
  return Temp && !Temp->Escape &&
         none_of(objectsOf(Other, TLI), [&](Value *Object) {
           return Object == Temp->Object || Temp->Pointers.contains(Object);
         });
}

/// In a loop, a phi or a variable may carry a pointer across its allocation.
static bool mayBeFromEarlierRun(const Value *Pointer, Instruction &Allocation,
                                const DominatorTree &DT) {
  SmallSetVector<const Value *, 8> Sources;
  Sources.insert(Pointer);
  for (size_t Next = 0; Next < Sources.size(); ++Next) {
    const auto *Source = dyn_cast<Instruction>(Sources[Next]);
    if (!Source || Source == &Allocation)
      continue;
    if (DT.dominates(Source, &Allocation) ||
        !isa<PHINode, SelectInst, GetElementPtrInst>(Source))
      return canReach(&Allocation, &Allocation, {});
    for (const Value *Operand : Source->operands())
      if (Operand->getType()->isPointerTy())
        Sources.insert(Operand);
  }
  return false;
}

bool MemoryFacts::isStartOfLatest(const Value *Pointer) {
  const Temporary *Temp = temporaryAt(Pointer);
  if (!Temp || !isObjectStart(Pointer))
    return false;
  // An address that is carried to the next allocation counts as escaped.
  auto *Allocation = dyn_cast<Instruction>(Temp->Object);
  return !Temp->Escape || !Allocation ||
         !mayBeFromEarlierRun(Pointer, *Allocation, DT);
}

/// Whether \p Pointer's object was allocated when \p Other already existed.
bool MemoryFacts::isNewerThan(const Value *Pointer, const Value *Other,
                              bool FollowsLoads) {
  auto *Allocation = dyn_cast_or_null<Instruction>(soleObject(Pointer, TLI));
  if (!Allocation || !isHeapAllocation(Allocation, TLI))
    return false;
  Value *Older = soleObject(Other, TLI);
  if (!Older || Older == Allocation ||
      mayBeFromEarlierRun(Pointer, *Allocation, DT))
    return false;
  Older = forward(getUnderlyingObject(const_cast<Value *>(Other)));
  if (DT.dominates(Older, Allocation))
    return true;
  // A later load gives an old pointer unless a new one was stored there.
  auto *Load = dyn_cast<LoadInst>(Older);
  return Load && FollowsLoads &&
         isUnchangedSince(DT.findNearestCommonDominator(Allocation, Load),
                          *Load);
}

bool MemoryFacts::mayOverlap(Value *A, Value *B) {
  A = forward(A);
  B = forward(B);
  return !AA.isNoAlias(MemoryLocation::getBeforeOrAfter(A),
                       MemoryLocation::getBeforeOrAfter(B)) &&
         !isPrivateFrom(A, B) && !isPrivateFrom(B, A) &&
         !isNewerThan(A, B, /*FollowsLoads=*/true) &&
         !isNewerThan(B, A, /*FollowsLoads=*/true);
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
  auto IsShared = [&](Value *Target) {
    return !isPrivateFrom(Target, Location.Ptr) &&
           !isPrivateFrom(Location.Ptr, Target) &&
           !isNewerThan(Target, Location.Ptr, /*FollowsLoads=*/false);
  };
  auto Reaches = [&](Value *Target) {
    return !AA.isNoAlias(MemoryLocation::getBeforeOrAfter(Target), Location) &&
           IsShared(Target);
  };
  if (auto Known = Described.find(&I); Known != Described.end())
    return any_of(Known->second.Written, Reaches);
  if (auto *Call = dyn_cast<CallBase>(&I)) {
    if (isHeapAllocation(Call, TLI))
      return Call->getType()->isIntegerTy() &&
             !AA.isNoAlias(Call->getArgOperand(0), Location.Ptr);
    if (onlySetsErrno(*Call, TLI))
      return Location.Size.hasValue() && !Location.AATags &&
             isModSet(AA.getModRefInfo(&I, Location));
    if (Value *Freed = getFreedOperand(Call, &TLI))
      return Reaches(Freed);
    if (!isa<IntrinsicInst>(Call) &&
        Call->onlyAccessesInaccessibleMemOrArgMem() &&
        none_of(Call->args(), [&](Use &Argument) {
          return Argument->getType()->isPointerTy() &&
                 !Call->onlyReadsMemory(Argument.getOperandNo()) &&
                 Reaches(Argument);
        }))
      return false;
  }
  if (!isModSet(AA.getModRefInfo(&I, Location)))
    return false;
  if (auto *Store = dyn_cast<StoreInst>(&I); Store && Store->isSimple())
    return IsShared(Store->getPointerOperand());
  auto *Fill = dyn_cast<MemIntrinsic>(&I);
  return !Fill || IsShared(Fill->getRawDest());
}

/// Where its guard fails, a load reads nothing of the program's.
static Value *pointerReadBy(LoadInst &Load) {
  Value *Field = guardedPointer(Load);
  return Field ? Field : Load.getPointerOperand();
}

bool MemoryFacts::mayRead(Instruction &I, const MemoryLocation &Location) {
  if (!I.mayReadFromMemory() || I.isLifetimeStartOrEnd() ||
      isHeapAllocation(&I, TLI))
    return false;
  auto Reaches = [&](Value *Source) {
    return Source->getType()->isPointerTy() &&
           mayOverlap(Source, const_cast<Value *>(Location.Ptr));
  };
  auto *Call = dyn_cast<CallBase>(&I);
  if (Call &&
      (Described.contains(Call) ||
       Call->onlyAccessesInaccessibleMemOrArgMem()) &&
      none_of(Call->args(), Reaches))
    return false;
  if (auto *Load = dyn_cast<LoadInst>(&I);
      Load && !Reaches(pointerReadBy(*Load)))
    return false;
  return isRefSet(AA.getModRefInfo(&I, Location));
}

bool MemoryFacts::isBarrier(Instruction &I) const {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || isa<MemIntrinsic>(I))
    return I.isAtomic() || I.isVolatile();
  if (auto *Intrinsic = dyn_cast<IntrinsicInst>(Call))
    if (Intrinsic->isAssumeLikeIntrinsic() ||
        is_contained({Intrinsic::stacksave, Intrinsic::stackrestore},
                     Call->getIntrinsicID()))
      return false;
  if (Described.contains(Call) || isHeapAllocation(Call, TLI) ||
      getFreedOperand(Call, &TLI) || onlySetsErrno(*Call, TLI))
    return false;
  // What can only reach memory that the program names cannot read a clock.
  return Call->isInlineAsm() || Call->isConvergent() || !Call->doesNotThrow() ||
         !(Call->doesNotAccessMemory() ||
           (Call->hasFnAttr(Attribute::NoSync) &&
            Call->getMemoryEffects().getModRef(
                IRMemLocation::InaccessibleMem) == ModRefInfo::NoModRef));
}

/// The C library hands out errno, which most calls may set, by a call.
static bool mayBeErrno(const LoadInst &Load) {
  const auto *Locator = dyn_cast<CallBase>(Load.getPointerOperand());
  return Locator && Locator->arg_empty();
}

bool MemoryFacts::mayChange(Instruction &I, LoadInst &Load) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (Call && Call->mayWriteToMemory() && mayBeErrno(Load))
    return true;
  // A program does not load from what it has freed.
  return !(Call && getFreedOperand(Call, &TLI)) &&
         mayWrite(
             I, MemoryLocation::get(&Load).getWithNewPtr(pointerReadBy(Load)));
}

bool MemoryFacts::goesOn(Instruction &I) const {
  auto Known = Described.find(&I);
  return isGuaranteedToTransferExecutionToSuccessor(&I) ||
         isHeapAllocation(&I, TLI) ||
         (Known != Described.end() && Known->second.Returns);
}

bool MemoryFacts::isUnchangedSince(Instruction *Point, LoadInst &Load) {
  auto Changes = [&](Instruction *I) { return mayChange(*I, Load); };
  return Load.isSimple() && !Changes(Point) &&
         none_of(between(Point, &Load), Changes);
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

/// Where \p Load lies within what \p I, an access or a fill, covers.
static std::optional<int64_t> offsetWithin(Instruction &I, LoadInst &Load) {
  auto *Fill = dyn_cast<MemIntrinsic>(&I);
  Value *Pointer = Fill ? Fill->getRawDest() : getLoadStorePointerOperand(&I);
  if (!Pointer || I.isVolatile() || I.isAtomic())
    return std::nullopt;
  const DataLayout &DL = Load.getDataLayout();
  int64_t Start = 0, Offset = 0;
  if (GetPointerBaseWithConstantOffset(Pointer, Start, DL) !=
      GetPointerBaseWithConstantOffset(Load.getPointerOperand(), Offset, DL))
    return std::nullopt;
  Offset -= Start;
  LocationSize Size =
      (Fill ? MemoryLocation::getForDest(Fill) : MemoryLocation::get(&I)).Size;
  if (Offset < 0 || !Size.isPrecise() || Size.isScalable() ||
      Offset + DL.getTypeStoreSize(Load.getType()).getFixedValue() >
          Size.getValue().getFixedValue())
    return std::nullopt;
  return Offset;
}

/// If \p I copies what \p Load reads, a scratch load of the original.
static LoadInst *loadBeforeCopy(Instruction &I, LoadInst &Load,
                                MemoryFacts &Facts) {
  auto *Copy = dyn_cast<MemTransferInst>(&I);
  std::optional<int64_t> Offset = Copy ? offsetWithin(I, Load) : std::nullopt;
  if (!Offset)
    return nullptr;
  IRBuilderBase &Builder = Facts.scratchBefore(Copy);
  Value *Source =
      Builder.CreatePtrAdd(Copy->getRawSource(), Builder.getInt64(*Offset));
  return Builder.CreateAlignedLoad(Load.getType(), Source, Align(1));
}

/// What \p Load gives right after \p I, if \p I settles that.
static Value *valueLeftBy(Instruction &I, LoadInst &Load, MemoryFacts &Facts) {
  std::optional<int64_t> Offset = offsetWithin(I, Load);
  if (!Offset)
    return nullptr;
  const DataLayout &DL = Load.getDataLayout();
  Type *Ty = Load.getType();
  Value *Held = isa<StoreInst>(I) ? I.getOperand(0) : &I;
  if (Held->getType() == Ty)
    return Facts.forward(Held);
  if (auto *Stored = dyn_cast<Constant>(Held))
    return ConstantFoldLoadFromConst(Stored, Ty, APInt(64, *Offset), DL);
  if (auto *Copy = dyn_cast<MemTransferInst>(&I))
    return constantAt(Copy->getRawSource(), *Offset, Ty, DL);
  auto *Fill = dyn_cast<MemSetInst>(&I);
  auto *Byte = Fill ? dyn_cast<Constant>(Fill->getArgOperand(1)) : nullptr;
  return Byte ? ConstantFoldLoadFromUniformValue(Byte, Ty, DL) : nullptr;
}

Value *
MemoryFacts::findSource(LoadInst &Load,
                        function_ref<bool(Instruction &, LoadInst &)> Stops) {
  if (Constant *Known = constantAt(Load.getPointerOperand(), 0, Load.getType(),
                                   F.getDataLayout()))
    return Known;
  LoadInst *Sought = &Load;
  auto Ends = [&](Instruction *I) { return Stops(*I, *Sought); };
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
      if (any_of(Detour, Ends))
        break;
    }
    if (Value *Left = valueLeftBy(*Earlier, *Sought, *this))
      return Left;
    Later = Earlier;
    if (LoadInst *Original = loadBeforeCopy(*Earlier, *Sought, *this))
      Later = Sought = Original;
    if (Ends(Earlier))
      break;
  }
  return &Load;
}

/// LLVM joins a value with its reload wherever one path holds an opaque call.
Value *MemoryFacts::findSource(PHINode &Phi) {
  for (Value *Incoming : Phi.incoming_values()) {
    Value *Source = forward(Incoming);
    auto IsSource = [&](Value *Other) {
      return isa<SExtInst>(Source) ? same(Other, Source)
                                   : forward(Other) == Source;
    };
    if (DT.dominates(Source, &Phi))
      return all_of(Phi.incoming_values(), IsSource) ? Source : &Phi;
  }
  return &Phi;
}

Value *MemoryFacts::forward(Value *V) {
  auto *Load = dyn_cast<LoadInst>(V);
  auto *Phi = dyn_cast<PHINode>(V);
  if (!(Load ? Load->isSimple()
             : Phi && any_of(Phi->incoming_values(),
                             IsaPred<LoadInst, PHINode, SExtInst>)) ||
      V->getType()->isScalableTy() || Forwarding == MaxForwardingDepth)
    return V;
  if (auto [Known, IsNew] = Sources.try_emplace(V, V); !IsNew)
    return Known->second;
  // The search may add scratch values while a caller is building others.
  IRBuilderBase::InsertPointGuard Resume(Builder);
  ++Forwarding;
  Value *Source = Phi ? findSource(*Phi)
                      : findSource(*Load, [&](Instruction &I, LoadInst &Of) {
                          return mayChange(I, Of);
                        });
  --Forwarding;
  return Sources[V] = Source;
}

bool MemoryFacts::same(Value *A, Value *B, unsigned Depth) {
  A = forward(A);
  B = forward(B);
  if (A == B)
    return true;
  auto *First = dyn_cast<Instruction>(A), *Second = dyn_cast<Instruction>(B);
  if (!First || !Second || Depth == MaxComparisonDepth ||
      !isa<CastInst, BinaryOperator, GetElementPtrInst, MinMaxIntrinsic>(A) ||
      !First->isSameOperationAs(Second) ||
      !First->hasSameSubclassOptionalData(Second))
    return false;
  return all_of(zip(First->operands(), Second->operands()), [&](auto Pair) {
    return same(std::get<0>(Pair), std::get<1>(Pair), Depth + 1);
  });
}
