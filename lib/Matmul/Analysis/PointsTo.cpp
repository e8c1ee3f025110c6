//===- PointsTo.cpp - Objects that are reached through others -------------===//

#include "chainfold/Matmul/Analysis/PointsTo.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Analysis/Temporary.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxSteps = 200'000, MaxCallDepth = 10,
                          MaxCalleeSize = 600;
/// Larger offsets and sizes count as unknown.
static constexpr int64_t MaxOffset = 1 << 20;

static std::optional<int64_t> ifSmall(const APInt &Number) {
  return Number.abs().ult(MaxOffset) ? Number.trySExtValue() : std::nullopt;
}

static std::pair<int64_t, int64_t> spanOf(std::optional<int64_t> Offset,
                                          std::optional<int64_t> Bytes) {
  return Offset && Bytes ? std::pair(*Offset, *Offset + *Bytes - 1)
                         : std::pair(INT64_MIN, INT64_MAX);
}

SmallPtrSet<const BasicBlock *, 8>
chainfold::returningBlocks(const Function &F) {
  df_iterator_default_set<const BasicBlock *> Found;
  for (const BasicBlock &Block : F)
    if (isa<ReturnInst>(Block.getTerminator()))
      for_each(inverse_depth_first_ext(&Block, Found),
               [](const BasicBlock *) {});
  return {Found.begin(), Found.end()};
}

PointsTo::Objects PointsTo::objectsIn(const Targets &Some) {
  Objects Found;
  for (unsigned Each : make_first_range(Some))
    Found.set(Each);
  return Found;
}

PointsTo::Targets PointsTo::valueIn(const Context &In, const Value *V) {
  if (isa<Constant>(V) && !isa<ConstantData>(V))
    return {{Outside, std::nullopt}};
  return In.Values.lookup(V);
}

PointsTo::Objects PointsTo::withOutside(Objects Some) const {
  return (Some & Escaped).any() ? Some.set(Outside) : Some;
}

void PointsTo::add(Targets &To, const Targets &More) {
  for (const auto &[Each, Offset] : More) {
    auto [Known, IsNew] = To.try_emplace(Each, Offset);
    Changed |= IsNew;
    if (Known->second && Known->second != Offset) {
      Known->second.reset();
      Changed = true;
    }
  }
}

void PointsTo::escape(const Targets &Some) {
  Changed |= (objectsIn(Some) & ~Escaped).any();
  Escaped |= objectsIn(Some);
}

PointsTo::Targets PointsTo::allocate(Context &In, const Value &Site) {
  auto [Known, IsNew] = In.Allocated.try_emplace(&Site, All.size());
  if (IsNew)
    All.push_back({Current});
  IsComplete &= Known->second < Objects().size();
  if (!IsComplete)
    return {};
  OnHeap[Known->second] = isa<CallBase>(Site);
  return {{Known->second, 0}};
}

PointsTo::Targets PointsTo::load(const Targets &Place,
                                 std::optional<int64_t> Bytes) {
  Noted[Current].Reads |= objectsIn(Place);
  SaveAndRestore Unchanged(Changed);
  Targets Found;
  for (const auto &[Each, Offset] : Place) {
    if (Escaped.test(Each))
      Found[Outside].reset();
    Span Read = spanOf(Offset, Bytes);
    for (const auto &[Cell, Held] : All[Each].Cells)
      if (Cell.first <= Read.second && Read.first <= Cell.second)
        add(Found, Held);
  }
  return Found;
}

void PointsTo::store(const Targets &Place, std::optional<int64_t> Bytes,
                     const Targets &Stored) {
  if (MayReturn)
    Noted[Current].Writes |= objectsIn(Place);
  for (const auto &[Each, Offset] : Place) {
    if (Each == Outside)
      escape(Stored);
    else if (!Stored.empty())
      add(All[Each].Cells[spanOf(Offset, Bytes)], Stored);
  }
}

/// A short copy keeps its words apart, since they may be sizes and pointers.
void PointsTo::copy(const Targets &To, const Targets &From,
                    const Value *Length) {
  const auto *Fixed = dyn_cast<ConstantInt>(Length);
  int64_t Word = DL.getPointerSize();
  if (!Fixed || Fixed->uge(32 * Word))
    return store(To, std::nullopt, load(From, std::nullopt));
  for (int64_t Done = 0; Done < Fixed->getSExtValue(); Done += Word) {
    auto Moved = [&](Targets Place) {
      for (std::optional<int64_t> &Offset : make_second_range(Place))
        if (Offset)
          *Offset += Done;
      return Place;
    };
    int64_t Bytes = std::min(Word, Fixed->getSExtValue() - Done);
    store(Moved(To), Bytes, load(Moved(From), Bytes));
  }
}

