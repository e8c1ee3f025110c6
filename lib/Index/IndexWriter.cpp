//===- IndexWriter.cpp - Judging, checking and writing a plan -------------===//

#include "chainfold/Index/IndexPlan.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

/// A time in additions. Only the order of magnitude matters, and that is much
/// the same on every target; a division by a constant is a multiplication and
/// some shifts.
static int estimateTime(unsigned Opcode, bool ByConstant, unsigned Width) {
  if (Instruction::isIntDivRem(Opcode))
    return ByConstant ? 5 : 16 + Width / 8;
  if (Opcode == Instruction::Mul)
    return ByConstant ? 1 : 2;
  return Opcode != Instruction::Freeze;
}

static int estimateTime(const Instruction &I) {
  bool IsBinary = isa<BinaryOperator>(I);
  return estimateTime(I.getOpcode(), IsBinary && isa<Constant>(I.getOperand(1)),
                      IsBinary ? widthOf(&I) : 0);
}

namespace {
/// Sums the time of divisions. A quotient and its remainder take one.
class DigitClock {
public:
  void add(unsigned Opcode, const void *Dividend, const void *Divisor,
           int Time) {
    if (!Instruction::isIntDivRem(Opcode) ||
        Seen.insert({Dividend, Divisor}).second)
      Total += Time;
  }
  int countDivisions() const { return int(Seen.size()); }
  void addCone(SmallSetVector<Value *, 32> Cone,
               const IndexExpression &Expression) {
    for (size_t Next = 0; Next < Cone.size(); ++Next) {
      if (!Expression.looksInto(Cone[Next]))
        continue;
      auto *I = cast<Instruction>(Cone[Next]);
      if (takesDigit(I))
        add(I->getOpcode(), I->getOperand(0), I->getOperand(1),
            estimateTime(*I));
      for (Value *Operand : indexOperands(I))
        Cone.insert(Operand);
    }
  }
  int Total = 0;

private:
  SmallDenseSet<std::pair<const void *, const void *>, 8> Seen;
};
} // namespace

IndexGain chainfold::estimateGain(const IndexPlan &Plan,
                                  const IndexContext &Context) {
  IndexGain Gain;
  DigitClock Before, After;
  SmallSetVector<Value *, 32> Kept, Dead;
  auto Identify = [&](unsigned Index) -> const void * {
    const IndexStep &Step = Plan.Steps[Index];
    return Step.Existing ? static_cast<const void *>(Step.Existing) : &Step;
  };
  for (const IndexStep &Step : Plan.Steps) {
    if (Step.Existing) {
      Kept.insert(Step.Existing);
      continue;
    }
    Value *Last = Plan.Steps[Step.Operands.back()].Existing;
    int Time =
        estimateTime(Step.Opcode, isa_and_present<Constant>(Last), Step.Width);
    Gain.Time -= Time;
    --Gain.Instructions;
    if (Instruction::isIntDivRem(Step.Opcode) ||
        is_contained({Instruction::LShr, Instruction::AShr, Instruction::And},
                     Step.Opcode))
      After.add(Step.Opcode, Identify(Step.Operands[0]),
                Identify(Step.Operands[1]), Time);
  }
  Dead.insert(&Context.Root);
  Before.addCone(Dead, Context.Expression);
  After.addCone(Kept, Context.Expression);
  Gain.DigitTime = Before.Total - After.Total;
  Gain.Divisions = Before.countDivisions() - After.countDivisions();

  // What dies outside the root's loop does not pay for new work inside it.
  Loop *L = Context.Analyses.LI.getLoopFor(Context.Root.getParent());
  SmallDenseMap<Value *, unsigned, 32> DeadUses;
  for (size_t Next = 0; Next < Dead.size(); ++Next) {
    auto *I = cast<Instruction>(Dead[Next]);
    Gain.Time += !L || L->contains(I) ? estimateTime(*I) : 0;
    ++Gain.Instructions;
    for (Value *Operand : I->operands())
      if (Context.Expression.looksInto(Operand) && !Kept.contains(Operand) &&
          Operand->hasNUses(++DeadUses[Operand]))
        Dead.insert(Operand);
  }
  return Gain;
}

/// Reads a step again without trusting the root's flags, and keeps it from
/// getting flags of its own. Too large if it might be poison.
static Polynomial readSurely(IndexPlan &Plan, unsigned Index,
                             IndexContext &Sure) {
  IndexStep &Step = Plan.Steps[Index];
  IndexAlgebra &Algebra = Sure.Reader.algebra();
  Step.GuardsDivision = true;
  if (!Algebra.budget().spend(1))
    return Polynomial::tooLarge();
  if (Step.Existing)
    return Sure.Expression.isNotPoison(Step.Existing)
               ? Sure.Reader.congruent(Step.Existing)
               : Polynomial::tooLarge();
  Polynomial First = readSurely(Plan, Step.Operands[0], Sure);
  switch (Step.Opcode) {
  case Instruction::Add:
    return First + readSurely(Plan, Step.Operands[1], Sure);
  case Instruction::Sub:
    return First - readSurely(Plan, Step.Operands[1], Sure);
  case Instruction::Mul:
    return First * readSurely(Plan, Step.Operands[1], Sure);
  case Instruction::Trunc:
    return First;
  case Instruction::SExt:
  case Instruction::ZExt:
    return Algebra.wrap(First, Plan.Steps[Step.Operands[0]].Width,
                        Step.Opcode == Instruction::SExt);
  default:
    return Polynomial::tooLarge();
  }
}

