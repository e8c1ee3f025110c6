//===- NestValues.cpp - What is known before a nest runs ------------------===//

#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "chainfold/Matmul/Read/Loops/NestRegion.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxUsesOfStruct = 256, MaxEntryDepth = 12;

std::optional<bool> chainfold::testsForNotZero(Value *Test, bool MayHaveParts) {
  Value *First, *Second;
  bool IsOr = match(Test, m_LogicalOr(m_Value(First), m_Value(Second)));
  if (MayHaveParts &&
      (IsOr || match(Test, m_LogicalAnd(m_Value(First), m_Value(Second)))))
    return testsForNotZero(First, false) == IsOr &&
                   testsForNotZero(Second, false) == IsOr
               ? std::optional(IsOr)
               : std::nullopt;
  auto *Compare = dyn_cast<CmpInst>(Test);
  // What is below a threshold counts as zero.
  if (Compare && !Compare->isEquality() &&
      match(Compare->getOperand(0), m_FAbs(m_Value())))
    return is_contained({CmpInst::FCMP_OGT, CmpInst::FCMP_OGE},
                        FCmpInst::getOrderedPredicate(Compare->getPredicate()));
  if (!Compare ||
      !match(Compare->getOperand(1), m_CombineOr(m_Zero(), m_AnyZeroFP())))
    return std::nullopt;
  CmpInst::Predicate Predicate = Compare->getPredicate();
  bool IsFinite = isa<FCmpInst>(Compare) && Compare->hasNoNaNs();
  for (bool IsNotZero : {true, false}) {
    if (Predicate == CmpInst::ICMP_NE || Predicate == CmpInst::FCMP_UNE ||
        (IsFinite && Predicate == CmpInst::FCMP_ONE))
      return IsNotZero;
    Predicate = Compare->getInversePredicate();
  }
  return std::nullopt;
}

static const Value *targetOf(const Instruction &Write) {
  return Write.getOperand(isa<StoreInst>(Write));
}

bool NestRegion::isSpeculatable(const Instruction &I) const {
  // What makes a pointer loaded here dereferenceable may not hold earlier.
  const Value *Pointer = getLoadStorePointerOperand(&I);
  return !(Pointer && contains(getUnderlyingObject(Pointer))) &&
         isSafeToSpeculativelyExecute(&I);
}

const Value *NestRegion::objectOf(const Value *Pointer) const {
  return firstLike(getUnderlyingObject(Pointer));
}

/// Whether the value that \p V has in the first iteration of \p Innermost can
/// be computed before the nest.
bool NestRegion::isKnownOnEntry(const Value *V, const Loop *Innermost,
                                Using Allowed, unsigned Depth) const {
  if (isInvariant(V))
    return true;
  const auto *I = cast<Instruction>(V);
  auto IsKnown = [&](const Value *Operand) {
    return Operand && Depth < MaxEntryDepth &&
           isKnownOnEntry(Operand, Innermost, Allowed, Depth + 1);
  };
  if (const auto *Phi = dyn_cast<PHINode>(I)) {
    // The counter of a loop that has ended is no longer at its first value.
    const Loop *Carrier = loopFor(Phi->getParent());
    return Carrier->getHeader() == Phi->getParent() &&
           (Allowed == Using::OwnCounters ? Carrier == Innermost
                                          : Carrier->contains(Innermost)) &&
           IsKnown(initialValue(*Phi, *Carrier));
  }
  if (const Value *Pointer = getLoadStorePointerOperand(I))
    return Allowed == Using::Memory && canGuard(*I) &&
           Forecasts.lookup(I->getParent()) != Forecast::None &&
           !isPrivate(objectOf(Pointer)) &&
           none_of(Writes,
                   [&](const Instruction *Write) {
                     return objectOf(targetOf(*Write)) == objectOf(Pointer);
                   }) &&
           IsKnown(Pointer);
  return isa<CmpInst, CastInst, BinaryOperator, SelectInst, GetElementPtrInst,
             IntrinsicInst>(I) &&
         isSpeculatable(*I) && all_of(I->operands(), IsKnown);
}

