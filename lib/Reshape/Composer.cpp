//===- Composer.cpp - Finds the cheapest spelling of lane moves -----------===//
//
// Lane moves compose, and commute with elementwise operations:
//
//   P(f(x, y)) = f(P(x), P(y))
//
// Each use of these rules is drafted and priced against what it leaves dead.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Reshape/Composer.h"
#include "llvm/Analysis/TargetTransformInfo.h"

using namespace llvm;

namespace chainfold {

/// Elementwise operations that a move is taken through, for each root.
constexpr unsigned MaxOperations = 32;
/// Permutations tried for an elementwise root.
constexpr unsigned MaxHoisted = 3;

static ArrayRef<Use> getInputs(const Value *Operation) {
  const auto *I = cast<Instruction>(Operation);
  return {I->op_begin(), I->getNumOperands() - (isa<CallBase>(I) ? 1 : 0)};
}

/// Whether the two differ only in their vector operands and their flags.
static bool isSameOperation(const Instruction &A, const Instruction &B) {
  return A.isSameOperationAs(&B) &&
         all_of(zip(A.operands(), B.operands()), [](auto Pair) {
           auto &[Left, Right] = Pair;
           return Left->getType()->isVectorTy() || Left.get() == Right.get();
         });
}

/// Whether \p I must not run on a poison lane. A poison divisor is undefined
/// behaviour, and whatever a register holds may raise a floating-point flag.
static bool mindsPadding(const Instruction &I) {
  return I.isIntDivRem() || (I.getOperand(0)->getType()->isFPOrFPVectorTy() &&
                             I.getOpcode() != Instruction::FNeg);
}

/// The lane moves, other than splats, that feed the elementwise tree at \p
/// Root.
static SmallVector<Value *, 8> findInputMoves(Instruction &Root) {
  SmallVector<Value *, 8> Moves;
  SmallSetVector<Value *, MaxOperations> Tree;
  Tree.insert(&Root);
  for (size_t Next = 0; Next < Tree.size() && Next < MaxOperations; ++Next)
    for (Value *Input : getInputs(Tree[Next])) {
      auto *I = dyn_cast<Instruction>(Input);
      if (!I || !I->getType()->isVectorTy())
        continue;
      if (isLaneMove(I) && !isFullSplat(I) && !is_contained(Moves, I))
        Moves.push_back(I);
      else if (I->getParent() == Root.getParent() && isElementwise(I))
        Tree.insert(I);
    }
  return Moves;
}

/// Most moves compose with nothing, or into more shuffles than would die.
static bool isWorthDrafting(const LaneTracer::Trace &Trace,
                            ArrayRef<Value *> Sources) {
  if (Trace.Moves == 1)
    return Trace.Result.getWholeSource() || all_of(Sources, [](Value *V) {
             return isa<Constant>(V) || isFullSplat(V);
           });
  size_t Unknown = Sources.size() - count_if(Sources, IsaPred<Constant>);
  return Unknown <= Trace.PrivateMoves + 1;
}

namespace {

class Speller {
public:
  Speller(const Spelling &How, const LaneTracer &Tracer, Draft &Out)
      : How(How), Tracer(Tracer), Out(Out) {}

  SmallVector<Value *> spell(ArrayRef<Instruction *> Roots);

  /// Whether a longer reach would have led to other code.
  bool MetSharedMove = false;
  bool MetOperation = false;

private:
  Value *spellRoot();
  Value *spell(Selection S, const Value *Through = nullptr);
  bool canRedo(const ValueLanes &Map, ArrayRef<Value *> Operations);
  Value *redo(const ValueLanes &Map, ArrayRef<Value *> Operations);