static bool cannotTrap(IndexPlan &Plan, const IndexStep &Division,
                       IndexContext &Sure) {
  IndexAlgebra &Algebra = Sure.Reader.algebra();
  bool Signed = Division.Opcode == Instruction::SDiv ||
                Division.Opcode == Instruction::SRem;
  auto ReadOperand = [&](unsigned Side) {
    return Algebra.wrap(readSurely(Plan, Division.Operands[Side], Sure),
                        Division.Width, Signed);
  };
  Polynomial Divisor = ReadOperand(1);
  if (Divisor.isTooLarge())
    return false;
  if (Algebra.isPositive(Divisor))
    return true;
  bool HasDivided = any_of(Sure.Expression.values(), [&](Value *V) {
    return isDivision(V) && Sure.Expression.looksInto(V) &&
           cast<User>(V)->getOperand(1) ==
               Plan.Steps[Division.Operands[1]].Existing;
  });
  Integer Lowest = Interval::ofType(Division.Width, true).Low;
  return HasDivided && (!Signed || Algebra.isPositive(ReadOperand(0) - Lowest));
}

bool chainfold::checkDivisions(IndexPlan &Plan, IndexContext &Context) {
  std::optional<IndexContext> Sure;
  for (const IndexStep &Step : Plan.Steps) {
    if (!Instruction::isIntDivRem(Step.Opcode))
      continue;
    if (auto *Divisor = dyn_cast_if_present<ConstantInt>(
            Plan.Steps[Step.Operands[1]].Existing);
        Divisor && Divisor->getValue().isStrictlyPositive())
      continue;
    if (!Sure) {
      Sure.emplace(Context.Root, IndexContext::RootIsReached, Context.Analyses,
                   Context.Reader.algebra().budget());
      // Reading a division notes that its divisor is not zero.
      for (Value *V : Sure->Expression.values())
        if (isDivision(V) && hasIndexType(V))
          Sure->Reader.congruent(V);
    }
    if (!cannotTrap(Plan, Step, *Sure))
      return false;
  }
  return true;
}

bool chainfold::canFreezeEverywhere(const Value *V) {
  const auto *I = dyn_cast<Instruction>(V);
  return isa<Argument>(V) ||
         (I && !I->isTerminator() &&
          I->getParent()->getFirstInsertionPt() != I->getParent()->end());
}

Value *chainfold::freezeEverywhere(Value *V) {
  auto *Freeze = new FreezeInst(V, V->hasName() ? V->getName() + ".fr" : "");
  V->replaceAllUsesWith(Freeze);
  Freeze->setOperand(0, V);
  if (auto *I = dyn_cast<Instruction>(V)) {
    BasicBlock::iterator After = *I->getInsertionPointAfterDef();
    Freeze->insertBefore(*After->getParent(), After);
    Freeze->setDebugLoc(I->getDebugLoc());
  } else {
    BasicBlock &Entry = cast<Argument>(V)->getParent()->getEntryBlock();
    Freeze->insertBefore(Entry, Entry.getFirstInsertionPt());
  }
  return Freeze;
}

bool chainfold::findUndefSources(Value *V,
                                 SmallSetVector<Value *, 4> &Sources) {
  constexpr unsigned MaxValues = 1024;
  if (isGuaranteedNotToBeUndef(V))
    return true;
  SmallSetVector<Value *, 16> Seen;
  SmallVector<Value *> Found;
  Seen.insert(V);
  for (size_t Next = 0; Next < Seen.size() && Seen.size() < MaxValues; ++Next) {
    Value *Current = Seen[Next];
    bool PassesOn = isa<PHINode, BinaryOperator, CastInst, ICmpInst, SelectInst,
                        MinMaxIntrinsic>(Current) &&
                    hasIndexType(cast<User>(Current)->getOperand(0));
    if (PassesOn)
      Seen.insert(cast<User>(Current)->op_begin(),
                  cast<User>(Current)->op_end());
    else if (!isGuaranteedNotToBeUndef(Current))
      Found.push_back(Current);
  }
  if (Seen.size() >= MaxValues || !all_of(Found, canFreezeEverywhere))
    Found = {V};
  Sources.insert(Found.begin(), Found.end());
  return all_of(Found, canFreezeEverywhere);
}