NestRegion::Forecast NestRegion::forecast(BasicBlock *From,
                                          BasicBlock *To) const {
  const Loop *L = loopFor(From);
  if (!L->contains(To))
    return L->getExitingBlock() ? Forecasts.lookup(L->getHeader())
                                : Forecast::None;
  Forecast Before = Forecasts.lookup(From);
  auto *Branch = cast<BranchInst>(From->getTerminator());
  if (Branch->isUnconditional() || isInvariant(Branch->getCondition()))
    return Before;
  Value *Test = Branch->getCondition();
  // A scan may show that every iteration goes as the first one does.
  if (!isKnownOnEntry(Test, L, Using::Counters))
    return (L->isLoopExiting(From) || testsForNotZero(Test)) &&
                   isKnownOnEntry(Test, L, Using::Memory)
               ? std::min(Before, Forecast::RunsIfFirstDoes)
               : Forecast::None;
  if (!L->isLoopExiting(From))
    return Forecast::None;
  // What follows a loop's test, or a check that ends the whole nest, runs if
  // and only if that passes the first time.
  bool IsCheck = any_of(successors(From),
                        [&](BasicBlock *Next) { return !Root.contains(Next); });
  return IsCheck || isKnownOnEntry(Test, L, Using::OwnCounters)
             ? Before
             : std::min(Before, Forecast::RunsIfFirstDoes);
}

void NestRegion::findInvariants(AAResults &AA) {
  auto Steers = [&](const LoadInst &Load) {
    return !contains(getUnderlyingObject(Load.getPointerOperand())) &&
           any_of(Load.users(), [](const User *U) {
             return isa<FCmpInst>(U) || (isa<FPExtInst>(U) &&
                                         any_of(U->users(), IsaPred<FCmpInst>));
           });
  };
  // An accumulator in memory is no invariant. Nor is another number that a
  // store may reach, unless a branch needs it.
  auto MayStay = [&](const LoadInst &Load) {
    if (isPrivate(objectOf(Load.getPointerOperand())))
      return false;
    for (Instruction *Write : Writes) {
      if (!isModSet(AA.getModRefInfo(Write, MemoryLocation::get(&Load))))
        continue;
      if (!(Load.getType()->isIntOrPtrTy() || Steers(Load)) ||
          objectOf(targetOf(*Write)) == objectOf(Load.getPointerOperand()))
        return false;
      Overwritable.insert(&Load);
    }
    return true;
  };
  SmallVector<Instruction *> Found;
  for (BasicBlock *Block : Blocks) {
    Forecast Runs = Forecast::Exact;
    if (Block != Root.getHeader())
      for (BasicBlock *From : forwardPredecessors(Block))
        Runs = std::min(Runs, forecast(From, Block));
    Forecasts[Block] = Runs;
    for (Instruction &I : *Block) {
      auto *Load = dyn_cast<LoadInst>(&I);
      if (isa<PHINode>(I) || I.getType()->isVoidTy() || isPrivate(&I) ||
          !all_of(I.operands(), [&](Value *V) { return isInvariant(V); }) ||
          (Load && !MayStay(*Load)))
        continue;
      const Value *First = &I;
      for (Instruction *Other : Found) {
        if (isa<FreezeInst>(I) ||
            !Other->isSameOperationAs(&I,
                                      Instruction::CompareIgnoringAlignment) ||
            !Other->hasSameSubclassOptionalData(&I) ||
            any_of(I.operands(), [&](const Use &U) {
              return firstLike(U) !=
                     firstLike(Other->getOperand(U.getOperandNo()));
            }))
          continue;
        First = firstLike(Other);
        if (!Leaders.contains(&I) && DT.dominates(Other, &I))
          Leaders[&I] = Other;
      }
      if (!Leaders.contains(&I) && !isSpeculatable(I)) {
        if (Runs == Forecast::None || !canGuard(I))
          continue;
        Guarded.insert(&I);
        if (Runs != Forecast::Exact)
          Tentative.insert(&I);
      }
      Invariants.insert({&I, First});
      Found.push_back(&I);
    }
  }
}

void NestRegion::findTentative() {
  // A guard may itself be tentative.
  bool IsAfterTentative = false;
  for (const Value *V : make_first_range(Invariants)) {
    if (isOverwritable(V) || (IsAfterTentative && needsGuard(V)) ||
        isTentative(Leaders.lookup(V)) ||
        any_of(cast<User>(V)->operands(),
               [&](const Value *Operand) { return isTentative(Operand); }))
      Tentative.insert(V);
    IsAfterTentative |= isTentative(V);
  }
}