PointsTo::Targets PointsTo::runUnknown(Context &In, Instruction &I) {
  for (const Value *Operand : I.operands())
    escape(valueIn(In, Operand));
  Targets Anywhere{{Outside, std::nullopt}};
  store(Anywhere, std::nullopt, {});
  Noted[Current].IsBarrier |= MayReturn;
  return load(Anywhere, std::nullopt);
}

PointsTo::Targets PointsTo::runCallee(Context &In, CallBase &Call) {
  Function &Code = *Call.getCalledFunction();
  Context *Callee = In.Callees.lookup(&Call);
  if (!Callee) {
    Callee = In.Callees[&Call] = &Contexts.emplace_back();
    Callee->Depth = In.Depth + 1;
    Callee->Returning = returningBlocks(Code);
  }
  for (Argument &Parameter : Code.args())
    add(Callee->Values[&Parameter],
        valueIn(In, Call.getArgOperand(Parameter.getArgNo())));
  for (Instruction &I : instructions(Code)) {
    SaveAndRestore OnThisPath(
        MayReturn, MayReturn && Callee->Returning.contains(I.getParent()));
    if (auto *Return = dyn_cast<ReturnInst>(&I);
        Return && Return->getReturnValue())
      add(Callee->Result, valueIn(*Callee, Return->getReturnValue()));
    else if (Targets Found = run(*Callee, I); !Found.empty())
      add(Callee->Values[&I], Found);
  }
  return Callee->Result;
}

PointsTo::Targets PointsTo::runCall(Context &In, CallBase &Call) {
  if (auto *Move = dyn_cast<MemTransferInst>(&Call)) {
    copy(valueIn(In, Move->getRawDest()), valueIn(In, Move->getRawSource()),
         Move->getLength());
    return {};
  }
  const Value *Cleared =
      isa<MemSetInst>(Call)         ? Call.getArgOperand(0)
      : Call.isLifetimeStartOrEnd() ? Call.getArgOperand(Call.arg_size() - 1)
      : Call.getType()->isVoidTy()  ? getFreedOperand(&Call, &TLI)
                                    : nullptr;
  if (Cleared) {
    store(valueIn(In, Cleared), std::nullopt, {});
    return {};
  }
  if (isa<AssumeInst, NoAliasScopeDeclInst, DbgInfoIntrinsic>(Call))
    return {};
  if (Call.getType()->isPointerTy() && isHeapAllocation(&Call, TLI))
    return allocate(In, Call);
  Function *Callee = Call.getCalledFunction();
  bool IsPlain = Callee && In.Depth < MaxCallDepth &&
                 !Call.hasOperandBundles() &&
                 none_of(
                     Callee->args(),
                     [](const Argument &Parameter) {
                       return Parameter.hasPassPointeeByValueCopyAttr();
                     });
  return IsPlain && (In.Callees.contains(&Call) || isDescribed(*Callee) ||
                     (Environment::maySeeThrough(Call) && !Callee->isVarArg() &&
                      Callee->getInstructionCount() <= MaxCalleeSize))
             ? runCallee(In, Call)
             : runUnknown(In, Call);
}

/// Returns what the value of \p I may lead to, as a pointer or as a number.
PointsTo::Targets PointsTo::run(Context &In, Instruction &I) {
  IsComplete &= ++Steps < MaxSteps;
  if (!IsComplete || isa<CmpInst, BranchInst, SwitchInst, ResumeInst>(I))
    return {};
  auto Operand = [&](unsigned Position) {
    return valueIn(In, I.getOperand(Position));
  };
  auto SizeOf = [&](const Value *V) -> std::optional<int64_t> {
    TypeSize Bytes = DL.getTypeStoreSize(V->getType());
    return Bytes.isScalable() ? std::nullopt
                              : ifSmall(APInt(64, Bytes.getFixedValue()));
  };
  if (I.isVolatile() || I.isAtomic() || I.isEHPad())
    return runUnknown(In, I);
  if (isa<AllocaInst>(I))
    return allocate(In, I);
  if (isa<LoadInst>(I))
    return load(Operand(0), SizeOf(&I));
  if (isa<StoreInst>(I)) {
    store(Operand(1), SizeOf(I.getOperand(0)), Operand(0));
    return {};
  }
  if (auto *Call = dyn_cast<CallBase>(&I);
      Call && (!isa<IntrinsicInst>(I) || I.mayReadOrWriteMemory()))
    return runCall(In, *Call);
  if (I.mayReadOrWriteMemory())
    return runUnknown(In, I);
  if (auto *Element = dyn_cast<GetElementPtrInst>(&I)) {
    APInt Moved(DL.getIndexTypeSizeInBits(I.getType()), 0);
    bool IsFixed = Element->accumulateConstantOffset(DL, Moved);
    Targets Found = Operand(0);
    for (std::optional<int64_t> &Offset : make_second_range(Found))
      Offset = Offset && IsFixed ? ifSmall(Moved + *Offset) : std::nullopt;
    return Found;
  }
  // The distance within an object is the same wherever that lies.
  if (I.getOpcode() == Instruction::Sub && Operand(0).size() == 1 &&
      objectsIn(Operand(0)) == objectsIn(Operand(1)))
    return Operand(0).count(Outside) ? Operand(0) : Targets();

  SaveAndRestore Unchanged(Changed);
  Targets Found;
  for (const Value *Source : drop_begin(I.operands(), isa<SelectInst>(I)))
    add(Found, valueIn(In, Source));
  if (isa<IntToPtrInst>(I))
    Found[Outside];
  if (!isa<PHINode, SelectInst>(I))
    for (std::optional<int64_t> &Offset : make_second_range(Found))
      Offset.reset();
  return Found;
}