/// The form takes each value to be one number, but every use of undef may see
/// another. So a value that the new code reaches along two paths is frozen.
std::optional<SmallVector<Value *>>
chainfold::findValuesToFreeze(const IndexPlan &Plan,
                              const IndexContext &Context) {
  SmallVector<unsigned> StepPaths(Plan.Steps.size());
  SmallVector<Value *> Worklist;
  StepPaths[Plan.Result] = 1;
  for (size_t Index = Plan.Steps.size(); Index-- > 0;) {
    unsigned Paths = std::min(StepPaths[Index], 2U);
    for (unsigned Operand : Plan.Steps[Index].Operands)
      StepPaths[Operand] += Paths;
    if (Value *V = Plan.Steps[Index].Existing)
      Worklist.append(Paths, V);
  }

  // The other users of a freeze that was read through must see the same value.
  for (Value *V : Context.Reader.thawed())
    Worklist.append(2, V);

  SmallVector<Value *> Shared;
  SmallDenseMap<Value *, unsigned, 32> Paths;
  while (!Worklist.empty()) {
    Value *V = Worklist.pop_back_val();
    if (isa<ConstantInt, FreezeInst>(V) || ++Paths[V] > 2)
      continue;
    if (Context.Expression.looksInto(V))
      append_range(Worklist, indexOperands(V));
    else if (Paths[V] == 2)
      Shared.push_back(V);
    else if (Value *Start = Context.CounterStarts.lookup(V))
      Worklist.push_back(Start);
  }

  SmallSetVector<Value *, 4> Sources;
  if (!all_of(Shared, [&](Value *V) { return findUndefSources(V, Sources); }))
    return std::nullopt;
  return SmallVector<Value *>(Sources.getArrayRef());
}

static bool cannotWrap(const IndexPlan &Plan, const IndexStep &Step,
                       bool Signed, IndexAlgebra &Algebra) {
  auto ReadOperand = [&](unsigned Side) {
    const IndexStep &Operand = Plan.Steps[Step.Operands[Side]];
    return Algebra.wrap(Operand.Form, Operand.Width, Signed);
  };
  Polynomial Result = ReadOperand(0);
  if (Step.Opcode == Instruction::Add)
    Result += ReadOperand(1);
  else if (Step.Opcode == Instruction::Sub)
    Result += -ReadOperand(1);
  else if (Step.Opcode == Instruction::Mul)
    Result = Result * ReadOperand(1);
  else if (Step.Opcode != Instruction::Trunc)
    return false;
  return Algebra.fits(Algebra.shorten(Result),
                      Interval::ofType(Step.Width, Signed));
}

static Instruction *createStep(const IndexStep &Step, ArrayRef<Value *> Values,
                               LLVMContext &Types) {
  Value *First = Values[Step.Operands.front()];
  Value *Last = Values[Step.Operands.back()];
  if (Instruction::isCast(Step.Opcode))
    return CastInst::Create(Instruction::CastOps(Step.Opcode), First,
                            Type::getIntNTy(Types, Step.Width));
  if (Step.Opcode == Instruction::ICmp)
    return new ICmpInst(Step.Predicate, First, Last);
  if (Step.Opcode != Instruction::GetElementPtr)
    return BinaryOperator::Create(Instruction::BinaryOps(Step.Opcode), First,
                                  Last);
  auto *GEP = GetElementPtrInst::Create(Step.ElementType, First, Last);
  GEP->setIsInBounds(Step.IsInBounds);
  return GEP;
}

Value *chainfold::writePlan(const IndexPlan &Plan, IndexContext &Context) {
  Instruction &Root = Context.Root;
  IndexAlgebra &Algebra = Context.Reader.algebra();
  bool IsArithmetic = hasIndexType(&Root) && widthOf(&Root) > 1;
  if (IsArithmetic && !Plan.Steps[Plan.Result].Existing)
    for (bool Signed : {false, true})
      if (std::optional<Polynomial> Form =
              Context.Reader.unwrapped(&Root, Signed))
        Algebra.assumeFits(Algebra.shorten(*Form),
                           Interval::ofType(widthOf(&Root), Signed));

  IRBuilder<> Builder(&Root);
  SmallVector<Value *> Values;
  for (const IndexStep &Step : Plan.Steps) {
    if (Step.Existing) {
      Values.push_back(Step.Existing);
      continue;
    }
    Instruction *I =
        Builder.Insert(createStep(Step, Values, Root.getContext()));
    if (!Step.GuardsDivision && isa<OverflowingBinaryOperator, TruncInst>(I)) {
      I->setHasNoUnsignedWrap(cannotWrap(Plan, Step, false, Algebra));
      I->setHasNoSignedWrap(cannotWrap(Plan, Step, true, Algebra));
    }
    Values.push_back(I);
  }
  if (!Plan.Steps[Plan.Result].Existing)
    Values[Plan.Result]->takeName(&Root);
  return Values[Plan.Result];
}