LoadInst *NestRegion::findEarlierLoad(LoadInst &Load) const {
  auto Split = [&](Value *Pointer) {
    int64_t Offset = 0;
    Value *Base =
        GetPointerBaseWithConstantOffset(Pointer, Offset, Load.getDataLayout());
    return std::pair(Base, Offset);
  };
  auto Member = Split(Load.getPointerOperand());
  if (!isa<Argument>(Member.first) ||
      Member.first->hasNUsesOrMore(MaxUsesOfStruct))
    return nullptr;
  SmallVector<User *> Users(Member.first->users());
  for (User *U : Member.first->users())
    if (isa<GetElementPtrInst>(U))
      append_range(Users, U->users());
  LoadInst *First = &Load;
  for (User *U : Users) {
    Value *Pointer = getLoadStorePointerOperand(U);
    if (!Pointer || Split(Pointer) != Member)
      continue;
    auto *Other = dyn_cast<LoadInst>(U);
    if (!Other)
      return nullptr;
    if (Other->getType() == Load.getType() && !contains(Other) &&
        DT.dominates(Other, First))
      First = Other;
  }
  return First == &Load ? nullptr : First;
}

void NestRegion::findData() {
  SmallVector<const Value *> Pending;
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : *Block)
      if (!isInvariant(&I) && !I.getType()->isPointerTy() &&
          (isa<LoadInst>(I) || !I.getType()->isIntegerTy() ||
           (isa<PtrToIntInst>(I) && isa<LoadInst>(I.getOperand(0)))))
        Pending.push_back(&I);
  Data.clear();
  while (!Pending.empty())
    if (const Value *V = Pending.pop_back_val();
        contains(V) && !isUniform(V) && Data.insert(V).second)
      append_range(Pending, V->users());
}

/// Whether \p V varies only through the addresses that it is loaded from.
bool NestRegion::comesFromMemory(const Value *V) const {
  return isInvariant(V) || isa<LoadInst>(V) ||
         (isa<CastInst, BinaryOperator>(V) &&
          all_of(cast<User>(V)->operands(), [&](const Value *Operand) {
            return comesFromMemory(Operand);
          }));
}

/// Notes \p End if it is loaded, like the pointer that \p Cursor starts from.
void NestRegion::addRowEnd(Value *End, Value *Cursor) {
  const auto *Phi = dyn_cast<PHINode>(Cursor->stripInBoundsConstantOffsets());
  if (!Phi || !contains(Phi) || !LI.isLoopHeader(Phi->getParent()))
    return;
  Value *Start = initialValue(*Phi, *loopFor(Phi->getParent()));
  auto IsRow = [&](const Value *V) {
    const auto *Load = dyn_cast_or_null<LoadInst>(V);
    return Load && !isInvariant(Load) &&
           isKnownOnEntry(Load, loopFor(Load->getParent()), Using::Memory);
  };
  if (IsRow(Start) && IsRow(End) && Start != End &&
      DT.dominates(Start, cast<Instruction>(End)))
    Uniform[End] = Start;
}

/// Finds the lengths of rows, which end a loop or are checked against.
void NestRegion::findUniform() {
  for (BasicBlock *Block : Blocks) {
    auto &Branch = cast<BranchInst>(*Block->getTerminator());
    if (!Branch.isConditional() || !loopFor(Block)->isLoopExiting(Block))
      continue;
    Value *Condition = Branch.getCondition(), *Inverse;
    auto *Test = dyn_cast<ICmpInst>(
        match(Condition, m_Not(m_Value(Inverse))) ? Inverse : Condition);
    if (!Test)
      continue;
    for (unsigned Side : {0, 1}) {
      auto *Length = dyn_cast<Instruction>(Test->getOperand(Side));
      Value *Other = Test->getOperand(1 - Side);
      if (Other->getType()->isPointerTy())
        addRowEnd(Test->getOperand(Side), Other);
      else if (isData(Length) && Length->getType()->isIntegerTy() &&
               !isData(Other) &&
               (!isInvariant(Other) || any_of(successors(Block), isDeadEnd)) &&
               isKnownOnEntry(Length, loopFor(Length->getParent()),
                              Using::Memory) &&
               comesFromMemory(Length))
        Uniform[Length] = nullptr;
    }
  }
  if (!Uniform.empty())
    findData();
}