  const Spelling &How;
  const LaneTracer &Tracer;
  Draft &Out;
  Instruction *Root = nullptr;
  bool Alone = true;
  unsigned OperationsLeft = 0;
  /// The transpose that new ones are modelled on.
  const IntrinsicInst *Transpose = nullptr;
  SmallVector<std::pair<Selection, Value *>, 0> Written;
};

} // namespace

SmallVector<Value *> Speller::spell(ArrayRef<Instruction *> Roots) {
  SmallVector<Value *> Values;
  Alone = Roots.size() == 1;
  for (Instruction *Each : Roots) {
    Root = Each;
    OperationsLeft = MaxOperations;
    Out.moveBefore(*Root);
    Values.push_back(spellRoot());
  }
  return Values;
}

Value *Speller::spellRoot() {
  if (!How.Hoisted)
    return spell(Selection::of(Root), Root);
  Selection Outer{Root->getType(), How.Hoisted->Result.Map};
  Transpose = How.Hoisted->Transpose;
  Value *Inner = redo(*Outer.Map.invert(Root), {Root});
  for (ValueLanes::Lane &Lane : Outer.Map)
    Lane.Source = Inner;
  return Out.write(Outer, Transpose);
}

Value *Speller::spell(Selection S, const Value *Through) {
  LaneTracer::Trace Trace =
      Tracer.trace(std::move(S), How.Moves == Spelling::Shared, Through);
  S = Trace.Result;
  MetSharedMove |= Trace.MetSharedMove;
  if (Trace.Transpose)
    Transpose = Trace.Transpose;
  for (const auto &[Earlier, V] : Written)
    if (Earlier.Ty == S.Ty && Earlier.Map == S.Map)
      return V;

  SmallVector<Value *, 4> Sources = S.Map.sources();
  std::optional<ValueLanes> WholeLanes;
  if (!Sources.empty() && S.Ty->isVectorTy() && !S.getWholeSource() &&
      all_of(Sources, isElementwise))
    WholeLanes = S.Map.join(S.countPiecesPerLane(Sources.front()));
  bool Redoes = WholeLanes && canRedo(*WholeLanes, Sources);
  if (Through && Alone && !Redoes && !isWorthDrafting(Trace, Sources))
    return Root;
  Value *Result =
      Redoes ? Out.write({S.Ty,
                          ValueLanes::identity(redo(*WholeLanes, Sources),
                                               S.Map.size()),
                          S.Pieces})
             : Out.write(S, Transpose);
  Written.emplace_back(std::move(S), Result);
  return Result;
}

bool Speller::canRedo(const ValueLanes &Map, ArrayRef<Value *> Operations) {
  const auto *First = cast<Instruction>(Operations.front());
  // A call is declared for one length.
  if ((Map.hasPoison() && mindsPadding(*First)) ||
      (isa<CallBase>(First) && Map.size() != countLanes(First->getType())))
    return false;
  for (const Value *Each : Operations) {
    const auto *I = cast<Instruction>(Each);
    if (I->getParent() != Root->getParent() || !isSameOperation(*First, *I))
      return false;
  }
  // One that has other users stays, unless they are redone as well.
  Spelling::Reach Needed = Spelling::Private;
  for (const Value *Each : Operations) {
    if (Each->hasOneUser())
      continue;
    if (Each->hasNUsesOrMore(MaxOperations) ||
        !all_of(Each->users(), [&](const User *U) {
          return isElementwise(U) || (!Alone && isLaneMove(U));
        }))
      return false;
    Needed = Spelling::Shared;
  }
  // With no move further in, this one could only multiply.
  if (OperationsLeft == 0 || none_of(Operations, [](Value *V) {
        return !findInputMoves(*cast<Instruction>(V)).empty();
      }))
    return false;
  if (How.Operations < Needed)
    MetOperation = true;
  return How.Operations >= Needed;
}

/// The lanes \p Map of \p Operations, as one operation on moved inputs.
Value *Speller::redo(const ValueLanes &Map, ArrayRef<Value *> Operations) {
  --OperationsLeft;
  SmallVector<Value *, 3> Inputs;
  for (const Use &Input : getInputs(Operations.front())) {
    auto *Ty = dyn_cast<FixedVectorType>(Input->getType());
    if (!Ty) {
      Inputs.push_back(Input);
      continue;
    }
    Selection Moved{FixedVectorType::get(Ty->getElementType(), Map.size()),
                    Map};
    for (ValueLanes::Lane &Lane : Moved.Map)
      if (!Lane.isPoison())
        Lane.Source = getInputs(Lane.Source)[Input.getOperandNo()];
    Inputs.push_back(spell(std::move(Moved)));
  }
  return Out.writeOperation(Operations, Inputs, Map.size());
}

SmallVector<Value *> Composer::spell(ArrayRef<Instruction *> Roots,
                                     const Spelling &How, Draft &Out) const {
  return Speller(How, Tracer, Out).spell(Roots);
}

/// Whether \p I interleaves the low or the high halves of two 128-bit vectors.
static bool isZip(const Instruction &I) {
  const auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I);
  if (!Shuffle || Shuffle->changesLength() ||
      I.getType()->getPrimitiveSizeInBits() != 128)
    return false;
  ArrayRef<int> Mask = Shuffle->getShuffleMask();
  int Lanes = int(Mask.size());
  return Lanes > 1 && Mask[0] >= 0 && Mask[0] % (Lanes / 2) == 0 &&
         all_of(seq(Lanes), [&](int Lane) {
           return Mask[Lane] ==
                  (Mask[0] + Lane / 2 + Lane % 2 * Lanes) % (2 * Lanes);
         });
}