PointsTo::PointsTo(Function &F, const TargetLibraryInfo &TLI,
                   function_ref<bool(Instruction &)> Runs)
    : DL(F.getDataLayout()), TLI(TLI), All(1) {
  Escaped.set(Outside);
  Context &Top = Contexts.emplace_back();
  // The place for the result is empty, and no other code sees it until the end.
  Targets Result;
  for (Argument &Parameter : F.args())
    Top.Values[&Parameter] =
        Parameter.hasStructRetAttr() && Parameter.hasNoAliasAttr()
            ? Result = allocate(Top, Parameter)
            : Targets{{Outside, std::nullopt}};
  while (IsComplete && std::exchange(Changed, false)) {
    for (Instruction &I : make_filter_range(instructions(F), Runs)) {
      Current = &I;
      if (isa<ReturnInst>(I)) {
        escape(Result);
        runUnknown(Top, I);
      } else if (Targets Found = run(Top, I); !Found.empty()) {
        add(Top.Values[&I], Found);
      }
    }
    for (auto [Number, Each] : enumerate(All))
      if (IsComplete && Escaped.test(Number))
        for (const Targets &Held : make_second_range(Each.Cells))
          escape(Held);
  }
}

PointsTo::Objects PointsTo::targetsOf(const Value *Pointer) const {
  return withOutside(objectsIn(valueIn(Contexts.front(), Pointer)));
}

PointsTo::Objects PointsTo::contentsOf(Objects Holders) const {
  Objects Found;
  Found[Outside] = (Holders & Escaped).any();
  for (auto [Number, Each] : enumerate(All))
    if (Holders.test(Number))
      for (const Targets &Held : make_second_range(Each.Cells))
        Found |= objectsIn(Held);
  return withOutside(Found);
}

PointsTo::Effects PointsTo::effectsOf(const Instruction &I) const {
  Effects Found = Noted.lookup(&I);
  return {withOutside(Found.Reads), withOutside(Found.Writes), Found.IsBarrier};
}

/// Whether \p Variable is alive only within an iteration of \p L.
static bool livesInside(AllocaInst &Variable, const Loop &L) {
  SmallVector<Instruction *, 2> Starts, Ends;
  for (User *U : Variable.users())
    if (auto *Marker = dyn_cast<IntrinsicInst>(U);
        Marker && Marker->isLifetimeStartOrEnd())
      (Marker->getIntrinsicID() == Intrinsic::lifetime_start ? Starts : Ends)
          .push_back(Marker);
  return !Starts.empty() && none_of(Starts, [&](Instruction *Start) {
    return canReach(Start, &L.getHeader()->front(), Ends);
  });
}

bool PointsTo::areRenewed(Objects Some, const Loop &L,
                          const DominatorTree &DT) const {
  for (Objects Before; Before != Some;) {
    Before = Some;
    for (size_t Number : seq(All.size()))
      if ((contentsOf(Objects().set(Number)) & Some).any())
        Some.set(Number);
  }
  for (auto [Number, Each] : enumerate(All)) {
    auto *Variable = dyn_cast_or_null<AllocaInst>(Each.Birth);
    if (Some.test(Number) && !(Variable ? livesInside(*Variable, L)
                                        : Each.Birth && L.contains(Each.Birth)))
      return false;
  }
  return none_of(Contexts.front().Values, [&](const auto &Entry) {
    const auto *Phi = dyn_cast<PHINode>(Entry.first);
    return Phi && DT.dominates(Phi->getParent(), L.getHeader()) &&
           (objectsIn(Entry.second) & Some).any();
  });
}