InstructionCost Composer::getCost(Instruction &I) const {
  // x86 prices this one instruction like any permutation, as up to 13.
  if (isZip(I) && TTI.isTypeLegal(I.getType()))
    return 1;
  if (!asTranspose(&I))
    return TTI.getInstructionCost(
        &I, SavesSize ? TargetTransformInfo::TCK_CodeSize
                      : TargetTransformInfo::TCK_RecipThroughput);
  // No target prices the intrinsic, which is lowered to shuffles.
  Draft Lowered(I);
  Lowered.write(readMove(I));
  ArrayRef<Instruction *> Shuffle = Lowered.instructions();
  return Shuffle.empty() ? 0 : getCost(*Shuffle.front());
}

/// The instructions that nothing uses once \p Values stand in for \p Roots.
static SmallVector<Instruction *> findDead(ArrayRef<Instruction *> Roots,
                                           ArrayRef<Value *> Values) {
  SmallVector<Instruction *> Dead(Roots);
  SmallPtrSet<Value *, 8> Settled(Roots.begin(), Roots.end());
  Settled.insert(Values.begin(), Values.end());
  SmallDenseMap<Value *, unsigned, 16> DeadUses;
  for (size_t Next = 0; Next < Dead.size(); ++Next)
    for (Value *Operand : Dead[Next]->operands())
      if ((isLaneMove(Operand) || isElementwise(Operand)) &&
          !Settled.contains(Operand) && Operand->hasNUses(++DeadUses[Operand]))
        Dead.push_back(cast<Instruction>(Operand));
  return Dead;
}

Saving Composer::measure(ArrayRef<Instruction *> Roots,
                         ArrayRef<Value *> Values, const Draft &New) const {
  for (auto [Root, V] : zip(Roots, Values))
    if (Root == V)
      return {};
  SmallVector<Instruction *> Dead = findDead(Roots, Values);
  Saving Saved{0, int(Dead.size()) - int(New.instructions().size())};
  // Another block may run less often, so what dies there pays for nothing.
  for (Instruction *I : Dead)
    if (I->getParent() == Roots.front()->getParent())
      Saved.Cost += getCost(*I);
  for (Instruction *I : New.instructions())
    Saved.Cost -= getCost(*I);
  bool Grows = Saved.Instructions < 0 && SavesSize;
  return Saved.Cost.isValid() && !Grows ? Saved : Saving{};
}

/// Permutations among the inputs of the elementwise tree at \p Root.
static SmallVector<LaneTracer::Trace, 0>
findHoistable(Instruction &Root, const LaneTracer &Tracer) {
  SmallVector<Value *, 8> Moves = findInputMoves(Root);
  SmallVector<LaneTracer::Trace, 0> Found;
  // One move that is hoisted is still one move.
  if (Moves.size() < 2)
    return Found;
  for (Value *Move : ArrayRef(Moves).take_front(MaxHoisted)) {
    // Lanes that were joined from narrower ones are no permutation of those.
    if (isa<BitCastInst>(Move) &&
        countMostLanes(*cast<Instruction>(Move)) > countLanes(Move->getType()))
      continue;
    LaneTracer::Trace Trace = Tracer.trace(Selection::of(Move), false, Move);
    if (Trace.Moves > 0 && Trace.Result.Pieces == 1 &&
        !Trace.Result.getWholeSource() && Trace.Result.Map.invert(&Root))
      Found.push_back(std::move(Trace));
  }
  return Found;
}

std::optional<Composition>
Composer::findBest(ArrayRef<Instruction *> Roots) const {
  std::optional<Composition> Best;
  bool MetSharedMove = false, MetOperation = false;
  auto Try = [&](const Spelling &How) {
    Draft New(*Roots.front());
    Speller Writer(How, Tracer, New);
    Saving Saved = measure(Roots, Writer.spell(Roots), New);
    MetSharedMove = Writer.MetSharedMove;
    MetOperation |= Writer.MetOperation;
    if ((Best ? Best->Saved : Saving{}) < Saved)
      Best = {How, Saved};
  };

  if (isElementwise(Roots.front())) {
    for (const LaneTracer::Trace &Move : findHoistable(*Roots.front(), Tracer))
      Try({Spelling::Shared, Spelling::Shared, Move});
    return Best;
  }
  for (auto Operations :
       {Spelling::None, Spelling::Private, Spelling::Shared}) {
    MetOperation = false;
    Try({Spelling::Private, Operations, std::nullopt});
    if (MetSharedMove)
      Try({Spelling::Shared, Operations, std::nullopt});
    if (!MetOperation)
      break;
  }
  return Best;
}

} // namespace chainfold
